/* Arithmetic and rounding, element by element. */
#include "ops/formula.h"

static void onnx_div_mode(tg_lower *lower)
{
    int typing = tg_rule_has(lower->rule, "rounding_mode") ? TG_SCALED : TG_FLOATING | TG_SCALED;
    tg_onnx_return(lower, tg_formula(lower, tg_working_type(lower, typing),
                                     "divide_rounded(self, other, rounding_mode)", TG_NO_VALUES));
}

/* By squaring, since ONNX Runtime raises integers as doubles, which have only 53 bits. */
static void raise_integers(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_value *counts = tg_formula(lower, TG_I64, "Abs(i64(exponent))", TG_NO_VALUES);
    counts = tg_onnx_expand(lower, counts, result->sizes, (size_t)result->rank);
    tg_value *bits =
        TG_FORMULA(lower, TG_F32, "n -> Log(Max(ReduceMax(f32(n)), 1)) / Log(2) + 2", counts);
    tg_value *states[] = {tg_onnx_scalar(lower, TG_I64, 1), tg_onnx_input(lower, "self"), counts};
    tg_formula_loop(lower, TG_I64, bits, "k, y, x, n -> n % 2 == 1 ? y * x : y, x * x, n / 2",
                    states, TG_COUNT(states));
    tg_formula_return(lower, TG_I64, "y -> i64(exponent) < 0 && Abs(i64(self)) != 1 ? 0 : y",
                      TG_VALUES(states[0]));
}

static void onnx_pow(tg_lower *lower)
{
    tg_dtype dtype = tg_working_type(lower, TG_SCALED);
    const tg_arg *exponent = tg_rule_arg(lower->rule, "exponent");
    bool is_fixed = exponent->kind == TG_ARG_NUMBER && tg_sym_is_constant(exponent->number);
    if (tg_dtype_is_float(dtype) || is_fixed)
        tg_formula_return(lower, dtype, "power(self, exponent)", TG_NO_VALUES);
    else
        raise_integers(lower);
}

static const tg_op_row rows[] = {
    TG_POINTWISE_COMPLEX("aten::add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor",
                         TG_SCALED, "add(self, other, alpha)",
                         .signature = {TG_TAKES_ANY, TG_GIVES_PROMOTED}),
    TG_POINTWISE_COMPLEX("aten::add.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor",
                         TG_SCALED, "add(self, other, alpha)"),
    TG_POINTWISE_COMPLEX("aten::sub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor",
                         TG_SCALED, "subtract(self, other, alpha)",
                         .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE_COMPLEX("aten::sub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor",
                         TG_SCALED, "subtract(self, other, alpha)"),
    {"aten::subtract.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor",
     .alias_of = "aten::sub.Tensor"},
    {"aten::subtract.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor",
     .alias_of = "aten::sub.Scalar"},
    TG_POINTWISE_COMPLEX(
        "aten::rsub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor", TG_SCALED,
        "subtract(other, self, alpha)"),
    TG_POINTWISE_COMPLEX("aten::rsub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor",
                         TG_SCALED, "subtract(other, self, alpha)",
                         .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE_COMPLEX("aten::mul.Tensor(Tensor self, Tensor other) -> Tensor", TG_SCALED,
                         "multiply(self, other)", .signature = {TG_TAKES_ANY, TG_GIVES_PROMOTED}),
    TG_POINTWISE_COMPLEX("aten::mul.Scalar(Tensor self, Scalar other) -> Tensor", TG_SCALED,
                         "multiply(self, other)"),
    {"aten::multiply.Tensor(Tensor self, Tensor other) -> Tensor", .alias_of = "aten::mul.Tensor"},
    {"aten::multiply.Scalar(Tensor self, Scalar other) -> Tensor", .alias_of = "aten::mul.Scalar"},
    TG_POINTWISE_COMPLEX("aten::div.Tensor(Tensor self, Tensor other) -> Tensor",
                         TG_FLOATING | TG_SCALED, "divide(self, other)",
                         .signature = {TG_TAKES_ANY, TG_GIVES_FLOATING}),
    TG_POINTWISE_COMPLEX("aten::div.Scalar(Tensor self, Scalar other) -> Tensor",
                         TG_FLOATING | TG_SCALED, "divide(self, other)"),
    {"aten::divide.Tensor(Tensor self, Tensor other) -> Tensor", .alias_of = "aten::div.Tensor"},
    {"aten::divide.Scalar(Tensor self, Scalar other) -> Tensor", .alias_of = "aten::div.Scalar"},
    {"aten::true_divide.Tensor(Tensor self, Tensor other) -> Tensor",
     .alias_of = "aten::div.Tensor"},
    {"aten::true_divide.Scalar(Tensor self, Scalar other) -> Tensor",
     .alias_of = "aten::div.Scalar"},
    {"aten::div.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor",
     tg_infer_broadcast, onnx_div_mode},
    {"aten::div.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode) -> Tensor",
     tg_infer_broadcast, onnx_div_mode},
    {"aten::divide.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor",
     .alias_of = "aten::div.Tensor_mode"},
    {"aten::divide.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode) -> Tensor",
     .alias_of = "aten::div.Scalar_mode"},
    TG_POINTWISE("aten::floor_divide(Tensor self, Tensor other) -> Tensor", TG_WIDE,
                 "floor_divide(self, other)", .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE("aten::floor_divide.Scalar(Tensor self, Scalar other) -> Tensor", TG_WIDE,
                 "floor_divide(self, other)"),
    TG_POINTWISE("aten::remainder.Tensor(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "remainder(self, other)", .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE("aten::remainder.Scalar(Tensor self, Scalar other) -> Tensor", TG_PROMOTED,
                 "remainder(self, other)"),
    TG_POINTWISE("aten::remainder.Scalar_Tensor(Scalar self, Tensor other) -> Tensor", TG_PROMOTED,
                 "remainder(self, other)"),
    TG_POINTWISE("aten::fmod.Tensor(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "fmod(self, other)", .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE("aten::fmod.Scalar(Tensor self, Scalar other) -> Tensor", TG_PROMOTED,
                 "fmod(self, other)"),
    TG_POINTWISE_COMPLEX("aten::reciprocal(Tensor self) -> Tensor", TG_FLOATING,
                         "is_complex ? complex_quotient(1, self) : Reciprocal(self)",
                         .signature = {TG_TAKES_ANY, TG_GIVES_FLOATING}),
    TG_POINTWISE(
        "aten::addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor",
        TG_WIDE, "self + value * tensor1 * tensor2"),
    TG_POINTWISE(
        "aten::addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor",
        TG_WIDE_FLOAT, "self + value * tensor1 / tensor2"),
    TG_POINTWISE("aten::lerp.Scalar(Tensor self, Tensor end, Scalar weight) -> Tensor", TG_WIDE,
                 "lerp(self, end, weight)"),
    TG_POINTWISE("aten::lerp.Tensor(Tensor self, Tensor end, Tensor weight) -> Tensor", TG_WIDE,
                 "lerp(self, end, weight)"),
    TG_POINTWISE("aten::_add_relu.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor",
                 TG_PROMOTED, "at_least(self + alpha * other, 0)"),
    TG_POINTWISE("aten::_add_relu.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor",
                 TG_PROMOTED, "at_least(self + alpha * other, 0)"),

    /* Signs. */
    TG_POINTWISE_COMPLEX("aten::neg(Tensor self) -> Tensor", TG_PROMOTED,
                         "is_complex ? complex(-re(self), -im(self)) : -self",
                         .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    {"aten::negative(Tensor self) -> Tensor", .alias_of = "aten::neg"},
    TG_POINTWISE_COMPLEX("aten::abs(Tensor self) -> Tensor", TG_PROMOTED,
                         "is_complex ? magnitude(self) : Abs(self)",
                         .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    {"aten::absolute(Tensor self) -> Tensor", .alias_of = "aten::abs"},
    TG_POINTWISE("aten::sign(Tensor self) -> Tensor", TG_PROMOTED, "sign(self)",
                 .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE_COMPLEX("aten::sgn(Tensor self) -> Tensor", TG_PROMOTED,
                         "is_complex ? (r = magnitude(self); r = r == 0 ? 1 : r; complex(re(self) "
                         "/ r, im(self) / r)) : sign(self)"),
    TG_POINTWISE("aten::copysign.Tensor(Tensor self, Tensor other) -> Tensor", TG_WIDE_FLOAT,
                 "copysign(self, other)"),
    TG_POINTWISE("aten::copysign.Scalar(Tensor self, Scalar other) -> Tensor", TG_WIDE_FLOAT,
                 "copysign(self, other)"),
    TG_POINTWISE("aten::heaviside(Tensor self, Tensor values) -> Tensor", TG_PROMOTED,
                 "self == 0 ? values : self > 0"),

    /* Powers. */
    {"aten::pow.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor", tg_infer_broadcast,
     onnx_pow, TG_OP_COMPLEX,
     .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED, tg_require_for_power}},
    {"aten::pow.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor", tg_infer_broadcast,
     onnx_pow, TG_OP_COMPLEX},
    {"aten::pow.Scalar(Scalar self, Tensor exponent) -> Tensor", tg_infer_broadcast, onnx_pow,
     TG_OP_COMPLEX},
    TG_POINTWISE("aten::float_power.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor",
                 TG_DOUBLE, "power(self, exponent)"),
    TG_POINTWISE("aten::float_power.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor",
                 TG_DOUBLE, "power(self, exponent)"),
    TG_POINTWISE("aten::float_power.Scalar(Scalar self, Tensor exponent) -> Tensor", TG_DOUBLE,
                 "power(self, exponent)"),
    TG_POINTWISE_COMPLEX("aten::square(Tensor self) -> Tensor", TG_PROMOTED, "power(self, 2)",
                         .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE_COMPLEX("aten::sqrt(Tensor self) -> Tensor", TG_FLOATING,
                         "is_complex ? complex_sqrt(self) : Sqrt(self)",
                         .signature = {TG_TAKES_ANY, TG_GIVES_FLOATING}),
    TG_POINTWISE("aten::rsqrt(Tensor self) -> Tensor", TG_FLOATING, "Reciprocal(Sqrt(self))",
                 .signature = {TG_TAKES_ANY, TG_GIVES_FLOATING}),
    TG_POINTWISE("aten::hypot(Tensor self, Tensor other) -> Tensor", TG_WIDE_FLOAT,
                 "hypot(self, other)"),
    TG_POINTWISE("aten::ldexp.Tensor(Tensor self, Tensor other) -> Tensor", TG_WIDE_FLOAT,
                 "self * Pow(2, other)"),
    {"aten::frexp.Tensor(Tensor self) -> (Tensor mantissa, Tensor exponent)",
     tg_infer_pair_like_first, tg_onnx_formula,
     .formula = "a = Abs(self); e = Round(Log(a) / Log(2)); e = a > 0 && a < inf ? e + (a >= "
                "Pow(2, e)) : 0; "
                "half = Floor(e / 2); self / Pow(2, half) / Pow(2, e - half), e",
     .typing = TG_DOUBLE},

    /* Rounding. */
    TG_POINTWISE("aten::floor(Tensor self) -> Tensor", TG_PROMOTED,
                 "is_integer ? self : Floor(self)",
                 .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE("aten::ceil(Tensor self) -> Tensor", TG_PROMOTED, "is_integer ? self : Ceil(self)",
                 .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE("aten::round(Tensor self) -> Tensor", TG_PROMOTED,
                 "is_integer ? self : Round(self)",
                 .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE("aten::round.decimals(Tensor self, *, int decimals) -> Tensor", TG_WIDE,
                 "round(self, decimals)"),
    {"aten::special_round(Tensor self, *, int decimals=0) -> Tensor",
     .alias_of = "aten::round.decimals"},
    TG_POINTWISE("aten::trunc(Tensor self) -> Tensor", TG_PROMOTED, "trunc(self)",
                 .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}),
    {"aten::fix(Tensor self) -> Tensor", .alias_of = "aten::trunc"},
    TG_POINTWISE("aten::frac(Tensor self) -> Tensor", TG_PROMOTED, "self - trunc(self)"),
};

TG_FAMILY(arithmetic, "Arithmetic", rows);
