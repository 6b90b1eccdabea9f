#include "ops/masking.h"

#include <float.h>
#include <math.h>

#include "ir/element.h"

static bool is_finite_scalar(const tg_value *value)
{
    return tg_onnx_is_literal(value) && value->type.rank == 0 &&
           isfinite(tg_element_read(value->type.dtype, value->data, 0).f);
}

static bool is_finite_choice(const tg_value *bias)
{
    return tg_onnx_is(bias->node, "Where") && is_finite_scalar(bias->node->args[1].value) &&
           is_finite_scalar(bias->node->args[2].value);
}

tg_masking tg_read_masking(tg_lower *lower, tg_dtype dtype, tg_value *also_seen, bool gives_nan)
{
    tg_value *zero = tg_onnx_scalar(lower, dtype, 0),
             *never = tg_onnx_scalar(lower, dtype, -INFINITY);
    tg_value *mask = tg_onnx_input(lower, "attn_mask"), *bias = zero;
    if (mask && mask->type.dtype == TG_BOOL)
        bias = TG_ONNX(lower, "Where", mask, zero, never);
    else if (mask)
        bias = tg_onnx_cast(lower, mask, dtype);
    if (also_seen)
        bias = TG_ONNX(lower, "Where", also_seen, bias, never);
    if (!mask || is_finite_choice(bias))
        return (tg_masking){bias == zero ? NULL : bias, NULL};
    size_t axes = tg_rule_type(lower->rule, "attn_mask")->rank > 0;
    /* Not the greatest bias: in OpenVINO, that of a row of -inf is the lowest finite number. A NaN,
     * which only a mask of floats can hold, hides nothing. */
    tg_value *is_seen = mask->type.dtype == TG_BOOL
                            ? TG_ONNX(lower, "Greater", bias, never)
                            : TG_ONNX(lower, "Not", TG_ONNX(lower, "LessOrEqual", bias, never));
    is_seen = tg_onnx_cast(lower, is_seen, TG_F32);
    tg_value *is_open = tg_onnx_cast(
        lower, tg_onnx_reduce(lower, "ReduceSum", is_seen, (int64_t[]){-1}, axes, true), TG_BOOL);
    tg_value *gain = gives_nan ? TG_ONNX(lower, "Where", is_open, tg_onnx_scalar(lower, dtype, 1),
                                         tg_onnx_scalar(lower, dtype, NAN))
                               : is_open;
    return (tg_masking){TG_ONNX(lower, "Where", is_open, bias, zero), gain};
}

tg_value *tg_bias_for_node(tg_lower *lower, tg_value *bias, tg_sym queries, tg_sym keys, int rank)
{
    const tg_type *given = tg_rule_type(lower->rule, "attn_mask");
    /* ONNX Runtime takes a row of the lowest number for a hidden one, where PyTorch weighs all its
     * keys alike. The next number absorbs the scores just as well. */
    if (given->dtype != TG_BOOL && bias->type.dtype == TG_F32) {
        tg_value *is_lowest =
            TG_ONNX(lower, "Equal", bias, tg_onnx_scalar(lower, TG_F32, -FLT_MAX));
        bias = TG_ONNX(lower, "Where", is_lowest,
                       tg_onnx_scalar(lower, TG_F32, nextafterf(-FLT_MAX, 0)), bias);
    }
    const tg_type *type = &bias->type;
    if (type->rank >= rank && type->sizes[type->rank - 2] == queries &&
        type->sizes[type->rank - 1] == keys)
        return bias;
    tg_sym *sizes = TG_ARRAY(lower->arena, tg_sym, rank);
    for (int axis = 0; axis < rank - 2; axis++)
        sizes[axis] = tg_sym_int(lower->ctx, 1);
    sizes[rank - 2] = queries;
    sizes[rank - 1] = keys;
    return TG_ONNX(lower, "Expand", bias, tg_onnx_sizes(lower, sizes, (size_t)rank));
}

tg_value *tg_apply_row_gain(tg_lower *lower, tg_value *y, tg_value *row_gain)
{
    return row_gain ? TG_ONNX(lower, "Mul", y, tg_onnx_cast(lower, row_gain, y->type.dtype)) : y;
}
