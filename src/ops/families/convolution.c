/* Convolutions. */
#include "ops/integer_layers.h"
#include "ops/layers.h"

enum { FORWARD, TRANSPOSED };

typedef struct convolution {
    int spatial; /* the number of axes that the windows slide along */
    bool is_batched, is_transposed;
    const tg_type *input;
    const tg_sym *lengths, *kernel;
    tg_sym *stride, *dilation, *before, *after, *output_padding;
    tg_sym groups;
} convolution;

static void read_padding(const tg_rule *rule, convolution *conv)
{
    tg_context *ctx = rule->ctx;
    const tg_arg *padding = tg_rule_arg(rule, "padding");
    if (padding->kind != TG_ARG_STRING) {
        conv->before = conv->after = tg_layer_per_axis(rule, "padding", conv->spatial, 0);
        return;
    }
    conv->before = TG_ARRAY(rule->arena, tg_sym, conv->spatial);
    conv->after = TG_ARRAY(rule->arena, tg_sym, conv->spatial);
    for (int i = 0; i < conv->spatial; i++) {
        tg_sym span = tg_layer_span(ctx, conv->kernel[i], conv->dilation[i]);
        tg_sym total = tg_equal(padding->string, "same") ? tg_sym_sub(ctx, span, tg_sym_int(ctx, 1))
                                                         : tg_sym_int(ctx, 0);
        conv->before[i] = tg_sym_floor_div(ctx, total, tg_sym_int(ctx, 2));
        conv->after[i] = tg_sym_sub(ctx, total, conv->before[i]);
    }
}

static convolution read_convolution(tg_rule *rule)
{
    const tg_type *weight = tg_layer_type(rule, "weight", 3, TG_MAX_SPATIAL + 2);
    convolution conv = {.spatial = weight->rank - 2, .kernel = weight->sizes + 2};
    conv.input = tg_layer_type(rule, "input", weight->rank - 1, weight->rank);
    conv.is_batched = conv.input->rank == weight->rank;
    conv.is_transposed = rule->row->variant == TRANSPOSED ||
                         (tg_rule_has(rule, "transposed") && tg_rule_flag(rule, "transposed"));
    conv.lengths = conv.input->sizes + conv.input->rank - conv.spatial;
    conv.groups = tg_rule_sym(rule, "groups");
    if (conv.is_transposed)
        conv.output_padding = tg_layer_per_axis(rule, "output_padding", conv.spatial, 0);
    conv.stride = tg_layer_per_axis(rule, "stride", conv.spatial, 1);
    conv.dilation = tg_layer_per_axis(rule, "dilation", conv.spatial, 1);
    read_padding(rule, &conv);
    return conv;
}

static tg_sym output_length(tg_context *ctx, const convolution *conv, int i)
{
    tg_sym span = tg_layer_span(ctx, conv->kernel[i], conv->dilation[i]);
    tg_sym padding = tg_sym_add(ctx, conv->before[i], conv->after[i]);
    if (!conv->is_transposed)
        return tg_layer_window_count(ctx, tg_sym_add(ctx, conv->lengths[i], padding), span,
                                     conv->stride[i]);
    tg_sym last =
        tg_sym_mul(ctx, tg_sym_sub(ctx, conv->lengths[i], tg_sym_int(ctx, 1)), conv->stride[i]);
    return tg_sym_add(ctx, tg_sym_add(ctx, last, span),
                      tg_sym_sub(ctx, conv->output_padding[i], padding));
}

static void infer_convolution(tg_rule *rule)
{
    convolution conv = read_convolution(rule);
    tg_sym *sizes = tg_rule_result_like(rule, conv.input)->sizes + conv.is_batched;
    sizes[0] = conv.is_transposed
                   ? tg_sym_mul(rule->ctx, tg_layer_size(rule, "weight", 1), conv.groups)
                   : tg_layer_size(rule, "weight", 0);
    for (int i = 0; i < conv.spatial; i++)
        sizes[1 + i] = output_length(rule->ctx, &conv, i);
}

/* Each element of the result, or of the input if transposed, meets one filter. */
static int64_t count_convolution(const tg_node *node)
{
    const tg_arg *input = tg_node_arg(node, "input"), *weight = tg_node_arg(node, "weight");
    if (input->kind != TG_ARG_VALUE || weight->kind != TG_ARG_VALUE)
        return 0;
    bool is_transposed = node->op->row->variant == TRANSPOSED || tg_node_flag(node, "transposed");
    int64_t count =
        is_transposed ? tg_type_numel_hint(&input->value->type) : tg_layer_result_numel(node);
    for (int axis = 1; axis < weight->value->type.rank; axis++)
        count = tg_layer_times(count, tg_layer_axis_hint(weight, axis));
    return count;
}

static int64_t *pinned(tg_lower *lower, const tg_sym *syms, int count)
{
    int64_t *ints = TG_ARRAY(lower->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        ints[i] = tg_rule_pin(lower->rule, syms[i]);
    return ints;
}

/* Whether the padding can be said in attributes. */
static bool has_plain_padding(const tg_lower *lower, const convolution *conv)
{
    for (int i = 0; i < conv->spatial; i++) {
        if (!tg_sym_is_constant(conv->before[i]) || !tg_sym_is_constant(conv->after[i]))
            return false;
        if (conv->is_transposed &&
            (!tg_sym_is_constant(conv->output_padding[i]) ||
             !tg_layer_knows(lower->rule,
                             tg_sym_lt(lower->ctx, conv->output_padding[i], conv->stride[i]))))
            return false;
    }
    return true;
}

static tg_value *convolution_node(tg_lower *lower, const convolution *conv, bool pads, tg_value *x,
                                  tg_value *weight, tg_value *bias)
{
    int count = conv->spatial;
    int64_t amounts[2 * TG_MAX_SPATIAL] = {0};
    tg_onnx_attr output_padding = {0};
    tg_type kernel_type = tg_tensor_type(TG_I64, count, conv->kernel);
    tg_onnx_attr kernel = tg_type_is_static(&kernel_type)
                              ? TG_INTS("kernel_shape", pinned(lower, conv->kernel, count), count)
                              : (tg_onnx_attr){0};
    for (int i = 0; pads && i < count; i++) {
        amounts[i] = conv->before[i]->hint.i;
        amounts[count + i] = conv->after[i]->hint.i;
    }
    if (pads && conv->is_transposed)
        output_padding =
            TG_INTS("output_padding", pinned(lower, conv->output_padding, count), count);
    tg_onnx_attrs attrs =
        TG_ATTRS(TG_INTS("dilations", pinned(lower, conv->dilation, count), count),
                 TG_INT("group", tg_rule_pin(lower->rule, conv->groups)), kernel, output_padding,
                 TG_INTS("pads", amounts, 2 * count),
                 TG_INTS("strides", pinned(lower, conv->stride, count), count));
    return TG_ONNX_WITH(lower, conv->is_transposed ? "ConvTranspose" : "Conv", attrs, x, weight,
                        bias);
}

static tg_value *add_bias(tg_lower *lower, const convolution *conv, tg_value *y, tg_value *bias)
{
    return bias ? TG_ONNX(lower, "Add", y, tg_onnx_column(lower, bias, conv->spatial)) : y;
}

static tg_value *convolve(tg_lower *lower, const convolution *conv, tg_value *x, tg_value *weight,
                          tg_value *bias)
{
    if (has_plain_padding(lower, conv))
        return convolution_node(lower, conv, true, x, weight, bias);
    if (!conv->is_transposed) {
        x = tg_onnx_pad(lower, x, 2 + conv->spatial, 2, conv->before, conv->after, conv->spatial);
        return convolution_node(lower, conv, false, x, weight, bias);
    }
    tg_sym before[TG_MAX_SPATIAL], after[TG_MAX_SPATIAL];
    for (int i = 0; i < conv->spatial; i++) {
        before[i] = tg_sym_neg(lower->ctx, conv->before[i]);
        after[i] = tg_sym_sub(lower->ctx, conv->output_padding[i], conv->after[i]);
    }
    tg_value *y = convolution_node(lower, conv, false, x, weight, NULL);
    return add_bias(lower, conv,
                    tg_onnx_pad(lower, y, 2 + conv->spatial, 2, before, after, conv->spatial),
                    bias);
}

/* i64[kernel, output]: the element of axis `i` that each tap reads. A tap that reads none gets the
 * length of the axis. */
static tg_value *tap_positions(tg_lower *lower, const convolution *conv, int i)
{
    tg_context *ctx = lower->ctx;
    tg_sym zero = tg_sym_int(ctx, 0), count = output_length(ctx, conv, i);
    tg_value *taps =
        tg_onnx_column(lower, tg_onnx_steps(lower, zero, conv->dilation[i], conv->kernel[i]), 1);
    tg_value *length = tg_onnx_number(lower, conv->lengths[i], TG_I64), *at = NULL;
    tg_value *origin = tg_onnx_scalar(lower, TG_I64, 0);
    if (conv->is_transposed) {
        tg_value *stride = tg_onnx_number(lower, conv->stride[i], TG_I64);
        at = TG_ONNX(lower, "Sub", tg_onnx_steps(lower, conv->before[i], tg_sym_int(ctx, 1), count),
                     taps);
        tg_value *is_hit = TG_ONNX(lower, "Equal", TG_ONNX(lower, "Mod", at, stride), origin);
        at = TG_ONNX(lower, "Where", is_hit, TG_ONNX(lower, "Div", at, stride), length);
    } else {
        tg_sym start = tg_sym_neg(ctx, conv->before[i]);
        at = TG_ONNX(lower, "Add", tg_onnx_steps(lower, start, conv->stride[i], count), taps);
    }
    tg_value *is_before = TG_ONNX(lower, "Less", at, origin);
    return TG_ONNX(lower, "Where", is_before, length, TG_ONNX(lower, "Min", at, length));
}

/* [batch, channel, lengths...] becomes [batch, channel, kernel..., outputs...]. */
static tg_value *gather_windows(tg_lower *lower, const convolution *conv, tg_value *x)
{
    tg_sym zero = tg_sym_int(lower->ctx, 0), one = tg_sym_int(lower->ctx, 1);
    int64_t order[2 + 2 * TG_MAX_SPATIAL] = {0, 1};
    x = tg_onnx_pad(lower, x, 2 + conv->spatial, 2, (tg_sym[]){zero, zero, zero},
                    (tg_sym[]){one, one, one}, conv->spatial);
    for (int i = conv->spatial; i-- > 0;) {
        x = tg_onnx_gather(lower, x, 2 + i, tap_positions(lower, conv, i));
        order[2 + i] = 2 + 2 * i;
        order[2 + conv->spatial + i] = 3 + 2 * i;
    }
    return tg_onnx_transpose(lower, x, order, 2 + 2 * (size_t)conv->spatial);
}

/* ONNX Runtime convolves neither doubles nor integers, but it multiplies their matrices. And only
 * a product can have a dynamic number of groups, as where each sample has its own filters. */
static tg_value *convolve_by_product(tg_lower *lower, const convolution *conv, tg_value *x,
                                     tg_value *weight, tg_value *bias)
{
    tg_context *ctx = lower->ctx;
    const tg_sym *given = tg_rule_type(lower->rule, "weight")->sizes;
    const tg_sym *result = tg_onnx_result_type(lower, 0)->sizes + conv->is_batched;
    tg_sym sizes[2 + TG_MAX_SPATIAL] = {conv->is_batched ? conv->input->sizes[0]
                                                         : tg_sym_int(ctx, 1)};
    for (int i = 0; i <= conv->spatial; i++)
        sizes[1 + i] = result[i];
    tg_sym taps = tg_sym_product(ctx, conv->kernel, (size_t)conv->spatial);
    tg_sym first = tg_sym_floor_div(ctx, given[0], conv->groups);
    tg_sym depth = tg_sym_mul(ctx, conv->is_transposed ? first : given[1], taps);
    if (conv->is_transposed) {
        weight = tg_onnx_reshape(lower, weight, (tg_sym[]){conv->groups, first, given[1], taps}, 4);
        weight = tg_onnx_move_axis(lower, weight, 4, 1, 2);
    }
    tg_sym filters[] = {conv->groups, conv->is_transposed ? given[1] : first, depth};
    tg_sym columns[] = {sizes[0], conv->groups, depth,
                        tg_sym_product(ctx, sizes + 2, (size_t)conv->spatial)};
    tg_value *y = TG_ONNX(lower, "MatMul", tg_onnx_reshape(lower, weight, filters, 3),
                          tg_onnx_reshape(lower, gather_windows(lower, conv, x), columns, 4));
    return add_bias(lower, conv, tg_onnx_reshape(lower, y, sizes, 2 + (size_t)conv->spatial), bias);
}

static void onnx_convolution(tg_lower *lower)
{
    convolution conv = read_convolution(lower->rule);
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    tg_value *x = tg_onnx_input_as(lower, "input", dtype);
    tg_value *weight = tg_integer_weight(lower, x, tg_onnx_input_as(lower, "weight", dtype));
    tg_value *bias = tg_onnx_input_as(lower, "bias", dtype);
    if (!conv.is_batched)
        x = tg_onnx_unsqueeze(lower, x, 0);
    tg_number groups;
    bool has_fixed_groups = tg_onnx_is_settled(lower, conv.groups, &groups);
    tg_value *y = tg_layer_wide_dtype(dtype) == TG_F32 && has_fixed_groups
                      ? convolve(lower, &conv, x, weight, bias)
                      : convolve_by_product(lower, &conv, x, weight, bias);
    tg_onnx_return(lower, conv.is_batched ? y : tg_onnx_squeeze(lower, y, 0));
}

#define CONVOLUTION(direction)                                                                     \
    infer_convolution, onnx_convolution, .variant = (direction), .multiply_adds = count_convolution

static const tg_op_row rows[] = {
    {"aten::conv1d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[1] stride=[1], SymInt[1] "
     "padding=[0], SymInt[1] dilation=[1], SymInt groups=1) -> Tensor",
     CONVOLUTION(FORWARD),
     .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST, tg_require_for_convolution}, .axis_count = 1},
    {"aten::conv2d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[2] stride=[1, 1], "
     "SymInt[2] padding=[0, 0], SymInt[2] dilation=[1, 1], SymInt groups=1) -> Tensor",
     CONVOLUTION(FORWARD),
     .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST, tg_require_for_convolution}, .axis_count = 2},
    {"aten::conv3d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[3] stride=[1, 1, 1], "
     "SymInt[3] padding=[0, 0, 0], SymInt[3] dilation=[1, 1, 1], SymInt groups=1) -> Tensor",
     CONVOLUTION(FORWARD), .axis_count = 3},
    {"aten::conv1d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[1] stride=[1], "
     "str padding=\"valid\", SymInt[1] dilation=[1], SymInt groups=1) -> Tensor",
     CONVOLUTION(FORWARD)},
    {"aten::conv2d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[2] stride=[1, "
     "1], str padding=\"valid\", SymInt[2] dilation=[1, 1], SymInt groups=1) -> Tensor",
     CONVOLUTION(FORWARD)},
    {"aten::conv3d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[3] stride=[1, 1, "
     "1], str padding=\"valid\", SymInt[3] dilation=[1, 1, 1], SymInt groups=1) -> Tensor",
     CONVOLUTION(FORWARD)},
    {"aten::conv_transpose1d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[1] stride=[1], "
     "SymInt[1] padding=[0], SymInt[1] output_padding=[0], SymInt groups=1, SymInt[1] "
     "dilation=[1]) -> Tensor",
     CONVOLUTION(TRANSPOSED)},
    {"aten::conv_transpose2d.input(Tensor input, Tensor weight, Tensor? bias=None, SymInt[2] "
     "stride=[1, 1], SymInt[2] padding=[0, 0], SymInt[2] output_padding=[0, 0], SymInt groups=1, "
     "SymInt[2] dilation=[1, 1]) -> Tensor",
     CONVOLUTION(TRANSPOSED)},
    {"aten::conv_transpose3d.input(Tensor input, Tensor weight, Tensor? bias=None, SymInt[3] "
     "stride=[1, 1, 1], SymInt[3] padding=[0, 0, 0], SymInt[3] output_padding=[0, 0, 0], SymInt "
     "groups=1, SymInt[3] dilation=[1, 1, 1]) -> Tensor",
     CONVOLUTION(TRANSPOSED)},
    {"aten::convolution(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] "
     "padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups) -> "
     "Tensor",
     CONVOLUTION(FORWARD)},
    {"aten::_convolution(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] "
     "padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups, bool "
     "benchmark, bool deterministic, bool cudnn_enabled, bool allow_tf32) -> Tensor",
     CONVOLUTION(FORWARD)},
    {"aten::_convolution.deprecated(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, "
     "SymInt[] padding, SymInt[] dilation, bool transposed, int[] output_padding, SymInt groups, "
     "bool benchmark, bool deterministic, bool cudnn_enabled) -> Tensor",
     CONVOLUTION(FORWARD)},
    {"aten::_convolution_mode(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, str "
     "padding, SymInt[] dilation, SymInt groups) -> Tensor",
     CONVOLUTION(FORWARD)},
};

TG_FAMILY(convolution, "Convolutions", rows);
