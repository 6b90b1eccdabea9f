/* `x[i, :, mask]`: reading and writing through lists of index tensors and masks. */
#include "ops/onnx.h"

/* The argument `indices`, laid against the axes of `self`. */
typedef struct indexing {
    const tg_type *self;
    const tg_arg *list;
    const tg_arg *sole; /* the index tensor, if there is just one */
    bool is_indexed[TG_MAX_RANK];
    int axis_count;           /* how many axes are indexed */
    int first_axis, end_axis; /* the first of them, and the one after the last */
    bool has_mask;

    /* What the index tensors broadcast to. With a mask, the last size is NULL. */
    tg_shape common;
    /* The result's axis at which the common sizes begin: in place of the indexed axes if those
     * are adjacent, and else first. */
    int place;
} indexing;

static bool is_mask(const tg_type *type)
{
    return type->dtype == TG_BOOL || type->dtype == TG_U8;
}

/* False for no index at all, or a mask of rank 0. Python's own indexing passes neither. */
static bool read_indexing(tg_rule *rule, indexing *out)
{
    *out = (indexing){.self = tg_rule_first_type(rule), .list = tg_rule_list(rule, "indices")};
    tg_sym one = tg_sym_int(rule->ctx, 1);
    tg_type mask_places = tg_tensor_type(TG_I64, 1, &one);
    int axis = 0, end = 0;
    for (const tg_arg *item = out->list->items; item < out->list->items + out->list->count;
         item++) {
        const tg_type *type = item->kind == TG_ARG_NONE ? NULL : tg_rule_type_of(rule, item);
        int covered = type && is_mask(type) ? type->rank : 1;
        if (covered < 1)
            return false;
        if (axis + covered > out->self->rank)
            tg_fail_at(rule->ctx, rule->node, TG_INVALID, "there are too many indices for rank %d",
                       out->self->rank);
        if (type) {
            out->sole = out->axis_count == 0 ? item : NULL;
            out->first_axis = out->axis_count == 0 ? axis : out->first_axis;
            out->axis_count += covered;
            out->has_mask |= is_mask(type);
            tg_rule_broadcast(rule, &out->common, is_mask(type) ? &mask_places : type);
            for (end = axis; end < axis + covered; end++)
                out->is_indexed[end] = true;
        }
        axis += covered;
    }
    if (out->has_mask)
        out->common.sizes[out->common.rank - 1] = NULL;
    out->end_axis = end;
    out->place = end - out->first_axis == out->axis_count ? out->first_axis : 0;
    return out->axis_count > 0;
}

/* The sizes of what is read or written. */
static tg_type selected_type(const tg_rule *rule, const indexing *at)
{
    int rank = at->self->rank - at->axis_count + at->common.rank;
    tg_sym *sizes = TG_ARRAY(rule->arena, tg_sym, rank);
    for (int i = 0, axis = 0; i < rank; i++) {
        if (i >= at->place && i < at->place + at->common.rank) {
            sizes[i] = at->common.sizes[i - at->place];
            continue;
        }
        while (at->is_indexed[axis])
            axis++;
        sizes[i] = at->self->sizes[axis++];
    }
    return tg_tensor_type(at->self->dtype, rank, sizes);
}

static void infer_index(tg_rule *rule)
{
    indexing at;
    if (read_indexing(rule, &at)) {
        tg_type selected = selected_type(rule, &at);
        tg_rule_result_like(rule, &selected)->counted =
            at.sole && at.has_mask ? tg_arg_as_value(at.sole) : NULL;
    }
}

/* In the lowerings, the last axis of a complex tensor is one more that is not indexed. */
static indexing stored_indexing(tg_lower *lower)
{
    indexing at;
    if (!read_indexing(lower->rule, &at) || at.self->rank == TG_MAX_RANK)
        tg_onnx_decline(lower, "indices that select along no axis");
    tg_type stored = tg_onnx_type(lower, at.self);
    at.self = TG_COPY(lower->arena, tg_type, &stored, 1);
    return at;
}

static tg_value *mask_places(tg_lower *lower, const tg_arg *mask)
{
    return TG_ONNX(lower, "NonZero", tg_onnx_arg(lower, mask, TG_BOOL));
}

/* The index for each indexed axis. */
static tg_value **axis_indices(tg_lower *lower, const indexing *at)
{
    tg_value **indices = TG_ARRAY(lower->arena, tg_value *, at->axis_count), **next = indices;
    for (const tg_arg *item = at->list->items; item < at->list->items + at->list->count; item++) {
        if (item->kind == TG_ARG_NONE)
            continue;
        const tg_type *type = tg_rule_type_of(lower->rule, item);
        if (!is_mask(type))
            *next++ = tg_onnx_arg(lower, item, TG_I64);
        for (int i = 0; is_mask(type) && i < type->rank; i++)
            *next++ = tg_onnx_gather(lower, mask_places(lower, item), 0,
                                     tg_onnx_scalar(lower, TG_I64, i));
    }
    return indices;
}

/* The indices as GatherND and ScatterND take them: the common sizes, then one for each axis. */
static tg_value *coordinates(tg_lower *lower, const indexing *at)
{
    if (at->sole && at->has_mask)
        return tg_onnx_move_axis(lower, mask_places(lower, at->sole), 2, 0, 1);
    tg_value **indices = axis_indices(lower, at), *sum = indices[0];
    for (int i = 1; at->has_mask && i < at->axis_count; i++)
        sum = TG_ONNX(lower, "Add", sum, indices[i]); /* only for its shape */
    for (int i = 0; i < at->axis_count; i++) {
        tg_value *index =
            at->has_mask
                ? TG_ONNX(lower, "Expand", indices[i], TG_ONNX(lower, "Shape", sum))
                : tg_onnx_expand(lower, indices[i], at->common.sizes, (size_t)at->common.rank);
        indices[i] = tg_onnx_unsqueeze(lower, index, at->common.rank);
    }
    return tg_onnx_concat(lower, at->common.rank,
                          (tg_onnx_values){indices, (size_t)at->axis_count});
}

/* Moves the indexed axes to the front, or back from there. */
static tg_value *move_indexed(tg_lower *lower, const indexing *at, tg_value *x, bool back)
{
    int64_t order[TG_MAX_RANK];
    for (int axis = 0, indexed = 0, other = at->axis_count; axis < at->self->rank; axis++) {
        int place = at->is_indexed[axis] ? indexed++ : other++;
        order[back ? axis : place] = back ? place : axis;
    }
    return tg_onnx_transpose(lower, x, order, (size_t)at->self->rank);
}

/* Swaps the `first` leading axes of `x` with the `second` after them. */
static tg_value *swap_leading(tg_lower *lower, tg_value *x, int rank, int first, int second)
{
    int64_t *order = TG_ARRAY(lower->arena, int64_t, rank);
    for (int i = 0; i < rank; i++)
        order[i] = i < second ? first + i : i < first + second ? i - second : i;
    return tg_onnx_transpose(lower, x, order, (size_t)rank);
}

static tg_value *read_indexed(tg_lower *lower, const indexing *at, tg_value *x)
{
    if (at->sole && !at->has_mask)
        return tg_onnx_gather(lower, x, at->first_axis,
                              tg_onnx_arg(lower, at->sole, TG_DTYPE_UNKNOWN));
    if (at->axis_count == 1) {
        /* Not Compress, which lets a mask of the wrong length pass. */
        tg_value *places = tg_onnx_squeeze(lower, mask_places(lower, at->sole), 0);
        return tg_onnx_gather(lower, x, at->first_axis, places);
    }
    x = TG_ONNX(lower, "GatherND", move_indexed(lower, at, x, false), coordinates(lower, at));
    return swap_leading(lower, x, selected_type(lower->rule, at).rank, at->common.rank, at->place);
}

static void onnx_index(tg_lower *lower)
{
    indexing at = stored_indexing(lower);
    tg_onnx_return(lower, read_indexed(lower, &at, tg_onnx_input(lower, "self")));
}

/* Writing. */

/* The argument `values`, less its leading axes of size 1. */
static tg_operand read_values(tg_lower *lower)
{
    tg_type given = *tg_rule_type(lower->rule, "values");
    given.dtype = tg_rule_first_type(lower->rule)->dtype;
    tg_value *x = tg_onnx_arg(lower, tg_rule_arg(lower->rule, "values"), given.dtype);
    given = tg_onnx_type(lower, &given);
    tg_type trimmed = given;
    for (; trimmed.rank > 0 && tg_sym_is(trimmed.sizes[0], 1); trimmed.rank--)
        trimmed.sizes++;
    return (tg_operand){tg_onnx_regroup(lower, x, &given, &trimmed), trimmed};
}

/* With one mask and the same values for each place that it marks, nothing needs counting. */
static tg_value *put_by_mask(tg_lower *lower, const indexing *at, tg_value *x, tg_value *values,
                             int trailing)
{
    tg_value *mask = tg_onnx_arg(lower, at->sole, TG_BOOL);
    for (int i = 0; i < trailing; i++)
        mask = tg_onnx_unsqueeze(lower, mask, at->axis_count + i);
    return TG_ONNX(lower, "Where", mask, values, x);
}

/* An index may repeat here, and ONNX Runtime's ScatterND then loses sums between its threads. */
static tg_value *accumulate(tg_lower *lower, const indexing *at, tg_value *x, tg_value *values)
{
    const tg_type *self = at->self;
    int rank = selected_type(lower->rule, at).rank;
    tg_value *places = tg_onnx_iota(lower, tg_type_numel(lower->ctx, self));
    places =
        read_indexed(lower, at, tg_onnx_reshape(lower, places, self->sizes, (size_t)self->rank));
    values = TG_ONNX(lower, "Expand", values, TG_ONNX(lower, "Shape", places));
    x = tg_onnx_scatter(lower, tg_onnx_flat(lower, x, self->rank), 0,
                        tg_onnx_flat(lower, places, rank), tg_onnx_flat(lower, values, rank),
                        "add");
    return tg_onnx_reshape(lower, x, self->sizes, (size_t)self->rank);
}

/* `values` broadcast to what the indices select. With a mask, `places` are their coordinates. */
static tg_value *spread_values(tg_lower *lower, const indexing *at, tg_value *values,
                               tg_value *places)
{
    tg_type selected = selected_type(lower->rule, at);
    if (!at->has_mask)
        return tg_onnx_expand(lower, values, selected.sizes, (size_t)selected.rank);
    size_t before = (size_t)(at->place + at->common.rank - 1), count = 0;
    size_t after = (size_t)selected.rank - before - 1;
    tg_value *parts[3];
    if (before > 0)
        parts[count++] = tg_onnx_sizes(lower, selected.sizes, before);
    parts[count++] =
        TG_ONNX_WITH(lower, "Shape", TG_ATTRS(TG_INT("start", -2), TG_INT("end", -1)), places);
    if (after > 0)
        parts[count++] = tg_onnx_sizes(lower, selected.sizes + before + 1, after);
    return TG_ONNX(lower, "Expand", values,
                   tg_onnx_concat(lower, 0, (tg_onnx_values){parts, count}));
}

static tg_value *overwrite(tg_lower *lower, const indexing *at, tg_value *x, tg_value *values)
{
    tg_type selected = selected_type(lower->rule, at);
    tg_value *places = coordinates(lower, at);
    values = spread_values(lower, at, values, places);
    values = swap_leading(lower, values, selected.rank, at->place, at->common.rank);
    x = TG_ONNX(lower, "ScatterND", move_indexed(lower, at, x, false), places, values);
    return move_indexed(lower, at, x, true);
}

/* Along one axis, by a vector of places. */
static tg_value *put_slices(tg_lower *lower, const indexing *at, tg_value *x, tg_value *values,
                            const char *reduction)
{
    tg_type selected = selected_type(lower->rule, at);
    tg_value *index = tg_onnx_arg(lower, at->sole, TG_I64);
    values = spread_values(lower, at, values, NULL);
    if (!reduction)
        return tg_onnx_put_slices(lower, x, at->first_axis, index, values, &selected);
    index = tg_onnx_spread_index(lower, index, at->first_axis, &selected);
    return tg_onnx_scatter(lower, x, at->first_axis, index, values, reduction);
}

/* Counts along the `skipped` axes before the last indexed one, so that `x` need not be transposed.
 * That pays where each place stands for a block of elements, as in a cache. */
static tg_value *put_blocks(tg_lower *lower, const indexing *at, tg_value *x, tg_value *values,
                            int skipped)
{
    tg_type selected = selected_type(lower->rule, at);
    int rank = at->common.rank + skipped, count = at->axis_count + skipped;
    tg_value **given = axis_indices(lower, at), **all = TG_ARRAY(lower->arena, tg_value *, count);
    for (int axis = 0, place = at->place ? 0 : at->common.rank; axis < count; axis++) {
        int after = at->is_indexed[axis] ? at->place + at->common.rank : ++place;
        tg_value *index =
            at->is_indexed[axis] ? *given++ : tg_onnx_iota(lower, at->self->sizes[axis]);
        for (; after < rank; after++)
            index = tg_onnx_unsqueeze(lower, index, -1);
        index = tg_onnx_expand(lower, index, selected.sizes, (size_t)rank);
        all[axis] = tg_onnx_unsqueeze(lower, index, rank);
    }
    tg_value *places = tg_onnx_concat(lower, rank, (tg_onnx_values){all, (size_t)count});
    return TG_ONNX(lower, "ScatterND", x, places, spread_values(lower, at, values, NULL));
}

static void onnx_index_put(tg_lower *lower)
{
    indexing at = stored_indexing(lower);
    tg_operand values = read_values(lower);
    tg_value *x = tg_onnx_input(lower, "self");
    int trailing = at.self->rank - at.end_axis, skipped = at.end_axis - at.axis_count;
    bool accumulates = tg_rule_flag(lower->rule, "accumulate");
    if (at.sole && !at.has_mask && at.common.rank == 1)
        x = put_slices(lower, &at, x, values.value, accumulates ? "add" : NULL);
    else if (accumulates)
        x = accumulate(lower, &at, x, values.value);
    else if (!at.has_mask && skipped > 0 && trailing > 0)
        x = put_blocks(lower, &at, x, values.value, skipped);
    else if (at.sole && at.has_mask && values.type.rank <= trailing)
        x = put_by_mask(lower, &at, x, values.value, trailing);
    else
        x = overwrite(lower, &at, x, values.value);
    tg_onnx_return(lower, x);
}

static const tg_op_row rows[] = {
    {"aten::index.Tensor(Tensor self, Tensor?[] indices) -> Tensor", infer_index, onnx_index,
     TG_OP_COMPLEX | TG_OP_DATA_SIZED},
    {"aten::_unsafe_index.Tensor(Tensor self, Tensor?[] indices) -> Tensor", infer_index,
     onnx_index, TG_OP_COMPLEX},
    {"aten::index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> "
     "Tensor",
     tg_infer_like_first, onnx_index_put, TG_OP_COMPLEX, .traits = TG_TRAIT_CHANGES_PART},
    {"aten::_unsafe_index_put(Tensor self, Tensor?[] indices, Tensor values, bool "
     "accumulate=False) -> Tensor",
     tg_infer_like_first, onnx_index_put, TG_OP_COMPLEX},
    {"aten::_index_put_impl(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False, "
     "bool unsafe=False) -> Tensor",
     tg_infer_like_first, onnx_index_put, TG_OP_COMPLEX},
};

TG_FAMILY(indexing, "Indexing", rows);
