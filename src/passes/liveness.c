#include "passes/liveness.h"

#include "ir/control.h"
#include "passes/failure.h"

typedef struct marker {
    tg_liveness found;
    tg_arena *arena;
    tg_map bindings, seen;
    tg_need need; /* of the values being visited */
    tg_dead_policy policy;
    const bool *kept;
    bool is_partial; /* the run ended early, so no result is known to be unused */
} marker;

static bool mark_nodes(marker *m, const tg_region *region);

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
    /* Only running the operator tells a size that no rule gave, so it may depend on elements. A
     * branch or loop chooses for itself which of its values gives a symbol. */
    if (binding && binding->value->node && !tg_node_is_control(binding->value->node))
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
    if (!tg_value_binds(&m->bindings, result, number) ||
        m->found.values[result->id] != TG_NEED_NOTHING)
        mark_number(m, number);
}

static void mark_type(marker *m, const tg_value *result)
{
    const tg_sym *numbers;
    size_t count = tg_type_numbers(&result->type, &numbers);
    for (size_t i = 0; i < count; i++)
        mark_own_number(m, result, numbers[i]);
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

/* Branches and loops. Place `i` of a loop is its result, and its body's input and output, `i`. */

static tg_need need_of_place(const tg_liveness *found, const tg_node *node, size_t place)
{
    tg_need need = found->values[node->results[place]->id];
    if (tg_node_is_loop(node))
        raise_need(&need, found->values[node->args[TG_LOOP_BODY].region->inputs.items[place]->id]);
    return need;
}

bool tg_place_is_live(const tg_liveness *liveness, const tg_node *node, size_t place)
{
    return need_of_place(liveness, node, place) != TG_NEED_NOTHING;
}

/* Grows whenever more is needed of some place. */
static size_t total_need(const marker *m, const tg_node *node)
{
    size_t total = 0;
    for (size_t i = 0; i < node->result_count; i++)
        total += need_of_place(&m->found, node, i);
    return total;
}

static bool has_number(const tg_value *value, tg_sym symbol)
{
    const tg_sym *numbers;
    for (size_t i = tg_type_numbers(&value->type, &numbers); i-- > 0;)
        if (numbers[i] == symbol)
            return true;
    return false;
}

/* Of the node's results or its body's inputs, keeps one for each needed symbol that they bind; one
 * that stays anyway, if there is such. */
static void supply_symbols(marker *m, const tg_node *node, tg_value *const *values)
{
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_sym *numbers;
        for (size_t k = tg_type_numbers(&values[i]->type, &numbers); k-- > 0;) {
            if (!tg_value_binds(&m->bindings, values[i], numbers[k]) ||
                !tg_map_find(&m->found.symbols, numbers[k], 0))
                continue;
            size_t at = i;
            while (at < node->result_count &&
                   !(tg_place_is_live(&m->found, node, at) && has_number(values[at], numbers[k])))
                at++;
            m->found.values[values[at < node->result_count ? at : i]->id] = TG_NEED_CONTENTS;
        }
    }
}

static void mark_places(marker *m, const tg_node *node)
{
    tg_regions regions = tg_control_regions(node);
    bool is_loop = tg_node_is_loop(node);
    for (size_t i = is_loop ? TG_FIRST_CARRIED : 0; i < node->result_count; i++) {
        tg_need need = need_of_place(&m->found, node, i);
        if (need == TG_NEED_NOTHING)
            continue;
        mark_type(m, node->results[i]);
        for (size_t k = 0; k < regions.count; k++)
            mark_arg(m, &regions.items[k]->outputs.items[i].arg, need);
        if (is_loop) {
            mark_type(m, regions.items[0]->inputs.items[i]);
            mark_arg(m, &node->args[TG_LOOP_INITIAL].items[i - TG_FIRST_CARRIED], need);
        }
    }
}

static void mark_conditions(marker *m, const tg_node *node)
{
    if (tg_node_is_if(node)) {
        mark_number(m, node->args[TG_IF_CONDITION].number);
        return;
    }
    mark_arg(m, &node->args[TG_LOOP_COUNT], TG_NEED_CONTENTS);
    mark_number(m, node->args[TG_LOOP_CONDITION].number);
    mark_number(m, node->args[TG_LOOP_BODY].region->outputs.items[0].arg.number);
}

/* It is needed if a result is, or a node inside. What one pass needs, the one before must give, so
 * this repeats until nothing more is needed. */
static void mark_control(marker *m, const tg_node *node)
{
    tg_regions regions = tg_control_regions(node);
    tg_need *own = &m->found.nodes[node->id];
    supply_symbols(m, node, node->results);
    for (bool has_grown = true; has_grown;) {
        size_t before = total_need(m, node);
        if (before > 0)
            *own = TG_NEED_CONTENTS;
        tg_need own_before = *own;
        if (*own != TG_NEED_NOTHING)
            mark_conditions(m, node);
        mark_places(m, node);
        for (size_t k = 0; k < regions.count; k++)
            if (mark_nodes(m, regions.items[k]))
                *own = TG_NEED_CONTENTS;
        if (total_need(m, node) == before && tg_node_is_loop(node))
            supply_symbols(m, node, regions.items[0]->inputs.items);
        if (total_need(m, node) == before)
            supply_symbols(m, node, node->results);
        has_grown = total_need(m, node) > before || *own != own_before;
    }
}

/* Backwards, so that all of a node's users are known when it is reached. Returns whether any node
 * is needed. */
static bool mark_nodes(marker *m, const tg_region *region)
{
    bool is_any_needed = false;
    for (size_t i = region->nodes.count; i-- > 0;) {
        const tg_node *node = region->nodes.items[i];
        if (tg_node_is_control(node))
            mark_control(m, node);
        else
            mark_node(m, node,
                      (m->kept ? m->kept[node->id] : m->is_partial) || has_effect(node, m->policy));
        is_any_needed |= m->found.nodes[node->id] != TG_NEED_NOTHING;
    }
    return is_any_needed;
}

tg_liveness tg_find_live(const tg_graph *graph, tg_arena *arena, tg_dead_policy policy,
                         const bool *kept)
{
    marker m = {
        .found = {.values = TG_ARRAY(arena, tg_need, graph->value_count),
                  .nodes = TG_ARRAY(arena, tg_need, graph->node_count)},
        .arena = arena,
        .bindings = tg_graph_bindings(graph, arena),
        .policy = policy,
        .kept = kept,
        .is_partial = tg_graph_is_partial(graph),
    };
    const tg_region *body = &graph->body;
    for (size_t i = 0; i < body->outputs.count; i++) {
        const tg_output *output = &body->outputs.items[i];
        mark_arg(&m, &output->arg, TG_NEED_CONTENTS);
        if (output->target && output->role != TG_ROLE_REBIND)
            raise_need(&m.found.values[output->target->id], TG_NEED_TYPE);
    }
    mark_nodes(&m, body);
    return m.found;
}
