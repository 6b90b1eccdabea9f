#include "passes/liveness.h"

typedef struct marker {
    tg_liveness found;
    tg_arena *arena;
    tg_map bindings, seen;
    tg_need need; /* of the values being visited */
} marker;

static void raise_need(tg_need *need, tg_need at_least)
{
    if (*need < at_least)
        *need = at_least;
}

static void mark_value(void *state, tg_value *value)
{
    marker *m = state;
    raise_need(&m->found.values[value->id], m->need);
}

static void mark_symbol(void *state, tg_sym symbol)
{
    marker *m = state;
    tg_map_insert(m->arena, &m->found.symbols, symbol, 0);
    const tg_binding *binding = tg_map_get(&m->bindings, symbol);
    /* Only running the operator tells a size that no rule gave, so it may depend on elements. */
    if (binding && binding->value->origin == TG_ORIGIN_RESULT)
        m->found.values[binding->value->id] = TG_NEED_CONTENTS;
}

static void mark_number(void *state, tg_sym number)
{
    marker *m = state;
    if (number && !tg_sym_is_constant(number))
        tg_sym_visit(m->arena, &m->seen, number, mark_symbol, m);
}

/* A result that nothing reads is not needed for the sake of the symbols that it binds itself. */
static void mark_own_number(marker *m, const tg_value *result, tg_sym number)
{
    const tg_binding *binding = number ? tg_map_get(&m->bindings, number) : NULL;
    if (!binding || binding->value != result || m->found.values[result->id] != TG_NEED_NOTHING)
        mark_number(m, number);
}

static void mark_type(marker *m, const tg_value *result)
{
    const tg_type *type = &result->type;
    if (type->kind == TG_TYPE_NUMBER)
        mark_own_number(m, result, type->number);
    for (int axis = 0; type->kind == TG_TYPE_TENSOR && axis < type->rank; axis++)
        mark_own_number(m, result, type->sizes[axis]);
}

static void mark_arg(marker *m, const tg_arg *arg, tg_need need)
{
    m->need = need;
    tg_arg_visit(arg, &(tg_visitor){mark_value, mark_number, m});
}

static bool has_effect(const tg_node *node, tg_dead_policy policy)
{
    unsigned flags = node->op->flags;
    if (flags & (TG_OP_EFFECT | TG_OP_GUARD) || tg_node_is_mutating(node))
        return true;
    /* An operator that returns nothing can only have been called for what it does. */
    return node->result_count == 0 || (policy == TG_KEEP_RANDOM && flags & TG_OP_RANDOM);
}

static tg_need need_of_results(const marker *m, const tg_node *node)
{
    tg_need need = TG_NEED_NOTHING;
    for (size_t i = 0; i < node->result_count; i++)
        raise_need(&need, m->found.values[node->results[i]->id]);
    return need;
}

static void mark_node(marker *m, const tg_node *node, bool is_root)
{
    tg_need need = is_root ? TG_NEED_CONTENTS : need_of_results(m, node);
    if (need == TG_NEED_NOTHING)
        return;
    for (size_t i = 0; i < node->result_count; i++)
        mark_type(m, node->results[i]);
    raise_need(&need, need_of_results(m, node));
    m->found.nodes[node->id] = need;
    if (tg_node_is_guard(node) && !tg_node_condition(node))
        return; /* a guard on strides is no use of its input */
    for (size_t i = 0; i < node->arg_count; i++) {
        if (tg_node_reads_type_only(node, i))
            mark_arg(m, &node->args[i], TG_NEED_TYPE);
        else
            mark_arg(m, &node->args[i], need);
    }
}

tg_liveness tg_find_live(const tg_graph *graph, tg_arena *arena, tg_dead_policy policy,
                         const bool *kept)
{
    marker m = {
        .found = {.values = TG_ARRAY(arena, tg_need, graph->value_count),
                  .nodes = TG_ARRAY(arena, tg_need, graph->node_count)},
        .arena = arena,
        .bindings = tg_graph_bindings(graph, arena),
    };
    const tg_region *body = &graph->body;
    for (size_t i = 0; i < body->outputs.count; i++) {
        const tg_output *output = &body->outputs.items[i];
        mark_arg(&m, &output->arg, TG_NEED_CONTENTS);
        if (output->target && output->role != TG_ROLE_REBIND)
            raise_need(&m.found.values[output->target->id], TG_NEED_TYPE);
    }
    /* Backwards, so that all of a node's users are known when it is reached. */
    for (size_t i = body->nodes.count; i-- > 0;) {
        const tg_node *node = body->nodes.items[i];
        mark_node(&m, node, (kept && kept[node->id]) || has_effect(node, policy));
    }
    return m.found;
}

bool tg_remove_unneeded(tg_graph *graph, const tg_liveness *liveness)
{
    tg_region *body = &graph->body;
    size_t before = body->nodes.count;
    body->nodes.count = 0;
    for (size_t i = 0; i < before; i++) {
        tg_node *node = body->nodes.items[i];
        if (liveness->nodes[node->id] != TG_NEED_NOTHING)
            body->nodes.items[body->nodes.count++] = node;
    }
    return body->nodes.count < before;
}
