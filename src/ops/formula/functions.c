/* The functions that formulas may call. Those that test `is_double` do so because ONNX Runtime has
 * the operator in single precision only. */
#include <string.h>

#include "ops/formula/term.h"

static const char *const functions[] = {
    /* Whether a condition is sure to hold. */
    "known(condition) = fixed(condition) && condition",

    /* Arithmetic. */
    "add(a, b, k) = is_complex ? complex(re(a) + real_product(k, b), im(a) + imag_product(k, b))"
    " : a + k * b",
    "subtract(a, b, k) = is_complex"
    " ? complex(re(a) - real_product(k, b), im(a) - imag_product(k, b)) : a - k * b",
    "multiply(a, b) = is_complex ? complex(real_product(a, b), imag_product(a, b)) : a * b",
    "divide(a, b) = is_complex ? complex_quotient(a, b) : a / b",
    "divide_rounded(a, b, mode) = mode == 'floor' ? floor_divide(a, b)"
    " : mode == 'trunc' && !is_integer ? trunc(a / b) : a / b",
    "floor_divide(a, b) = is_integer ? floor_divide_integers(a, b) : floor_divide_floats(a, b)",
    "floor_divide_integers(a, b) = q = a / b;"
    " q - (known(b > 0) ? q * b > a : a % b != a - q * b)",
    /* Not Floor(a / b), which the rounding of the quotient makes 10 for 1 // 0.1. */
    "floor_divide_floats(a, b) = m = fmod(a, b); b == 0 ? a / b : Round((a - m) / b) - opposes(m, "
    "b)",
    "fmod(a, b) = is_integer ? a - a / b * b : Mod(a, b, fmod=1)",
    "remainder(a, b) = is_integer ? a % b : (m = fmod(a, b); opposes(m, b) ? m + b : m)",
    "opposes(a, b) = known(b > 0) ? a < 0 : a * Sign(b) < 0",
    "power(x, n) = is_complex ? complex_power(x, n) : is_integer && n != 0 ? by_squaring(x, n)"
    " : known(n == 1) ? x : known(n == 0.5) ? Sqrt(x)"
    " : known(n == -0.5) ? Reciprocal(Sqrt(x)) : Pow(x, n)",
    "by_squaring(x, n) = n == 1 ? x : n % 2 == 1 ? x * by_squaring(x, n - 1)"
    " : by_squaring(x * x, n / 2)",
    /* Scaled, so that the squares neither overflow nor vanish. */
    "hypot(a, b) = big = Max(Abs(a), Abs(b)); r = Min(Abs(a), Abs(b)) / big;"
    " IsInf(a) || IsInf(b) ? inf : big == 0 ? 0 : big * Sqrt(1 + r * r)",
    /* From the nearer end, so that both ends are exact. */
    "lerp(a, b, w) = Abs(w) < 0.5 ? a + w * (b - a) : b - (b - a) * (1 - w)",

    /* Parts of complex results. A real factor has no imaginary part to multiply by. */
    "is_real(z) = known(im(z) == 0)",
    "real_product(a, b) = is_real(a) || is_real(b) ? re(a) * re(b) : re(a) * re(b) - im(a) * im(b)",
    "imag_product(a, b) = is_real(a) ? re(a) * im(b) : is_real(b) ? im(a) * re(b)"
    " : re(a) * im(b) + im(a) * re(b)",
    "complex_quotient(a, b) = is_real(b) ? complex(re(a) / b, im(a) / b)"
    " : (r = hypot(re(b), im(b)); c = re(b) / r; s = im(b) / r;"
    " complex((re(a) * c + im(a) * s) / r, (im(a) * c - re(a) * s) / r))",
    "phase(z) = atan2(im(z), re(z))",
    "polar(r, angle) = complex(r * Cos(angle), r * Sin(angle))",
    "complex_sqrt(z) = t = Sqrt((magnitude(z) + Abs(re(z))) / 2); u = t == 0 ? 0 : im(z) / (2 * t);"
    " complex(re(z) < 0 ? Abs(u) : t, re(z) < 0 ? copysign(t, im(z)) : u)",
    "complex_power(z, n) = is_real(n) && known(n == 2) ? multiply(z, z)"
    " : (r = magnitude(z); angle = phase(z); is_real(n) ? polar(Pow(r, n), angle * n)"
    " : polar(Pow(r, re(n)) * Exp(-angle * im(n)), angle * re(n) + (r == 0 ? 0 : Log(r)) * im(n)))",
    "equal(a, b) = is_complex ? re(a) == re(b) && im(a) == im(b) : a == b",
    "choose(c, a, b) = is_complex ? complex(c ? re(a) : re(b), c ? im(a) : im(b)) : c ? a : b",

    /* Order and sign. Clip is for both bounds only: without one it makes infinities finite. */
    "clamp(x, low, high) = !given(high) ? at_least(x, low) : !given(low) ? Min(x, high)"
    " : known(low <= high) ? Clip(x, low, high) : Min(Max(x, low), high)",
    "at_least(x, low) = !is_integer && known(low == 0) ? Relu(x) : Max(x, low)",
    "signbit(x) = is_integer ? x < 0 : x + 1 / x < 0",
    "copysign(x, y) = signbit(y) ? -Abs(x) : Abs(x)",
    "sign(x) = is_integer ? Sign(x) : (x > 0) - (x < 0)",
    "trunc(x) = is_integer ? x : x > 0 ? Floor(x) : Ceil(x)",
    "round(x, digits) = is_integer ? x : digits < 0 ? Round(x / Pow(10, -digits)) * Pow(10, "
    "-digits)"
    " : Round(x * Pow(10, digits)) / Pow(10, digits)",
    "is_close(a, b) = gap = Abs(a - b); near = a == b || gap <= atol + Abs(rtol * b) && gap < inf;"
    " equal_nan ? near || IsNaN(a) && IsNaN(b) : near",

    /* ONNX shifts only unsigned types, and PyTorch shifts every bit out for a negative count. */
    "shift_left(x, n) = n >= 0 && n < 64 ? i64(BitShift(u64(i64(x)), u64(n), direction='LEFT')) : "
    "0",
    "shift_right(x, n) = fill = -i64(x < 0); count = n >= 0 && n < 64 ? n : 63;"
    " BitwiseXor(i64(BitShift(u64(BitwiseXor(i64(x), fill)), u64(count), direction='RIGHT')), "
    "fill)",

    /* Exponentials and logarithms that keep their digits near zero. */
    "expm1(x) = Tanh(x / 2) * (Exp(x) + 1)",
    "log1p(x) = u = 1 + x; u == 1 || u == inf ? x : Log(u) * (x / (u - 1))",
    "softplus(x) = is_double ? Relu(x) + log1p(Exp(-Abs(x))) : Softplus(x)",
    "logaddexp(a, b) = a == b ? a + Log(2) : Max(a, b) + softplus(-Abs(a - b))",
    "times_log(x, y, log_y) = x == 0 && !IsNaN(y) ? 0 : x * log_y",
    "logit(x, eps) = p = given(eps) && eps >= 0 ? (x < eps ? eps : Min(x, 1 - eps)) : x;"
    " Log(p / (1 - p))",

    /* Trigonometry. A Newton step doubles the digits of the single-precision arctangent. */
    "tan(x) = is_double ? Sin(x) / Cos(x) : Tan(x)",
    "atan(x) = !is_double ? Atan(x) : (y = f64(Atan(f32(x))); c = Cos(y); s = Sin(y);"
    " IsInf(x) ? Sign(x) * (pi / 2) : y + (x * c - s) / (c + x * s))",
    "asin(x) = is_double ? atan(x / Sqrt((1 - x) * (1 + x))) : Asin(x)",
    "acos(x) = is_double ? 2 * atan(Sqrt((1 - x) / (1 + x))) : Acos(x)",
    "atan2(y, x) = a = atan(Abs(y) == Abs(x) ? (y == 0 ? 0 : 1) : Abs(y / x));"
    " copysign(signbit(x) ? pi - a : a, y)",
    "sinh(x) = is_double ? Tanh(x) * cosh(x) : Sinh(x)",
    "cosh(x) = is_double ? (Exp(x) + Exp(-x)) / 2 : Cosh(x)",
    "asinh(x) = !is_double ? Asinh(x) : (a = Abs(x); Sign(x) * (a > 100000000 ? Log(a) + Log(2)"
    " : log1p(a + a * a / (1 + Sqrt(1 + a * a)))))",
    "acosh(x) = !is_double ? Acosh(x) : x > 100000000 ? Log(x) + Log(2)"
    " : log1p(x - 1 + Sqrt(x - 1) * Sqrt(x + 1))",
    "atanh(x) = is_double ? (log1p(x) - log1p(-x)) / 2 : Atanh(x)",
    "sinc(x) = x == 0 ? 1 : Sin(pi * x) / (pi * x)",

    /* Activations, in the order of operations that ONNX Runtime's fusions look for. */
    "elu(x, a) = !is_double && fixed(a) ? Elu(x, alpha=a) : x > 0 ? x : a * expm1(x)",
    "leaky_relu(x, slope) = !is_double && fixed(slope) ? LeakyRelu(x, alpha=slope)"
    " : x > 0 ? x : x * slope",
    "hardsigmoid(x) = is_double ? Clip(x + 3, 0, 6) / 6 : HardSigmoid(x, alpha=1.0 / 6, beta=0.5)",
    "gelu(x, form) = opset >= 20 && !is_double ? Gelu(x, approximate=form)"
    " : form == 'tanh' ? x * 0.5 * (Tanh((x + Pow(x, 3) * 0.044715) * Sqrt(2 / pi)) + 1)"
    " : x * (erf(x / Sqrt(2)) + 1) * 0.5",

    /* Reductions. ONNX Runtime's mean of nothing is 0, and its extremes pass over NaN; ReduceL1 is
     * NaN just where an element is, and is never below an extreme. */
    "mean(x) = is_never_empty ? ReduceMean(x) : ReduceSum(x) / count",
    "amax(x) = is_integer ? ReduceMax(x) : Min(ReduceMax(x), ReduceL1(x))",
    "amin(x) = is_integer ? ReduceMin(x) : Min(ReduceMin(x), ReduceL1(x))",
    "or_first_nan(x, position) = is_integer ? position"
    " : IsNaN(ReduceL1(x)) ? ArgMax(i32(IsNaN(x))) : position",
    "variance(x) = lost = given(correction) ? correction : given(unbiased) ? unbiased : 1;"
    " (is_complex ? spread(re(x)) + spread(im(x)) : spread(x)) / Max(count - lost, 0)",
    "spread(x) = ReduceSumSquare(x - ReduceMean(x, keepdims=1))",
    "norm(x, p) = !given(p) || p == 2 ? ReduceL2(x) : p == 1 ? ReduceL1(x)"
    " : p == inf ? amax(Abs(x)) : p == -inf ? amin(Abs(x)) : p == 0 ? ReduceSum(x != 0)"
    " : Pow(ReduceSum(Pow(Abs(x), p)), 1 / p)",
    "any(x) = ReduceMax(i32(bool(x))) > 0",
    "all(x) = ReduceMin(i32(bool(x))) > 0",
    "magnitude(z) = is_complex ? hypot(re(z), im(z)) : z",

    /* Dropout. The alpha kind keeps the mean and the variance that SELU gives. */
    "drop(x, kept) = x * (kept * (p == 1 ? 0 : 1 / (1 - p)))",
    "alpha_drop(x, kept) = low = 1.7580993408473766; a = 1 / Sqrt((low * low * p + 1) * (1 - p));"
    " p == 1 ? x * 0 : ((kept ? x : -low) + low * p) * a",

    /* Losses. */
    "loss(x) = reduction == 0 ? x : reduction == 1 ? mean(x) : ReduceSum(x)",
    "weighted(x, w) = given(w) ? x * w : x",

    /* The error function: its series below 2, and Laplace's continued fraction above. */
    "erf(x) = !is_double ? Erf(x) : Abs(x) < 2"
    " ? 2 / Sqrt(pi) * x * Exp(-x * x) * erf_series(2 * x * x, 3)"
    " : Sign(x) * (1 - Exp(-x * x) * erfcx_tail(Abs(x)))",
    "erf_series(y, k) = k > 61 ? 1 : 1 + y / k * erf_series(y, k + 2)",
    "erfcx_tail(x) = 1 / Sqrt(pi) / (x * laplace(x * x, 1))",
    "laplace(y, k) = k > (is_double ? 52 : 14) ? 1 : 1 + k / 2 / (y * laplace(y, k + 1))",
    "erfc(x) = x < 2 ? 1 - erf(x) : Exp(-x * x) * erfcx_tail(x)",
    "erfcx(x) = x < 2 ? Exp(x * x) * (1 - erf(x)) : erfcx_tail(x)",
    "log_erfc(x) = x < 2 ? log1p(-erf(x)) : Log(erfcx_tail(x)) - x * x",
    "log_ndtr(x) = t = x / Sqrt(2); x < 0 ? log_erfc(-t) - Log(2) : log1p(erfc(t) / -2)",
    /* The y >= 0 whose log_erfc is `goal`, by Newton's method from a guess within 12%. */
    "from_log_erfc(goal) = guess = Sqrt(Abs(goal + log1p(-expm1(goal))) * (pi / 4));"
    " goal == -inf ? inf : erfc_newton(guess, goal, is_double ? 4 : 3)",
    "erfc_newton(y, goal, n) = n == 0 ? y : (at = log_erfc(y);"
    " erfc_newton(y + (at - goal) * Exp(at + y * y) * (Sqrt(pi) / 2), goal, n - 1))",
    "erfinv(x) = Sign(x) * from_log_erfc(log1p(-Abs(x)))",
    "ndtri(p) = Sign(p - 0.5) * Sqrt(2) * from_log_erfc(Log(2 * Min(p, 1 - p)))",

    /* The gamma function: Stirling's series from 10 on, and the reflection formula below 0. */
    "lgamma(x) = g = lgamma_positive(x < 0 ? 1 - x : x);"
    " IsInf(x) ? inf : x < 0 ? Log(pi / Abs(Sin(pi * (x - Round(x))))) - g : g",
    "lgamma_positive(x) = w = x < 10 ? x + 10 : x; r = 1 / (w * w);"
    " tail = 1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r * (1 / 1188 - r / 521.5))));"
    " (w - 0.5) * Log(w) - w + Log(2 * pi) / 2 + tail / w - (x < 10 ? Log(rising(x, 10)) : 0)",
    "rising(x, n) = n == 1 ? x : (x + (n - 1)) * rising(x, n - 1)",
    "factorial(n) = n < 2 ? 1.0 : n * factorial(n - 1)",
    "multigammaln(x, p) = p == 1 ? lgamma(x)"
    " : lgamma(x) + multigammaln(x - 0.5, p - 1) + (p - 1) / 2 * Log(pi)",
    "digamma(x) = d = digamma_positive(x < 0 ? 1 - x : x); f = x - Round(x);"
    " x < 0 ? (f == 0 ? nan : d - pi / tan(pi * f)) : x == 0 ? -1 / x : d",
    "digamma_positive(x) = w = x + 10; r = 1 / (w * w);"
    " tail = 1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r * (1 / 132 - r / 47.41))));"
    " Log(w) - 0.5 / w - r * tail - power_sum(x, -1, 10)",
    "power_sum(x, s, n) = n == 0 ? 0 : Pow(x + (n - 1), s) + power_sum(x, s, n - 1)",
    "polygamma(n, x) = n == 0 ? digamma(x) : (n % 2 * 2 - 1) * factorial(n) * zeta(n + 1, x)",

    /* Hurwitz's zeta by Euler and Maclaurin. For q < 0, the negative terms are summed mirrored. */
    "zeta(s, q) = f = q - Floor(f64(q)); z = zeta_positive(s, q > 0 ? q : f);"
    " mirrored = Pow(-1, s) * (zeta_positive(s, 1 - f) - zeta_positive(s, 1 - q));"
    " s == 1 ? inf : s < 1 ? nan : q > 0 ? z : f == 0 ? inf : z + mirrored",
    "zeta_positive(s, q) = w = q + 12; r = 1 / (w * w);"
    " tail = 1 / 12 - rising(s + 1, 2) * r * (1 / 720 - rising(s + 3, 2) * r * (1 / 30240"
    " - rising(s + 5, 2) * r * (1 / 1209600 - rising(s + 7, 2) * r / 47900160)));"
    " power_sum(q, -s, 12) + Pow(w, 1 - s) * (1 / (s - 1) + 0.5 / w + s * r * tail)",

    /* The four kinds of Chebyshev polynomial differ only in what comes before degree 0. */
    "chebyshev(x, k, before, now, first) = 2 * x * now - (k == 0 ? first : before)",

    /* Bessel functions of order n, 0 or 1: power series near zero, and Hankel's expansions beyond.
     */
    "bessel_series(x, n, sign) = (n == 0 ? 1 : x / 2) * bessel_terms(x * x * (sign / 4), n, 1, 1, "
    "0)",
    "digamma_series(x, n, sign) = (n == 0 ? 1 : x / 2)"
    " * bessel_terms(x * x * (sign / 4), n, 1, n - 2 * 0.5772156649015329, 1)",
    "bessel_terms(y, n, k, h, grows) = k > 28 ? h : h + y / (k * (k + n))"
    " * bessel_terms(y, n, k + 1, h + grows * (1 / k + 1 / (k + n)), grows)",
    "hankel_step(n, k) = (4 * n * n - Pow(2 * k - 1, 2)) / (8 * k)",
    "hankel(r, n, k) = k > 18 ? 1 : 1 + hankel_step(n, k) * r * hankel(r, n, k + 1)",
    "hankel_alternate(r, n, k) = k > 18 ? 1"
    " : 1 - hankel_step(n, k) * hankel_step(n, k + 1) * r * hankel_alternate(r, n, k + 2)",
    "hankel_wave(x, n, phase) = r = 1 / (x * x); Cos(x - phase) * hankel_alternate(r, n, 1)"
    " - Sin(x - phase) * hankel_step(n, 1) / x * hankel_alternate(r, n, 2)",
    "bessel_j(x, n) = a = Abs(x); a < 12 ? bessel_series(x, n, -1)"
    " : (n == 0 ? 1 : Sign(x)) * Sqrt(2 / pi / a) * hankel_wave(a, n, (n / 2 + 0.25) * pi)",
    "bessel_y(x, n) = x == 0 ? -inf : x < 12 ? (2 * Log(x / 2) * bessel_series(x, n, -1)"
    " - digamma_series(x, n, -1) - (n == 0 ? 0 : 2 / x)) / pi"
    " : Sqrt(2 / pi / x) * hankel_wave(x, n, (n / 2 + 0.75) * pi)",
    "scaled_bessel_i(x, n) = a = Abs(x); a < 12 ? bessel_series(x, n, 1) * Exp(-a)"
    " : (n == 0 ? 1 : Sign(x)) * hankel(-1 / a, n, 1) / Sqrt(2 * pi * a)",
    "scaled_bessel_k(x, n) = x == 0 ? inf : x < 9 ? Exp(x) * ((n == 0 ? 0 : 1 / x) + (1 - 2 * n)"
    " * (digamma_series(x, n, 1) / 2 - Log(x / 2) * bessel_series(x, n, 1)))"
    " : Sqrt(pi / 2 / x) * hankel(1 / x, n, 1)",
    "airy(x) = a = Abs(x); z = Pow(a, 1.5) / 1.5; y = x * x * x; IsInf(x) ? nan : a < 6"
    " ? 0.3550280538878172 * airy_terms(y, 3) - 0.2588194037928068 * x * airy_terms(y, 4)"
    " : (x > 0 ? Exp(-z) / 2 * hankel(1 / z, 1 / 3, 1) : hankel_wave(z, 1 / 3, pi / 4))"
    " / Sqrt(pi * Sqrt(a))",
    "airy_terms(y, k) = k > 90 ? 1 : 1 + y / (k * (k - 1)) * airy_terms(y, k + 3)",
};

const char *tg_formula_function(const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < TG_COUNT(functions); i++)
        if (strncmp(functions[i], name, length) == 0 && functions[i][length] == '(')
            return functions[i] + length;
    return NULL;
}
