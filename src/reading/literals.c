#include "reading/literals.h"

#include <string.h>

bool tg_node_is_literal(const tg_node *node)
{
    if (node->op->schema || node->arg_count != 1 || node->result_count != 1)
        return false;
    const tg_arg *arg = &node->args[0];
    if (arg->kind == TG_ARG_VALUE && tg_value_is_weight(arg->value))
        return tg_equal(node->op->name, arg->name ? "onnx.Constant" : "onnx.Identity");
    return arg->name && tg_equal(node->op->name, "onnx.Constant") &&
           (arg->kind == TG_ARG_NUMBER || arg->kind == TG_ARG_STRING);
}

const tg_arg *tg_arg_source(const tg_arg *arg)
{
    const tg_node *node = arg->kind == TG_ARG_VALUE ? arg->value->node : NULL;
    return node && tg_node_is_literal(node) ? &node->args[0] : arg;
}

bool tg_could_be_learnt(const tg_value *weight)
{
    tg_dtype dtype = weight->type.dtype;
    bool is_quantized = tg_dtype_is_integer(dtype) && tg_dtype_about(dtype)->bits <= 8;
    if (!tg_dtype_is_float(dtype) && !tg_dtype_is_complex(dtype) && !is_quantized)
        return false;
    const char *name = weight->name ? weight->name : "";
    return tg_type_numel_hint(&weight->type) > 1 || strstr(name, "weight") || strstr(name, "bias");
}

tg_origin tg_origin_by_use(const tg_op *op, size_t index)
{
    static const struct {
        const char *op;
        size_t first_input;
        tg_origin origin;
    } not_learnt[] = {{"onnx.BatchNormalization", 3, TG_ORIGIN_BUFFER},
                      {"onnx.Resize", 1, TG_ORIGIN_CONSTANT},
                      {"onnx.Upsample", 1, TG_ORIGIN_CONSTANT},
                      {"onnx.OneHot", 1, TG_ORIGIN_CONSTANT}};
    for (size_t i = 0; i < TG_COUNT(not_learnt); i++) {
        if (index >= not_learnt[i].first_input && tg_equal(op->name, not_learnt[i].op))
            return not_learnt[i].origin;
    }
    return TG_ORIGIN_PARAMETER;
}

const tg_value *tg_parameter_in_node(const tg_node *user, size_t index)
{
    const tg_arg *source = tg_arg_source(&user->args[index]);
    bool is_tensor_attribute =
        source != &user->args[index] && source->name && source->kind == TG_ARG_VALUE;
    if (!is_tensor_attribute || !tg_could_be_learnt(source->value))
        return NULL;
    return tg_origin_by_use(user->op, index) == TG_ORIGIN_PARAMETER ? source->value : NULL;
}
