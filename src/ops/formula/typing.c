/* The type in which a formula is computed. */
#include <math.h>

#include "ops/formula/term.h"

/* A coefficient such as `alpha` takes no part in type promotion. */
static bool is_operand(const tg_node *node, size_t index)
{
    const tg_param *param = &node->op->params[index];
    tg_arg_kind kind = node->args[index].kind;
    if (kind != TG_ARG_VALUE && kind != TG_ARG_NUMBER && kind != TG_ARG_COMPLEX)
        return false;
    return param->type == TG_PARAM_TENSOR ||
           (param->type == TG_PARAM_SCALAR && !param->is_keyword_only &&
            !tg_equal(param->name, "alpha"));
}

static tg_dtype promoted_type(const tg_lower *lower, int typing)
{
    const tg_node *node = lower->node;
    const tg_arg *operands[TG_MAX_TERMS] = {0};
    size_t count = 0, limit = typing & TG_OF_FIRST ? 1 : TG_MAX_TERMS;
    bool has_float_tensor = false;
    for (size_t i = 0; i < node->arg_count && count < limit; i++) {
        const tg_arg *arg = &node->args[i];
        if (!is_operand(node, i))
            continue;
        operands[count++] = arg;
        has_float_tensor |=
            arg->kind == TG_ARG_VALUE && tg_dtype_is_float(tg_dtype_real(arg->value->type.dtype));
    }
    tg_dtype dtype = tg_dtype_real(tg_result_type(operands, count));
    if (has_float_tensor || !(tg_dtype_is_float(dtype) || typing & TG_FLOATING))
        return dtype;
    /* The result shows what PyTorch's default type was. */
    return tg_onnx_result_type(lower, 0)->dtype == TG_F64 ? TG_F64 : TG_F32;
}

/* PyTorch scales a half-precision tensor by the scalar as it is, not by its rounded value. */
static bool spoils_scalar(const tg_node *node, tg_dtype half)
{
    const double smallest_normal = 0x1p-14, largest = 65504;
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_arg *arg = &node->args[i];
        if (arg->kind == TG_ARG_VALUE && arg->value->type.rank == 0 &&
            arg->value->type.dtype != half)
            return true;
        if (arg->kind != TG_ARG_NUMBER)
            continue;
        if (!tg_sym_is_constant(arg->number))
            return true;
        double size = fabs(tg_number_as_double(arg->number->hint));
        if (size != 0 && size != 1 && (half == TG_BF16 || size < smallest_normal || size > largest))
            return true;
    }
    return false;
}

tg_dtype tg_working_type(const tg_lower *lower, int typing)
{
    if (typing & TG_DOUBLE)
        return TG_F64;
    tg_dtype dtype = typing & TG_OF_RESULT ? tg_dtype_real(tg_onnx_result_type(lower, 0)->dtype)
                                           : promoted_type(lower, typing);
    if (dtype != TG_F16 && dtype != TG_BF16)
        return dtype;
    bool widens = typing & TG_WIDE || (typing & TG_SCALED && spoils_scalar(lower->node, dtype));
    return widens ? TG_F32 : dtype;
}
