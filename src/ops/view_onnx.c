/* Reads and writes, in ONNX, the elements that a `tg_view` describes. */
#include "ops/onnx.h"

/* A view of the node's first operand. Types are the stored ones. */
typedef struct window {
    tg_view view;
    tg_value *base;
    tg_type base_type, type;
    bool is_complex;
} window;

static window open_window(tg_lower *lower, const tg_shape *shape, tg_dtype dtype)
{
    const tg_type *operand = tg_rule_first_type(lower->rule);
    tg_type base = tg_tensor_type(dtype, operand->rank, operand->sizes);
    tg_type shown = tg_tensor_type(dtype, shape->rank, shape->sizes);
    return (window){
        .view = shape->view,
        .base = tg_onnx_arg(lower, &lower->node->args[0], dtype),
        .base_type = tg_onnx_type(lower, &base),
        .type = tg_onnx_type(lower, &shown),
        .is_complex = tg_dtype_is_complex(dtype),
    };
}

static tg_value *read_permuted(tg_lower *lower, const window *w)
{
    int64_t *order = TG_ARRAY(lower->arena, int64_t, w->type.rank);
    for (int i = 0; i < w->type.rank; i++)
        order[i] = i < w->type.rank - w->is_complex ? w->view.order[i] : i;
    return tg_onnx_transpose(lower, w->base, order, (size_t)w->type.rank);
}

static tg_sym slice_end(tg_lower *lower, const window *w)
{
    tg_sym span = tg_sym_mul(lower->ctx, w->view.step, w->type.sizes[w->view.axis]);
    return tg_sym_add(lower->ctx, w->view.start, span);
}

static bool is_whole_axis(const window *w)
{
    return w->type.sizes[w->view.axis] == w->base_type.sizes[w->view.axis];
}

/* Where a diagonal starts in a matrix with these strides. */
static tg_sym diagonal_start(tg_context *ctx, tg_sym offset, tg_sym row_stride,
                             tg_sym column_stride)
{
    return offset->range.low >= 0 ? tg_sym_mul(ctx, offset, column_stride)
                                  : tg_sym_mul(ctx, tg_sym_neg(ctx, offset), row_stride);
}

/* With its two axes last and merged, a diagonal is a slice. */
static tg_value *read_diagonal(tg_lower *lower, const window *w)
{
    tg_context *ctx = lower->ctx;
    int rank = w->base_type.rank, last = w->type.rank - 1 - w->is_complex, count = 0;
    int64_t *order = TG_ARRAY(lower->arena, int64_t, rank);
    for (int i = 0; i < rank - w->is_complex; i++)
        if (i != w->view.axis && i != w->view.other_axis)
            order[count++] = i;
    order[count++] = w->view.axis;
    order[count++] = w->view.other_axis;
    if (w->is_complex)
        order[count] = rank - 1;

    tg_sym one = tg_sym_int(ctx, 1), columns = w->base_type.sizes[w->view.other_axis];
    tg_sym *merged = TG_COPY(lower->arena, tg_sym, w->type.sizes, w->type.rank);
    merged[last] = tg_sym_mul(ctx, w->base_type.sizes[w->view.axis], columns);
    tg_value *x = tg_onnx_transpose(lower, w->base, order, (size_t)rank);
    x = tg_onnx_reshape(lower, x, merged, (size_t)w->type.rank);
    tg_sym start = diagonal_start(ctx, w->view.start, columns, one);
    tg_sym step = tg_sym_add(ctx, columns, one);
    tg_sym end = tg_sym_add(ctx, start, tg_sym_mul(ctx, step, w->type.sizes[last]));
    return tg_onnx_slice_by(lower, x, last, start, end, step);
}

static tg_value *read_unfolded(tg_lower *lower, const window *w)
{
    int axis = w->view.axis, last = w->type.rank - 1 - w->is_complex;
    tg_sym sizes[] = {w->type.sizes[axis], w->type.sizes[last]};
    tg_sym strides[] = {w->view.step, tg_sym_int(lower->ctx, 1)};
    tg_value *places = tg_onnx_strided_places(lower, sizes, strides, 2, tg_sym_int(lower->ctx, 0));
    tg_value *windows = tg_onnx_gather(lower, w->base, axis, places);
    return tg_onnx_move_axis(lower, windows, w->type.rank, axis + 1, last);
}

/* The base as one row of elements, each of which is a pair if it is complex. */
static tg_value *flat_base(tg_lower *lower, const window *w)
{
    tg_sym sizes[] = {tg_type_numel(lower->ctx, tg_rule_first_type(lower->rule)),
                      tg_sym_int(lower->ctx, 2)};
    return tg_onnx_reshape(lower, w->base, sizes, w->is_complex ? 2 : 1);
}

static tg_value *flat_places(tg_lower *lower, const window *w)
{
    return tg_onnx_strided_places(lower, w->type.sizes, w->view.strides,
                                  w->type.rank - w->is_complex, w->view.start);
}

static tg_value *read_window(tg_lower *lower, const window *w)
{
    switch (w->view.kind) {
    case TG_VIEW_ALIAS:
        return w->base;
    case TG_VIEW_RESHAPE:
        return tg_onnx_regroup(lower, w->base, &w->base_type, &w->type);
    case TG_VIEW_PERMUTE:
        return read_permuted(lower, w);
    case TG_VIEW_SELECT:
        return tg_onnx_gather(lower, w->base, w->view.axis,
                              tg_onnx_number(lower, w->view.start, TG_I64));
    case TG_VIEW_SLICE:
        if (is_whole_axis(w))
            return w->base;
        return tg_onnx_slice_by(lower, w->base, w->view.axis, w->view.start, slice_end(lower, w),
                                w->view.step);
    case TG_VIEW_DIAGONAL:
        return read_diagonal(lower, w);
    case TG_VIEW_EXPAND:
        return tg_onnx_expand(lower, w->base, w->type.sizes, (size_t)w->type.rank);
    case TG_VIEW_UNFOLD:
        return read_unfolded(lower, w);
    case TG_VIEW_STRIDED:
        return tg_onnx_gather(lower, flat_base(lower, w), 0, flat_places(lower, w));
    case TG_VIEW_NONE:
        break;
    }
    tg_onnx_decline(lower, "a result that does not show its operand's elements as they are");
}

void tg_onnx_views(tg_lower *lower)
{
    const tg_shape *shapes = tg_onnx_shapes(lower);
    for (size_t i = 0; i < lower->node->result_count; i++) {
        if (!tg_onnx_is_needed(lower, i))
            continue;
        window w = open_window(lower, &shapes[i], tg_onnx_result_type(lower, i)->dtype);
        tg_onnx_set(lower, i, read_window(lower, &w));
    }
}

static tg_view diagonal_as_strided(tg_lower *lower, const window *w)
{
    tg_context *ctx = lower->ctx;
    int rank = w->base_type.rank - w->is_complex, count = 0;
    tg_sym *strides = TG_ARRAY(lower->arena, tg_sym, rank);
    tg_sym row_stride = NULL, column_stride = NULL;
    for (int i = 0; i < rank; i++) {
        tg_sym stride = tg_sym_product(ctx, w->base_type.sizes + i + 1, (size_t)(rank - i - 1));
        if (i == w->view.axis)
            row_stride = stride;
        else if (i == w->view.other_axis)
            column_stride = stride;
        else
            strides[count++] = stride;
    }
    strides[count] = tg_sym_add(ctx, row_stride, column_stride);
    return (tg_view){.kind = TG_VIEW_STRIDED,
                     .start = diagonal_start(ctx, w->view.start, row_stride, column_stride),
                     .strides = strides};
}

tg_value *tg_onnx_write_view(tg_lower *lower, const tg_shape *view, const tg_arg *source)
{
    tg_dtype dtype = tg_rule_first_type(lower->rule)->dtype;
    window w = open_window(lower, view, dtype);
    tg_value *elements = tg_onnx_arg(lower, source, dtype);
    if (w.view.kind == TG_VIEW_SLICE) {
        tg_value *along =
            tg_onnx_steps(lower, w.view.start, w.view.step, w.type.sizes[w.view.axis]);
        return tg_onnx_put_slices(lower, w.base, w.view.axis, along, elements, &w.type);
    }
    if (w.view.kind == TG_VIEW_DIAGONAL)
        w.view = diagonal_as_strided(lower, &w);
    tg_value *places = tg_onnx_unsqueeze(lower, flat_places(lower, &w), -1);
    tg_value *flat = TG_ONNX(lower, "ScatterND", flat_base(lower, &w), places, elements);
    return tg_onnx_reshape(lower, flat, w.base_type.sizes, (size_t)w.base_type.rank);
}
