/* Says where a runtime may round a quantized model otherwise than PyTorch. */
#include "export/lower/pass.h"
#include "ops/integer_layers.h"

static const tg_value *signed_integers(const tg_arg *operand)
{
    tg_onnx_grid grid;
    const tg_value *integers = tg_onnx_integers_of(operand->value, &grid);
    return integers && integers->type.dtype == TG_I8 ? integers : NULL;
}

/* Signed inputs are for runtimes that take no unsigned weights, so those stay as they are. */
static bool may_overflow(const tg_export_pass *pass, const tg_node *node)
{
    bool is_layer =
        tg_onnx_is(node, "Conv") || tg_onnx_is(node, "Gemm") || tg_onnx_is(node, "MatMul");
    const tg_value *weight =
        is_layer && signed_integers(&node->args[0]) ? signed_integers(&node->args[1]) : NULL;
    if (weight && tg_onnx_is(weight->node, "Transpose"))
        weight = weight->node->args[0].value;
    if (!weight || weight->node || weight->origin == TG_ORIGIN_INPUT)
        return weight != NULL;
    tg_fixed elements = {tg_weight_data(pass->ctx, pass->host, weight), tg_weight_size(weight)};
    return tg_integer_weight_is_large(elements);
}

void tg_report_quantization(const tg_export_pass *pass)
{
    tg_graph *graph = pass->model.graph;
    bool is_noted = false;
    for (size_t id = 0; id < graph->node_count; id++) {
        const tg_node *node = tg_onnx_scheduled(pass->lower, id);
        if (!is_noted &&
            (tg_onnx_is(node, "QuantizeLinear") || tg_onnx_is(node, "DequantizeLinear") ||
             tg_onnx_is(node, "MatMulInteger"))) {
            tg_graph_add_finding(graph, (tg_finding){"quantization", "rounding",
                                                     "a runtime may round in other places", TG_NOTE,
                                                     node->site});
            is_noted = true;
        }
        if (!may_overflow(pass, node))
            continue;
        const char *message =
            "on x86 processors without VNNI, ONNX Runtime's products of int8 inputs and int8 "
            "weights can overflow. Set its option session.x64quantprecision to 1 there, or keep "
            "the weights between -64 and 64";
        tg_graph_add_finding(
            graph, (tg_finding){"quantization", "overflow", message, TG_WARNING, node->site});
        return;
    }
}
