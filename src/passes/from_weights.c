#include "passes/from_weights.h"

#include "ir/control.h"

typedef struct search {
    const bool *values;
    bool holds; /* of all that was visited */
} search;

static void visit_value(void *state, tg_value *value)
{
    search *self = state;
    self->holds = self->holds && self->values[value->id];
}

static void visit_number(void *state, tg_sym number)
{
    search *self = state;
    self->holds = self->holds && tg_sym_is_constant(number);
}

bool *tg_values_from_weights(const tg_graph *graph, tg_arena *arena)
{
    bool *values = TG_ARRAY(arena, bool, graph->value_count);
    for (size_t i = 0; i < graph->weights.count; i++)
        values[graph->weights.items[i]->id] = true;
    for (size_t i = 0; i < graph->body.outputs.count; i++) {
        const tg_output *output = &graph->body.outputs.items[i];
        if (output->target && output->role != TG_ROLE_GRADIENT)
            values[output->target->id] = false;
    }
    tg_node_list nodes = tg_control_flatten(&graph->body, arena);
    for (size_t i = 0; i < nodes.count; i++) {
        const tg_node *node = nodes.items[i];
        search self = {values, node->op->row && !tg_node_is_control(node) &&
                                   !(node->op->flags & (TG_OP_RANDOM | TG_OP_UNINITIALIZED))};
        if (self.holds)
            tg_node_visit(node, &(tg_visitor){visit_value, visit_number, &self});
        for (size_t j = 0; j < node->result_count; j++)
            values[node->results[j]->id] = self.holds;
    }
    return values;
}

bool tg_is_from_weights(tg_arena *arena, const bool *values, const tg_map *bindings, tg_sym sym)
{
    tg_sym_list symbols = tg_sym_symbols(arena, sym);
    for (size_t i = 0; i < symbols.count; i++) {
        const tg_binding *binding = tg_map_get(bindings, symbols.items[i]);
        if (!binding || !values[binding->value->id])
            return false;
    }
    return true;
}
