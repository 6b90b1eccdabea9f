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

tg_sym tg_by_sign(tg_context *ctx, tg_sym index, tg_sym negative, tg_sym otherwise)
{
    return tg_sym_where(ctx, tg_sym_lt(ctx, index, tg_sym_int(ctx, 0)), negative, otherwise);
}

void tg_rule_result_selected(tg_rule *rule, const tg_type *self, int axis, tg_sym index)
{
    tg_rule_result_spliced(rule, self, axis, 1, NULL, 0)->view =
        (tg_view){.kind = TG_VIEW_SELECT, .axis = axis, .start = index};
}

tg_shape *tg_rule_result_piece(tg_rule *rule, const tg_type *self, int axis, tg_sym start,
                               tg_sym length)
{
    tg_shape *shape = tg_rule_result_spliced(rule, self, axis, 1, &length, 1);
    shape->view = (tg_view){
        .kind = TG_VIEW_SLICE, .axis = axis, .start = start, .step = tg_sym_int(rule->ctx, 1)};
    return shape;
}

tg_shape *tg_rule_result_bounded(tg_rule *rule, const tg_type *self, int axis, tg_sym start,
                                 tg_sym end)
{
    tg_context *ctx = rule->ctx;
    tg_sym size = self->sizes[axis], zero = tg_sym_int(ctx, 0);
    if (start && (start == zero || start->range.high < -TG_NO_BOUND))
        start = NULL;
    if (end && (end == size || end->range.low > TG_NO_BOUND))
        end = NULL;
    if (!start && !end)
        return tg_rule_result_piece(rule, self, axis, zero, size);

    /* Each bound is clamped on one side only; the length's own clamp does for the other. */
    tg_sym low = zero, high = size;
    if (start)
        low = tg_by_sign(ctx, start, tg_sym_max(ctx, tg_sym_add(ctx, start, size), zero), start);
    if (end)
        high = tg_by_sign(ctx, end, tg_sym_add(ctx, end, size), tg_sym_min(ctx, end, size));
    if (start && start->range.high < 0) {
        tg_sym tail = tg_sym_min(ctx, tg_sym_neg(ctx, start), size);
        return tg_rule_result_piece(rule, self, axis, low,
                                    end ? tg_sym_max(ctx, tg_sym_sub(ctx, high, low), zero) : tail);
    }
    return tg_rule_result_piece(rule, self, axis, start ? tg_sym_min(ctx, low, size) : zero,
                                tg_sym_max(ctx, tg_sym_sub(ctx, high, low), zero));
}

tg_sym tg_rule_positive_sym(const tg_rule *rule, const char *name)
{
    tg_sym sym = tg_rule_sym(rule, name);
    if (sym->kind != TG_NUMBER_INT || sym->range.high < 1)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "%s is %s, but must be a positive integer",
                   name, tg_sym_text(rule->arena, sym));
    return sym;
}
