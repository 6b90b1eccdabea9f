#include "ops/families/elements.h"

#include <math.h>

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

const tg_shape *tg_onnx_shapes(tg_lower *lower)
{
    tg_rule rule = tg_infer(lower->rule->graph, lower->node, lower->arena);
    if (rule.results.count != lower->node->result_count)
        tg_onnx_decline(lower, "results whose sizes cannot be told");
    return rule.results.items;
}

/* Lists the axes of size 1 that `longer` has beyond `shorter`, if that is all that differs. */
static bool find_unit_axes(const tg_type *longer, const tg_type *shorter, int64_t *axes)
{
    int matched = 0;
    for (int i = 0; i < longer->rank; i++) {
        if (matched < shorter->rank && longer->sizes[i] == shorter->sizes[matched])
            matched++;
        else if (tg_sym_is(longer->sizes[i], 1))
            *axes++ = i;
        else
            return false;
    }
    return matched == shorter->rank;
}

tg_value *tg_onnx_regroup(tg_lower *lower, tg_value *x, const tg_type *from, const tg_type *to)
{
    bool grows = to->rank > from->rank;
    const tg_type *longer = grows ? to : from, *shorter = grows ? from : to;
    int64_t *axes = TG_ARRAY(lower->arena, int64_t, longer->rank);
    if (!find_unit_axes(longer, shorter, axes))
        return tg_onnx_reshape(lower, x, to->sizes, (size_t)to->rank);
    size_t count = (size_t)(longer->rank - shorter->rank);
    if (!grows && count > 1)
        return TG_ONNX(lower, "Squeeze", x, tg_onnx_ints(lower, axes, count));
    for (size_t i = 0; i < count; i++)
        x = grows ? tg_onnx_unsqueeze(lower, x, (int)axes[i])
                  : tg_onnx_squeeze(lower, x, (int)axes[i]);
    return x;
}

tg_value *tg_onnx_column(tg_lower *lower, tg_value *x, int count)
{
    for (int axis = 1; axis <= count; axis++)
        x = tg_onnx_unsqueeze(lower, x, axis);
    return x;
}

tg_value *tg_onnx_gather(tg_lower *lower, tg_value *x, int axis, tg_value *index)
{
    return TG_ONNX_WITH(lower, "Gather", TG_ATTRS(TG_INT("axis", axis)), x, index);
}

tg_value *tg_onnx_pick(tg_lower *lower, tg_value *x, int axis, tg_value *index)
{
    return TG_ONNX_WITH(lower, "GatherElements", TG_ATTRS(TG_INT("axis", axis)), x, index);
}

static tg_value *range(tg_lower *lower, tg_sym start, tg_sym end, tg_sym step)
{
    return TG_ONNX(lower, "Range", tg_onnx_number(lower, start, TG_I64),
                   tg_onnx_number(lower, end, TG_I64), tg_onnx_number(lower, step, TG_I64));
}

/* No Range has a bound below 0: ONNX Runtime turns a Gather by a Range into a Slice with the same
 * bounds, where they would count from the end. */
tg_value *tg_onnx_range(tg_lower *lower, tg_sym start, tg_sym end, tg_sym step, tg_sym count)
{
    tg_context *ctx = lower->ctx;
    tg_sym zero = tg_sym_int(ctx, 0);
    bool rises = step->range.low > 0, falls = step->range.high < 0;
    if ((rises && start->range.low >= 0) || (falls && end->range.low >= 0))
        return range(lower, start, end, step);
    tg_value *first = tg_onnx_number(lower, start, TG_I64);
    if (rises)
        return TG_ONNX(lower, "Add", range(lower, zero, tg_sym_sub(ctx, end, start), step), first);
    if (falls)
        return TG_ONNX(lower, "Sub", first,
                       range(lower, zero, tg_sym_sub(ctx, start, end), tg_sym_neg(ctx, step)));
    tg_value *scaled =
        TG_ONNX(lower, "Mul", tg_onnx_iota(lower, count), tg_onnx_number(lower, step, TG_I64));
    return tg_sym_is(start, 0) ? scaled : TG_ONNX(lower, "Add", scaled, first);
}

tg_value *tg_onnx_steps(tg_lower *lower, tg_sym start, tg_sym step, tg_sym count)
{
    tg_sym end = tg_sym_add(lower->ctx, start, tg_sym_mul(lower->ctx, step, count));
    return tg_onnx_range(lower, start, end, step, count);
}

tg_value *tg_onnx_slice_by(tg_lower *lower, tg_value *x, int axis, tg_sym start, tg_sym end,
                           tg_sym step)
{
    if (!end)
        end = tg_sym_int(lower->ctx, INT64_MAX);
    if (!step || tg_sym_is(step, 1))
        return tg_onnx_slice(lower, x, axis, start, end);
    return TG_ONNX(lower, "Slice", x, tg_onnx_sizes(lower, &start, 1),
                   tg_onnx_sizes(lower, &end, 1), TG_ONNX_INTS(lower, axis),
                   tg_onnx_sizes(lower, &step, 1));
}

tg_value *tg_onnx_strided_places(tg_lower *lower, const tg_sym *sizes, const tg_sym *strides,
                                 int rank, tg_sym offset)
{
    if (rank == 0)
        return tg_onnx_number(lower, offset, TG_I64);
    tg_value *places = tg_onnx_steps(lower, offset, strides[0], sizes[0]);
    for (int i = 1; i < rank; i++) {
        tg_value *steps = tg_onnx_steps(lower, tg_sym_int(lower->ctx, 0), strides[i], sizes[i]);
        places = TG_ONNX(lower, "Add", tg_onnx_unsqueeze(lower, places, i), steps);
    }
    return places;
}

tg_value *tg_onnx_spread_index(tg_lower *lower, tg_value *index, int axis, const tg_type *type)
{
    if (type->rank == 1)
        return index;
    return tg_onnx_expand(lower, tg_onnx_column(lower, index, type->rank - 1 - axis), type->sizes,
                          (size_t)type->rank);
}

tg_value *tg_onnx_scatter(tg_lower *lower, tg_value *x, int axis, tg_value *index, tg_value *source,
                          const char *reduction)
{
    tg_onnx_attr how = TG_STR(reduction ? "reduction" : NULL, reduction);
    return TG_ONNX_WITH(lower, "ScatterElements", TG_ATTRS(TG_INT("axis", axis), how), x, index,
                        source);
}

tg_value *tg_onnx_put_slices(tg_lower *lower, tg_value *x, int axis, tg_value *index,
                             tg_value *source, const tg_type *source_type)
{
    if (axis == 0 && source_type->rank > 1)
        return TG_ONNX(lower, "ScatterND", x, tg_onnx_column(lower, index, 1), source);
    return tg_onnx_scatter(lower, x, axis, tg_onnx_spread_index(lower, index, axis, source_type),
                           source, NULL);
}

tg_value *tg_onnx_flat(tg_lower *lower, tg_value *x, int rank)
{
    return rank == 1 ? x : TG_ONNX(lower, "Reshape", x, TG_ONNX_INTS(lower, -1));
}

tg_value *tg_onnx_flat_input(tg_lower *lower, const char *name)
{
    return tg_onnx_flat(lower, tg_onnx_input(lower, name), tg_rule_type(lower->rule, name)->rank);
}

tg_operand tg_onnx_with_axis(tg_lower *lower, const char *name, tg_dtype dtype)
{
    tg_operand operand = {tg_onnx_input_as(lower, name, dtype), *tg_rule_type(lower->rule, name)};
    if (operand.type.rank == 0) {
        tg_sym one = tg_sym_int(lower->ctx, 1);
        operand.value = tg_onnx_unsqueeze(lower, operand.value, 0);
        operand.type.rank = 1;
        operand.type.sizes = TG_COPY(lower->arena, tg_sym, &one, 1);
    }
    return operand;
}

void tg_onnx_set_from_axis(tg_lower *lower, size_t index, tg_value *x)
{
    bool is_scalar = tg_onnx_result_type(lower, index)->rank == 0;
    tg_onnx_set(lower, index, is_scalar ? tg_onnx_squeeze(lower, x, 0) : x);
}

tg_value *tg_onnx_element_index(tg_lower *lower)
{
    tg_operand index = tg_onnx_with_axis(lower, "index", TG_DTYPE_UNKNOWN);
    if (!tg_dtype_is_complex(tg_rule_first_type(lower->rule)->dtype))
        return index.value;
    return TG_ONNX(lower, "Expand", tg_onnx_unsqueeze(lower, index.value, index.type.rank),
                   TG_ONNX_INTS(lower, 2));
}

/* TopK is stable, but has no place for NaN, which is the largest number to PyTorch. */
tg_value *tg_onnx_top(tg_lower *lower, tg_value *x, int axis, tg_sym count, bool largest,
                      tg_value **places)
{
    tg_dtype dtype = x->type.dtype;
    tg_value *keys = x, *top[2];
    if (tg_dtype_is_float(dtype))
        keys = TG_ONNX(lower, "Where", TG_ONNX(lower, "IsNaN", x),
                       tg_onnx_scalar(lower, dtype, INFINITY), x);
    tg_onnx_node_with_outputs(
        lower, "TopK", TG_ATTRS(TG_INT("axis", axis), TG_INT("largest", largest)),
        TG_VALUES(keys, tg_onnx_sizes(lower, &count, 1)), (tg_dtype[]){dtype, TG_I64}, top, 2);
    *places = top[1];
    return keys == x ? top[0] : tg_onnx_pick(lower, x, axis, top[1]);
}

tg_value *tg_onnx_filled(tg_lower *lower, tg_dtype dtype, double fill, tg_value *shape)
{
    return TG_ONNX(lower, "Expand", tg_onnx_scalar(lower, dtype, fill), shape);
}

tg_value *tg_onnx_count_up(tg_lower *lower, tg_value *marks, tg_value *length)
{
    tg_value *one = tg_onnx_scalar(lower, TG_I64, 1), *zero = tg_onnx_scalar(lower, TG_I64, 0);
    tg_value *zeros = tg_onnx_filled(lower, TG_I64, 0, TG_ONNX(lower, "Add", length, one));
    tg_value *ones = tg_onnx_filled(lower, TG_I64, 1, TG_ONNX(lower, "Shape", marks));
    tg_value *sums =
        TG_ONNX(lower, "CumSum", tg_onnx_scatter(lower, zeros, 0, marks, ones, "add"), zero);
    return tg_onnx_slice(lower, sums, 0, tg_sym_int(lower->ctx, 0), tg_sym_int(lower->ctx, -1));
}
