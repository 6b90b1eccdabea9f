/* Functions whose number of steps depends on the elements, and which therefore need a Loop. */
#include <math.h>

#include "ops/formula.h"

/* The row's formula gives degree k + 1 from `now` and `before`, of degrees k and k - 1. */
static void onnx_polynomial(tg_lower *lower)
{
    tg_dtype dtype = tg_working_type(lower, TG_WIDE_FLOAT);
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_value *degrees = tg_onnx_expand(lower, tg_onnx_input_as(lower, "n", dtype), result->sizes,
                                       (size_t)result->rank);
    tg_value *trips = TG_FORMULA(lower, dtype, "n -> ReduceMax(i64(n))", degrees);
    tg_value *states[] = {tg_onnx_scalar(lower, dtype, 0),
                          TG_FORMULA(lower, dtype, "n -> n > -1", degrees)};
    const char *step = tg_format(lower->arena, "k, before, now -> now, k + 1 <= n ? %s : now",
                                 lower->row->formula);
    tg_formula_loop(lower, dtype, trips, step, states, TG_COUNT(states));
    tg_onnx_return(lower, states[1]);
}

/* Euclid's algorithm takes fewer than 1.5 steps for each bit. Narrow types are widened as C does.
 */
static void onnx_by_gcd(tg_lower *lower)
{
    tg_dtype dtype = tg_dtype_promote(tg_working_type(lower, TG_PROMOTED), TG_I32);
    tg_value *states[] = {tg_formula(lower, dtype, "Abs(self)", TG_NO_VALUES),
                          tg_formula(lower, dtype, "Abs(other)", TG_NO_VALUES)};
    tg_value *trips = tg_onnx_scalar(lower, TG_I64, tg_dtype_about(dtype)->bits * 1.5);
    tg_formula_loop(lower, dtype, trips, "k, a, b -> b == 0 ? a : b, a % (b == 0 ? 1 : b)", states,
                    TG_COUNT(states));
    tg_formula_return(lower, dtype, lower->row->formula, TG_VALUES(states[0]));
}

enum { LOWER_PART, UPPER_PART };

/* The series for the lower part and the continued fraction for the upper one, both forwards. Each
 * is used on its own side of a + 1, where it needs about sqrt(a) terms. */
static void onnx_incomplete_gamma(tg_lower *lower)
{
    tg_value *trips = tg_formula(
        lower, TG_F64,
        "near = Min(self, other); ReduceMax(near > 0 && near < inf ? 100 + 10 * Sqrt(near) : 0)",
        TG_NO_VALUES);
    tg_value *one = tg_onnx_scalar(lower, TG_F64, 1);
    tg_value *first = tg_formula(lower, TG_F64, "1 / (other + 1 - self)", TG_NO_VALUES);
    tg_value *states[] = {one, one, tg_onnx_scalar(lower, TG_F64, INFINITY), first, first};
    tg_formula_loop(lower, TG_F64, trips,
                    "k, term, sum, c, d, fraction -> term = term * other / (self + k + 1); above = "
                    "(k + 1) * (self - k - 1); below = other + 2 * k + 3 - self; c = below + above "
                    "/ c; d = 1 / (below + above * d); term, sum + term, c, d, fraction * c * d",
                    states, TG_COUNT(states));
    tg_value *is_upper = tg_onnx_scalar(lower, TG_BOOL, lower->row->variant == UPPER_PART);
    tg_formula_return(lower, TG_F64,
                      "sum, fraction, is_upper -> is_near = other < self + 1; part = Exp(self * "
                      "Log(other) - other - lgamma_positive(self + 1)) * (is_near ? sum : self * "
                      "fraction); part = Xor(self == inf, other == inf) && self + other == inf ? 0 "
                      ": part; self < 0 || other < 0 ? nan : is_near == is_upper ? 1 - part : part",
                      TG_VALUES(states[1], states[4], is_upper));
}

#define POLYNOMIAL(schema, step) {schema, tg_infer_broadcast, onnx_polynomial, .formula = (step)}

static const tg_op_row rows[] = {
    {"aten::gcd(Tensor self, Tensor other) -> Tensor", tg_infer_broadcast, onnx_by_gcd,
     .formula = "gcd -> gcd"},
    {"aten::lcm(Tensor self, Tensor other) -> Tensor", tg_infer_broadcast, onnx_by_gcd,
     .formula = "gcd -> Abs(self / Max(gcd, 1) * other)"},
    {"aten::igamma(Tensor self, Tensor other) -> Tensor", tg_infer_broadcast, onnx_incomplete_gamma,
     .variant = LOWER_PART},
    {"aten::special_gammainc(Tensor self, Tensor other) -> Tensor", .alias_of = "aten::igamma"},
    {"aten::igammac(Tensor self, Tensor other) -> Tensor", tg_infer_broadcast,
     onnx_incomplete_gamma, .variant = UPPER_PART},
    {"aten::special_gammaincc(Tensor self, Tensor other) -> Tensor", .alias_of = "aten::igammac"},

    POLYNOMIAL("aten::special_chebyshev_polynomial_t(Tensor x, Tensor n) -> Tensor",
               "chebyshev(x, k, before, now, x)"),
    POLYNOMIAL("aten::special_chebyshev_polynomial_t.n_scalar(Tensor x, Scalar n) -> Tensor",
               "chebyshev(x, k, before, now, x)"),
    POLYNOMIAL("aten::special_chebyshev_polynomial_t.x_scalar(Scalar x, Tensor n) -> Tensor",
               "chebyshev(x, k, before, now, x)"),
    POLYNOMIAL("aten::special_chebyshev_polynomial_u(Tensor x, Tensor n) -> Tensor",
               "chebyshev(x, k, before, now, 0)"),
    POLYNOMIAL("aten::special_chebyshev_polynomial_u.n_scalar(Tensor x, Scalar n) -> Tensor",
               "chebyshev(x, k, before, now, 0)"),
    POLYNOMIAL("aten::special_chebyshev_polynomial_u.x_scalar(Scalar x, Tensor n) -> Tensor",
               "chebyshev(x, k, before, now, 0)"),
    POLYNOMIAL("aten::special_chebyshev_polynomial_v(Tensor x, Tensor n) -> Tensor",
               "chebyshev(x, k, before, now, 1)"),
    POLYNOMIAL("aten::special_chebyshev_polynomial_v.n_scalar(Tensor x, Scalar n) -> Tensor",
               "chebyshev(x, k, before, now, 1)"),
    POLYNOMIAL("aten::special_chebyshev_polynomial_v.x_scalar(Scalar x, Tensor n) -> Tensor",
               "chebyshev(x, k, before, now, 1)"),
    POLYNOMIAL("aten::special_chebyshev_polynomial_w(Tensor x, Tensor n) -> Tensor",
               "chebyshev(x, k, before, now, -1)"),
    POLYNOMIAL("aten::special_chebyshev_polynomial_w.n_scalar(Tensor x, Scalar n) -> Tensor",
               "chebyshev(x, k, before, now, -1)"),
    POLYNOMIAL("aten::special_chebyshev_polynomial_w.x_scalar(Scalar x, Tensor n) -> Tensor",
               "chebyshev(x, k, before, now, -1)"),
    POLYNOMIAL("aten::special_shifted_chebyshev_polynomial_t(Tensor x, Tensor n) -> Tensor",
               "chebyshev(2 * x - 1, k, before, now, 2 * x - 1)"),
    POLYNOMIAL(
        "aten::special_shifted_chebyshev_polynomial_t.n_scalar(Tensor x, Scalar n) -> Tensor",
        "chebyshev(2 * x - 1, k, before, now, 2 * x - 1)"),
    POLYNOMIAL(
        "aten::special_shifted_chebyshev_polynomial_t.x_scalar(Scalar x, Tensor n) -> Tensor",
        "chebyshev(2 * x - 1, k, before, now, 2 * x - 1)"),
    POLYNOMIAL("aten::special_shifted_chebyshev_polynomial_u(Tensor x, Tensor n) -> Tensor",
               "chebyshev(2 * x - 1, k, before, now, 0)"),
    POLYNOMIAL(
        "aten::special_shifted_chebyshev_polynomial_u.n_scalar(Tensor x, Scalar n) -> Tensor",
        "chebyshev(2 * x - 1, k, before, now, 0)"),
    POLYNOMIAL(
        "aten::special_shifted_chebyshev_polynomial_u.x_scalar(Scalar x, Tensor n) -> Tensor",
        "chebyshev(2 * x - 1, k, before, now, 0)"),
    POLYNOMIAL("aten::special_shifted_chebyshev_polynomial_v(Tensor x, Tensor n) -> Tensor",
               "chebyshev(2 * x - 1, k, before, now, 1)"),
    POLYNOMIAL(
        "aten::special_shifted_chebyshev_polynomial_v.n_scalar(Tensor x, Scalar n) -> Tensor",
        "chebyshev(2 * x - 1, k, before, now, 1)"),
    POLYNOMIAL(
        "aten::special_shifted_chebyshev_polynomial_v.x_scalar(Scalar x, Tensor n) -> Tensor",
        "chebyshev(2 * x - 1, k, before, now, 1)"),
    POLYNOMIAL("aten::special_shifted_chebyshev_polynomial_w(Tensor x, Tensor n) -> Tensor",
               "chebyshev(2 * x - 1, k, before, now, -1)"),
    POLYNOMIAL(
        "aten::special_shifted_chebyshev_polynomial_w.n_scalar(Tensor x, Scalar n) -> Tensor",
        "chebyshev(2 * x - 1, k, before, now, -1)"),
    POLYNOMIAL(
        "aten::special_shifted_chebyshev_polynomial_w.x_scalar(Scalar x, Tensor n) -> Tensor",
        "chebyshev(2 * x - 1, k, before, now, -1)"),
    POLYNOMIAL("aten::special_hermite_polynomial_h(Tensor x, Tensor n) -> Tensor",
               "2 * (x * now - k * before)"),
    POLYNOMIAL("aten::special_hermite_polynomial_h.n_scalar(Tensor x, Scalar n) -> Tensor",
               "2 * (x * now - k * before)"),
    POLYNOMIAL("aten::special_hermite_polynomial_h.x_scalar(Scalar x, Tensor n) -> Tensor",
               "2 * (x * now - k * before)"),
    POLYNOMIAL("aten::special_hermite_polynomial_he(Tensor x, Tensor n) -> Tensor",
               "x * now - k * before"),
    POLYNOMIAL("aten::special_hermite_polynomial_he.n_scalar(Tensor x, Scalar n) -> Tensor",
               "x * now - k * before"),
    POLYNOMIAL("aten::special_hermite_polynomial_he.x_scalar(Scalar x, Tensor n) -> Tensor",
               "x * now - k * before"),
    POLYNOMIAL("aten::special_laguerre_polynomial_l(Tensor x, Tensor n) -> Tensor",
               "((2 * k + 1 - x) * now - k * before) / (k + 1)"),
    POLYNOMIAL("aten::special_laguerre_polynomial_l.n_scalar(Tensor x, Scalar n) -> Tensor",
               "((2 * k + 1 - x) * now - k * before) / (k + 1)"),
    POLYNOMIAL("aten::special_laguerre_polynomial_l.x_scalar(Scalar x, Tensor n) -> Tensor",
               "((2 * k + 1 - x) * now - k * before) / (k + 1)"),
    POLYNOMIAL("aten::special_legendre_polynomial_p(Tensor x, Tensor n) -> Tensor",
               "((2 * k + 1) * x * now - k * before) / (k + 1)"),
    POLYNOMIAL("aten::special_legendre_polynomial_p.n_scalar(Tensor x, Scalar n) -> Tensor",
               "((2 * k + 1) * x * now - k * before) / (k + 1)"),
    POLYNOMIAL("aten::special_legendre_polynomial_p.x_scalar(Scalar x, Tensor n) -> Tensor",
               "((2 * k + 1) * x * now - k * before) / (k + 1)"),
};

TG_FAMILY(iterative, "Orthogonal polynomials and other recurrences", rows);
