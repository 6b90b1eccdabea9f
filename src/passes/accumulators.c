#include "passes/accumulators.h"

typedef struct search {
    tg_arena *arena;
    const tg_map *bindings;
    const tg_region *body;
    tg_map own, uses; /* the body's values; how often it uses each value */
} search;

static void count_use(void *state, tg_value *value)
{
    search *self = state;
    tg_map_insert(self->arena, &self->uses, value, 0)->number++;
}

static bool is_used_once(const search *self, const tg_value *value)
{
    const tg_map_entry *entry = tg_map_find(&self->uses, value, 0);
    return entry && entry->number == 1;
}

static bool is_invariant(const search *self, tg_sym number)
{
    tg_sym_list symbols = tg_sym_symbols(self->arena, number);
    for (size_t i = 0; i < symbols.count; i++) {
        const tg_binding *binding = tg_map_get(self->bindings, symbols.items[i]);
        if (binding && tg_map_get(&self->own, binding->value))
            return false;
    }
    return true;
}

/* `skipped` may be -1. */
static bool has_invariant_sizes(const search *self, const tg_type *type, int skipped)
{
    for (int axis = 0; axis < type->rank; axis++)
        if (axis != skipped && !is_invariant(self, type->sizes[axis]))
            return false;
    return true;
}

/* -1 unless the node's `dim` is a constant axis of `type`. */
static int axis_of(const tg_node *node, const tg_type *type)
{
    tg_sym dim = tg_node_arg(node, "dim")->number;
    if (!tg_sym_is_constant(dim) || dim->hint.i < -type->rank || dim->hint.i >= type->rank)
        return -1;
    return (int)(dim->hint.i < 0 ? dim->hint.i + type->rank : dim->hint.i);
}

static tg_accumulator as_append(const search *self, const tg_node *cat, const tg_value *input)
{
    const tg_arg *list = &cat->args[0];
    int axis = axis_of(cat, &input->type);
    if (axis < 0 || list->count != 2 || tg_arg_as_value(&list->items[0]) != input ||
        list->items[1].kind != TG_ARG_VALUE || !has_invariant_sizes(self, &input->type, axis))
        return (tg_accumulator){TG_CARRIED};
    const tg_value *part = list->items[1].value;
    if (part->type.rank != input->type.rank)
        return (tg_accumulator){TG_CARRIED};
    /* The size must follow from the parts', not from running `cat`. */
    const tg_value *next = cat->results[0];
    for (int i = 0; i < next->type.rank; i++)
        if (tg_value_binds(self->bindings, next, next->type.sizes[i]))
            return (tg_accumulator){TG_CARRIED};
    return (tg_accumulator){TG_APPENDS, cat, part, axis};
}

static tg_accumulator as_fill(const search *self, const tg_node *scatter, const tg_value *input)
{
    int axis = axis_of(scatter, &input->type);
    const tg_arg *part = tg_node_arg(scatter, "src");
    if (axis < 0 || tg_arg_as_value(&scatter->args[0]) != input || part->kind != TG_ARG_VALUE ||
        part->value->type.rank != input->type.rank - 1 ||
        !has_invariant_sizes(self, &input->type, -1))
        return (tg_accumulator){TG_CARRIED};
    tg_sym first_row =
        tg_sym_sub(tg_arena_context(self->arena), tg_node_arg(scatter, "index")->number,
                   self->body->inputs.items[0]->type.number);
    if (first_row->range.low < 0 || !is_invariant(self, first_row) ||
        tg_sym_may_fail(self->arena, first_row))
        return (tg_accumulator){TG_CARRIED};
    return (tg_accumulator){TG_FILLS_ROWS, scatter, part->value, axis, first_row};
}

static tg_accumulator classify(const search *self, size_t place)
{
    const tg_value *input = self->body->inputs.items[place];
    const tg_arg *output = &self->body->outputs.items[place].arg;
    tg_accumulator found = {TG_CARRIED};
    if (output->kind != TG_ARG_VALUE || !output->value->node || !is_used_once(self, input) ||
        !is_used_once(self, output->value))
        return found;
    const tg_node *node = output->value->node;
    if (tg_equal(node->op->name, "aten.cat.default"))
        found = as_append(self, node, input);
    else if (tg_equal(node->op->name, "aten.select_scatter.default"))
        found = as_fill(self, node, input);
    if (found.kind == TG_CARRIED || found.part->type.dtype != input->type.dtype)
        return (tg_accumulator){TG_CARRIED};
    const tg_type *part = &found.part->type;
    found.is_regular = has_invariant_sizes(self, part, -1);
    for (int axis = 0; axis < part->rank; axis++)
        found.is_regular &= !tg_sym_may_fail(self->arena, part->sizes[axis]);
    return found;
}

static void note_own(search *self, tg_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tg_map_put(self->arena, &self->own, values[i], values[i]);
}

tg_accumulator *tg_find_accumulators(const tg_node *loop, const tg_map *bindings, tg_arena *arena)
{
    const tg_region *body = loop->args[TG_LOOP_BODY].region;
    search self = {arena, bindings, body};
    tg_arg_visit(&loop->args[TG_LOOP_BODY], &(tg_visitor){count_use, NULL, &self});
    note_own(&self, body->inputs.items, body->inputs.count);
    for (size_t i = 0; i < body->nodes.count; i++)
        note_own(&self, body->nodes.items[i]->results, body->nodes.items[i]->result_count);
    tg_accumulator *found = TG_ARRAY(arena, tg_accumulator, loop->result_count);
    for (size_t i = TG_FIRST_CARRIED; i < loop->result_count; i++)
        found[i] = classify(&self, i);
    return found;
}
