/* Steps that make indices, and that read and write elements by them. */
#include "onnx/builder.h"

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

tg_value *tg_onnx_count_up(tg_lower *lower, tg_value *marks, tg_value *length)
{
    tg_value *one = tg_onnx_scalar(lower, TG_I64, 1), *zero = tg_onnx_scalar(lower, TG_I64, 0);
    tg_value *zeros = tg_onnx_filled(lower, TG_I64, 0, TG_ONNX(lower, "Add", length, one));
    tg_value *ones = tg_onnx_filled(lower, TG_I64, 1, TG_ONNX(lower, "Shape", marks));
    tg_value *sums =
        TG_ONNX(lower, "CumSum", tg_onnx_scatter(lower, zeros, 0, marks, ones, "add"), zero);
    return tg_onnx_slice(lower, sums, 0, tg_sym_int(lower->ctx, 0), tg_sym_int(lower->ctx, -1));
}
