#include "reading/literals.h"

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
