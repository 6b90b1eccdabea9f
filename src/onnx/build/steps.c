/* The steps that many lowerings take, each in as few nodes as what is known of sizes allows. */
#include <string.h>

#include "onnx/build/state.h"

static tg_value *first_input(const tg_value *value)
{
    return value->node->args[0].value;
}

static bool has_sizes(const tg_value *x, const tg_sym *sizes, size_t rank)
{
    return x->type.rank == (int)rank &&
           (!rank || memcmp(x->type.sizes, sizes, rank * sizeof *sizes) == 0);
}

/* NULL if it is unknown. */
static tg_sym size_of(const tg_value *x, int axis)
{
    return axis >= 0 && axis < x->type.rank ? x->type.sizes[axis] : NULL;
}

static int wrap_axis(int axis, int rank)
{
    return axis < 0 && rank != TG_RANK_UNKNOWN ? axis + rank : axis;
}

/* Declares that `result` has the sizes of `x`, with `removed` of them from `axis` on replaced by
 * the `added` that are at `sizes`. */
static tg_value *declare_spliced(tg_lower *lower, tg_value *result, const tg_value *x, int axis,
                                 int removed, const tg_sym *sizes, int added)
{
    if (axis < 0 || axis + removed > x->type.rank)
        return result;
    int rank = x->type.rank - removed + added;
    tg_sym spliced[TG_MAX_RANK + 1];
    for (int i = 0; i < rank; i++)
        spliced[i] = i < axis           ? x->type.sizes[i]
                     : i < axis + added ? sizes[i - axis]
                                        : x->type.sizes[i - added + removed];
    return tg_onnx_declare(lower, result, spliced, (size_t)rank);
}

static bool is_float8(tg_dtype dtype)
{
    return tg_dtype_is_float(dtype) && tg_dtype_about(dtype)->bits == 8;
}

static tg_value *cast_float8(tg_lower *lower, tg_value *x, tg_dtype dtype)
{
    enum { FLOAT8_OPSET = 19 };
    if (x->type.dtype == TG_F8E8M0 || dtype == TG_F8E8M0)
        tg_onnx_decline(lower, "a cast of float8_e8m0fnu");
    if (lower->opset < FLOAT8_OPSET)
        tg_onnx_decline(lower, "a cast of float8 needs opset %d or later", FLOAT8_OPSET);
    /* PyTorch rounds once from float32, and stops at the largest number only in e4m3fn. */
    if (x->type.dtype != TG_F32 && dtype != TG_F32)
        x = tg_onnx_cast(lower, x, TG_F32);
    if (!is_float8(x->type.dtype) && !is_float8(dtype))
        return TG_ONNX_WITH(lower, "Cast", TG_ATTRS(TG_INT("to", tg_dtype_about(dtype)->onnx)), x);
    tg_onnx_attr overflow =
        is_float8(dtype) && dtype != TG_F8E4M3FN ? TG_INT("saturate", 0) : (tg_onnx_attr){0};
    return TG_ONNX_WITH(lower, "Cast",
                        TG_ATTRS(TG_INT("to", tg_dtype_about(dtype)->onnx), overflow), x);
}

tg_value *tg_onnx_cast(tg_lower *lower, tg_value *x, tg_dtype dtype)
{
    dtype = tg_dtype_real(dtype);
    if (!x || !dtype || x->type.dtype == dtype)
        return x;
    if (tg_onnx_is_literal(x) && !is_float8(dtype))
        return tg_onnx_cast_literal(lower, x, dtype);
    if (tg_onnx_is(x->node, "Cast") &&
        tg_onnx_cast_is_exact(first_input(x)->type.dtype, x->type.dtype))
        return tg_onnx_cast(lower, first_input(x), dtype);
    if (is_float8(x->type.dtype) || is_float8(dtype))
        return cast_float8(lower, x, dtype);
    if (!tg_onnx_working_dtype(tg_onnx_operator_named("Cast"), dtype, false))
        tg_onnx_decline(lower, "a cast to %s", tg_dtype_about(dtype)->name);
    return TG_ONNX_WITH(lower, "Cast", TG_ATTRS(TG_INT("to", tg_dtype_about(dtype)->onnx)), x);
}

static bool only_reshapes(const tg_node *node)
{
    return tg_onnx_is(node, "Reshape") || tg_onnx_is(node, "Squeeze") ||
           tg_onnx_is(node, "Unsqueeze") || tg_onnx_is(node, "Flatten");
}

/* A constant shape in which 0 copies a size of `x` and -1 is what remains; NULL if there is none.
 * Both need the other sizes to be at least 1. */
static tg_value *constant_shape(tg_lower *lower, const tg_value *x, const tg_sym *sizes,
                                size_t rank)
{
    int64_t *shape = TG_ARRAY(lower->arena, int64_t, rank);
    bool has_remainder = false;
    for (size_t i = 0; i < rank; i++) {
        bool is_positive = sizes[i]->range.low >= 1;
        if (is_positive && tg_sym_is_constant(sizes[i])) {
            shape[i] = sizes[i]->hint.i;
        } else if (!is_positive || size_of(x, (int)i) != sizes[i]) {
            if (has_remainder)
                return NULL;
            has_remainder = true;
            shape[i] = -1;
        }
    }
    return tg_onnx_ints(lower, shape, rank);
}

static bool all_constant(const tg_sym *sizes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!tg_sym_is_constant(sizes[i]))
            return false;
    return true;
}

tg_value *tg_onnx_reshape(tg_lower *lower, tg_value *x, const tg_sym *sizes, size_t rank)
{
    while (!has_sizes(x, sizes, rank) && only_reshapes(x->node))
        x = first_input(x);
    if (has_sizes(x, sizes, rank))
        return x;
    bool is_static = all_constant(sizes, rank), is_empty = false;
    if (is_static && tg_onnx_is_literal(x))
        return tg_onnx_data(lower, x->type.dtype, sizes, (int)rank, x->data);
    for (size_t i = 0; i < rank; i++)
        is_empty |= tg_sym_is(sizes[i], 0);
    tg_value *shape = is_empty ? NULL : constant_shape(lower, x, sizes, rank);
    tg_value *result = shape ? TG_ONNX(lower, "Reshape", x, shape)
                             : TG_ONNX_WITH(lower, "Reshape", TG_ATTRS(TG_INT("allowzero", 1)), x,
                                            tg_onnx_sizes(lower, sizes, rank));
    return tg_onnx_declare(lower, result, sizes, rank);
}

tg_value *tg_onnx_expand(tg_lower *lower, tg_value *x, const tg_sym *sizes, size_t rank)
{
    if (has_sizes(x, sizes, rank))
        return x;
    /* A 1 keeps the size that is there, so the shape is often a constant. */
    tg_sym *shape = TG_COPY(lower->arena, tg_sym, sizes, rank);
    for (size_t i = 0; i < rank; i++)
        if (size_of(x, x->type.rank - (int)(rank - i)) == sizes[i])
            shape[i] = tg_sym_int(lower->ctx, 1);
    tg_value *result = TG_ONNX(lower, "Expand", x, tg_onnx_sizes(lower, shape, rank));
    return tg_onnx_declare(lower, result, sizes, rank);
}

tg_value *tg_onnx_full(tg_lower *lower, tg_dtype dtype, tg_sym fill, const tg_sym *sizes,
                       size_t rank)
{
    dtype = tg_dtype_real(dtype);
    tg_number number;
    if (!rank || !tg_onnx_is_settled(lower, fill, &number))
        return tg_onnx_expand(lower, tg_onnx_number(lower, fill, dtype), sizes, rank);
    /* ConstantOfShape has bfloat16 only from opset 20. */
    tg_value *element = tg_onnx_exact(lower, dtype == TG_BF16 ? TG_F32 : dtype, number, 1);
    tg_value *full = TG_ONNX_WITH(lower, "ConstantOfShape", TG_ATTRS(TG_TENSOR("value", element)),
                                  tg_onnx_sizes(lower, sizes, rank));
    return tg_onnx_cast(lower, tg_onnx_declare(lower, full, sizes, rank), dtype);
}

tg_value *tg_onnx_filled(tg_lower *lower, tg_dtype dtype, double fill, tg_value *shape)
{
    return TG_ONNX(lower, "Expand", tg_onnx_scalar(lower, dtype, fill), shape);
}

tg_value *tg_onnx_transpose(tg_lower *lower, tg_value *x, const int64_t *order, size_t rank)
{
    bool swaps = rank == 2 && wrap_axis((int)order[0], 2) == 1;
    bool is_rounded = tg_onnx_is(x->node, "Cast");
    tg_value *weight =
        swaps ? tg_onnx_transpose_quantized(lower, is_rounded ? first_input(x) : x) : NULL;
    if (weight)
        return tg_onnx_cast(lower, weight, x->type.dtype);
    const tg_arg *earlier = tg_onnx_is(x->node, "Transpose") ? tg_node_arg(x->node, "perm") : NULL;
    if (earlier && earlier->count != rank)
        earlier = NULL;
    int64_t *merged = TG_ARRAY(lower->arena, int64_t, rank);
    tg_sym *sizes = TG_ARRAY(lower->arena, tg_sym, rank);
    bool is_identity = true;
    for (size_t i = 0; i < rank; i++) {
        int axis = wrap_axis((int)order[i], (int)rank);
        sizes[i] = size_of(x, axis);
        merged[i] = earlier ? earlier->items[axis].number->hint.i : axis;
        is_identity &= merged[i] == (int64_t)i;
    }
    if (earlier)
        x = first_input(x);
    if (!is_identity)
        x = TG_ONNX_WITH(lower, "Transpose", TG_ATTRS(TG_INTS("perm", merged, rank)), x);
    return tg_onnx_declare(lower, x, sizes, rank);
}

tg_value *tg_onnx_move_axis(tg_lower *lower, tg_value *x, int rank, int from, int to)
{
    from = wrap_axis(from, rank);
    to = wrap_axis(to, rank);
    int64_t *order = TG_ARRAY(lower->arena, int64_t, rank);
    for (int i = 0, next = 0; i < rank; i++) {
        next += next == from;
        order[i] = i == to ? from : next++;
    }
    return tg_onnx_transpose(lower, x, order, (size_t)rank);
}

/* The axes of a Squeeze or Unsqueeze as bits; 0 if they are unknown or count from the end. */
static uint64_t axes_of(const tg_node *node)
{
    if (node->arg_count < 2 || !tg_onnx_is_literal(node->args[1].value))
        return 0;
    const int64_t *axes = node->args[1].value->data;
    uint64_t bits = 0;
    for (size_t i = 0; i < node->args[1].value->data_size / sizeof *axes; i++) {
        if (axes[i] < 0 || axes[i] >= TG_MAX_RANK - 1)
            return 0;
        bits |= UINT64_C(1) << axes[i];
    }
    return bits;
}

/* One Unsqueeze for the axes of `earlier` and then `axis`. */
static tg_value *unsqueeze_further(tg_lower *lower, const tg_node *earlier, int axis)
{
    uint64_t added = UINT64_C(1) << axis, before = axes_of(earlier);
    uint64_t bits = (before & (added - 1)) | added | (before & ~(added - 1)) << 1;
    int64_t axes[TG_MAX_RANK];
    size_t count = 0;
    for (int i = 0; i < TG_MAX_RANK; i++)
        if (bits >> i & 1)
            axes[count++] = i;
    return TG_ONNX(lower, "Unsqueeze", earlier->args[0].value, tg_onnx_ints(lower, axes, count));
}

static tg_value *splice_literal(tg_lower *lower, const tg_value *x, int axis, bool adds)
{
    tg_sym sizes[TG_MAX_RANK + 1];
    int rank = 0;
    for (int i = 0; i <= x->type.rank; i++) {
        if (i == axis && adds)
            sizes[rank++] = tg_sym_int(lower->ctx, 1);
        if (i < x->type.rank && (i != axis || adds))
            sizes[rank++] = x->type.sizes[i];
    }
    return tg_onnx_data(lower, x->type.dtype, sizes, rank, x->data);
}

tg_value *tg_onnx_unsqueeze(tg_lower *lower, tg_value *x, int axis)
{
    if (x->type.rank != TG_RANK_UNKNOWN)
        axis = wrap_axis(axis, x->type.rank + 1);
    if (tg_onnx_is_literal(x))
        return splice_literal(lower, x, axis, true);
    bool is_plain = axis >= 0 && axis < TG_MAX_RANK;
    if (is_plain && tg_onnx_is(x->node, "Squeeze") && axes_of(x->node) == UINT64_C(1) << axis)
        return first_input(x);
    tg_value *result = is_plain && tg_onnx_is(x->node, "Unsqueeze") && axes_of(x->node)
                           ? unsqueeze_further(lower, x->node, axis)
                           : TG_ONNX(lower, "Unsqueeze", x, TG_ONNX_INTS(lower, axis));
    tg_sym one = tg_sym_int(lower->ctx, 1);
    return declare_spliced(lower, result, x, axis, 0, &one, 1);
}

tg_value *tg_onnx_squeeze(tg_lower *lower, tg_value *x, int axis)
{
    axis = wrap_axis(axis, x->type.rank);
    if (tg_onnx_is_literal(x))
        return splice_literal(lower, x, axis, false);
    if (axis >= 0 && axis < TG_MAX_RANK && tg_onnx_is(x->node, "Unsqueeze") &&
        axes_of(x->node) == UINT64_C(1) << axis)
        return first_input(x);
    tg_value *result = TG_ONNX(lower, "Squeeze", x, TG_ONNX_INTS(lower, axis));
    return declare_spliced(lower, result, x, axis, 1, NULL, 0);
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

tg_value *tg_onnx_flat(tg_lower *lower, tg_value *x, int rank)
{
    return rank == 1 ? x : TG_ONNX(lower, "Reshape", x, TG_ONNX_INTS(lower, -1));
}

tg_value *tg_onnx_slice(tg_lower *lower, tg_value *x, int axis, tg_sym start, tg_sym end)
{
    axis = wrap_axis(axis, x->type.rank);
    if (end == size_of(x, axis))
        end = tg_sym_int(lower->ctx, INT64_MAX);
    if (tg_sym_is(start, 0) && tg_sym_is(end, INT64_MAX))
        return x;
    tg_value *starts = tg_onnx_sizes(lower, &start, 1), *ends = tg_onnx_sizes(lower, &end, 1);
    tg_value *result = TG_ONNX(lower, "Slice", x, starts, ends, TG_ONNX_INTS(lower, axis));
    tg_sym unknown = NULL;
    return declare_spliced(lower, result, x, axis, 1, &unknown, 1);
}

tg_value *tg_onnx_concat(tg_lower *lower, int axis, tg_onnx_values parts)
{
    if (parts.count == 1)
        return parts.items[0];
    return tg_onnx_node(lower, "Concat", TG_ATTRS(TG_INT("axis", axis)), parts);
}

/* Every axis is listed, since ONNX Runtime's transpose optimizer overlooks Pad's `axes`. */
tg_value *tg_onnx_pad(tg_lower *lower, tg_value *x, int rank, int axis, const tg_sym *before,
                      const tg_sym *after, int count)
{
    tg_sym zero = tg_sym_int(lower->ctx, 0), *amounts = TG_ARRAY(lower->arena, tg_sym, 2 * rank);
    int first = axis < 0 ? axis + rank : axis;
    bool changes = false;
    for (int i = 0; i < rank; i++) {
        bool is_padded = i >= first && i < first + count;
        amounts[i] = is_padded ? before[i - first] : zero;
        amounts[rank + i] = is_padded ? after[i - first] : zero;
        changes |= amounts[i] != zero || amounts[rank + i] != zero;
    }
    return changes ? TG_ONNX(lower, "Pad", x, tg_onnx_sizes(lower, amounts, 2 * (size_t)rank)) : x;
}

tg_value *tg_onnx_iota(tg_lower *lower, tg_sym count)
{
    enum { LONGEST_LITERAL = 64 };
    if (tg_sym_is_constant(count) && count->hint.i >= 0 && count->hint.i <= LONGEST_LITERAL) {
        int64_t ints[LONGEST_LITERAL];
        for (int i = 0; i < LONGEST_LITERAL; i++)
            ints[i] = i;
        return tg_onnx_ints(lower, ints, (size_t)count->hint.i);
    }
    tg_value *end = tg_onnx_number(lower, count, TG_I64);
    tg_value *range = TG_ONNX(lower, "Range", tg_onnx_scalar(lower, TG_I64, 0), end,
                              tg_onnx_scalar(lower, TG_I64, 1));
    tg_sym size = count->range.low >= 0 ? count : NULL;
    return tg_onnx_declare(lower, range, &size, 1);
}

tg_value *tg_onnx_reduce(tg_lower *lower, const char *op, tg_value *x, const int64_t *axes,
                         size_t count, bool keep_axes)
{
    if (!count)
        return x;
    return TG_ONNX_WITH(lower, op, TG_ATTRS(TG_INT("keepdims", keep_axes)), x,
                        tg_onnx_ints(lower, axes, count));
}
