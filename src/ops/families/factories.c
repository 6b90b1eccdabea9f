/* Operators that make a tensor from numbers alone. */
#include <math.h>

#include "ops/onnx.h"

static void infer_sized(tg_rule *rule)
{
    tg_syms sizes = tg_rule_syms(rule, "size");
    tg_rule_result_sized(rule, sizes.items, sizes.count);
}

/* The element, where no argument gives it. */
enum { ZEROS, ONES };

static void onnx_filled(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_type stored = tg_onnx_type(lower, result);
    const char *name = tg_rule_has(lower->rule, "value") ? "value" : "fill_value";
    tg_arg fill = tg_rule_has(lower->rule, name)
                      ? *tg_rule_arg(lower->rule, name)
                      : tg_arg_number(tg_sym_int(lower->ctx, lower->row->variant == ONES ? 1 : 0));
    size_t rank = (size_t)stored.rank;
    if (fill.kind == TG_ARG_NUMBER && !tg_dtype_is_complex(result->dtype)) {
        tg_onnx_return(lower, tg_onnx_full(lower, result->dtype, fill.number, stored.sizes, rank));
        return;
    }
    tg_value *element = tg_onnx_arg(lower, &fill, result->dtype);
    tg_onnx_return(lower, tg_onnx_expand(lower, element, stored.sizes, rank));
}

static void onnx_scalar_tensor(tg_lower *lower)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    tg_onnx_return(lower, tg_onnx_arg(lower, tg_rule_arg(lower->rule, "s"), dtype));
}

/* Ranges. */

typedef struct progression {
    tg_sym start, end, step;
    bool is_whole; /* then all three are integers */
} progression;

/* An integer of the same value, or NULL. */
static tg_sym as_whole(tg_context *ctx, tg_sym number)
{
    if (number->kind != TG_NUMBER_FLOAT)
        return number;
    if (number->op == TG_SYM_TO_FLOAT)
        return number->operands[0];
    double value = number->hint.f;
    bool is_exact = tg_sym_is_constant(number) && fabs(value) < 0x1p53 && value == floor(value);
    return is_exact ? tg_sym_int(ctx, (int64_t)value) : NULL;
}

static progression read_progression(const tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    progression given = {
        .start = tg_rule_has(rule, "start") ? tg_rule_sym(rule, "start") : tg_sym_int(ctx, 0),
        .end = tg_rule_sym(rule, "end"),
        .step = tg_rule_has(rule, "step") ? tg_rule_sym(rule, "step") : tg_sym_int(ctx, 1),
    };
    progression whole = {as_whole(ctx, given.start), as_whole(ctx, given.end),
                         as_whole(ctx, given.step), true};
    return whole.start && whole.end && whole.step ? whole : given;
}

/* PyTorch refuses bounds that the step leads away from, so the count is never negative. */
static tg_sym count_steps(tg_context *ctx, progression range)
{
    if (!range.is_whole) {
        tg_sym span = tg_sym_sub(ctx, tg_sym_unary(ctx, TG_SYM_TO_FLOAT, range.end), range.start);
        return tg_sym_unary(ctx, TG_SYM_CEIL,
                            tg_sym_binary(ctx, TG_SYM_TRUE_DIV, span, range.step));
    }
    tg_sym span = tg_sym_sub(ctx, range.end, range.start), back = tg_sym_neg(ctx, span);
    if (range.step->range.low > 0)
        return tg_sym_ceil_div(ctx, span, range.step);
    if (range.step->range.high < 0)
        return tg_sym_ceil_div(ctx, back, tg_sym_neg(ctx, range.step));
    return tg_sym_neg(ctx, tg_sym_floor_div(ctx, back, range.step));
}

static void infer_arange(tg_rule *rule)
{
    progression range = read_progression(rule);
    tg_shape *shape = tg_rule_result(rule, 1);
    /* Whether fractions are cut off before the counting depends on the type and the release. */
    if (range.is_whole || !tg_dtype_is_integer(tg_rule_dtype(rule, "dtype")))
        shape->sizes[0] = count_steps(rule->ctx, range);
}

/* A float that is whole in the example, such as an element of a table of positions, must stay so.
 */
static tg_sym guarded_whole(tg_rule *rule, tg_sym number)
{
    tg_context *ctx = rule->ctx;
    tg_sym whole = as_whole(ctx, number);
    if (whole || tg_sym_is_constant(number))
        return whole;
    whole = tg_sym_unary(ctx, TG_SYM_TRUNC, number);
    return whole->has_hint && tg_rule_decide(rule, tg_sym_eq(ctx, whole, number)) ? whole : NULL;
}

static void onnx_arange(tg_lower *lower)
{
    progression range = read_progression(lower->rule);
    if (!range.is_whole && !tg_dtype_is_float(tg_onnx_result_type(lower, 0)->dtype)) {
        range.start = guarded_whole(lower->rule, range.start);
        range.end = guarded_whole(lower->rule, range.end);
        range.step = guarded_whole(lower->rule, range.step);
        range.is_whole = true;
        if (!range.start || !range.end || !range.step)
            tg_onnx_decline(lower, "integers between bounds that are not integers");
    }
    if (range.is_whole) {
        tg_onnx_return(lower, tg_onnx_range(lower, range.start, range.end, range.step,
                                            count_steps(lower->ctx, range)));
        return;
    }
    /* A Range of floats would add up its steps, and their rounding errors. */
    tg_value *x = tg_onnx_cast(lower, tg_onnx_iota(lower, count_steps(lower->ctx, range)), TG_F64);
    if (!tg_sym_is(range.step, 1))
        x = TG_ONNX(lower, "Mul", x, tg_onnx_number(lower, range.step, TG_F64));
    if (!tg_sym_is(range.start, 0))
        x = TG_ONNX(lower, "Add", x, tg_onnx_number(lower, range.start, TG_F64));
    tg_onnx_return(lower, x);
}

static void infer_spaced(tg_rule *rule)
{
    tg_rule_result(rule, 1)->sizes[0] = tg_rule_sym(rule, "steps");
}

/* As in PyTorch, each half counts from its own end, so that both ends are exact. */
static tg_value *evenly_spaced(tg_lower *lower, tg_dtype dtype)
{
    tg_context *ctx = lower->ctx;
    tg_dtype result = tg_onnx_result_type(lower, 0)->dtype;
    tg_value *start = tg_onnx_cast(lower, tg_onnx_input_as(lower, "start", result), dtype);
    tg_value *end = tg_onnx_cast(lower, tg_onnx_input_as(lower, "end", result), dtype);
    tg_sym steps = tg_rule_sym(lower->rule, "steps"), one = tg_sym_int(ctx, 1);
    tg_sym half = tg_sym_max(ctx, tg_sym_floor_div(ctx, steps, tg_sym_int(ctx, 2)), one);
    tg_value *gaps =
        tg_onnx_number(lower, tg_sym_max(ctx, tg_sym_sub(ctx, steps, one), one), dtype);
    tg_value *step = TG_ONNX(lower, "Div", TG_ONNX(lower, "Sub", end, start), gaps);
    tg_value *place = tg_onnx_cast(lower, tg_onnx_iota(lower, steps), dtype);
    tg_value *from_start = TG_ONNX(lower, "Mul", step, place);
    tg_value *from_end = TG_ONNX(lower, "Mul", step, TG_ONNX(lower, "Sub", gaps, place));
    tg_value *is_early = TG_ONNX(lower, "Less", place, tg_onnx_number(lower, half, dtype));
    return TG_ONNX(lower, "Where", is_early, TG_ONNX(lower, "Add", start, from_start),
                   TG_ONNX(lower, "Sub", end, from_end));
}

static void onnx_linspace(tg_lower *lower)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    bool is_narrow = tg_dtype_is_float(dtype) && dtype != TG_F64;
    tg_onnx_return(lower, evenly_spaced(lower, is_narrow ? TG_F32 : TG_F64));
}

static void onnx_logspace(tg_lower *lower)
{
    tg_value *base = tg_onnx_input_as(lower, "base", TG_F64);
    tg_onnx_return(lower, TG_ONNX(lower, "Pow", base, evenly_spaced(lower, TG_F64)));
}

/* Matrices. */

static void infer_eye(tg_rule *rule)
{
    tg_shape *shape = tg_rule_result(rule, 2);
    shape->sizes[0] = tg_rule_sym(rule, "n");
    shape->sizes[1] = tg_rule_sym(rule, tg_rule_has(rule, "m") ? "m" : "n");
}

static void onnx_eye(tg_lower *lower)
{
    const tg_sym *sizes = tg_onnx_result_type(lower, 0)->sizes;
    tg_value *row = tg_onnx_column(lower, tg_onnx_iota(lower, sizes[0]), 1);
    tg_onnx_return(lower, TG_ONNX(lower, "Equal", row, tg_onnx_iota(lower, sizes[1])));
}

enum { LOWER, UPPER };

/* 1 + 2 + ... + side */
static tg_sym triangle(tg_context *ctx, tg_sym side)
{
    side = tg_sym_max(ctx, side, tg_sym_int(ctx, 0));
    tg_sym twice = tg_sym_mul(ctx, side, tg_sym_add(ctx, side, tg_sym_int(ctx, 1)));
    return tg_sym_floor_div(ctx, twice, tg_sym_int(ctx, 2));
}

/* A whole triangle, less the two corners that stick out of the matrix, plus their overlap. */
static void infer_triangle_indices(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    tg_sym rows = tg_rule_sym(rule, "row"), columns = tg_rule_sym(rule, "col");
    tg_sym offset = tg_rule_sym(rule, "offset");
    tg_sym side = rule->row->variant == UPPER ? tg_sym_sub(ctx, columns, offset)
                                              : tg_sym_add(ctx, rows, offset);
    tg_sym past_rows = tg_sym_sub(ctx, side, rows), past_columns = tg_sym_sub(ctx, side, columns);
    tg_sym overlap = triangle(ctx, tg_sym_sub(ctx, past_rows, columns));
    tg_sym corners = tg_sym_add(ctx, triangle(ctx, past_rows), triangle(ctx, past_columns));
    tg_shape *shape = tg_rule_result(rule, 2);
    shape->sizes[0] = tg_sym_int(ctx, 2);
    shape->sizes[1] = tg_sym_sub(ctx, tg_sym_add(ctx, triangle(ctx, side), overlap), corners);
}

static void onnx_triangle_indices(tg_lower *lower)
{
    tg_sym sizes[] = {tg_rule_sym(lower->rule, "row"), tg_rule_sym(lower->rule, "col")};
    tg_value *ones = tg_onnx_full(lower, TG_F32, tg_sym_int(lower->ctx, 1), sizes, 2);
    tg_value *kept =
        TG_ONNX_WITH(lower, "Trilu", TG_ATTRS(TG_INT("upper", lower->row->variant == UPPER)), ones,
                     tg_onnx_input_as(lower, "offset", TG_I64));
    tg_onnx_return(lower, TG_ONNX(lower, "NonZero", kept));
}

enum {
    FILLED = TG_OP_COMPLEX,
    FILLED_LIKE = TG_OP_COMPLEX | TG_OP_SHAPE_ONLY,
    EMPTY = FILLED | TG_OP_UNINITIALIZED,
    EMPTY_LIKE = FILLED_LIKE | TG_OP_UNINITIALIZED
};

static const tg_op_row rows[] = {
    {"aten::zeros(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_filled, FILLED, .signature = {TG_TAKES_ANY, TG_GIVES_PROMOTED}},
    {"aten::ones(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_filled, FILLED, .variant = ONES,
     .signature = {TG_TAKES_ANY, TG_GIVES_PROMOTED}},
    {"aten::full(SymInt[] size, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_filled, FILLED, .signature = {TG_TAKES_ANY, TG_GIVES_PROMOTED}},
    {"aten::empty.memory_format(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     infer_sized, onnx_filled, EMPTY, .portable_form = "aten.zeros.default"},
    {"aten::empty_strided(SymInt[] size, SymInt[] stride, *, ScalarType? dtype=None, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_filled, EMPTY, .portable_form = "aten.zeros.default"},
    {"aten::empty_permuted(SymInt[] size, int[] physical_layout, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_filled, EMPTY, .portable_form = "aten.zeros.default"},
    {"aten::new_zeros(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_filled, FILLED_LIKE},
    {"aten::new_ones(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_filled, FILLED_LIKE, .variant = ONES},
    {"aten::new_full(Tensor self, SymInt[] size, Scalar fill_value, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_filled, FILLED_LIKE},
    {"aten::new_empty(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_filled, EMPTY_LIKE, .portable_form = "aten.new_zeros.default"},
    {"aten::new_empty_strided(Tensor self, SymInt[] size, SymInt[] stride, *, ScalarType? "
     "dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_filled, EMPTY_LIKE, .portable_form = "aten.new_zeros.default"},
    {"aten::fill.Scalar(Tensor self, Scalar value) -> Tensor", tg_infer_like_first, onnx_filled,
     FILLED_LIKE, .signature = {TG_TAKES_ANY, TG_GIVES_STORED}},
    {"aten::zero(Tensor self) -> Tensor", tg_infer_like_first, onnx_filled, FILLED_LIKE,
     .signature = {TG_TAKES_ANY, TG_GIVES_STORED}},
    {"aten::zeros_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     tg_infer_like_first, onnx_filled, FILLED_LIKE, .signature = {TG_TAKES_ANY, TG_GIVES_STORED}},
    {"aten::ones_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     tg_infer_like_first, onnx_filled, FILLED_LIKE, .variant = ONES,
     .signature = {TG_TAKES_ANY, TG_GIVES_STORED}},
    {"aten::full_like(Tensor self, Scalar fill_value, *, ScalarType? dtype=None, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) "
     "-> Tensor",
     tg_infer_like_first, onnx_filled, FILLED_LIKE, .signature = {TG_TAKES_ANY, TG_GIVES_STORED}},
    {"aten::empty_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     tg_infer_like_first, onnx_filled, EMPTY_LIKE, .portable_form = "aten.zeros_like.default"},
    {"aten::scalar_tensor(Scalar s, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     tg_infer_scalar, onnx_scalar_tensor, FILLED},

    {"aten::arange(Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     infer_arange, onnx_arange, .signature = {TG_TAKES_NUMBERS, TG_GIVES_PROMOTED}},
    {"aten::arange.start(Scalar start, Scalar end, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_arange, onnx_arange},
    {"aten::arange.start_step(Scalar start, Scalar end, Scalar step=1, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_arange, onnx_arange},
    {"aten::linspace(Scalar start, Scalar end, int steps, *, ScalarType? dtype=None, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_spaced, onnx_linspace},
    {"aten::linspace.Tensor_Scalar(Tensor start, Scalar end, int steps, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_spaced, onnx_linspace},
    {"aten::linspace.Scalar_Tensor(Scalar start, Tensor end, int steps, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_spaced, onnx_linspace},
    {"aten::linspace.Tensor_Tensor(Tensor start, Tensor end, int steps, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_spaced, onnx_linspace},
    {"aten::logspace(Scalar start, Scalar end, int steps, float base=10., *, ScalarType? "
     "dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_spaced, onnx_logspace},
    {"aten::logspace.Tensor_Scalar(Tensor start, Scalar end, int steps, float base=10., *, "
     "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> "
     "Tensor",
     infer_spaced, onnx_logspace},
    {"aten::logspace.Scalar_Tensor(Scalar start, Tensor end, int steps, float base=10., *, "
     "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> "
     "Tensor",
     infer_spaced, onnx_logspace},
    {"aten::logspace.Tensor_Tensor(Tensor start, Tensor end, int steps, float base=10., *, "
     "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> "
     "Tensor",
     infer_spaced, onnx_logspace},

    {"aten::eye(SymInt n, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, "
     "bool? pin_memory=None) -> Tensor",
     infer_eye, onnx_eye},
    {"aten::eye.m(SymInt n, SymInt m, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     infer_eye, onnx_eye},
    {"aten::tril_indices(int row, int col, int offset=0, *, ScalarType? dtype=4, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_triangle_indices, onnx_triangle_indices, .variant = LOWER},
    {"aten::triu_indices(int row, int col, int offset=0, *, ScalarType? dtype=4, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_triangle_indices, onnx_triangle_indices, .variant = UPPER},
};

TG_FAMILY(factories, "Factories", rows);
