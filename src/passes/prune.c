/* Tidies the branches and loops of a recording, which has a result for whatever might be needed. */
#include "ir/control.h"
#include "ir/verify.h"
#include "ops/table.h"
#include "passes/liveness.h"

/* What stands for each value and each symbol. */
typedef struct renaming {
    tg_graph *graph;
    tg_arena *arena;
    tg_map values, numbers;
} renaming;

static tg_value *renamed_value(const renaming *names, tg_value *value)
{
    tg_value *other = value ? tg_map_get(&names->values, value) : NULL;
    return other ? other : value;
}

static tg_sym renamed_number(renaming *names, tg_sym number)
{
    return number ? tg_sym_substitute(names->arena, &names->numbers, number) : NULL;
}

/* Comparing two sides. The values and symbols of the second are renamed to those of the first. */

typedef struct pruner {
    renaming names;
    tg_map bindings;
} pruner;

static bool same_regions(pruner *self, renaming *pairs, const tg_region *a, const tg_region *b);

static bool pair_values(pruner *self, renaming *pairs, tg_value *a, tg_value *b)
{
    const tg_sym *first, *second;
    size_t count = tg_type_numbers(&a->type, &first);
    if (a->type.kind != b->type.kind || a->type.dtype != b->type.dtype ||
        count != tg_type_numbers(&b->type, &second) ||
        a->view_of != renamed_value(pairs, b->view_of))
        return false;
    tg_map_put(pairs->arena, &pairs->values, b, a);
    for (size_t i = 0; i < count; i++) {
        if (tg_value_binds(&self->bindings, a, first[i]) &&
            tg_value_binds(&self->bindings, b, second[i]) &&
            !tg_map_get(&pairs->numbers, second[i]) && first[i]->kind == second[i]->kind &&
            first[i]->range.low == second[i]->range.low &&
            first[i]->range.high == second[i]->range.high)
            tg_map_put(pairs->arena, &pairs->numbers, second[i], first[i]);
        if (first[i] != renamed_number(pairs, second[i]))
            return false;
    }
    return true;
}

static bool same_args(pruner *self, renaming *pairs, const tg_arg *a, const tg_arg *b)
{
    if (a->kind != b->kind)
        return false;
    switch (a->kind) {
    case TG_ARG_VALUE:
        return a->value == renamed_value(pairs, b->value);
    case TG_ARG_NUMBER:
        return a->number == renamed_number(pairs, b->number);
    case TG_ARG_REGION:
        return same_regions(self, pairs, a->region, b->region);
    case TG_ARG_LIST:
        for (size_t i = 0; i < a->count && i < b->count; i++)
            if (!same_args(self, pairs, &a->items[i], &b->items[i]))
                return false;
        return a->count == b->count;
    default:
        return tg_arg_same_plain(a, b);
    }
}

static bool same_nodes(pruner *self, renaming *pairs, const tg_node *a, const tg_node *b)
{
    bool is_same = a->op == b->op && a->op->schema && a->flags == b->flags &&
                   a->result_count == b->result_count;
    for (size_t i = 0; is_same && i < a->arg_count; i++)
        is_same = same_args(self, pairs, &a->args[i], &b->args[i]);
    for (size_t i = 0; is_same && i < a->result_count; i++)
        is_same = pair_values(self, pairs, a->results[i], b->results[i]);
    return is_same;
}

static bool same_regions(pruner *self, renaming *pairs, const tg_region *a, const tg_region *b)
{
    bool is_same = a->inputs.count == b->inputs.count && a->nodes.count == b->nodes.count &&
                   a->outputs.count == b->outputs.count;
    for (size_t i = 0; is_same && i < a->inputs.count; i++)
        is_same = pair_values(self, pairs, a->inputs.items[i], b->inputs.items[i]);
    for (size_t i = 0; is_same && i < a->nodes.count; i++)
        is_same = same_nodes(self, pairs, a->nodes.items[i], b->nodes.items[i]);
    for (size_t i = 0; is_same && i < a->outputs.count; i++)
        is_same = same_args(self, pairs, &a->outputs.items[i].arg, &b->outputs.items[i].arg);
    return is_same;
}

static bool has_same_sides(pruner *self, const tg_node *node)
{
    renaming pairs = {self->names.graph, self->names.arena};
    return tg_node_is_if(node) && same_regions(self, &pairs, node->args[TG_IF_THEN].region,
                                               node->args[TG_IF_OTHERWISE].region);
}

/* Putting a side in the place of its branch. */

/* Whether output number `index` is the only way out of the side for its memory. */
static bool is_fresh(const tg_region *side, size_t index)
{
    const tg_value *value = side->outputs.items[index].arg.value;
    bool is_own = false;
    for (size_t i = 0; i < side->nodes.count; i++)
        is_own |= side->nodes.items[i] == value->node;
    for (size_t i = 0; i < index; i++)
        is_own &= tg_arg_as_value(&side->outputs.items[i].arg) != value;
    return is_own && !value->view_of;
}

static tg_value *append_clone(tg_graph *graph, tg_region *region, tg_value *value, tg_site site)
{
    tg_arg operand = tg_arg_value(value);
    tg_node *clone =
        tg_node_new(graph, tg_op_named(graph->ctx, "aten.clone.default"), &operand, 1, site);
    clone->flags = TG_NODE_SYNTHETIC;
    tg_region_append(graph, region, clone);
    return tg_node_add_result(graph, clone, value->type);
}

static void inline_side(pruner *self, tg_region *region, const tg_node *node)
{
    renaming *names = &self->names;
    const tg_region *side = node->args[TG_IF_THEN].region;
    for (size_t i = 0; i < side->nodes.count; i++)
        tg_region_append(names->graph, region, side->nodes.items[i]);
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_value *result = node->results[i];
        const tg_arg *output = &side->outputs.items[i].arg;
        const tg_sym *numbers, *given = &output->number;
        if (output->kind == TG_ARG_VALUE) {
            tg_value *value = output->value;
            if (!is_fresh(side, i))
                value = append_clone(names->graph, region, value, node->site);
            tg_map_put(names->arena, &names->values, result, value);
            given = value->type.sizes;
        }
        for (size_t k = tg_type_numbers(&result->type, &numbers); k-- > 0;)
            if (tg_value_binds(&self->bindings, result, numbers[k]))
                tg_map_put(names->arena, &names->numbers, numbers[k], given[k]);
    }
}

static void merge_sides(pruner *self, tg_region *region);

static void rename_type(renaming *names, tg_value *value)
{
    tg_type type = value->type;
    tg_sym sizes[TG_MAX_RANK];
    value->view_of = renamed_value(names, value->view_of);
    if (names->numbers.count == 0)
        return;
    if (type.kind == TG_TYPE_NUMBER)
        type.number = renamed_number(names, type.number);
    for (int axis = 0; axis < type.rank; axis++)
        sizes[axis] = renamed_number(names, type.sizes[axis]);
    type.sizes = sizes;
    tg_value_set_type(names->graph, value, type);
}

static void rename_arg(pruner *self, tg_arg *arg)
{
    if (arg->kind == TG_ARG_VALUE)
        arg->value = renamed_value(&self->names, arg->value);
    else if (arg->kind == TG_ARG_NUMBER && self->names.numbers.count > 0)
        arg->number = renamed_number(&self->names, arg->number);
    else if (arg->kind == TG_ARG_REGION)
        merge_sides(self, arg->region);
    for (size_t i = 0; arg->kind == TG_ARG_LIST && i < arg->count; i++)
        rename_arg(self, &arg->items[i]);
}

static void merge_sides(pruner *self, tg_region *region)
{
    renaming *names = &self->names;
    tg_node_list nodes = tg_region_take_nodes(region, names->arena);
    for (size_t i = 0; i < region->inputs.count; i++)
        rename_type(names, region->inputs.items[i]);
    for (size_t i = 0; i < nodes.count; i++) {
        tg_node *node = nodes.items[i];
        for (size_t k = 0; k < node->arg_count; k++)
            rename_arg(self, &node->args[k]);
        for (size_t k = 0; k < node->result_count; k++)
            rename_type(names, node->results[k]);
        if (has_same_sides(self, node))
            inline_side(self, region, node);
        else
            tg_region_append(names->graph, region, node);
    }
    for (size_t i = 0; i < region->outputs.count; i++)
        rename_arg(self, &region->outputs.items[i].arg);
}

void tg_prune_unused(tg_graph *graph)
{
    if (!tg_region_has_control(&graph->body))
        return;
    tg_arena *arena = tg_scratch(graph->ctx);
    bool *kept = TG_ARRAY(arena, bool, graph->node_count);
    tg_node_list nodes = tg_control_flatten(&graph->body, arena);
    for (size_t i = 0; i < nodes.count; i++)
        kept[nodes.items[i]->id] = !(nodes.items[i]->flags & TG_NODE_SYNTHETIC);
    tg_liveness liveness = tg_find_live(graph, arena, TG_KEEP_RANDOM, kept);
    tg_remove_unneeded(graph, &liveness);
}

void tg_prune_equal_sides(tg_graph *graph)
{
    if (!tg_region_has_control(&graph->body))
        return;
    tg_arena *arena = tg_scratch(graph->ctx);
    pruner self = {{graph, arena}, tg_graph_bindings(graph, arena)};
    graph->facts = tg_facts_new(graph->arena); /* appending the guards again teaches it */
    merge_sides(&self, &graph->body);
    tg_prune_unused(graph);
    tg_verify_pass(graph, "prune regions");
}
