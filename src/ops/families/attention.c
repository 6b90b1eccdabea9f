/* Scaled dot-product attention. */
#include "ops/masking.h"

/* WRITTEN_OUT is what the export makes of products and a softmax: a hidden row is NaN in it. */
enum { GENERAL, FLASH, CUDA, WRITTEN_OUT };

/* Whether several heads of the query may share one of the keys and values. */
static bool is_grouped(tg_rule *rule)
{
    return tg_rule_type(rule, "query")->rank > 2 &&
           (rule->row->variant == FLASH || rule->row->variant == CUDA ||
            tg_rule_flag(rule, "enable_gqa"));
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

static void infer_cuda_attention(tg_rule *rule)
{
    infer_attention(rule);
    tg_rule_opaque_results(rule, rule->node->op->return_count - 1);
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

static tg_value *causal_mask(tg_lower *lower)
{
    tg_value *queries = tg_onnx_iota(lower, tg_layer_size(lower->rule, "query", -2));
    tg_value *keys = tg_onnx_iota(lower, tg_layer_size(lower->rule, "key", -2));
    return TG_ONNX(lower, "LessOrEqual", keys, tg_onnx_unsqueeze(lower, queries, 1));
}

/* Whether the argument `name` has fewer heads than the query. */
static bool shares_heads(tg_lower *lower, const char *name)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    return is_grouped(lower->rule) &&
           tg_layer_size(lower->rule, name, -3) != result->sizes[result->rank - 3];
}

/* `x`, which is [..., heads, queries, depth], with the queries of all the heads that share one of
 * the argument `name` stacked. So a product needs no copy of that argument. */
static tg_value *stack_heads(tg_lower *lower, tg_value *x, const char *name, tg_sym depth)
{
    tg_context *ctx = lower->ctx;
    const tg_type *result = tg_onnx_result_type(lower, 0);
    size_t rank = (size_t)result->rank;
    if (!shares_heads(lower, name))
        return x;
    tg_sym *sizes = TG_COPY(lower->arena, tg_sym, result->sizes, rank);
    sizes[rank - 3] = tg_layer_size(lower->rule, name, -3);
    sizes[rank - 2] = tg_sym_mul(ctx, sizes[rank - 2],
                                 tg_sym_floor_div(ctx, result->sizes[rank - 3], sizes[rank - 3]));
    sizes[rank - 1] = depth;
    return tg_onnx_reshape(lower, x, sizes, rank);
}

static tg_value *unstack_heads(tg_lower *lower, tg_value *x, const char *name, tg_sym depth)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    if (!shares_heads(lower, name))
        return x;
    tg_sym *sizes = TG_COPY(lower->arena, tg_sym, result->sizes, result->rank);
    sizes[result->rank - 1] = depth;
    return tg_onnx_reshape(lower, x, sizes, (size_t)result->rank);
}

/* A bias for the scores of stacked heads; NULL if it differs between heads. */
static tg_value *stack_bias(tg_lower *lower, tg_value *bias)
{
    const tg_type *type = &bias->type;
    int rank = type->rank;
    if (rank < 2 || !type->sizes[rank - 2] ||
        (rank > 2 && !(type->sizes[rank - 3] && tg_sym_is(type->sizes[rank - 3], 1))))
        return NULL;
    if (tg_sym_is(type->sizes[rank - 2], 1))
        return bias;
    if (type->sizes[rank - 2] != tg_layer_size(lower->rule, "query", -2))
        return NULL;
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_sym *repeats = TG_ARRAY(lower->arena, tg_sym, rank);
    tg_sym *sizes = TG_COPY(lower->arena, tg_sym, type->sizes, rank);
    for (int axis = 0; axis < rank; axis++)
        repeats[axis] = tg_sym_int(lower->ctx, 1);
    repeats[rank - 2] = tg_sym_floor_div(lower->ctx, result->sizes[result->rank - 3],
                                         tg_layer_size(lower->rule, "key", -3));
    sizes[rank - 2] = tg_sym_mul(lower->ctx, sizes[rank - 2], repeats[rank - 2]);
    bias = TG_ONNX(lower, "Tile", bias, tg_onnx_sizes(lower, repeats, (size_t)rank));
    return tg_onnx_declare(lower, bias, sizes, (size_t)rank);
}

static bool has_whole_batch(const tg_lower *lower, const char *name, int trailing)
{
    const tg_type *type = tg_rule_type(lower->rule, name), *result = tg_onnx_result_type(lower, 0);
    for (int axis = 0; type->rank == result->rank && axis < type->rank - trailing; axis++)
        if (type->sizes[axis] != result->sizes[axis])
            return false;
    return type->rank == result->rank;
}

/* With the heads stacked. */
static tg_value *scores_of(tg_lower *lower, tg_dtype dtype)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_sym depth = tg_layer_size(lower->rule, "query", -1);
    int key_rank = tg_rule_type(lower->rule, "key")->rank;
    tg_value *query = tg_onnx_input_as(lower, "query", dtype);
    if (is_grouped(lower->rule) && !has_whole_batch(lower, "query", 2)) {
        tg_sym *sizes = TG_COPY(lower->arena, tg_sym, result->sizes, result->rank);
        sizes[result->rank - 1] = depth;
        query = tg_onnx_expand(lower, query, sizes, (size_t)result->rank);
    }
    tg_value *key = tg_onnx_move_axis(lower, tg_onnx_input_as(lower, "key", dtype), key_rank,
                                      key_rank - 1, key_rank - 2);
    /* Scaling before the product keeps float16 from overflowing, and fuses just as well. */
    query = tg_layer_scale(lower, stack_heads(lower, query, "key", depth), scale_of(lower), dtype);
    return TG_ONNX(lower, "MatMul", query, key);
}

static bool needs_log_sum(const tg_lower *lower)
{
    return lower->row->variant == FLASH && tg_onnx_is_needed(lower, 1);
}

static double dropout_of(tg_lower *lower)
{
    return lower->row->variant == WRITTEN_OUT ? 0 : tg_rule_double(lower->rule, "dropout_p");
}

/* Where the heads can stay stacked throughout, the steps are those that optimizers fuse. */
static tg_value *attend(tg_lower *lower, tg_dtype dtype, const tg_masking *mask)
{
    tg_rule *rule = lower->rule;
    tg_sym keys = tg_layer_size(rule, "key", -2);
    tg_value *scores = scores_of(lower, dtype), *bias = mask->bias;
    bool stays_stacked = shares_heads(lower, "key") && !needs_log_sum(lower) &&
                         tg_layer_size(rule, "key", -3) == tg_layer_size(rule, "value", -3) &&
                         (!bias || stack_bias(lower, bias));
    if (!stays_stacked)
        scores = unstack_heads(lower, scores, "key", keys);
    if (bias)
        scores = TG_ONNX(lower, "Add", tg_onnx_cast(lower, scores, bias->type.dtype),
                         stays_stacked ? stack_bias(lower, bias) : bias);
    if (needs_log_sum(lower)) {
        tg_value *sum = tg_onnx_cast(lower, scores, tg_layer_wide_dtype(dtype));
        sum = tg_onnx_reduce(lower, "ReduceLogSumExp", sum, (int64_t[]){-1}, 1, true);
        if (mask->row_gain)
            sum = TG_ONNX(lower, "Mul", sum, tg_onnx_cast(lower, mask->row_gain, sum->type.dtype));
        tg_onnx_set(lower, 1, tg_onnx_squeeze(lower, sum, -1));
    }
    /* Optimizers want the axis spelled out. */
    tg_value *weights = TG_ONNX_WITH(lower, "Softmax", TG_ATTRS(TG_INT("axis", -1)), scores);
    weights =
        tg_layer_dropout(lower, tg_onnx_cast(lower, weights, dtype), dropout_of(lower), dtype);
    if (!stays_stacked)
        weights = stack_heads(lower, weights, "value", keys);
    tg_value *y = TG_ONNX(lower, "MatMul", weights, tg_onnx_input_as(lower, "value", dtype));
    return unstack_heads(lower, y, "value", tg_layer_size(rule, "value", -1));
}

static bool has_additive_mask(const tg_lower *lower)
{
    return tg_rule_has(lower->rule, "attn_mask") &&
           tg_rule_type(lower->rule, "attn_mask")->dtype != TG_BOOL;
}

/* ONNX Runtime's Attention refuses an empty axis, which a selection by values may well give. */
static bool may_be_empty(const tg_lower *lower, const char *name)
{
    const tg_type *type = tg_rule_type(lower->rule, name);
    for (int axis = 0; axis < type->rank; axis++) {
        tg_sym size = type->sizes[axis];
        if (size->sources & TG_FROM_DATA && tg_facts_range(lower->rule->graph->facts, size).low < 1)
            return true;
    }
    return false;
}

static bool fits_attention_node(tg_lower *lower, tg_dtype dtype)
{
    int trailing = is_grouped(lower->rule) ? 3 : 2, rank = tg_onnx_result_type(lower, 0)->rank;
    tg_sym scale = scale_of(lower);
    return tg_opset_has(lower->opset, "Attention") && (rank == 3 || rank == 4) && dtype != TG_F64 &&
           (!has_additive_mask(lower) || dtype == TG_F32) && !needs_log_sum(lower) &&
           dropout_of(lower) == 0 && tg_sym_is_constant(scale) &&
           tg_number_as_double(scale->hint) > 0 && has_whole_batch(lower, "query", 2) &&
           has_whole_batch(lower, "key", trailing) && has_whole_batch(lower, "value", trailing) &&
           tg_layer_size(lower->rule, "key", -3) == tg_layer_size(lower->rule, "value", -3) &&
           !may_be_empty(lower, "query") && !may_be_empty(lower, "key");
}

static tg_value *attention_node(tg_lower *lower, tg_dtype dtype, const tg_masking *mask)
{
    static const char *const names[] = {"query", "key", "value"};
    const tg_type *result = tg_onnx_result_type(lower, 0);
    bool lacks_batch = result->rank == 3;
    bool has_mask = tg_rule_has(lower->rule, "attn_mask");
    tg_value *inputs[TG_COUNT(names) + 1] = {0};
    for (size_t i = 0; i < TG_COUNT(names); i++) {
        inputs[i] = tg_onnx_input_as(lower, names[i], dtype);
        inputs[i] = lacks_batch ? tg_onnx_unsqueeze(lower, inputs[i], 0) : inputs[i];
    }
    if (has_mask)
        inputs[TG_COUNT(names)] =
            tg_bias_for_node(lower, mask->bias, tg_layer_size(lower->rule, "query", -2),
                             tg_layer_size(lower->rule, "key", -2), 2);
    tg_onnx_attrs attrs = TG_ATTRS(TG_INT("is_causal", !has_mask && mask->bias),
                                   TG_FLOAT("scale", tg_number_as_double(scale_of(lower)->hint)));
    tg_value *y =
        tg_onnx_node(lower, "Attention", attrs, (tg_onnx_values){inputs, TG_COUNT(inputs)});
    y = lacks_batch ? tg_onnx_squeeze(lower, y, 0) : y;
    return tg_onnx_declare(lower, y, result->sizes, (size_t)result->rank);
}

static void onnx_attention(tg_lower *lower)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    bool is_written_out = lower->row->variant == WRITTEN_OUT;
    bool is_one_node = fits_attention_node(lower, dtype);
    if (is_written_out && !is_one_node) {
        tg_masking as_given = {tg_onnx_input_as(lower, "attn_mask", dtype)};
        tg_onnx_return(lower, attend(lower, dtype, &as_given));
        return;
    }
    bool is_causal = !is_written_out && tg_rule_flag(lower->rule, "is_causal");
    /* A mask that holds the lowest float16 would overflow when a score is added to it. */
    tg_masking mask =
        tg_read_masking(lower, has_additive_mask(lower) ? tg_layer_wide_dtype(dtype) : dtype,
                        is_causal ? causal_mask(lower) : NULL, is_written_out);
    tg_value *y = is_one_node ? attention_node(lower, dtype, &mask) : attend(lower, dtype, &mask);
    tg_onnx_return(lower, tg_apply_row_gain(lower, y, mask.row_gain));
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
    {"truegraph::attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask, float scale, "
     "bool enable_gqa=False) -> Tensor",
     infer_attention, onnx_attention, .variant = WRITTEN_OUT},
    {"aten::_scaled_dot_product_flash_attention(Tensor query, Tensor key, Tensor value, float "
     "dropout_p=0., bool is_causal=False, bool return_debug_mask=False, *, float? scale=None) -> "
     "(Tensor output, Tensor logsumexp, Tensor cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt "
     "max_k, Tensor rng_state, Tensor unused, Tensor debug_attn_mask)",
     infer_cuda_attention, .variant = CUDA, .multiply_adds = count_attention},
    {"aten::_scaled_dot_product_efficient_attention(Tensor query, Tensor key, Tensor value, "
     "Tensor? attn_bias, bool compute_log_sumexp, float dropout_p=0., bool is_causal=False, *, "
     "float? scale=None) -> (Tensor output, Tensor log_sumexp, Tensor philox_seed, Tensor "
     "philox_offset)",
     infer_cuda_attention, .variant = CUDA, .multiply_adds = count_attention},
    {"aten::_scaled_dot_product_cudnn_attention(Tensor query, Tensor key, Tensor value, Tensor? "
     "attn_bias, bool compute_log_sumexp, float dropout_p=0., bool is_causal=False, bool "
     "return_debug_mask=False, *, float? scale=None) -> (Tensor output, Tensor logsumexp, Tensor "
     "cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt max_k, Tensor philox_seed, Tensor "
     "philox_offset, Tensor debug_attn_mask)",
     infer_cuda_attention, .variant = CUDA, .multiply_adds = count_attention},
};

TG_FAMILY(attention, "Attention", rows);
