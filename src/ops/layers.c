#include "ops/layers.h"

#include "ops/integer_layers.h"

const tg_type *tg_layer_type(const tg_rule *rule, const char *name, int low, int high)
{
    const tg_type *type = tg_rule_type(rule, name);
    if (type->rank < low || type->rank > high)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "%s has rank %d, but needs rank %d to %d",
                   name, type->rank, low, high);
    return type;
}

tg_sym tg_layer_size(const tg_rule *rule, const char *name, int dim)
{
    const tg_type *type = tg_layer_type(rule, name, 1, TG_MAX_RANK);
    return type->sizes[tg_rule_wrap(rule, dim, type->rank)];
}

tg_sym *tg_layer_per_axis(const tg_rule *rule, const char *name, int count, int64_t absent)
{
    tg_syms given = tg_rule_has(rule, name) ? tg_rule_syms(rule, name) : (tg_syms){0};
    if (given.count > 1 && given.count != (size_t)count)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "%s has %zu items, but needs 1 or %d", name,
                   given.count, count);
    tg_sym *items = TG_ARRAY(rule->arena, tg_sym, count);
    for (int i = 0; i < count; i++)
        items[i] =
            given.count ? given.items[given.count > 1 ? i : 0] : tg_sym_int(rule->ctx, absent);
    return items;
}

tg_shape tg_layer_batch(const tg_rule *rule, const char *first, const char *second)
{
    tg_shape batch = {0};
    for (int i = 0; i < 2; i++) {
        tg_type leading = *tg_rule_type(rule, i ? second : first);
        leading.rank = leading.rank > 2 ? leading.rank - 2 : 0;
        tg_rule_broadcast(rule, &batch, &leading);
    }
    return batch;
}

bool tg_layer_is_empty(const tg_rule *rule, const char *name)
{
    return tg_sym_is(tg_type_numel(rule->ctx, tg_rule_type(rule, name)), 0);
}

bool tg_layer_knows(const tg_rule *rule, tg_sym condition)
{
    return tg_facts_imply(rule->graph->facts, condition);
}

tg_sym tg_layer_span(tg_context *ctx, tg_sym kernel, tg_sym dilation)
{
    tg_sym one = tg_sym_int(ctx, 1);
    return tg_sym_add(ctx, tg_sym_mul(ctx, dilation, tg_sym_sub(ctx, kernel, one)), one);
}

tg_sym tg_layer_window_count(tg_context *ctx, tg_sym length, tg_sym span, tg_sym stride)
{
    return tg_sym_floor_div(ctx, tg_sym_add(ctx, tg_sym_sub(ctx, length, span), stride), stride);
}

int64_t tg_layer_result_numel(const tg_node *node)
{
    return node->result_count ? tg_type_numel_hint(&node->results[0]->type) : 0;
}

int64_t tg_layer_axis_hint(const tg_arg *tensor, int dim)
{
    if (!tensor || tensor->kind != TG_ARG_VALUE)
        return 0;
    const tg_type *type = &tensor->value->type;
    int axis = dim < 0 ? dim + type->rank : dim;
    if (axis < 0 || axis >= type->rank || !type->sizes[axis] || !type->sizes[axis]->has_hint)
        return 0;
    return type->sizes[axis]->hint.i;
}

int64_t tg_layer_size_hint(const tg_node *node, const char *name, int dim)
{
    return tg_layer_axis_hint(tg_node_arg(node, name), dim);
}

int64_t tg_layer_times(int64_t a, int64_t b)
{
    if (a <= 0 || b <= 0)
        return 0;
    return a > INT64_MAX / b ? INT64_MAX : a * b;
}

tg_dtype tg_layer_wide_dtype(tg_dtype dtype)
{
    return tg_dtype_is_float(dtype) && dtype != TG_F64 ? TG_F32 : dtype;
}

tg_value *tg_layer_zero_result(tg_lower *lower)
{
    tg_type type = tg_onnx_type(lower, tg_onnx_result_type(lower, 0));
    return tg_onnx_full(lower, type.dtype, tg_sym_int(lower->ctx, 0), type.sizes,
                        (size_t)type.rank);
}

tg_value **tg_layer_split(tg_lower *lower, tg_value *x, int axis, tg_value *sizes, size_t count)
{
    tg_dtype *dtypes = TG_ARRAY(lower->arena, tg_dtype, count);
    tg_value **parts = TG_ARRAY(lower->arena, tg_value *, count);
    for (size_t i = 0; i < count; i++)
        dtypes[i] = x->type.dtype;
    tg_onnx_attr equal_parts = sizes ? (tg_onnx_attr){0} : TG_INT("num_outputs", (int64_t)count);
    tg_onnx_node_with_outputs(lower, "Split", TG_ATTRS(TG_INT("axis", axis), equal_parts),
                              TG_VALUES(x, sizes), dtypes, parts, count);
    return parts;
}

tg_value *tg_layer_scale(tg_lower *lower, tg_value *x, tg_sym factor, tg_dtype dtype)
{
    if (tg_sym_is_constant(factor) && tg_number_as_double(factor->hint) == 1)
        return x;
    return TG_ONNX(lower, "Mul", x, tg_onnx_number(lower, factor, dtype));
}

tg_value *tg_layer_linear(tg_lower *lower, tg_value *x, int rank, tg_value *weight, tg_value *bias)
{
    if (rank == 2 && tg_dtype_is_float(x->type.dtype) && !tg_is_dequantized(weight))
        return TG_ONNX_WITH(lower, "Gemm", TG_ATTRS(TG_INT("transB", 1)), x, weight, bias);
    /* ONNX Runtime fuses the transpose wrongly when the other operand is a vector. */
    tg_value *y = rank == 1 ? tg_onnx_unsqueeze(lower, x, 0) : x;
    y = tg_integer_product(lower, y, tg_onnx_move_axis(lower, weight, 2, 0, 1));
    if (rank == 1)
        y = tg_onnx_squeeze(lower, y, 0);
    return bias ? tg_integer_add_bias(lower, y, bias) : y;
}

tg_value *tg_layer_dropout(tg_lower *lower, tg_value *x, double probability, tg_dtype dtype)
{
    if (probability == 0)
        return x;
    /* Not a Dropout node, which optimizers remove even in training mode. */
    tg_value *draw = TG_ONNX(lower, "RandomUniformLike", tg_onnx_cast(lower, x, TG_F32));
    tg_value *kept =
        TG_ONNX(lower, "GreaterOrEqual", draw, tg_onnx_scalar(lower, TG_F32, probability));
    tg_sym gain = tg_sym_float(lower->ctx, probability < 1 ? 1 / (1 - probability) : 0);
    return tg_layer_scale(lower, TG_ONNX(lower, "Mul", x, tg_onnx_cast(lower, kept, dtype)), gain,
                          dtype);
}
