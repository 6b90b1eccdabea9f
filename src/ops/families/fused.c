/* Operators that only the export's fusion pass makes. That pass has checked what each needs, and
 * has chosen one of ONNX Runtime's own only where the file may have those. */
#include "ops/masking.h"

enum { BATCH, HEADS, LENGTH, WIDTH, HEADS_RANK };

static const int64_t heads_and_length_swapped[] = {BATCH, LENGTH, HEADS, WIDTH};

static const tg_sym *sizes_of(const tg_lower *lower, const char *name)
{
    return tg_layer_type(lower->rule, name, HEADS_RANK, HEADS_RANK)->sizes;
}

static tg_arg attribute(const tg_lower *lower, const char *name, tg_sym number)
{
    tg_arg arg = tg_arg_number(number);
    arg.name = tg_intern(lower->ctx, name);
    return arg;
}

/* A node of ONNX Runtime's own, whose results have the element type of its first input. */
static tg_node *ort_node(tg_lower *lower, const char *op, const tg_arg *args, size_t arg_count,
                         size_t result_count)
{
    tg_node *node = tg_onnx_verbatim(lower, "com.microsoft", 1, op, args, arg_count, result_count);
    for (size_t i = 0; i < result_count; i++)
        node->results[i]->type.dtype = args[0].value->type.dtype;
    return node;
}

/* [batch, length, heads * width], from and to a tensor whose `sizes` have the heads on `head_axis`.
 * The builder cancels these against the model's own steps. */

static tg_value *merge_heads(tg_lower *lower, tg_value *x, const tg_sym *sizes, int head_axis)
{
    if (head_axis == HEADS)
        x = tg_onnx_transpose(lower, x, heads_and_length_swapped, HEADS_RANK);
    tg_sym merged[] = {sizes[BATCH], sizes[HEADS + LENGTH - head_axis],
                       tg_sym_mul(lower->ctx, sizes[head_axis], sizes[WIDTH])};
    return tg_onnx_reshape(lower, x, merged, TG_COUNT(merged));
}

static tg_value *split_heads(tg_lower *lower, tg_value *x, const tg_sym *sizes, int head_axis)
{
    tg_sym split[] = {sizes[BATCH], sizes[HEADS + LENGTH - head_axis], sizes[head_axis],
                      sizes[WIDTH]};
    tg_sym merged[] = {split[0], split[1], tg_sym_mul(lower->ctx, split[2], split[3])};
    x = tg_onnx_reshape(lower, tg_onnx_declare(lower, x, merged, TG_COUNT(merged)), split,
                        HEADS_RANK);
    return head_axis == HEADS ? tg_onnx_transpose(lower, x, heads_and_length_swapped, HEADS_RANK)
                              : x;
}

/* Rotary embeddings. A table has an entry for each pair, or equal ones for both its members. With
 * no `sin`, `cos` is complex and holds both. */

/* The steps as onnxscript's optimize_for_ort knows them, which is with every input of Slice. */
static tg_value *rotate_in_steps(tg_lower *lower, int64_t pairs)
{
    tg_value *x = tg_onnx_input(lower, "x"), *axis = TG_ONNX_INTS(lower, WIDTH);
    tg_value *middle = TG_ONNX_INTS(lower, pairs), *step = TG_ONNX_INTS(lower, 1);
    tg_value *first = TG_ONNX(lower, "Slice", x, TG_ONNX_INTS(lower, 0), middle, axis, step);
    tg_value *second =
        TG_ONNX(lower, "Slice", x, middle, TG_ONNX_INTS(lower, INT64_MAX), axis, step);
    tg_sym *half = TG_COPY(lower->arena, tg_sym, sizes_of(lower, "x"), HEADS_RANK);
    half[WIDTH] = tg_sym_int(lower->ctx, pairs);
    tg_onnx_declare(lower, first, half, HEADS_RANK);
    second = TG_ONNX(lower, "Neg", tg_onnx_declare(lower, second, half, HEADS_RANK));
    tg_value *turned = tg_onnx_concat(lower, -1, TG_VALUES(second, first));
    tg_value *straight = TG_ONNX(lower, "Mul", x, tg_onnx_input(lower, "cos"));
    tg_value *crossed = TG_ONNX(lower, "Mul", turned, tg_onnx_input(lower, "sin"));
    return TG_ONNX(lower, "Add", straight, crossed);
}

/* The table "cos" or "sin", as [batch, length, pairs]. */
static tg_value *rotary_table(tg_lower *lower, const char *name, int head_axis,
                              const tg_sym *wanted)
{
    tg_context *ctx = lower->ctx;
    bool is_complex = !tg_rule_has(lower->rule, "sin");
    const char *operand = is_complex ? "cos" : name;
    const tg_type *type = tg_layer_type(lower->rule, operand, 1, HEADS_RANK);
    tg_value *table = tg_onnx_input(lower, operand);
    if (is_complex) {
        int part = tg_equal(name, "cos") ? 0 : 1; /* the real one, or the imaginary */
        table = tg_onnx_gather(lower, table, type->rank, tg_onnx_scalar(lower, TG_I64, part));
    }
    tg_sym sizes[HEADS_RANK - 1];
    for (int axis = 0, count = 0; axis < HEADS_RANK; axis++) {
        int own = axis - (HEADS_RANK - type->rank);
        if (axis != head_axis)
            sizes[count++] = own >= 0 ? type->sizes[own] : tg_sym_int(ctx, 1);
    }
    table = tg_onnx_reshape(lower, table, sizes, TG_COUNT(sizes));
    if (sizes[2] != wanted[2]) {
        bool is_interleaved = tg_rule_flag(lower->rule, "interleaved");
        table =
            tg_onnx_slice_by(lower, table, 2, tg_sym_int(ctx, 0), is_interleaved ? NULL : wanted[2],
                             tg_sym_int(ctx, is_interleaved ? 2 : 1));
        sizes[2] = wanted[2];
    }
    tg_onnx_declare(lower, table, sizes, TG_COUNT(sizes));
    return tg_onnx_expand(lower, table, wanted, TG_COUNT(sizes));
}

/* ONNX Runtime's operators look positions up, so each token is given a row of its own. */

static tg_value *token_rows(tg_lower *lower, tg_value *table, const tg_sym *sizes)
{
    tg_sym rows[] = {tg_sym_mul(lower->ctx, sizes[0], sizes[1]), sizes[2]};
    return tg_onnx_reshape(lower, table, rows, TG_COUNT(rows));
}

static tg_value *token_numbers(tg_lower *lower, const tg_sym *sizes)
{
    tg_value *numbers = tg_onnx_iota(lower, tg_sym_mul(lower->ctx, sizes[0], sizes[1]));
    return tg_onnx_reshape(lower, numbers, sizes, 2);
}

static tg_value *ort_rotary(tg_lower *lower, tg_value *x, tg_value *cos, tg_value *sin,
                            const tg_sym *table)
{
    tg_sym interleaved = tg_sym_int(lower->ctx, tg_rule_flag(lower->rule, "interleaved"));
    tg_arg args[] = {tg_arg_value(x), tg_arg_value(token_numbers(lower, table)),
                     tg_arg_value(token_rows(lower, cos, table)),
                     tg_arg_value(token_rows(lower, sin, table)),
                     attribute(lower, "interleaved", interleaved)};
    return ort_node(lower, "RotaryEmbedding", args, TG_COUNT(args), 1)->results[0];
}

static void onnx_rotary(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    const tg_sym *sizes = sizes_of(lower, "x");
    int64_t pairs = tg_rule_pin(rule, sizes[WIDTH]) / 2;
    if (tg_rule_flag(rule, "in_steps")) {
        tg_onnx_return(lower, rotate_in_steps(lower, pairs));
        return;
    }
    int head_axis = tg_rule_int(rule, "head_axis") == HEADS ? HEADS : LENGTH;
    tg_sym table[] = {sizes[BATCH], sizes[HEADS + LENGTH - head_axis],
                      tg_sym_int(lower->ctx, pairs)};
    tg_value *cos = rotary_table(lower, "cos", head_axis, table);
    tg_value *sin = rotary_table(lower, "sin", head_axis, table);
    tg_value *x = tg_onnx_input(lower, "x"), *y;
    bool is_standard = tg_opset_has(lower->opset, "RotaryEmbedding");
    bool merges = head_axis != HEADS || !is_standard;
    if (merges)
        x = merge_heads(lower, x, sizes, head_axis);
    if (!is_standard) {
        y = ort_rotary(lower, x, cos, sin, table);
    } else {
        tg_onnx_attrs attrs =
            TG_ATTRS(TG_INT("interleaved", tg_rule_flag(rule, "interleaved")),
                     TG_INT(merges ? "num_heads" : NULL, tg_rule_pin(rule, sizes[head_axis])));
        y = TG_ONNX_WITH(lower, "RotaryEmbedding", attrs, x, cos, sin);
    }
    tg_onnx_return(lower, merges ? split_heads(lower, y, sizes, head_axis) : y);
}

/* The norm of a sum, and that sum. */
static void onnx_add_rms_norm(tg_lower *lower)
{
    enum { NORM, MEAN, INVERSE_DEVIATION, SUM, RESULT_COUNT };
    tg_sym eps = tg_sym_float(lower->ctx, tg_rule_double(lower->rule, "eps"));
    tg_arg args[] = {
        tg_arg_value(tg_onnx_input(lower, "x")), tg_arg_value(tg_onnx_input(lower, "skip")),
        tg_arg_value(tg_onnx_input(lower, "weight")), attribute(lower, "epsilon", eps)};
    bool needs_sum = tg_onnx_is_needed(lower, 1);
    tg_node *node = ort_node(lower, "SkipSimplifiedLayerNormalization", args, TG_COUNT(args),
                             needs_sum ? RESULT_COUNT : 1);
    tg_onnx_return(lower, node->results[NORM]);
    if (!needs_sum)
        return;
    node->results[MEAN]->type = (tg_type){.kind = TG_TYPE_NONE};
    node->results[INVERSE_DEVIATION]->type = (tg_type){.kind = TG_TYPE_NONE};
    tg_onnx_set(lower, 1, node->results[SUM]);
}

/* Attention to past and new keys, which also gives the two joined. */

enum { ATTENDED, PRESENT_KEY, PRESENT_VALUE, ATTENTION_RESULTS };

static tg_masking cached_masking(tg_lower *lower, tg_sym past, int rank)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    tg_masking mask = tg_read_masking(lower, dtype, NULL, tg_rule_flag(lower->rule, "gives_nan"));
    tg_sym keys = tg_sym_add(lower->ctx, past, sizes_of(lower, "key")[LENGTH]);
    if (mask.bias)
        mask.bias =
            tg_bias_for_node(lower, mask.bias, sizes_of(lower, "query")[LENGTH], keys, rank);
    return mask;
}

static void onnx_cached_attention(tg_lower *lower)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    tg_masking mask = cached_masking(lower, sizes_of(lower, "past_key")[LENGTH], 2);
    tg_onnx_values inputs = TG_VALUES(
        tg_onnx_input(lower, "query"), tg_onnx_input(lower, "key"), tg_onnx_input(lower, "value"),
        mask.bias, tg_onnx_input(lower, "past_key"), tg_onnx_input(lower, "past_value"));
    tg_value *results[ATTENTION_RESULTS];
    tg_onnx_node_with_outputs(
        lower, "Attention", TG_ATTRS(TG_FLOAT("scale", tg_rule_double(lower->rule, "scale"))),
        inputs, (tg_dtype[]){dtype, dtype, dtype}, results, ATTENTION_RESULTS);
    tg_onnx_declare(lower, results[ATTENDED], sizes_of(lower, "query"), HEADS_RANK);
    results[ATTENDED] = tg_apply_row_gain(lower, results[ATTENDED], mask.row_gain);
    for (size_t i = 0; i < ATTENTION_RESULTS; i++)
        tg_onnx_set(lower, i, results[i]);
}

/* A gain that is the same for all heads applies before they are split, so that no copy is made. */
static tg_value *split_with_gain(tg_lower *lower, tg_value *y, tg_value *gain)
{
    const tg_sym *sizes = sizes_of(lower, "query");
    int rank = gain ? tg_layer_type(lower->rule, "attn_mask", 0, HEADS_RANK)->rank : 0;
    if (rank >= HEADS_RANK - HEADS && !tg_sym_is(tg_layer_size(lower->rule, "attn_mask", -3), 1))
        return tg_apply_row_gain(lower, split_heads(lower, y, sizes, HEADS), gain);
    if (rank == HEADS_RANK)
        gain = tg_onnx_squeeze(lower, gain, HEADS);
    return split_heads(lower, tg_apply_row_gain(lower, y, gain), sizes, HEADS);
}

static tg_arg merged_input(tg_lower *lower, const char *name)
{
    return tg_arg_value(
        merge_heads(lower, tg_onnx_input(lower, name), sizes_of(lower, name), HEADS));
}

static tg_arg for_each_in_batch(tg_lower *lower, tg_sym number)
{
    return tg_arg_value(tg_onnx_full(lower, TG_I32, number, sizes_of(lower, "query"), 1));
}

/* The kernel wants a row for each position of the cache, though it reads only the tokens'. */
static tg_arg padded_table(tg_lower *lower, const char *name, tg_sym total)
{
    if (!tg_rule_has(lower->rule, "cos"))
        return tg_arg_none();
    tg_context *ctx = lower->ctx;
    const tg_sym *query = sizes_of(lower, "query");
    tg_sym sizes[] = {query[BATCH], query[LENGTH],
                      tg_sym_floor_div(ctx, query[WIDTH], tg_sym_int(ctx, 2))};
    tg_value *table = token_rows(lower, rotary_table(lower, name, HEADS, sizes), sizes);
    tg_sym none = tg_sym_int(ctx, 0);
    return tg_arg_value(tg_onnx_pad(lower, table, 2, 0, &none, &total, 1));
}

/* A linear layer as its lowering has written it, whose parameters the file holds. */
typedef struct projection {
    tg_value *x, *weight, *bias;
} projection;

static bool read_projection(const tg_value *y, projection *out)
{
    *out = (projection){0};
    if (tg_onnx_is(y->node, "Add")) {
        out->bias = y->node->args[1].value;
        y = y->node->args[0].value;
    }
    const tg_node *transpose = tg_onnx_is(y->node, "MatMul") ? y->node->args[1].value->node : NULL;
    if (!transpose || !tg_onnx_is(transpose, "Transpose"))
        return false;
    out->x = y->node->args[0].value;
    out->weight = transpose->args[0].value;
    const tg_value *bias = out->bias;
    return out->weight->origin == TG_ORIGIN_PARAMETER && out->weight->type.rank == 2 &&
           out->x->type.rank == 3 &&
           (!bias || (bias->origin == TG_ORIGIN_PARAMETER && bias->type.rank == 1 &&
                      bias->type.sizes[0] == out->weight->type.sizes[0]));
}

/* Puts one product in the place of the query, and none in those of the key and the value, if all
 * three are linear layers of one tensor. */
static void pack_projections(tg_lower *lower, tg_arg parts[3])
{
    projection layers[3];
    for (size_t i = 0; i < TG_COUNT(layers); i++)
        if (!read_projection(parts[i].value, &layers[i]) || layers[i].x != layers[0].x ||
            !layers[i].bias != !layers[0].bias ||
            layers[i].weight->type.sizes[0] != parts[i].value->type.sizes[2])
            return;
    tg_value *weight =
        tg_onnx_concat(lower, 0, TG_VALUES(layers[0].weight, layers[1].weight, layers[2].weight));
    tg_value *bias = layers[0].bias;
    if (bias)
        bias = tg_onnx_concat(lower, 0, TG_VALUES(bias, layers[1].bias, layers[2].bias));
    parts[0].value = tg_layer_linear(lower, layers[0].x, 3, weight, bias);
    parts[1] = parts[2] = tg_arg_none();
}

/* Every row of the batch is given the whole length, and the model's own mask hides the padding.
 * With `query_seqlens`, the kernel takes several tokens after a past in a batch, and checks that
 * the past holds as many positions as it is told. */
static void onnx_group_query_attention(tg_lower *lower)
{
    enum {
        QUERY,
        KEY,
        VALUE,
        PAST_KEY,
        PAST_VALUE,
        LAST_POSITIONS,
        TOTAL_LENGTH,
        COS,
        SIN,
        POSITIONS,
        BIAS,
        QUERY_LENGTHS = 16,
        FIRST_ATTRIBUTE
    };
    tg_context *ctx = lower->ctx;
    tg_rule *rule = lower->rule;
    const tg_sym *query = sizes_of(lower, "query");
    tg_sym past = tg_rule_sym(rule, "past_length"), total = tg_sym_add(ctx, past, query[LENGTH]);
    tg_masking mask = cached_masking(lower, past, HEADS_RANK);
    int64_t window = tg_rule_int(rule, "window");
    bool rotates = tg_rule_has(rule, "cos");
    tg_sym tokens[] = {query[BATCH], query[LENGTH]};
    tg_arg args[] = {
        [QUERY] = merged_input(lower, "query"),
        [KEY] = merged_input(lower, "key"),
        [VALUE] = merged_input(lower, "value"),
        [PAST_KEY] = tg_arg_value(tg_onnx_input(lower, "past_key")),
        [PAST_VALUE] = tg_arg_value(tg_onnx_input(lower, "past_value")),
        [LAST_POSITIONS] = for_each_in_batch(lower, tg_sym_sub(ctx, total, tg_sym_int(ctx, 1))),
        [TOTAL_LENGTH] = tg_arg_value(tg_onnx_number(lower, total, TG_I32)),
        [COS] = padded_table(lower, "cos", total),
        [SIN] = padded_table(lower, "sin", total),
        [POSITIONS] = tg_arg_value(rotates ? token_numbers(lower, tokens) : NULL),
        [BIAS] = tg_arg_value(mask.bias),
        [QUERY_LENGTHS] = for_each_in_batch(lower, query[LENGTH]),
        [FIRST_ATTRIBUTE] = attribute(lower, "num_heads", query[HEADS]),
        attribute(lower, "kv_num_heads", sizes_of(lower, "key")[HEADS]),
        attribute(lower, "scale", tg_sym_float(ctx, tg_rule_double(rule, "scale"))),
        attribute(lower, "do_rotary", tg_sym_int(ctx, rotates)),
        attribute(lower, "rotary_interleaved", tg_sym_int(ctx, tg_rule_flag(rule, "interleaved"))),
        attribute(lower, "local_window_size", tg_sym_int(ctx, window > 0 ? window : -1))};
    const tg_sym *merged = args[QUERY].value->type.sizes;
    if (tg_rule_flag(rule, "may_pack"))
        pack_projections(lower, args);
    tg_node *node = ort_node(lower, "GroupQueryAttention", args, TG_COUNT(args), ATTENTION_RESULTS);
    tg_value *y = node->results[ATTENDED];
    tg_onnx_declare(lower, y, merged, HEADS_RANK - 1);
    tg_onnx_return(lower, split_with_gain(lower, y, mask.row_gain));
    tg_onnx_set(lower, PRESENT_KEY, node->results[PRESENT_KEY]);
    tg_onnx_set(lower, PRESENT_VALUE, node->results[PRESENT_VALUE]);
}

static void onnx_update_cache(tg_lower *lower)
{
    tg_value *starts =
        tg_onnx_full(lower, TG_I64, tg_rule_sym(lower->rule, "start"), sizes_of(lower, "cache"), 1);
    tg_onnx_return(lower, TG_ONNX(lower, "TensorScatter", tg_onnx_input(lower, "cache"),
                                  tg_onnx_input(lower, "update"), starts));
}

/* Binds a symbol to an expression. */
static void onnx_define(tg_lower *lower)
{
    tg_onnx_return(lower, tg_onnx_input(lower, "number"));
}

#define CACHED_OPERANDS                                                                            \
    "Tensor query, Tensor key, Tensor value, Tensor past_key, Tensor past_value, Tensor? "         \
    "attn_mask, float scale, bool gives_nan"

static const tg_op_row rows[] = {
    {"truegraph::rotary(Tensor x, Tensor cos, Tensor? sin, bool interleaved, int head_axis, bool "
     "in_steps) -> Tensor",
     tg_infer_like_first, onnx_rotary, TG_OP_COMPLEX},
    {"truegraph::add_rms_norm(Tensor x, Tensor skip, Tensor weight, float eps) -> (Tensor, Tensor)",
     tg_infer_pair_like_first, onnx_add_rms_norm},
    {"truegraph::cached_attention(" CACHED_OPERANDS ") -> (Tensor, Tensor, Tensor)", NULL,
     onnx_cached_attention},
    {"truegraph::causal_cached_attention(" CACHED_OPERANDS
     ", SymInt past_length, int window, Tensor? cos, Tensor? sin, bool interleaved, bool may_pack) "
     "-> (Tensor, Tensor, Tensor)",
     NULL, onnx_group_query_attention},
    {"truegraph::update_cache(Tensor cache, Tensor update, SymInt start) -> Tensor",
     tg_infer_like_first, onnx_update_cache},
    {"truegraph::define(SymInt number) -> SymInt", tg_infer_scalar, onnx_define},
};

TG_FAMILY(fused, "What the export fuses", rows);
