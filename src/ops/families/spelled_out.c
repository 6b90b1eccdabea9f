/* Operators by which a model names ONNX's nodes itself: an autograd.Function's `symbolic`, and
 * torch.onnx.ops. What PyTorch computes for a `symbolic` may be a placeholder, so those rows count
 * as effects, which are never folded. */
#include <inttypes.h>

#include "ops/layers.h"

/* Item number `index` of a list. */
static const tg_arg *item(const tg_rule *rule, const tg_arg *list, int64_t index)
{
    if (list->kind != TG_ARG_LIST || index < 0 || (uint64_t)index >= list->count)
        tg_fail(rule->ctx, TG_INVALID, "a list has no item %" PRId64, index);
    return &list->items[index];
}

static const tg_arg *of_kind(const tg_rule *rule, const tg_arg *arg, tg_arg_kind kind)
{
    if (arg->kind != kind)
        tg_fail(rule->ctx, TG_INVALID, "the description of a node is malformed");
    return arg;
}

static int64_t int_of(tg_rule *rule, const tg_arg *arg)
{
    return tg_rule_pin(rule, of_kind(rule, arg, TG_ARG_NUMBER)->number);
}

static const char *string_of(const tg_rule *rule, const tg_arg *arg)
{
    return of_kind(rule, arg, TG_ARG_STRING)->string;
}

/* A size that is None is unknown. */
static void add_result(tg_rule *rule, const tg_arg *sizes)
{
    if (of_kind(rule, sizes, TG_ARG_LIST)->count > TG_MAX_RANK)
        tg_fail(rule->ctx, TG_INVALID, "a result has too many axes");
    tg_shape *shape = tg_rule_result(rule, (int)sizes->count);
    for (size_t axis = 0; axis < sizes->count; axis++)
        if (sizes->items[axis].kind != TG_ARG_NONE)
            shape->sizes[axis] = of_kind(rule, &sizes->items[axis], TG_ARG_NUMBER)->number;
}

static void infer_declared(tg_rule *rule)
{
    if (tg_rule_has(rule, "shape")) {
        add_result(rule, tg_rule_list(rule, "shape"));
        return;
    }
    const tg_arg *shapes = tg_rule_list(rule, "shapes");
    for (size_t i = 0; i < shapes->count; i++)
        add_result(rule, &shapes->items[i]);
}

/* A number, a string or a list of them, as an attribute. ONNX has only constants there. */
static tg_arg constant_attribute(tg_lower *lower, const char *name, const tg_arg *given)
{
    tg_arg attribute = *given;
    attribute.name = name;
    if (given->kind == TG_ARG_LIST) {
        attribute.items = TG_ARRAY(tg_onnx_graph_arena(lower), tg_arg, given->count);
        for (size_t i = 0; i < given->count; i++) {
            if (given->items[i].kind == TG_ARG_LIST)
                tg_onnx_decline(lower, "an attribute that is a list of lists");
            attribute.items[i] = constant_attribute(lower, NULL, &given->items[i]);
        }
    } else if (given->kind != TG_ARG_STRING) {
        tg_sym number = of_kind(lower->rule, given, TG_ARG_NUMBER)->number;
        attribute.number = tg_sym_constant(
            lower->ctx, tg_graph_pin(lower->rule->graph, number, lower->node->site));
    }
    return attribute;
}

/* Sets a result from a value whose element type nothing but the user has stated. */
static void set_result(tg_lower *lower, size_t index, tg_value *value, tg_dtype dtype)
{
    if (!value->type.dtype)
        value->type.dtype = dtype ? dtype : tg_onnx_result_type(lower, index)->dtype;
    tg_onnx_set(lower, index, value);
}

typedef TG_VEC(tg_arg) arg_list;

static arg_list lowered_inputs(tg_lower *lower)
{
    const tg_arg *inputs = tg_rule_list(lower->rule, "inputs");
    arg_list lowered = {0};
    for (size_t i = 0; i < inputs->count; i++)
        TG_PUSH(lower->arena, &lowered,
                tg_arg_value(tg_onnx_arg(lower, &inputs->items[i], TG_DTYPE_UNKNOWN)));
    return lowered;
}

/* An autograd.Function's `symbolic`. Its values are numbered: the inputs, then each node's outputs.
 * A node is a list of these fields. */
enum { DOMAIN_NAME, VERSION, OPERATOR, INPUTS, OUTPUT_COUNT, ATTRIBUTES, TENSOR_ATTRIBUTES };

static tg_value *numbered(tg_lower *lower, arg_list values, const tg_arg *number)
{
    if (number->kind == TG_ARG_NONE)
        return NULL;
    tg_arg all = {.kind = TG_ARG_LIST, .items = values.items, .count = values.count};
    const tg_arg *found = item(lower->rule, &all, int_of(lower->rule, number));
    return of_kind(lower->rule, found, TG_ARG_VALUE)->value;
}

static const tg_arg *list_field(const tg_rule *rule, const tg_arg *node, int field)
{
    return of_kind(rule, item(rule, node, field), TG_ARG_LIST);
}

/* An attribute is a name and a value; for a tensor, that is its place in `constants`. */
static arg_list described_arguments(tg_lower *lower, const tg_arg *node, arg_list values)
{
    tg_rule *rule = lower->rule;
    arg_list args = {0};
    const tg_arg *inputs = list_field(rule, node, INPUTS);
    for (size_t i = 0; i < inputs->count; i++)
        TG_PUSH(lower->arena, &args, tg_arg_value(numbered(lower, values, &inputs->items[i])));
    const tg_arg *attributes = list_field(rule, node, ATTRIBUTES);
    for (size_t i = 0; i < attributes->count; i++) {
        const tg_arg *pair = &attributes->items[i];
        const char *name = string_of(rule, item(rule, pair, 0));
        TG_PUSH(lower->arena, &args, constant_attribute(lower, name, item(rule, pair, 1)));
    }
    const tg_arg *tensors = list_field(rule, node, TENSOR_ATTRIBUTES);
    for (size_t i = 0; i < tensors->count; i++) {
        const tg_arg *pair = &tensors->items[i];
        const tg_arg *constant =
            item(rule, tg_rule_list(rule, "constants"), int_of(rule, item(rule, pair, 1)));
        tg_arg attribute = tg_arg_value(
            tg_onnx_arg(lower, of_kind(rule, constant, TG_ARG_VALUE), TG_DTYPE_UNKNOWN));
        attribute.name = string_of(rule, item(rule, pair, 0));
        TG_PUSH(lower->arena, &args, attribute);
    }
    return args;
}

static void onnx_function(tg_lower *lower)
{
    enum { MOST_OUTPUTS = 1 << 16 };
    tg_rule *rule = lower->rule;
    int64_t opset = tg_rule_int(rule, "opset");
    if (opset != lower->opset)
        tg_onnx_decline(lower, "%s.symbolic was run for opset %" PRId64 "; use export_onnx again",
                        tg_printable(lower->arena, string_of(rule, tg_rule_arg(rule, "name"))),
                        opset);
    arg_list values = lowered_inputs(lower);
    const tg_arg *nodes = tg_rule_list(rule, "nodes");
    for (size_t i = 0; i < nodes->count; i++) {
        const tg_arg *node = &nodes->items[i];
        arg_list args = described_arguments(lower, node, values);
        int64_t count = int_of(rule, item(rule, node, OUTPUT_COUNT));
        if (count < 1 || count > MOST_OUTPUTS)
            tg_onnx_decline(lower, "a node with %" PRId64 " outputs", count);
        const tg_node *made = tg_onnx_verbatim(
            lower, string_of(rule, item(rule, node, DOMAIN_NAME)),
            int_of(rule, item(rule, node, VERSION)), string_of(rule, item(rule, node, OPERATOR)),
            args.items, args.count, (size_t)count);
        for (size_t j = 0; j < made->result_count; j++)
            TG_PUSH(lower->arena, &values, tg_arg_value(made->results[j]));
    }
    for (size_t i = 0; i < lower->node->result_count; i++) {
        const tg_arg *output = item(rule, tg_rule_list(rule, "outputs"), (int64_t)i);
        const tg_arg *dtype = item(rule, tg_rule_list(rule, "dtypes"), (int64_t)i);
        set_result(lower, i, numbered(lower, values, of_kind(rule, output, TG_ARG_NUMBER)),
                   dtype->kind == TG_ARG_DTYPE ? dtype->dtype : TG_DTYPE_UNKNOWN);
    }
}

/* torch.onnx.ops.symbolic. Each attribute is a range of the list for its kind: "i", "fs". */
static tg_arg encoded_attribute(tg_lower *lower, int64_t index)
{
    tg_rule *rule = lower->rule;
    const char *name = string_of(rule, item(rule, tg_rule_list(rule, "attr_keys"), index));
    const char *kind = string_of(rule, item(rule, tg_rule_list(rule, "attr_types"), index));
    const tg_arg *range = item(rule, tg_rule_list(rule, "attr_pos"), index);
    const tg_arg *all = tg_rule_list(rule, *kind == 'i'   ? "attr_ints"
                                           : *kind == 'f' ? "attr_floats"
                                                          : "attr_strs");
    const tg_arg *first = item(rule, all, int_of(rule, item(rule, range, 0)));
    if (!*kind || !kind[1])
        return constant_attribute(lower, name, first);
    int64_t end = int_of(rule, item(rule, range, 1));
    const tg_arg *last = item(rule, all, end > 0 ? end - 1 : -1);
    tg_arg list = {.kind = TG_ARG_LIST, .items = all->items + (first - all->items)};
    list.count = last < first ? 0 : (size_t)(last - first) + 1;
    return constant_attribute(lower, name, &list);
}

static void onnx_encoded(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    const char *domain = string_of(rule, tg_rule_arg(rule, "domain"));
    const char *op = string_of(rule, tg_rule_arg(rule, "op_type"));
    bool has_version = tg_rule_has(rule, "version");
    int64_t version = has_version ? tg_rule_int(rule, "version") : 1;
    if (!*domain && version > lower->opset)
        tg_onnx_decline(lower, "%s needs opset %" PRId64 " or later",
                        tg_printable(lower->arena, op), version);
    arg_list args = lowered_inputs(lower);
    for (size_t i = 0; i < tg_rule_list(rule, "attr_keys")->count; i++)
        TG_PUSH(lower->arena, &args, encoded_attribute(lower, (int64_t)i));
    const tg_node *node = tg_onnx_verbatim(lower, domain, version, op, args.items, args.count,
                                           lower->node->result_count);
    for (size_t i = 0; i < node->result_count; i++)
        set_result(lower, i, node->results[i], TG_DTYPE_UNKNOWN);
}

/* Before opset 23, these two are decomposed into what PyTorch computes for them. */

static void onnx_rotary_embedding(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    tg_onnx_attrs attrs =
        TG_ATTRS(TG_INT("interleaved", tg_rule_flag(rule, "interleaved")),
                 TG_INT("num_heads", tg_rule_int(rule, "num_heads")),
                 TG_INT("rotary_embedding_dim", tg_rule_int(rule, "rotary_embedding_dim")));
    tg_onnx_return(lower, TG_ONNX_WITH(lower, "RotaryEmbedding", attrs, tg_onnx_input(lower, "x"),
                                       tg_onnx_input(lower, "cos_cache"),
                                       tg_onnx_input(lower, "sin_cache"),
                                       tg_onnx_input_as(lower, "position_ids", TG_I64)));
}

enum { BATCH, HEADS, LENGTH, WIDTH, HEADS_RANK };

/* The sizes of an operand with its heads on an axis of their own, after those of `past`. */
static tg_sym *by_heads(tg_rule *rule, const char *name, const char *heads, const char *past)
{
    const tg_type *type = tg_layer_type(rule, name, HEADS_RANK - 1, HEADS_RANK);
    tg_sym *sizes = TG_ARRAY(rule->arena, tg_sym, HEADS_RANK);
    bool is_merged = type->rank < HEADS_RANK;
    sizes[BATCH] = type->sizes[0];
    sizes[HEADS] = is_merged ? tg_rule_sym(rule, heads) : type->sizes[HEADS];
    sizes[LENGTH] = tg_layer_size(rule, name, -2);
    sizes[WIDTH] = tg_layer_size(rule, name, -1);
    if (is_merged)
        sizes[WIDTH] = tg_sym_floor_div(rule->ctx, sizes[WIDTH], sizes[HEADS]);
    if (past && tg_rule_has(rule, past))
        sizes[LENGTH] = tg_sym_add(rule->ctx, tg_layer_size(rule, past, LENGTH), sizes[LENGTH]);
    return sizes;
}

static void infer_attention(tg_rule *rule)
{
    const tg_sym *query = by_heads(rule, "Q", "q_num_heads", NULL);
    const tg_sym *keys = by_heads(rule, "K", "kv_num_heads", "past_key");
    const tg_sym *values = by_heads(rule, "V", "kv_num_heads", "past_value");
    tg_shape *result = tg_rule_result_like(rule, tg_rule_type(rule, "Q"));
    result->sizes[result->rank - 1] = result->rank == HEADS_RANK
                                          ? values[WIDTH]
                                          : tg_sym_mul(rule->ctx, query[HEADS], values[WIDTH]);
    tg_rule_result_sized(rule, keys, HEADS_RANK);
    tg_rule_result_sized(rule, values, HEADS_RANK);
    tg_sym scores[] = {query[BATCH], query[HEADS], query[LENGTH], keys[LENGTH]};
    tg_rule_result_sized(rule, scores, HEADS_RANK);
}

static tg_onnx_attr unless_zero(tg_rule *rule, const char *name)
{
    int64_t value = tg_rule_has(rule, name) ? tg_rule_int(rule, name) : 0;
    return TG_INT(value ? name : NULL, value);
}

static void onnx_attention(tg_lower *lower)
{
    enum { RESULT, KEYS, VALUES, SCORES, RESULT_COUNT };
    tg_rule *rule = lower->rule;
    bool has_past = tg_rule_has(rule, "past_key"), has_scale = tg_rule_has(rule, "scale");
    bool needs_cache = tg_onnx_is_needed(lower, KEYS) || tg_onnx_is_needed(lower, VALUES);
    /* After a past, ONNX aligns a causal mask with the last key, and PyTorch with the first. */
    if (has_past && tg_rule_flag(rule, "is_causal"))
        tg_onnx_decline(lower, "a causal mask after earlier keys");
    tg_onnx_attrs attrs = TG_ATTRS(
        TG_INT("is_causal", tg_rule_flag(rule, "is_causal")), unless_zero(rule, "kv_num_heads"),
        unless_zero(rule, "q_num_heads"), unless_zero(rule, "qk_matmul_output_mode"),
        unless_zero(rule, "softmax_precision"),
        TG_FLOAT(has_scale ? "scale" : NULL, has_scale ? tg_rule_double(rule, "scale") : 0),
        TG_FLOAT("softcap", tg_rule_double(rule, "softcap")));
    tg_onnx_values inputs =
        TG_VALUES(tg_onnx_input(lower, "Q"), tg_onnx_input(lower, "K"), tg_onnx_input(lower, "V"),
                  tg_onnx_input(lower, "attn_mask"), tg_onnx_input(lower, "past_key"),
                  tg_onnx_input(lower, "past_value"));
    tg_dtype dtypes[RESULT_COUNT] = {0};
    for (size_t i = 0; i < RESULT_COUNT; i++)
        if (i == RESULT || (i == SCORES ? tg_onnx_is_needed(lower, i) : has_past || needs_cache))
            dtypes[i] = tg_onnx_result_type(lower, i)->dtype;
    tg_value *results[RESULT_COUNT];
    tg_onnx_node_with_outputs(lower, "Attention", attrs, inputs, dtypes, results, RESULT_COUNT);
    for (size_t i = 0; i < RESULT_COUNT; i++)
        tg_onnx_set(lower, i, results[i]);
}

#define ENCODED_ATTRIBUTES                                                                         \
    "str[] attr_keys, str[] attr_types, int[][] attr_pos, int[] attr_ints, float[] attr_floats, "  \
    "str[] attr_strs, str[] metadata_props_keys, str[] metadata_props_values, str domain=\"\", "   \
    "int? version=None"

static const tg_op_row rows[] = {
    {"truegraph::symbolic(Tensor[] inputs, Any forward, str name, int opset, Any[] nodes, Tensor[] "
     "constants, int[] outputs, Any[] dtypes, Any[] shapes) -> Tensor[]",
     infer_declared, onnx_function, TG_OP_EFFECT},
    {"onnx_symbolic::_symbolic(Tensor?[] inputs, str op_type, int onnx_dtype, *, SymInt[] "
     "shape, " ENCODED_ATTRIBUTES ") -> Tensor",
     infer_declared, onnx_encoded, TG_OP_EFFECT},
    {"onnx_symbolic::_symbolic_multi_out(Tensor?[] inputs, str op_type, int[] onnx_dtypes, *, "
     "SymInt[][] shapes, " ENCODED_ATTRIBUTES ") -> Tensor[]",
     infer_declared, onnx_encoded, TG_OP_EFFECT},
    {"onnx::RotaryEmbedding.opset23(Tensor x, Tensor cos_cache, Tensor sin_cache, Tensor? "
     "position_ids=None, *, bool interleaved=False, SymInt num_heads=0, SymInt "
     "rotary_embedding_dim=0) -> Tensor",
     tg_infer_like_first, onnx_rotary_embedding},
    {"onnx::Attention.opset23(Tensor Q, Tensor K, Tensor V, Tensor? attn_mask=None, Tensor? "
     "past_key=None, Tensor? past_value=None, *, bool is_causal=False, SymInt kv_num_heads=0, "
     "SymInt q_num_heads=0, SymInt qk_matmul_output_mode=0, float? scale=None, float softcap=0., "
     "SymInt? softmax_precision=None) -> (Tensor, Tensor, Tensor, Tensor)",
     infer_attention, onnx_attention},
};

TG_FAMILY(spelled_out, "Nodes that the model spells out", rows);
