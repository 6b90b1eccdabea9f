/* Window functions and sample frequencies. They are computed in float64, and then rounded. */
#include <math.h>

#include "ops/layers.h"

enum { HANN, HAMMING, BLACKMAN, BARTLETT, KAISER };
enum { ALL_FREQUENCIES, REAL_FREQUENCIES };

static void infer_window(tg_rule *rule)
{
    tg_sym length = tg_rule_sym(rule, "window_length");
    tg_rule_result_sized(rule, &length, 1);
}

static double double_or(tg_lower *lower, const char *name, double absent)
{
    return tg_rule_has(lower->rule, name) ? tg_rule_double(lower->rule, name) : absent;
}

static tg_value *number(tg_lower *lower, double value)
{
    return tg_onnx_scalar(lower, TG_F64, value);
}

/* The sum of `weights[k] * cos(k * pi * x)`. */
static tg_value *cosine_sum(tg_lower *lower, tg_value *x, const double *weights, int count)
{
    tg_value *sum = number(lower, weights[0]);
    for (int k = 1; k < count; k++) {
        tg_value *wave =
            TG_ONNX(lower, "Cos", TG_ONNX(lower, "Mul", x, number(lower, k * acos(-1))));
        sum = TG_ONNX(lower, "Add", sum, TG_ONNX(lower, "Mul", wave, number(lower, weights[k])));
    }
    return sum;
}

/* I0(beta * sqrt(1 - x * x)) / I0(beta), by the power series of the Bessel function. */
static tg_value *kaiser(tg_lower *lower, tg_value *x, double beta)
{
    enum { LARGEST_BETA = 200, EXTRA_TERMS = 30 };
    if (!(fabs(beta) <= LARGEST_BETA))
        tg_onnx_decline(lower, "a beta above %d", LARGEST_BETA);
    int64_t count = (int64_t)fabs(beta) + EXTRA_TERMS;
    double *terms = TG_ARRAY(lower->arena, double, count), total = terms[0] = 1;
    for (int64_t k = 1; k < count; k++)
        total += terms[k] = terms[k - 1] * beta * beta / (double)(4 * k * k);
    for (int64_t k = 0; k < count; k++)
        terms[k] /= total;
    tg_value *base = TG_ONNX(lower, "Sub", number(lower, 1), TG_ONNX(lower, "Mul", x, x));
    tg_value *exponents =
        tg_onnx_cast(lower, tg_onnx_iota(lower, tg_sym_int(lower->ctx, count)), TG_F64);
    tg_value *powers = TG_ONNX(lower, "Pow", tg_onnx_column(lower, base, 1), exponents);
    powers = TG_ONNX(lower, "Mul", powers, tg_onnx_constant(lower, TG_F64, &count, 1, terms));
    return tg_onnx_reduce(lower, "ReduceSum", powers, (int64_t[]){1}, 1, false);
}

/* Positions from -1 on, which reach 1 unless the window is periodic. A lone one is at 0. */
static tg_value *window_positions(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    tg_sym length = tg_rule_sym(lower->rule, "window_length"), one = tg_sym_int(ctx, 1);
    tg_sym period = tg_sym_sub(ctx, length, one);
    if (!tg_rule_has(lower->rule, "periodic") || tg_rule_flag(lower->rule, "periodic"))
        period = tg_sym_where(ctx, tg_sym_eq(ctx, length, one), period, length);
    tg_value *steps = tg_onnx_steps(lower, tg_sym_neg(ctx, period), tg_sym_int(ctx, 2), length);
    return TG_ONNX(lower, "Div", tg_onnx_cast(lower, steps, TG_F64),
                   tg_onnx_number(lower, tg_sym_max(ctx, period, one), TG_F64));
}

static tg_value *hamming(tg_lower *lower, tg_value *x)
{
    /* A window of one sample is 1, whatever its coefficients. */
    tg_sym is_lone =
        tg_sym_eq(lower->ctx, tg_rule_sym(lower->rule, "window_length"), tg_sym_int(lower->ctx, 1));
    double weights[] = {double_or(lower, "alpha", 0.54), double_or(lower, "beta", 0.46)};
    return TG_ONNX(lower, "Where", tg_onnx_number(lower, is_lone, TG_BOOL), number(lower, 1),
                   cosine_sum(lower, x, weights, 2));
}

static tg_value *window_at(tg_lower *lower, tg_value *x)
{
    switch (lower->row->variant) {
    case HANN:
        return cosine_sum(lower, x, (double[]){0.5, 0.5}, 2);
    case HAMMING:
        return hamming(lower, x);
    case BLACKMAN:
        return cosine_sum(lower, x, (double[]){0.42, 0.5, 0.08}, 3);
    case BARTLETT:
        return TG_ONNX(lower, "Sub", number(lower, 1), TG_ONNX(lower, "Abs", x));
    default:
        return kaiser(lower, x, double_or(lower, "beta", 12));
    }
}

static void onnx_window(tg_lower *lower)
{
    tg_onnx_return(lower, window_at(lower, window_positions(lower)));
}

static void infer_frequencies(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    tg_sym count = tg_rule_sym(rule, "n");
    if (rule->row->variant == REAL_FREQUENCIES)
        count =
            tg_sym_add(ctx, tg_sym_floor_div(ctx, count, tg_sym_int(ctx, 2)), tg_sym_int(ctx, 1));
    tg_rule_result_sized(rule, &count, 1);
}

static void onnx_frequencies(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    tg_sym n = tg_rule_sym(lower->rule, "n");
    tg_value *steps = tg_onnx_iota(lower, tg_onnx_result_type(lower, 0)->sizes[0]);
    if (lower->row->variant == ALL_FREQUENCIES) {
        tg_value *half =
            tg_onnx_number(lower, tg_sym_floor_div(ctx, n, tg_sym_int(ctx, 2)), TG_I64);
        steps = TG_ONNX(lower, "Mod", TG_ONNX(lower, "Add", steps, half),
                        tg_onnx_number(lower, n, TG_I64));
        steps = TG_ONNX(lower, "Sub", steps, half);
    }
    tg_value *duration =
        tg_onnx_number(lower, tg_sym_mul(ctx, n, tg_rule_sym(lower->rule, "d")), TG_F64);
    tg_onnx_return(lower, TG_ONNX(lower, "Div", tg_onnx_cast(lower, steps, TG_F64), duration));
}

static const tg_op_row rows[] = {
    {"aten::hann_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     infer_window, onnx_window, .variant = HANN},
    {"aten::hann_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_window, onnx_window, .variant = HANN},
    {"aten::hamming_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_window, onnx_window, .variant = HAMMING},
    {"aten::hamming_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_window, onnx_window, .variant = HAMMING},
    {"aten::hamming_window.periodic_alpha(int window_length, bool periodic, float alpha, *, "
     "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> "
     "Tensor",
     infer_window, onnx_window, .variant = HAMMING},
    {"aten::hamming_window.periodic_alpha_beta(int window_length, bool periodic, float alpha, "
     "float beta, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? "
     "pin_memory=None) -> Tensor",
     infer_window, onnx_window, .variant = HAMMING},
    {"aten::blackman_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_window, onnx_window, .variant = BLACKMAN},
    {"aten::blackman_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_window, onnx_window, .variant = BLACKMAN},
    {"aten::bartlett_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_window, onnx_window, .variant = BARTLETT},
    {"aten::bartlett_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_window, onnx_window, .variant = BARTLETT},
    {"aten::kaiser_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_window, onnx_window, .variant = KAISER},
    {"aten::kaiser_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_window, onnx_window, .variant = KAISER},
    {"aten::kaiser_window.beta(int window_length, bool periodic, float beta, *, ScalarType? "
     "dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_window, onnx_window, .variant = KAISER},
    {"aten::fft_fftfreq(int n, float d=1., *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     infer_frequencies, onnx_frequencies, .variant = ALL_FREQUENCIES},
    {"aten::fft_rfftfreq(int n, float d=1., *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_frequencies, onnx_frequencies, .variant = REAL_FREQUENCIES},
};

TG_FAMILY(windows, "Window functions", rows);
