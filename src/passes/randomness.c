#include "passes/randomness.h"

typedef struct search {
    tg_arena *arena;
    tg_map bindings;
    bool *is_random; /* by value id */
    bool has_found;  /* among what was visited */
} search;

static bool is_zero(const tg_node *node, const char *name)
{
    tg_sym number = tg_arg_as_number(tg_node_arg(node, name));
    return number && tg_sym_is_constant(number) && tg_number_as_double(number->hint) == 0;
}

/* Dropout, and the layers that have it built in, are random operators even when it is off. */
static bool draws(const tg_node *node)
{
    static const char *const switches[] = {"train", "training", "dropout", "dropout_p", "p"};
    const tg_op *called = node->op->wraps ? node->op->wraps : node->op;
    for (size_t i = 0; i < TG_COUNT(switches) && tg_equal(called->space, "aten"); i++)
        if (is_zero(node, switches[i]))
            return false;
    return called->flags & TG_OP_RANDOM;
}

static void visit_value(void *state, tg_value *value)
{
    search *self = state;
    self->has_found |= self->is_random[value->id];
}

static void visit_symbol(void *state, tg_sym symbol)
{
    search *self = state;
    const tg_binding *binding = tg_map_get(&self->bindings, symbol);
    if (binding)
        visit_value(self, binding->value);
}

static void visit_number(void *state, tg_sym number)
{
    search *self = state;
    tg_map seen = {0};
    if (number && number->sources & ~(unsigned)TG_FROM_INPUT)
        tg_sym_visit(self->arena, &seen, number, visit_symbol, self);
}

static void visit_sizes(void *state, tg_value *value)
{
    for (int axis = 0; axis < value->type.rank; axis++)
        visit_number(state, value->type.sizes[axis]);
}

static bool has_random_results(search *self, const tg_node *node)
{
    self->has_found = draws(node);
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_arg *arg = &node->args[i];
        tg_visitor visitor = {visit_value, visit_number, self};
        if (tg_node_reads_type_only(node, i))
            visitor.value = visit_sizes;
        tg_arg_visit(arg, &visitor);
        if (arg->kind != TG_ARG_REGION)
            continue;
        tg_node_list inner = tg_region_flatten(arg->region, self->arena);
        for (size_t j = 0; j < inner.count; j++)
            self->has_found |= draws(inner.items[j]);
    }
    return self->has_found;
}

bool *tg_random_outputs(const tg_graph *graph, tg_arena *arena)
{
    const tg_region *body = &graph->body;
    search self = {arena, tg_graph_bindings(graph, arena),
                   TG_ARRAY(arena, bool, graph->value_count)};
    for (size_t i = 0; i < body->nodes.count; i++) {
        const tg_node *node = body->nodes.items[i];
        bool is_random = has_random_results(&self, node);
        for (size_t j = 0; j < node->result_count; j++)
            self.is_random[node->results[j]->id] = is_random;
    }
    bool *found = TG_ARRAY(arena, bool, body->outputs.count);
    for (size_t i = 0; i < body->outputs.count; i++) {
        self.has_found = false;
        tg_arg_visit(&body->outputs.items[i].arg, &(tg_visitor){visit_value, visit_number, &self});
        found[i] = self.has_found;
    }
    return found;
}
