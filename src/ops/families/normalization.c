/* Batch, instance, layer, group, RMS and weight normalization. */
#include <float.h>

#include "ops/layers.h"

/* The results of a row after the first. */
enum {
    ALONE,
    WITH_MOMENTS, /* the mean, and the inverse of the standard deviation */
    WITH_UPDATES, /* those, then the new running mean and variance */
};

typedef struct axes {
    int64_t items[TG_MAX_RANK];
    size_t count;
} axes;

/* The moments keep the reduced axes, with a size of 1. */
typedef struct normalized {
    tg_value *y, *mean, *variance, *deviation;
} normalized;

static axes axes_from(int first, int rank, int except)
{
    axes out = {0};
    for (int axis = first; axis < rank; axis++)
        if (axis != except)
            out.items[out.count++] = axis;
    return out;
}

static tg_value *mean_over(tg_lower *lower, tg_value *x, const axes *over)
{
    return tg_onnx_reduce(lower, "ReduceMean", x, over->items, over->count, true);
}

static tg_dtype wide_dtype(const tg_lower *lower)
{
    return tg_layer_wide_dtype(tg_rule_type(lower->rule, "input")->dtype);
}

/* The type for a single ONNX node: the input's, unless the weights are wider. */
static tg_dtype node_dtype(const tg_lower *lower)
{
    static const char *const names[] = {"input", "weight", "bias", "running_mean"};
    tg_dtype dtype = TG_DTYPE_UNKNOWN;
    for (size_t i = 0; i < TG_COUNT(names); i++)
        if (tg_rule_has(lower->rule, names[i]))
            dtype = tg_dtype_promote(dtype, tg_rule_type(lower->rule, names[i])->dtype);
    return dtype;
}

static tg_onnx_attr epsilon(tg_lower *lower)
{
    return TG_FLOAT("epsilon", tg_rule_double(lower->rule, "eps"));
}

static tg_value *deviation_of(tg_lower *lower, tg_value *variance)
{
    tg_value *eps = tg_onnx_input_as(lower, "eps", variance->type.dtype);
    return TG_ONNX(lower, "Sqrt", TG_ONNX(lower, "Add", variance, eps));
}

static normalized normalize(tg_lower *lower, tg_value *x, const axes *over)
{
    normalized out = {0};
    x = tg_onnx_cast(lower, x, wide_dtype(lower));
    out.mean = mean_over(lower, x, over);
    tg_value *centered = TG_ONNX(lower, "Sub", x, out.mean);
    out.variance = mean_over(lower, TG_ONNX(lower, "Mul", centered, centered), over);
    out.deviation = deviation_of(lower, out.variance);
    out.y = TG_ONNX(lower, "Div", centered, out.deviation);
    return out;
}

/* Applies the weight and the bias, whose axes are followed by `trailing` more in `y`. */
static tg_value *affine(tg_lower *lower, tg_value *y, int trailing)
{
    static const char *const steps[][2] = {{"weight", "Mul"}, {"bias", "Add"}};
    for (size_t i = 0; i < TG_COUNT(steps); i++) {
        if (!tg_rule_has(lower->rule, steps[i][0]))
            continue;
        tg_value *operand = tg_onnx_input_as(lower, steps[i][0], y->type.dtype);
        y = TG_ONNX(lower, steps[i][1], y, tg_onnx_column(lower, operand, trailing));
    }
    return y;
}

/* The argument `name`, or else `fill` in that shape. */
static tg_value *input_or(tg_lower *lower, const char *name, int fill, const tg_sym *sizes,
                          int rank)
{
    if (tg_rule_has(lower->rule, name))
        return tg_onnx_input_as(lower, name, node_dtype(lower));
    return tg_onnx_full(lower, node_dtype(lower), tg_sym_int(lower->ctx, fill), sizes,
                        (size_t)rank);
}

static void set_reshaped(tg_lower *lower, size_t index, tg_value *value)
{
    const tg_type *type = tg_onnx_result_type(lower, index);
    tg_onnx_set(lower, index, tg_onnx_reshape(lower, value, type->sizes, (size_t)type->rank));
}

static bool needs_moments(const tg_lower *lower)
{
    return lower->row->variant != ALONE &&
           (tg_onnx_is_needed(lower, 1) || tg_onnx_is_needed(lower, 2));
}

static void set_moments(tg_lower *lower, const normalized *n)
{
    if (!needs_moments(lower))
        return;
    set_reshaped(lower, 1, n->mean);
    set_reshaped(lower, 2, TG_ONNX(lower, "Reciprocal", n->deviation));
}

/* Batch and instance normalization. */

static bool is_training(tg_rule *rule)
{
    return tg_rule_has(rule, "training") && tg_rule_flag(rule, "training");
}

static void infer_batch_norm(tg_rule *rule)
{
    tg_rule_result_like(rule, tg_rule_type(rule, "input"));
    tg_sym channels = tg_layer_size(rule, "input", 1);
    /* Outside training, the moments are empty on some devices and not on others. */
    for (int i = 0; i < 2; i++)
        tg_rule_result(rule, 1)->sizes[0] = is_training(rule) ? channels : NULL;
    for (int i = 0; rule->row->variant == WITH_UPDATES && i < 2; i++)
        tg_rule_result_sized(rule, &channels, 1);
}

static void infer_gpu_batch_norm(tg_rule *rule)
{
    tg_rule_result_like(rule, tg_rule_type(rule, "input"));
    tg_rule_opaque_results(rule, rule->node->op->return_count - 1);
}

static tg_value *normalize_by_running_statistics(tg_lower *lower)
{
    const tg_type *input = tg_layer_type(lower->rule, "input", 2, TG_MAX_RANK);
    tg_dtype dtype = node_dtype(lower);
    tg_value *x = tg_onnx_input_as(lower, "input", dtype);
    tg_value *mean = tg_onnx_input_as(lower, "running_mean", dtype);
    tg_value *variance = tg_onnx_input_as(lower, "running_var", dtype);
    if (dtype != TG_F64) /* for which the attribute would round `eps` */
        return TG_ONNX_WITH(lower, "BatchNormalization", TG_ATTRS(epsilon(lower)), x,
                            input_or(lower, "weight", 1, input->sizes + 1, 1),
                            input_or(lower, "bias", 0, input->sizes + 1, 1), mean, variance);
    int trailing = input->rank - 2;
    x = TG_ONNX(lower, "Sub", x, tg_onnx_column(lower, mean, trailing));
    x = TG_ONNX(lower, "Div", x, tg_onnx_column(lower, deviation_of(lower, variance), trailing));
    return affine(lower, x, trailing);
}

static void set_update(tg_lower *lower, size_t index, const char *name, tg_value *observed,
                       tg_sym correction)
{
    tg_context *ctx = lower->ctx;
    tg_dtype dtype = wide_dtype(lower);
    tg_sym momentum = tg_rule_sym(lower->rule, "momentum");
    tg_sym rest = tg_sym_sub(ctx, tg_sym_int(ctx, 1), momentum);
    observed = tg_onnx_reshape(lower, observed, tg_onnx_result_type(lower, index)->sizes, 1);
    observed = tg_layer_scale(lower, observed, tg_sym_mul(ctx, momentum, correction), dtype);
    tg_value *old = tg_layer_scale(lower, tg_onnx_input_as(lower, name, dtype), rest, dtype);
    tg_onnx_set(lower, index, TG_ONNX(lower, "Add", old, observed));
}

static void lower_training(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    const tg_type *input = tg_layer_type(lower->rule, "input", 2, TG_MAX_RANK);
    axes over = axes_from(0, input->rank, 1);
    normalized n = normalize(lower, tg_onnx_input(lower, "input"), &over);
    tg_onnx_return(lower, affine(lower, n.y, input->rank - 2));
    set_moments(lower, &n);
    if (lower->row->variant != WITH_UPDATES)
        return;
    tg_sym one = tg_sym_int(ctx, 1);
    tg_sym count = tg_sym_mul(ctx, input->sizes[0],
                              tg_sym_product(ctx, input->sizes + 2, (size_t)input->rank - 2));
    if (tg_sym_is(count, 0) || tg_sym_is(count, 1))
        tg_onnx_decline(lower, "statistics of fewer than two values");
    set_update(lower, 3, "running_mean", n.mean, one);
    set_update(lower, 4, "running_var", n.variance,
               tg_sym_binary(ctx, TG_SYM_TRUE_DIV, count, tg_sym_sub(ctx, count, one)));
}

static void onnx_batch_norm(tg_lower *lower)
{
    if (is_training(lower->rule)) {
        lower_training(lower);
        return;
    }
    tg_onnx_return(lower, normalize_by_running_statistics(lower));
    for (size_t i = 1; needs_moments(lower) && i < 3; i++) {
        if (tg_type_numel_hint(tg_onnx_result_type(lower, i)) != 0)
            tg_onnx_decline(lower, "saved moments outside training");
        tg_onnx_set(lower, i, tg_onnx_constant(lower, TG_F32, (int64_t[]){0}, 1, (double[]){0}));
    }
    if (lower->row->variant == WITH_UPDATES) {
        tg_onnx_set(lower, 3, tg_onnx_input(lower, "running_mean"));
        tg_onnx_set(lower, 4, tg_onnx_input(lower, "running_var"));
    }
}

static void onnx_instance_norm(tg_lower *lower)
{
    const tg_type *input = tg_layer_type(lower->rule, "input", 2, TG_MAX_RANK);
    tg_dtype dtype = node_dtype(lower);
    tg_value *x = tg_onnx_input_as(lower, "input", dtype), *y = NULL;
    axes over = axes_from(2, input->rank, -1);
    if (!tg_rule_flag(lower->rule, "use_input_stats"))
        y = normalize_by_running_statistics(lower);
    else if (dtype == TG_F64 || input->rank == 2)
        y = affine(lower, normalize(lower, x, &over).y, input->rank - 2);
    else
        y = TG_ONNX_WITH(lower, "InstanceNormalization", TG_ATTRS(epsilon(lower)), x,
                         input_or(lower, "weight", 1, input->sizes + 1, 1),
                         input_or(lower, "bias", 0, input->sizes + 1, 1));
    tg_onnx_return(lower, y);
}

/* Group normalization. */

static tg_sym group_count(const tg_rule *rule)
{
    return tg_rule_sym(rule, tg_rule_has(rule, "group") ? "group" : "num_groups");
}

static void infer_native_group_norm(tg_rule *rule)
{
    tg_sym sizes[] = {tg_layer_size(rule, "input", 0), group_count(rule)};
    tg_rule_result_like(rule, tg_rule_type(rule, "input"));
    tg_rule_result_sized(rule, sizes, 2);
    tg_rule_result_sized(rule, sizes, 2);
}

/* Instance normalization of the groups is the form that runtimes recognise. */
static void onnx_group_norm(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    const tg_type *input = tg_layer_type(lower->rule, "input", 2, TG_MAX_RANK);
    tg_dtype dtype = node_dtype(lower);
    tg_sym groups = group_count(lower->rule),
           area = tg_sym_product(ctx, input->sizes + 2, (size_t)input->rank - 2);
    tg_sym sizes[] = {input->sizes[0], groups,
                      tg_sym_mul(ctx, tg_sym_floor_div(ctx, input->sizes[1], groups), area)};
    tg_value *y = tg_onnx_reshape(lower, tg_onnx_input_as(lower, "input", dtype), sizes, 3);
    if (dtype == TG_F64 || needs_moments(lower)) {
        normalized n = normalize(lower, y, &(axes){{2}, 1});
        set_moments(lower, &n);
        y = n.y;
    } else {
        y = TG_ONNX_WITH(lower, "InstanceNormalization", TG_ATTRS(epsilon(lower)), y,
                         tg_onnx_full(lower, dtype, tg_sym_int(ctx, 1), &groups, 1),
                         tg_onnx_full(lower, dtype, tg_sym_int(ctx, 0), &groups, 1));
    }
    y = tg_onnx_reshape(lower, y, input->sizes, (size_t)input->rank);
    tg_onnx_return(lower, affine(lower, y, input->rank - 2));
}

/* Layer and RMS normalization. */

static int first_normalized_axis(const tg_rule *rule)
{
    int count = (int)tg_rule_syms(rule, "normalized_shape").count;
    return tg_layer_type(rule, "input", count, TG_MAX_RANK)->rank - count;
}

static void infer_native_layer_norm(tg_rule *rule)
{
    const tg_type *input = tg_rule_type(rule, "input");
    tg_rule_result_like(rule, input);
    for (int i = 0; i < 2; i++) {
        tg_sym *sizes = tg_rule_result_like(rule, input)->sizes;
        for (int axis = first_normalized_axis(rule); axis < input->rank; axis++)
            sizes[axis] = tg_sym_int(rule->ctx, 1);
    }
}

static void onnx_layer_norm(tg_lower *lower)
{
    const tg_type *input = tg_rule_type(lower->rule, "input");
    int first = first_normalized_axis(lower->rule), count = input->rank - first;
    tg_dtype dtype = node_dtype(lower);
    tg_value *x = tg_onnx_input_as(lower, "input", dtype);
    if (dtype == TG_F64 || needs_moments(lower)) {
        axes over = axes_from(first, input->rank, -1);
        normalized n = normalize(lower, x, &over);
        set_moments(lower, &n);
        tg_onnx_return(lower, affine(lower, n.y, 0));
        return;
    }
    tg_onnx_return(lower, TG_ONNX_WITH(lower, "LayerNormalization",
                                       TG_ATTRS(TG_INT("axis", -count), epsilon(lower)), x,
                                       input_or(lower, "weight", 1, input->sizes + first, count),
                                       tg_onnx_input_as(lower, "bias", dtype)));
}

static void onnx_rms_norm(tg_lower *lower)
{
    const tg_type *input = tg_rule_type(lower->rule, "input");
    int first = first_normalized_axis(lower->rule), count = input->rank - first;
    tg_dtype dtype = wide_dtype(lower);
    double eps = dtype == TG_F64 ? DBL_EPSILON : FLT_EPSILON;
    if (tg_rule_has(lower->rule, "eps"))
        eps = tg_rule_double(lower->rule, "eps");
    if (tg_opset_has(lower->opset, "RMSNormalization") && dtype == TG_F32) {
        tg_onnx_attrs attrs = TG_ATTRS(TG_INT("axis", -count), TG_FLOAT("epsilon", eps));
        tg_onnx_return(lower,
                       TG_ONNX_WITH(lower, "RMSNormalization", attrs,
                                    tg_onnx_input_as(lower, "input", node_dtype(lower)),
                                    input_or(lower, "weight", 1, input->sizes + first, count)));
        return;
    }
    /* These five steps and the weight are what ONNX Runtime fuses into one kernel. */
    axes over = axes_from(first, input->rank, -1);
    tg_value *x = tg_onnx_input_as(lower, "input", dtype);
    tg_value *power =
        mean_over(lower, TG_ONNX(lower, "Pow", x, tg_onnx_scalar(lower, dtype, 2)), &over);
    power = TG_ONNX(lower, "Add", power, tg_onnx_scalar(lower, dtype, eps));
    tg_onnx_return(lower,
                   affine(lower, TG_ONNX(lower, "Div", x, TG_ONNX(lower, "Sqrt", power)), 0));
}

/* Weight normalization. */

static void infer_weight_norm_interface(tg_rule *rule)
{
    tg_rule_result_like(rule, tg_rule_type(rule, "v"));
    tg_rule_result_like(rule, tg_rule_type(rule, "g"));
}

static void onnx_weight_norm(tg_lower *lower)
{
    const tg_type *type = tg_rule_type(lower->rule, "v");
    tg_dtype dtype = tg_layer_wide_dtype(type->dtype);
    /* Here -1 means no axis, not the last one. */
    int kept =
        tg_rule_int(lower->rule, "dim") == -1 ? -1 : tg_rule_axis(lower->rule, "dim", type->rank);
    axes over = axes_from(0, type->rank, kept);
    tg_value *v = tg_onnx_input_as(lower, "v", dtype);
    tg_value *norm = over.count ? tg_onnx_reduce(lower, "ReduceL2", v, over.items, over.count, true)
                                : TG_ONNX(lower, "Abs", v);
    tg_value *gain = TG_ONNX(lower, "Div", tg_onnx_input_as(lower, "g", dtype), norm);
    tg_onnx_return(lower, TG_ONNX(lower, "Mul", v, gain));
    if (lower->node->result_count > 1)
        set_reshaped(lower, 1, norm);
}

static const tg_op_row rows[] = {
    {"aten::batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? "
     "running_var, bool training, float momentum, float eps, bool cudnn_enabled) -> Tensor",
     tg_infer_like_first, onnx_batch_norm, TG_OP_UPDATES_STATS,
     .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST, tg_require_for_batch_norm},
     .functional_form = "aten._native_batch_norm_legit_functional.default"},
    {"aten::native_batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, "
     "Tensor? running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
     infer_batch_norm, onnx_batch_norm, TG_OP_UPDATES_STATS, .variant = WITH_MOMENTS,
     .functional_form = "aten._native_batch_norm_legit_functional.default"},
    {"aten::_native_batch_norm_legit(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!) "
     "running_mean, Tensor(b!) running_var, bool training, float momentum, float eps) -> (Tensor, "
     "Tensor, Tensor)",
     infer_batch_norm, onnx_batch_norm, .variant = WITH_MOMENTS},
    {"aten::_native_batch_norm_legit.no_stats(Tensor input, Tensor? weight, Tensor? bias, bool "
     "training, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
     infer_batch_norm, onnx_batch_norm, .variant = WITH_MOMENTS},
    {"aten::_native_batch_norm_legit_no_training(Tensor input, Tensor? weight, Tensor? bias, "
     "Tensor running_mean, Tensor running_var, float momentum, float eps) -> (Tensor, Tensor, "
     "Tensor)",
     infer_batch_norm, onnx_batch_norm, .variant = WITH_MOMENTS},
    {"aten::_native_batch_norm_legit_functional(Tensor input, Tensor? weight, Tensor? bias, Tensor "
     "running_mean, Tensor running_var, bool training, float momentum, float eps) -> (Tensor, "
     "Tensor, Tensor, Tensor running_mean_out, Tensor running_var_out)",
     infer_batch_norm, onnx_batch_norm, .variant = WITH_UPDATES},
    {"aten::_batch_norm_impl_index(Tensor input, Tensor? weight, Tensor? bias, Tensor? "
     "running_mean, Tensor? running_var, bool training, float momentum, float eps, bool "
     "cudnn_enabled) -> (Tensor, Tensor, Tensor, Tensor, int)",
     .flags = TG_OP_UPDATES_STATS},
    {"aten::cudnn_batch_norm(Tensor input, Tensor weight, Tensor? bias, Tensor? running_mean, "
     "Tensor? running_var, bool training, float exponential_average_factor, float epsilon) -> "
     "(Tensor, Tensor, Tensor, Tensor)",
     infer_gpu_batch_norm, .flags = TG_OP_UPDATES_STATS},
    {"aten::miopen_batch_norm(Tensor input, Tensor weight, Tensor? bias, Tensor? running_mean, "
     "Tensor? running_var, bool training, float exponential_average_factor, float epsilon) -> "
     "(Tensor, Tensor, Tensor)",
     infer_gpu_batch_norm, .flags = TG_OP_UPDATES_STATS},
    {"aten::instance_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, "
     "Tensor? running_var, bool use_input_stats, float momentum, float eps, bool cudnn_enabled) -> "
     "Tensor",
     tg_infer_like_first, onnx_instance_norm, TG_OP_UPDATES_STATS},
    {"aten::group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float "
     "eps=1.0000000000000001e-05, bool cudnn_enabled=True) -> Tensor",
     tg_infer_like_first, onnx_group_norm},
    {"aten::native_group_norm(Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, "
     "SymInt HxW, int group, float eps) -> (Tensor, Tensor, Tensor)",
     infer_native_group_norm, onnx_group_norm, .variant = WITH_MOMENTS},
    {"aten::layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? "
     "bias=None, float eps=1.0000000000000001e-05, bool cudnn_enable=True) -> Tensor",
     tg_infer_like_first, onnx_layer_norm,
     .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST, tg_require_for_layer_norm}},
    {"aten::native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? "
     "bias, float eps) -> (Tensor, Tensor, Tensor)",
     infer_native_layer_norm, onnx_layer_norm, .variant = WITH_MOMENTS},
    {"aten::rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? "
     "eps=None) -> Tensor",
     tg_infer_like_first, onnx_rms_norm},
    {"aten::_weight_norm(Tensor v, Tensor g, int dim=0) -> Tensor", tg_infer_broadcast,
     onnx_weight_norm},
    {"aten::_weight_norm_interface(Tensor v, Tensor g, int dim=0) -> (Tensor, Tensor)",
     infer_weight_norm_interface, onnx_weight_norm},
};

TG_FAMILY(normalization, "Normalization", rows);
