/* Steps of lowerings that several families share, and that depend on what PyTorch means. */
#include <math.h>

#include "ops/onnx.h"

const tg_shape *tg_onnx_shapes(tg_lower *lower)
{
    tg_rule rule = tg_infer(lower->rule->graph, lower->node, lower->arena);
    if (rule.results.count != lower->node->result_count)
        tg_onnx_decline(lower, "results whose sizes cannot be told");
    return rule.results.items;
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
