/* Scaled dot-product attention. */
#include <math.h>

#include "ops/layers.h"

enum { GENERAL, FLASH };

/* Whether several heads of the query may share one of the keys and values. */
static bool is_grouped(tg_rule *rule)
{
    return tg_rule_type(rule, "query")->rank > 2 &&
           (rule->row->variant == FLASH || tg_rule_flag(rule, "enable_gqa"));
}

static void infer_attention(tg_rule *rule)
{
    static const char *const names[] = {"query", "key", "value"};
    tg_shape shape = {0};
    for (size_t i = 0; i < TG_COUNT(names); i++) {
        tg_type type = *tg_layer_type(rule, names[i], 2, TG_MAX_RANK);
        tg_sym *sizes = TG_COPY(rule->arena, tg_sym, type.sizes, type.rank);
        sizes[type.rank - 1] = tg_layer_size(rule, "value", -1);
        sizes[type.rank - 2] = tg_layer_size(rule, "query", -2);
        if (type.rank > 2 && is_grouped(rule))
            sizes[type.rank - 3] = tg_layer_size(rule, "query", -3);
        type.sizes = sizes;
        tg_rule_broadcast(rule, &shape, &type);
    }
    tg_rule_result_sized(rule, shape.sizes, (size_t)shape.rank);
    if (rule->row->variant == FLASH)
        tg_rule_result_sized(rule, shape.sizes, (size_t)shape.rank - 1);
}

static int64_t count_attention(const tg_node *node)
{
    int64_t width = tg_layer_size_hint(node, "value", -1);
    int64_t queries = width > 0 ? tg_layer_result_numel(node) / width : 0;
    int64_t scores = tg_layer_times(queries, tg_layer_size_hint(node, "key", -2));
    int64_t first = tg_layer_times(scores, tg_layer_size_hint(node, "key", -1));
    int64_t second = tg_layer_times(scores, width);
    return first > INT64_MAX - second ? INT64_MAX : first + second;
}

static tg_sym scale_of(const tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    if (tg_rule_has(lower->rule, "scale"))
        return tg_rule_sym(lower->rule, "scale");
    tg_sym width = tg_sym_max(ctx, tg_layer_size(lower->rule, "query", -1), tg_sym_int(ctx, 1));
    return tg_sym_binary(ctx, TG_SYM_TRUE_DIV, tg_sym_float(ctx, 1),
                         tg_sym_unary(ctx, TG_SYM_SQRT, width));
}

/* What is added to the scores, and what the result's rows are then multiplied by. Either may be
 * NULL. A row in which everything is masked gives zeros in PyTorch, and NaN after a plain softmax;
 * so it is unmasked, and zeroed at the end. All this depends on the mask alone, and is computed
 * once for all the layers that share it. */
typedef struct masking {
    tg_value *bias, *row_gain;
} masking;

static tg_value *causal_mask(tg_lower *lower)
{
    tg_value *queries = tg_onnx_iota(lower, tg_layer_size(lower->rule, "query", -2));
    tg_value *keys = tg_onnx_iota(lower, tg_layer_size(lower->rule, "key", -2));
    return TG_ONNX(lower, "LessOrEqual", keys, tg_onnx_unsqueeze(lower, queries, 1));
}

static masking read_masking(tg_lower *lower, tg_dtype dtype)
{
    tg_value *zero = tg_onnx_scalar(lower, dtype, 0),
             *never = tg_onnx_scalar(lower, dtype, -INFINITY);
    tg_value *mask = tg_onnx_input(lower, "attn_mask"), *bias = zero;
    if (mask && mask->type.dtype == TG_BOOL)
        bias = TG_ONNX(lower, "Where", mask, zero, never);
    else if (mask)
        bias = tg_onnx_cast(lower, mask, dtype);
    if (tg_rule_flag(lower->rule, "is_causal"))
        bias = TG_ONNX(lower, "Where", causal_mask(lower), bias, never);
    if (!mask)
        return (masking){bias == zero ? NULL : bias, NULL};
    size_t axes = tg_rule_type(lower->rule, "attn_mask")->rank > 0;
    /* Not the greatest bias: in OpenVINO, that of a row of -inf is the lowest finite number. */
    tg_value *is_seen = tg_onnx_cast(lower, TG_ONNX(lower, "Greater", bias, never), TG_F32);
    tg_value *is_open = tg_onnx_cast(
        lower, tg_onnx_reduce(lower, "ReduceMax", is_seen, (int64_t[]){-1}, axes, true), TG_BOOL);
    return (masking){TG_ONNX(lower, "Where", is_open, bias, zero), is_open};
}

/* `left @ right`, where `left` is [..., heads, queries, depth] and `right`, which comes from the
 * argument `name`, may have fewer heads. The queries of a group are stacked, so nothing is copied.
 */
static tg_value *multiply_heads(tg_lower *lower, tg_value *left, tg_value *right, const char *name,
                                tg_sym depth, tg_sym width)
{
    tg_context *ctx = lower->ctx;
    const tg_type *result = tg_onnx_result_type(lower, 0);
    size_t rank = (size_t)result->rank;
    if (!is_grouped(lower->rule) || tg_layer_size(lower->rule, name, -3) == result->sizes[rank - 3])
        return TG_ONNX(lower, "MatMul", left, right);
    tg_sym *sizes = TG_COPY(lower->arena, tg_sym, result->sizes, rank);
    sizes[rank - 3] = tg_layer_size(lower->rule, name, -3);
    sizes[rank - 2] = tg_sym_mul(ctx, sizes[rank - 2],
                                 tg_sym_floor_div(ctx, result->sizes[rank - 3], sizes[rank - 3]));
    sizes[rank - 1] = depth;
    tg_value *y = TG_ONNX(lower, "MatMul", tg_onnx_reshape(lower, left, sizes, rank), right);
    sizes = TG_COPY(lower->arena, tg_sym, result->sizes, rank);
    sizes[rank - 1] = width;
    return tg_onnx_reshape(lower, y, sizes, rank);
}

static bool has_whole_batch(const tg_lower *lower, const char *name, int trailing)
{
    const tg_type *type = tg_rule_type(lower->rule, name), *result = tg_onnx_result_type(lower, 0);
    for (int axis = 0; type->rank == result->rank && axis < type->rank - trailing; axis++)
        if (type->sizes[axis] != result->sizes[axis])
            return false;
    return type->rank == result->rank;
}

static tg_value *scores_of(tg_lower *lower, tg_dtype dtype)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_sym depth = tg_layer_size(lower->rule, "query", -1);
    int key_rank = tg_rule_type(lower->rule, "key")->rank;
    /* Scaling before the product keeps float16 from overflowing, and fuses just as well. */
    tg_value *query =
        tg_layer_scale(lower, tg_onnx_input_as(lower, "query", dtype), scale_of(lower), dtype);
    if (is_grouped(lower->rule) && !has_whole_batch(lower, "query", 2)) {
        tg_sym *sizes = TG_COPY(lower->arena, tg_sym, result->sizes, result->rank);
        sizes[result->rank - 1] = depth;
        query = tg_onnx_expand(lower, query, sizes, (size_t)result->rank);
    }
    tg_value *key = tg_onnx_move_axis(lower, tg_onnx_input_as(lower, "key", dtype), key_rank,
                                      key_rank - 1, key_rank - 2);
    return multiply_heads(lower, query, key, "key", depth, tg_layer_size(lower->rule, "key", -2));
}

static bool needs_log_sum(const tg_lower *lower)
{
    return lower->row->variant == FLASH && tg_onnx_is_needed(lower, 1);
}

static tg_value *attend(tg_lower *lower, tg_dtype dtype, const masking *mask)
{
    tg_value *scores = scores_of(lower, dtype);
    if (mask->bias)
        scores =
            TG_ONNX(lower, "Add", tg_onnx_cast(lower, scores, mask->bias->type.dtype), mask->bias);
    if (needs_log_sum(lower)) {
        tg_value *sum = tg_onnx_cast(lower, scores, tg_layer_wide_dtype(dtype));
        sum = tg_onnx_reduce(lower, "ReduceLogSumExp", sum, (int64_t[]){-1}, 1, true);
        if (mask->row_gain)
            sum = TG_ONNX(lower, "Mul", sum, tg_onnx_cast(lower, mask->row_gain, sum->type.dtype));
        tg_onnx_set(lower, 1, tg_onnx_squeeze(lower, sum, -1));
    }
    tg_value *weights = tg_onnx_cast(lower, TG_ONNX(lower, "Softmax", scores), dtype);
    weights = tg_layer_dropout(lower, weights, tg_rule_double(lower->rule, "dropout_p"), dtype);
    return multiply_heads(lower, weights, tg_onnx_input_as(lower, "value", dtype), "value",
                          tg_layer_size(lower->rule, "key", -2),
                          tg_layer_size(lower->rule, "value", -1));
}

static bool fits_attention_node(tg_lower *lower, tg_dtype dtype, const masking *mask)
{
    int trailing = is_grouped(lower->rule) ? 3 : 2;
    tg_sym scale = scale_of(lower);
    return lower->opset >= 23 && tg_onnx_result_type(lower, 0)->rank == 4 && dtype != TG_F64 &&
           (!mask->bias || mask->bias->type.dtype == dtype) && !needs_log_sum(lower) &&
           tg_rule_double(lower->rule, "dropout_p") == 0 && tg_sym_is_constant(scale) &&
           tg_number_as_double(scale->hint) > 0 && has_whole_batch(lower, "query", 2) &&
           has_whole_batch(lower, "key", trailing) && has_whole_batch(lower, "value", trailing) &&
           tg_layer_size(lower->rule, "key", 1) == tg_layer_size(lower->rule, "value", 1);
}

static tg_value *attention_node(tg_lower *lower, tg_dtype dtype, const masking *mask)
{
    /* The node broadcasts its mask over the batch and the heads only. */
    tg_sym sizes[] = {tg_layer_size(lower->rule, "query", -2),
                      tg_layer_size(lower->rule, "key", -2)};
    bool has_mask = tg_rule_has(lower->rule, "attn_mask");
    tg_value *bias =
        has_mask ? TG_ONNX(lower, "Expand", mask->bias, tg_onnx_sizes(lower, sizes, 2)) : NULL;
    tg_onnx_attrs attrs = TG_ATTRS(TG_INT("is_causal", !has_mask && mask->bias),
                                   TG_FLOAT("scale", tg_number_as_double(scale_of(lower)->hint)));
    return TG_ONNX_WITH(lower, "Attention", attrs, tg_onnx_input_as(lower, "query", dtype),
                        tg_onnx_input_as(lower, "key", dtype),
                        tg_onnx_input_as(lower, "value", dtype), bias);
}

static void onnx_attention(tg_lower *lower)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    /* A mask that holds the lowest float16 would overflow when a score is added to it. */
    bool is_additive = tg_rule_has(lower->rule, "attn_mask") &&
                       tg_rule_type(lower->rule, "attn_mask")->dtype != TG_BOOL;
    masking mask = read_masking(lower, is_additive ? tg_layer_wide_dtype(dtype) : dtype);
    tg_value *y = fits_attention_node(lower, dtype, &mask) ? attention_node(lower, dtype, &mask)
                                                           : attend(lower, dtype, &mask);
    if (mask.row_gain)
        y = TG_ONNX(lower, "Mul", y, tg_onnx_cast(lower, mask.row_gain, dtype));
    tg_onnx_return(lower, y);
}

static const tg_op_row rows[] = {
    {"aten::scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? "
     "attn_mask=None, float dropout_p=0., bool is_causal=False, *, float? scale=None, bool "
     "enable_gqa=False) -> Tensor",
     infer_attention, onnx_attention, .variant = GENERAL, .multiply_adds = count_attention},
    {"aten::_scaled_dot_product_flash_attention_for_cpu(Tensor query, Tensor key, Tensor value, "
     "float dropout_p=0., bool is_causal=False, *, Tensor? attn_mask=None, float? scale=None) -> "
     "(Tensor output, Tensor logsumexp)",
     infer_attention, onnx_attention, .variant = FLASH, .multiply_adds = count_attention},
};

TG_FAMILY(attention, "Attention", rows);
