/* Activations, softmax and gates. */
#include "ops/formula.h"

/* The second result is a workspace for the backward pass, which not every device fills. */
static void infer_log_sigmoid_forward(tg_rule *rule)
{
    const tg_type *self = tg_rule_type(rule, "self");
    tg_rule_result_like(rule, self);
    tg_rule_result(rule, self->rank);
}

static void onnx_log_sigmoid_forward(tg_lower *lower)
{
    if (tg_onnx_is_needed(lower, 1))
        tg_onnx_decline(lower, "a use of its workspace");
    tg_onnx_formula(lower);
}

static void onnx_prelu(tg_lower *lower)
{
    const tg_type *self = tg_rule_type(lower->rule, "self");
    const tg_type *weight = tg_rule_type(lower->rule, "weight");
    tg_value *slope = tg_onnx_input(lower, "weight");
    if (self->rank == 0) {
        slope = tg_onnx_reshape(lower, slope, NULL, 0);
    } else if (self->rank > 2 && weight->rank == 1) {
        tg_sym *sizes = TG_ARRAY(lower->arena, tg_sym, self->rank - 1);
        for (int axis = 0; axis < self->rank - 1; axis++)
            sizes[axis] = axis ? tg_sym_int(lower->ctx, 1) : weight->sizes[0];
        slope = tg_onnx_reshape(lower, slope, sizes, (size_t)self->rank - 1);
    }
    tg_onnx_return(lower,
                   TG_FORMULA(lower, self->dtype,
                              "slope -> is_double ? leaky_relu(self, slope) : PRelu(self, slope)",
                              slope));
}

static void infer_glu(tg_rule *rule)
{
    const tg_type *self = tg_rule_type(rule, "self");
    if (self->rank == 0)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "the input is a scalar, so it has no halves");
    int axis = tg_rule_axis(rule, "dim", self->rank);
    tg_rule_result_like(rule, self)->sizes[axis] =
        tg_sym_floor_div(rule->ctx, self->sizes[axis], tg_sym_int(rule->ctx, 2));
}

static void onnx_glu(tg_lower *lower)
{
    const tg_type *self = tg_rule_type(lower->rule, "self");
    int axis = tg_rule_axis(lower->rule, "dim", self->rank);
    tg_sym half = tg_onnx_result_type(lower, 0)->sizes[axis];
    tg_value *x = tg_onnx_input(lower, "self"), *sizes = TG_ONNX_SIZES(lower, half, half),
             *halves[2];
    tg_onnx_node_with_outputs(lower, "Split", TG_ATTRS(TG_INT("axis", axis)), TG_VALUES(x, sizes),
                              (tg_dtype[]){self->dtype, self->dtype}, halves, 2);
    tg_onnx_return(lower, TG_ONNX(lower, "Mul", halves[0], TG_ONNX(lower, "Sigmoid", halves[1])));
}

static tg_value *softmax_of(tg_lower *lower, tg_value *x, int rank)
{
    int axis = tg_rule_axis(lower->rule, "dim", rank);
    tg_value *y = TG_ONNX_WITH(lower, lower->row->onnx,
                               TG_ATTRS(TG_INT("axis", axis == rank - 1 || rank == 0 ? -1 : axis)),
                               rank ? x : tg_onnx_unsqueeze(lower, x, 0));
    return rank ? y : tg_onnx_squeeze(lower, y, 0);
}

static void onnx_softmax(tg_lower *lower)
{
    tg_value *x = tg_onnx_input_as(lower, "self", tg_onnx_result_type(lower, 0)->dtype);
    tg_onnx_return(lower, softmax_of(lower, x, tg_rule_type(lower->rule, "self")->rank));
}

/* A row that is all -inf gives zeros. */
static void onnx_safe_softmax(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    int64_t axis = tg_rule_axis(lower->rule, "dim", result->rank);
    tg_value *x = tg_onnx_input_as(lower, "self", result->dtype);
    tg_value *masked = TG_FORMULA(lower, result->dtype, "x -> i32(x == -inf)", x);
    masked = tg_onnx_reduce(lower, "ReduceMin", masked, &axis, result->rank ? 1 : 0, true);
    tg_value *y = softmax_of(lower, x, result->rank);
    tg_onnx_return(lower,
                   TG_FORMULA(lower, result->dtype, "masked, y -> masked ? 0 : y", masked, y));
}

static const tg_op_row rows[] = {
    TG_POINTWISE("aten::relu(Tensor self) -> Tensor", TG_PROMOTED, "at_least(self, 0)",
                 .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE("aten::relu6(Tensor self) -> Tensor", TG_PROMOTED, "Clip(self, 0, 6)"),
    TG_POINTWISE("aten::hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor",
                 TG_OF_FIRST, "clamp(self, min_val, max_val)",
                 .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST}),
    TG_POINTWISE("aten::leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor", TG_OF_FIRST,
                 "leaky_relu(self, negative_slope)",
                 .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST}),
    {"aten::prelu(Tensor self, Tensor weight) -> Tensor", tg_infer_like_first, onnx_prelu},
    TG_POINTWISE("aten::_prelu_kernel(Tensor self, Tensor weight) -> Tensor", TG_PROMOTED,
                 "leaky_relu(self, weight)"),
    TG_POINTWISE("aten::threshold(Tensor self, Scalar threshold, Scalar value) -> Tensor",
                 TG_OF_FIRST, "self <= threshold ? value : self"),
    TG_POINTWISE("aten::hardshrink(Tensor self, Scalar lambd=0.5) -> Tensor", TG_OF_FIRST,
                 "Abs(self) <= lambd ? 0 : self"),
    TG_POINTWISE("aten::softshrink(Tensor self, Scalar lambd=0.5) -> Tensor", TG_OF_FIRST,
                 "self - clamp(self, -lambd, lambd)"),
    TG_POINTWISE(
        "aten::elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor",
        TG_OF_FIRST,
        "known(input_scale == 1) ? elu(self, alpha) * scale : (self > 0 ? self : alpha * "
        "expm1(self * input_scale)) * scale",
        .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST}),
    TG_POINTWISE("aten::celu(Tensor self, Scalar alpha=1.) -> Tensor", TG_OF_FIRST | TG_WIDE,
                 "!is_double && known(alpha > 0) ? Celu(self, alpha=alpha) : self > 0 ? self : "
                 "alpha * expm1(self / alpha)"),
    TG_POINTWISE("aten::selu(Tensor self) -> Tensor", TG_PROMOTED,
                 "is_double ? elu(self, 1.6732632423543773) * 1.0507009873554805 : Selu(self)"),
    TG_POINTWISE("aten::gelu(Tensor self, *, str approximate=\"none\") -> Tensor", TG_PROMOTED,
                 "gelu(self, approximate)",
                 .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST, tg_require_for_gelu}),
    TG_POINTWISE("aten::sigmoid(Tensor self) -> Tensor", TG_FLOATING, "Sigmoid(self)",
                 .signature = {TG_TAKES_ANY, TG_GIVES_FLOATING}),
    {"aten::special_expit(Tensor self) -> Tensor", .alias_of = "aten::sigmoid"},
    TG_POINTWISE("aten::silu(Tensor self) -> Tensor", TG_PROMOTED, "self * Sigmoid(self)",
                 .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST}),
    TG_POINTWISE("aten::mish(Tensor self) -> Tensor", TG_PROMOTED, "self * Tanh(softplus(self))"),
    TG_POINTWISE("aten::hardsigmoid(Tensor self) -> Tensor", TG_PROMOTED, "hardsigmoid(self)"),
    TG_POINTWISE("aten::hardswish(Tensor self) -> Tensor", TG_PROMOTED,
                 "is_double ? self * hardsigmoid(self) : HardSwish(self)",
                 .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST}),
    /* From 17 on, single precision cannot tell softplus from the straight line. */
    TG_POINTWISE("aten::softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor",
                 TG_OF_FIRST | TG_WIDE,
                 "y = softplus(self * beta) / beta; !is_double && known(threshold >= 17) ? y : "
                 "self * beta > threshold ? self : y",
                 .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST}),
    TG_POINTWISE("aten::log_sigmoid(Tensor self) -> Tensor", TG_PROMOTED, "-softplus(-self)"),
    {"aten::log_sigmoid_forward(Tensor self) -> (Tensor output, Tensor buffer)",
     infer_log_sigmoid_forward, onnx_log_sigmoid_forward, .formula = "-softplus(-self)"},
    {"aten::glu(Tensor self, int dim=-1) -> Tensor", infer_glu, onnx_glu},

    {"aten::softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor",
     tg_infer_like_first, onnx_softmax, .onnx = "Softmax",
     .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST}},
    {"aten::_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", tg_infer_like_first,
     onnx_softmax, .onnx = "Softmax"},
    {"aten::special_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor",
     .alias_of = "aten::softmax.int"},
    {"aten::_safe_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor",
     tg_infer_like_first, onnx_safe_softmax, .onnx = "Softmax"},
    {"aten::log_softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor",
     tg_infer_like_first, onnx_softmax, .onnx = "LogSoftmax",
     .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST}},
    {"aten::_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", tg_infer_like_first,
     onnx_softmax, .onnx = "LogSoftmax"},
    {"aten::special_log_softmax(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor",
     .alias_of = "aten::log_softmax.int"},
};

TG_FAMILY(activation, "Activations", rows);
