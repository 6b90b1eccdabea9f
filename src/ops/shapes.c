#include "ops/shapes.h"

const tg_type *tg_rule_first_type(const tg_rule *rule)
{
    if (rule->node->arg_count == 0)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "a tensor argument is missing");
    return tg_rule_type_of(rule, &rule->node->args[0]);
}

int tg_rule_real_axis(tg_rule *rule, const char *name, const tg_type *type)
{
    if (type->rank == 0)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID,
                   "the input is a scalar, so it has no axis for `%s` to name", name);
    return tg_rule_axis(rule, name, type->rank);
}

tg_shape *tg_rule_result_spliced(tg_rule *rule, const tg_type *type, int axis, int removed,
                                 const tg_sym *sizes, size_t count)
{
    if (axis < 0 || axis + removed > type->rank)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "an input of rank %d has too few axes",
                   type->rank);
    if (count > TG_MAX_RANK)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "%zu sizes are given, but %d are allowed",
                   count, TG_MAX_RANK);
    tg_shape *shape = tg_rule_result(rule, type->rank - removed + (int)count);
    tg_sym *next = shape->sizes;
    for (int i = 0; i < axis; i++)
        *next++ = type->sizes[i];
    for (size_t i = 0; i < count; i++)
        *next++ = sizes[i];
    for (int i = axis + removed; i < type->rank; i++)
        *next++ = type->sizes[i];
    return shape;
}

void tg_rule_result_diagonal(tg_rule *rule, int axis, int other, int64_t offset)
{
    tg_context *ctx = rule->ctx;
    const tg_type *self = tg_rule_first_type(rule);
    tg_sym start = tg_sym_int(ctx, offset), zero = tg_sym_int(ctx, 0);
    tg_sym rows = self->sizes[axis], columns = self->sizes[other];
    if (offset > 0)
        columns = tg_sym_max(ctx, tg_sym_sub(ctx, columns, start), zero);
    if (offset < 0)
        rows = tg_sym_max(ctx, tg_sym_add(ctx, rows, start), zero);
    tg_shape *shape = tg_rule_result(rule, self->rank - 1);
    int count = 0;
    for (int i = 0; i < self->rank; i++)
        if (i != axis && i != other)
            shape->sizes[count++] = self->sizes[i];
    shape->sizes[count] = tg_sym_min(ctx, rows, columns);
    shape->view =
        (tg_view){.kind = TG_VIEW_DIAGONAL, .axis = axis, .other_axis = other, .start = start};
}

void tg_infer_vector_from_data(tg_rule *rule)
{
    tg_rule_result(rule, 1);
}

bool tg_rule_has_empty_index(const tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule), *index = tg_rule_type(rule, "index");
    return tg_sym_is(tg_type_numel(rule->ctx, index), 0) ||
           (index->dtype != TG_I64 && index->dtype != TG_I32) ||
           (index->rank != self->rank && index->rank + self->rank > 1);
}

tg_sym tg_type_numel(tg_context *ctx, const tg_type *type)
{
    return tg_sym_product(ctx, type->sizes, (size_t)type->rank);
}
