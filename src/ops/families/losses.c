/* Losses that compare element with element, and losses over classes. */
#include "ops/formula.h"

enum { NO_REDUCTION, MEAN, SUM };

static void infer_loss(tg_rule *rule)
{
    (tg_rule_int(rule, "reduction") == NO_REDUCTION ? tg_infer_broadcast : tg_infer_scalar)(rule);
}

/* The input of a loss over classes is [C] or [N, C, ...]. */
static int class_axis(const tg_rule *rule)
{
    int rank = tg_rule_type(rule, "self")->rank;
    if (rank == 0)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID,
                   "the input is a scalar, so it has no classes");
    return rank > 1;
}

/* The second result, where there is one, is the total weight. */
static void infer_class_loss(tg_rule *rule)
{
    const tg_type *self = tg_rule_type(rule, "self");
    int classes = class_axis(rule);
    tg_shape *shape =
        tg_rule_result(rule, tg_rule_int(rule, "reduction") == NO_REDUCTION ? self->rank - 1 : 0);
    for (int axis = 0; axis < shape->rank; axis++)
        shape->sizes[axis] = self->sizes[axis + (axis >= classes)];
    if (rule->node->op->return_count > 1)
        tg_rule_result(rule, 0);
}

static tg_value *sum_samples(tg_lower *lower, tg_value *x)
{
    int64_t axes[TG_MAX_RANK];
    int rank = tg_rule_type(lower->rule, "self")->rank - 1;
    for (int axis = 0; axis < rank; axis++)
        axes[axis] = axis;
    return tg_onnx_reduce(lower, "ReduceSum", x, axes, (size_t)rank, false);
}

/* The sum over the classes of `x`, each times its weight. */
static tg_value *sum_classes(tg_lower *lower, tg_value *x)
{
    int rank = tg_rule_type(lower->rule, "self")->rank;
    int64_t axis = class_axis(lower->rule);
    tg_value *weight = tg_onnx_input_as(lower, "weight", x->type.dtype);
    for (int trailing = 2; weight && trailing < rank; trailing++)
        weight = tg_onnx_unsqueeze(lower, weight, -1);
    return tg_onnx_reduce(lower, "ReduceSum", weight ? TG_ONNX(lower, "Mul", x, weight) : x, &axis,
                          1, false);
}

static void return_loss(tg_lower *lower, tg_value *losses, tg_value *total_weight)
{
    int64_t reduction = tg_rule_int(lower->rule, "reduction");
    tg_value *loss = reduction == NO_REDUCTION ? losses : sum_samples(lower, losses);
    tg_onnx_return(lower, reduction == MEAN ? TG_ONNX(lower, "Div", loss, total_weight) : loss);
}

static tg_value *class_count(tg_lower *lower, tg_dtype dtype)
{
    return tg_onnx_number(lower, tg_rule_type(lower->rule, "self")->sizes[class_axis(lower->rule)],
                          dtype);
}

static bool is_smoothed(const tg_lower *lower)
{
    if (!tg_rule_has(lower->rule, "label_smoothing"))
        return false;
    tg_sym smoothing = tg_rule_sym(lower->rule, "label_smoothing");
    return !tg_sym_is_constant(smoothing) || tg_number_as_double(smoothing->hint) > 0;
}

static void lose_by_index(tg_lower *lower, tg_value *log_p)
{
    tg_dtype dtype = log_p->type.dtype;
    int axis = class_axis(lower->rule);
    tg_value *target = tg_onnx_input_as(lower, "target", TG_I64);
    if (axis == 0)
        target = tg_onnx_reshape(lower, target, NULL, 0);
    tg_value *is_ignored = TG_FORMULA(lower, TG_I64, "target -> target == ignore_index", target);
    tg_value *index = TG_FORMULA(lower, TG_I64, "is_ignored, target -> is_ignored ? 0 : target",
                                 is_ignored, target);
    tg_value *chosen = TG_ONNX_WITH(lower, "GatherElements", TG_ATTRS(TG_INT("axis", axis)), log_p,
                                    tg_onnx_unsqueeze(lower, index, axis));
    chosen = tg_onnx_squeeze(lower, chosen, axis);

    tg_value *weight = tg_onnx_input_as(lower, "weight", dtype);
    weight = weight ? TG_ONNX(lower, "Gather", weight, index) : NULL;
    tg_value *losses =
        TG_FORMULA(lower, dtype, "chosen, w -> -weighted(chosen, w)", chosen, weight);
    if (is_smoothed(lower))
        losses = TG_FORMULA(lower, dtype,
                            "losses, spread, classes -> (1 - label_smoothing) * losses - spread * "
                            "(label_smoothing / classes)",
                            losses, sum_classes(lower, log_p), class_count(lower, dtype));
    losses = TG_FORMULA(lower, dtype, "is_ignored, losses -> is_ignored ? 0 : losses", is_ignored,
                        losses);
    weight = TG_FORMULA(lower, dtype, "is_ignored, w -> is_ignored ? 0 : weighted(1, w)",
                        is_ignored, weight);
    tg_value *total_weight = sum_samples(lower, weight);
    return_loss(lower, losses, total_weight);
    if (lower->node->result_count > 1) {
        bool is_counted = axis == 0 || tg_rule_int(lower->rule, "reduction") != NO_REDUCTION;
        tg_onnx_set(lower, 1, is_counted ? total_weight : tg_onnx_scalar(lower, dtype, 0));
    }
}

static void lose_by_probability(tg_lower *lower, tg_value *log_p)
{
    tg_dtype dtype = log_p->type.dtype;
    const tg_type *self = tg_rule_type(lower->rule, "self");
    tg_value *target = tg_onnx_input_as(lower, "target", dtype);
    if (is_smoothed(lower))
        target = TG_FORMULA(lower, dtype,
                            "p, classes -> p * (1 - label_smoothing) + label_smoothing / classes",
                            target, class_count(lower, dtype));
    tg_value *losses =
        TG_ONNX(lower, "Neg", sum_classes(lower, TG_ONNX(lower, "Mul", log_p, target)));
    tg_sym samples = tg_sym_int(lower->ctx, 1);
    for (int axis = 0; axis < self->rank; axis++)
        if (axis != class_axis(lower->rule))
            samples = tg_sym_mul(lower->ctx, samples, self->sizes[axis]);
    return_loss(lower, losses, tg_onnx_number(lower, samples, dtype));
}

static void onnx_nll_loss(tg_lower *lower)
{
    lose_by_index(lower, tg_onnx_input_as(lower, "self", tg_working_type(lower, TG_WIDE)));
}

static void onnx_cross_entropy(tg_lower *lower)
{
    tg_value *logits = tg_onnx_input_as(lower, "self", tg_working_type(lower, TG_WIDE));
    tg_value *log_p = TG_ONNX_WITH(lower, "LogSoftmax",
                                   TG_ATTRS(TG_INT("axis", class_axis(lower->rule))), logits);
    bool has_probabilities = tg_dtype_is_float(tg_rule_type(lower->rule, "target")->dtype);
    (has_probabilities ? lose_by_probability : lose_by_index)(lower, log_p);
}

#define LOSS(schema, text)                                                                         \
    {schema, infer_loss, tg_onnx_formula, .typing = TG_WIDE_FLOAT, .formula = (text)}

static const tg_op_row rows[] = {
    LOSS("aten::mse_loss(Tensor self, Tensor target, int reduction=1) -> Tensor",
         "d = self - target; loss(d * d)"),
    LOSS("aten::l1_loss(Tensor self, Tensor target, int reduction=1) -> Tensor",
         "loss(Abs(self - target))"),
    LOSS("aten::smooth_l1_loss(Tensor self, Tensor target, int reduction=1, float beta=1.) -> "
         "Tensor",
         "d = Abs(self - target); loss(d < beta ? d * d * 0.5 / beta : d - 0.5 * beta)"),
    LOSS("aten::huber_loss(Tensor self, Tensor target, int reduction=1, float delta=1.) -> Tensor",
         "d = Abs(self - target); loss(d < delta ? d * d * 0.5 : (d - 0.5 * delta) * delta)"),
    LOSS("aten::binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, int "
         "reduction=1) -> Tensor",
         "loss(weighted((target - 1) * Max(log1p(-self), -100) - target * Max(Log(self), -100), "
         "weight))"),
    LOSS("aten::binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, "
         "Tensor? pos_weight=None, int reduction=1) -> Tensor",
         "boost = given(pos_weight) ? (pos_weight - 1) * target + 1 : 1; loss(weighted((1 - "
         "target) * self + softplus(-self) * boost, weight))"),
    LOSS("aten::kl_div(Tensor self, Tensor target, int reduction=1, *, bool log_target=False) -> "
         "Tensor",
         "loss(log_target ? Exp(target) * (target - self) : times_log(target, target, Log(target)) "
         "- target * self)"),
    LOSS("aten::soft_margin_loss(Tensor self, Tensor target, int reduction=1) -> Tensor",
         "loss(log1p(Exp(-self * target)))"),
    LOSS("aten::margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0., "
         "int reduction=1) -> Tensor",
         "loss(Relu(margin - target * (input1 - input2)))"),
    LOSS("aten::hinge_embedding_loss(Tensor self, Tensor target, float margin=1., int reduction=1) "
         "-> Tensor",
         "loss((target == 1 ? 0 : Relu(margin - self)) + (target == -1 ? 0 : self))"),
    LOSS("aten::poisson_nll_loss(Tensor input, Tensor target, bool log_input, bool full, float "
         "eps, int reduction) -> Tensor",
         "plain = log_input ? Exp(input) - target * input : input - target * Log(input + eps); "
         "stirling = target * Log(target) - target + 0.5 * Log(2 * pi * target); loss(full ? plain "
         "+ (target <= 1 ? 0 : stirling) : plain)"),

    {"aten::nll_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt "
     "ignore_index=-100) -> Tensor",
     infer_class_loss, onnx_nll_loss},
    {"aten::nll_loss2d(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt "
     "ignore_index=-100) -> Tensor",
     infer_class_loss, onnx_nll_loss},
    {"aten::nll_loss_nd(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt "
     "ignore_index=-100) -> Tensor",
     infer_class_loss, onnx_nll_loss},
    {"aten::nll_loss_forward(Tensor self, Tensor target, Tensor? weight, int reduction, SymInt "
     "ignore_index) -> (Tensor output, Tensor total_weight)",
     infer_class_loss, onnx_nll_loss},
    {"aten::nll_loss2d_forward(Tensor self, Tensor target, Tensor? weight, int reduction, SymInt "
     "ignore_index) -> (Tensor output, Tensor total_weight)",
     infer_class_loss, onnx_nll_loss},
    {"aten::cross_entropy_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, "
     "SymInt ignore_index=-100, float label_smoothing=0.) -> Tensor",
     infer_class_loss, onnx_cross_entropy},
};

TG_FAMILY(losses, "Losses", rows);
