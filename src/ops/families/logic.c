/* Comparisons, logic, bits, and choosing between operands, element by element. */
#include <float.h>

#include "ops/formula.h"

typedef struct float_format {
    double largest, smallest, epsilon;
} float_format;

static float_format format_of(tg_dtype dtype)
{
    switch (dtype) {
    case TG_F16:
        return (float_format){0x1.ffcp15, 0x1p-24, 0x1p-10};
    case TG_BF16:
        return (float_format){0x1.fep127, 0x1p-133, 0x1p-7};
    case TG_F32:
        return (float_format){FLT_MAX, FLT_TRUE_MIN, FLT_EPSILON};
    default:
        return (float_format){DBL_MAX, DBL_TRUE_MIN, DBL_EPSILON};
    }
}

/* A step of 5/8 to 5/4 of the gap to the neighbour rounds to that neighbour. */
static void onnx_nextafter(tg_lower *lower)
{
    tg_dtype dtype = tg_working_type(lower, TG_FLOATING);
    float_format format = format_of(dtype);
    tg_value *largest = tg_onnx_scalar(lower, TG_F64, format.largest);
    tg_value *smallest = tg_onnx_scalar(lower, TG_F64, format.smallest);
    tg_value *share = tg_onnx_scalar(lower, TG_F64, format.epsilon * 0.625);
    tg_value *next =
        TG_FORMULA(lower, TG_F64,
                   "largest, smallest, share -> way = Sign(other - self); self == other ? other : "
                   "IsInf(self) ? -way * largest : self + way * Max(Abs(self) * share, smallest)",
                   largest, smallest, share);
    tg_onnx_return(lower, tg_onnx_cast(lower, next, dtype));
}

static tg_value *replacement(tg_lower *lower, const char *name, tg_dtype dtype, double otherwise)
{
    return tg_rule_has(lower->rule, name) ? tg_onnx_input_as(lower, name, dtype)
                                          : tg_onnx_scalar(lower, dtype, otherwise);
}

static void onnx_nan_to_num(tg_lower *lower)
{
    tg_dtype dtype = tg_rule_type(lower->rule, "self")->dtype;
    if (!tg_dtype_is_float(dtype)) {
        tg_onnx_return(lower, tg_onnx_input(lower, "self"));
        return;
    }
    tg_value *zero = replacement(lower, "nan", dtype, 0);
    tg_value *high = replacement(lower, "posinf", dtype, format_of(dtype).largest);
    tg_value *low = replacement(lower, "neginf", dtype, -format_of(dtype).largest);
    tg_onnx_return(lower, TG_FORMULA(lower, dtype,
                                     "zero, high, low -> IsNaN(self) ? zero : self == inf ? high : "
                                     "self == -inf ? low : self",
                                     zero, high, low));
}

static const tg_op_row rows[] = {
    TG_POINTWISE_COMPLEX("aten::eq.Tensor(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                         "equal(self, other)", .signature = {TG_TAKES_ANY, TG_GIVES_TRUTH}),
    TG_POINTWISE_COMPLEX("aten::eq.Scalar(Tensor self, Scalar other) -> Tensor", TG_PROMOTED,
                         "equal(self, other)"),
    TG_POINTWISE_COMPLEX("aten::ne.Tensor(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                         "!equal(self, other)", .signature = {TG_TAKES_ANY, TG_GIVES_TRUTH}),
    TG_POINTWISE_COMPLEX("aten::ne.Scalar(Tensor self, Scalar other) -> Tensor", TG_PROMOTED,
                         "!equal(self, other)"),
    TG_POINTWISE("aten::not_equal.Tensor(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "self != other"),
    TG_POINTWISE("aten::not_equal.Scalar(Tensor self, Scalar other) -> Tensor", TG_PROMOTED,
                 "self != other"),
    TG_POINTWISE("aten::lt.Tensor(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "self < other", .signature = {TG_TAKES_ANY, TG_GIVES_TRUTH}),
    TG_POINTWISE("aten::lt.Scalar(Tensor self, Scalar other) -> Tensor", TG_PROMOTED,
                 "self < other"),
    {"aten::less.Tensor(Tensor self, Tensor other) -> Tensor", .alias_of = "aten::lt.Tensor"},
    {"aten::less.Scalar(Tensor self, Scalar other) -> Tensor", .alias_of = "aten::lt.Scalar"},
    TG_POINTWISE("aten::le.Tensor(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "self <= other", .signature = {TG_TAKES_ANY, TG_GIVES_TRUTH}),
    TG_POINTWISE("aten::le.Scalar(Tensor self, Scalar other) -> Tensor", TG_PROMOTED,
                 "self <= other"),
    {"aten::less_equal.Tensor(Tensor self, Tensor other) -> Tensor", .alias_of = "aten::le.Tensor"},
    {"aten::less_equal.Scalar(Tensor self, Scalar other) -> Tensor", .alias_of = "aten::le.Scalar"},
    TG_POINTWISE("aten::gt.Tensor(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "self > other", .signature = {TG_TAKES_ANY, TG_GIVES_TRUTH}),
    TG_POINTWISE("aten::gt.Scalar(Tensor self, Scalar other) -> Tensor", TG_PROMOTED,
                 "self > other"),
    {"aten::greater.Tensor(Tensor self, Tensor other) -> Tensor", .alias_of = "aten::gt.Tensor"},
    {"aten::greater.Scalar(Tensor self, Scalar other) -> Tensor", .alias_of = "aten::gt.Scalar"},
    TG_POINTWISE("aten::ge.Tensor(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "self >= other", .signature = {TG_TAKES_ANY, TG_GIVES_TRUTH}),
    TG_POINTWISE("aten::ge.Scalar(Tensor self, Scalar other) -> Tensor", TG_PROMOTED,
                 "self >= other"),
    {"aten::greater_equal.Tensor(Tensor self, Tensor other) -> Tensor",
     .alias_of = "aten::ge.Tensor"},
    {"aten::greater_equal.Scalar(Tensor self, Scalar other) -> Tensor",
     .alias_of = "aten::ge.Scalar"},
    TG_POINTWISE("aten::isclose(Tensor self, Tensor other, float rtol=1.0000000000000001e-05, "
                 "float atol=1e-08, bool equal_nan=False) -> Tensor",
                 TG_WIDE_FLOAT, "is_close(self, other)"),

    /* Kinds of number. */
    TG_POINTWISE_COMPLEX("aten::isnan(Tensor self) -> Tensor", TG_FLOATING,
                         "is_complex ? IsNaN(re(self)) || IsNaN(im(self)) : IsNaN(self)",
                         .signature = {TG_TAKES_ANY, TG_GIVES_TRUTH}),
    TG_POINTWISE_COMPLEX("aten::isinf(Tensor self) -> Tensor", TG_WIDE_FLOAT,
                         "is_complex ? IsInf(re(self)) || IsInf(im(self)) : IsInf(self)",
                         .signature = {TG_TAKES_ANY, TG_GIVES_TRUTH}),
    TG_POINTWISE("aten::isposinf(Tensor self) -> Tensor", TG_FLOATING, "self == inf"),
    TG_POINTWISE("aten::isneginf(Tensor self) -> Tensor", TG_FLOATING, "self == -inf"),
    TG_POINTWISE_COMPLEX(
        "aten::isfinite(Tensor self) -> Tensor", TG_FLOATING,
        "is_complex ? Abs(re(self)) < inf && Abs(im(self)) < inf : Abs(self) < inf"),
    TG_POINTWISE_COMPLEX("aten::isreal(Tensor self) -> Tensor", TG_PROMOTED,
                         "is_complex ? im(self) == 0 : Or(self, 1)"),
    TG_POINTWISE("aten::signbit(Tensor self) -> Tensor", TG_WIDE, "signbit(self)"),
    {"aten::nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> "
     "Tensor",
     tg_infer_like_first, onnx_nan_to_num},
    {"aten::nextafter(Tensor self, Tensor other) -> Tensor", tg_infer_broadcast, onnx_nextafter},

    /* Logic and bits. */
    TG_POINTWISE("aten::logical_not(Tensor self) -> Tensor", TG_PROMOTED, "!self",
                 .signature = {TG_TAKES_ANY, TG_GIVES_TRUTH}),
    TG_POINTWISE("aten::logical_and(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "self && other", .signature = {TG_TAKES_ANY, TG_GIVES_TRUTH}),
    TG_POINTWISE("aten::logical_or(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "self || other", .signature = {TG_TAKES_ANY, TG_GIVES_TRUTH}),
    TG_POINTWISE("aten::logical_xor(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "Xor(self, other)"),
    TG_POINTWISE("aten::bitwise_not(Tensor self) -> Tensor", TG_PROMOTED, "BitwiseNot(self)",
                 .signature = {TG_TAKES_BOOLS | TG_TAKES_INTEGERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE("aten::bitwise_and.Tensor(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "BitwiseAnd(self, other)",
                 .signature = {TG_TAKES_BOOLS | TG_TAKES_INTEGERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE("aten::bitwise_and.Scalar(Tensor self, Scalar other) -> Tensor", TG_PROMOTED,
                 "BitwiseAnd(self, other)"),
    TG_POINTWISE("aten::bitwise_and.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
                 TG_PROMOTED, "BitwiseAnd(self, other)"),
    {"aten::__and__.Tensor(Tensor self, Tensor other) -> Tensor",
     .alias_of = "aten::bitwise_and.Tensor"},
    {"aten::__and__.Scalar(Tensor self, Scalar other) -> Tensor",
     .alias_of = "aten::bitwise_and.Scalar"},
    TG_POINTWISE("aten::bitwise_or.Tensor(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "BitwiseOr(self, other)",
                 .signature = {TG_TAKES_BOOLS | TG_TAKES_INTEGERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE("aten::bitwise_or.Scalar(Tensor self, Scalar other) -> Tensor", TG_PROMOTED,
                 "BitwiseOr(self, other)"),
    TG_POINTWISE("aten::bitwise_or.Scalar_Tensor(Scalar self, Tensor other) -> Tensor", TG_PROMOTED,
                 "BitwiseOr(self, other)"),
    {"aten::__or__.Tensor(Tensor self, Tensor other) -> Tensor",
     .alias_of = "aten::bitwise_or.Tensor"},
    {"aten::__or__.Scalar(Tensor self, Scalar other) -> Tensor",
     .alias_of = "aten::bitwise_or.Scalar"},
    TG_POINTWISE("aten::bitwise_xor.Tensor(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "BitwiseXor(self, other)",
                 .signature = {TG_TAKES_BOOLS | TG_TAKES_INTEGERS, TG_GIVES_PROMOTED}),
    TG_POINTWISE("aten::bitwise_xor.Scalar(Tensor self, Scalar other) -> Tensor", TG_PROMOTED,
                 "BitwiseXor(self, other)"),
    TG_POINTWISE("aten::bitwise_xor.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
                 TG_PROMOTED, "BitwiseXor(self, other)"),
    {"aten::__xor__.Tensor(Tensor self, Tensor other) -> Tensor",
     .alias_of = "aten::bitwise_xor.Tensor"},
    {"aten::__xor__.Scalar(Tensor self, Scalar other) -> Tensor",
     .alias_of = "aten::bitwise_xor.Scalar"},
    TG_POINTWISE("aten::bitwise_left_shift.Tensor(Tensor self, Tensor other) -> Tensor",
                 TG_PROMOTED, "shift_left(self, other)"),
    TG_POINTWISE("aten::bitwise_left_shift.Tensor_Scalar(Tensor self, Scalar other) -> Tensor",
                 TG_PROMOTED, "shift_left(self, other)"),
    TG_POINTWISE("aten::bitwise_left_shift.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
                 TG_PROMOTED, "shift_left(self, other)"),
    {"aten::__lshift__.Tensor(Tensor self, Tensor other) -> Tensor",
     .alias_of = "aten::bitwise_left_shift.Tensor"},
    {"aten::__lshift__.Scalar(Tensor self, Scalar other) -> Tensor",
     .alias_of = "aten::bitwise_left_shift.Tensor_Scalar"},
    TG_POINTWISE("aten::bitwise_right_shift.Tensor(Tensor self, Tensor other) -> Tensor",
                 TG_PROMOTED, "shift_right(self, other)"),
    TG_POINTWISE("aten::bitwise_right_shift.Tensor_Scalar(Tensor self, Scalar other) -> Tensor",
                 TG_PROMOTED, "shift_right(self, other)"),
    TG_POINTWISE("aten::bitwise_right_shift.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
                 TG_PROMOTED, "shift_right(self, other)"),
    {"aten::__rshift__.Tensor(Tensor self, Tensor other) -> Tensor",
     .alias_of = "aten::bitwise_right_shift.Tensor"},
    {"aten::__rshift__.Scalar(Tensor self, Scalar other) -> Tensor",
     .alias_of = "aten::bitwise_right_shift.Tensor_Scalar"},

    /* Selection. */
    TG_POINTWISE_COMPLEX("aten::where.self(Tensor condition, Tensor self, Tensor other) -> Tensor",
                         TG_PROMOTED, "choose(condition, self, other)",
                         .signature = {TG_TAKES_ANY, TG_GIVES_PROMOTED}),
    TG_POINTWISE_COMPLEX(
        "aten::where.Scalar(Tensor condition, Scalar self, Scalar other) -> Tensor", TG_PROMOTED,
        "choose(condition, self, other)"),
    TG_POINTWISE_COMPLEX(
        "aten::where.ScalarSelf(Tensor condition, Scalar self, Tensor other) -> Tensor",
        TG_PROMOTED, "choose(condition, self, other)"),
    TG_POINTWISE_COMPLEX(
        "aten::where.ScalarOther(Tensor condition, Tensor self, Scalar other) -> Tensor",
        TG_PROMOTED, "choose(condition, self, other)"),
    TG_POINTWISE_COMPLEX(
        "aten::masked_fill.Scalar(Tensor self, Tensor mask, Scalar value) -> Tensor", TG_OF_FIRST,
        "choose(mask, value, self)",
        .signature = {TG_TAKES_ANY, TG_GIVES_STORED, tg_require_for_copy}),
    TG_POINTWISE_COMPLEX(
        "aten::masked_fill.Tensor(Tensor self, Tensor mask, Tensor value) -> Tensor", TG_OF_FIRST,
        "choose(mask, value, self)"),
    TG_POINTWISE("aten::maximum(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "Max(self, other)", .signature = {TG_TAKES_ANY, TG_GIVES_PROMOTED}),
    {"aten::max.other(Tensor self, Tensor other) -> Tensor", .alias_of = "aten::maximum"},
    TG_POINTWISE("aten::minimum(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "Min(self, other)", .signature = {TG_TAKES_ANY, TG_GIVES_PROMOTED}),
    {"aten::min.other(Tensor self, Tensor other) -> Tensor", .alias_of = "aten::minimum"},
    TG_POINTWISE("aten::fmax(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "self >= other || other != other ? self : other"),
    TG_POINTWISE("aten::fmin(Tensor self, Tensor other) -> Tensor", TG_PROMOTED,
                 "self <= other || other != other ? self : other"),
    TG_POINTWISE("aten::clamp(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor",
                 TG_PROMOTED, "clamp(self, min, max)",
                 .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED, tg_require_for_clamp}),
    TG_POINTWISE("aten::clamp.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor",
                 TG_PROMOTED, "clamp(self, min, max)"),
    {"aten::clip(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor",
     .alias_of = "aten::clamp"},
    {"aten::clip.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor",
     .alias_of = "aten::clamp.Tensor"},
    TG_POINTWISE("aten::clamp_min(Tensor self, Scalar min) -> Tensor", TG_PROMOTED,
                 "at_least(self, min)"),
    TG_POINTWISE("aten::clamp_min.Tensor(Tensor self, Tensor min) -> Tensor", TG_PROMOTED,
                 "at_least(self, min)"),
    TG_POINTWISE("aten::clamp_max(Tensor self, Scalar max) -> Tensor", TG_PROMOTED,
                 "Min(self, max)"),
    TG_POINTWISE("aten::clamp_max.Tensor(Tensor self, Tensor max) -> Tensor", TG_PROMOTED,
                 "Min(self, max)"),
};

TG_FAMILY(logic, "Comparisons, logic and selection", rows);
