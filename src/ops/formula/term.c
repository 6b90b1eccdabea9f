#include "ops/formula/term.h"

#include <math.h>

#include "ops/reduction.h"

tg_term tg_term_number(tg_sym number)
{
    return (tg_term){.arg = tg_arg_number(number)};
}

bool tg_term_is_constant(tg_term term)
{
    return !term.value && term.arg.kind == TG_ARG_NUMBER && tg_sym_is_constant(term.arg.number);
}

double tg_term_constant(tg_term term)
{
    return tg_number_as_double(term.arg.number->hint);
}

static bool equals(tg_term term, double constant)
{
    return tg_term_is_constant(term) && tg_term_constant(term) == constant;
}

tg_value *tg_term_value(const tg_calculator *calculator, tg_term term, tg_dtype dtype)
{
    if (term.value)
        return tg_onnx_cast(calculator->lower, term.value, dtype);
    if (term.arg.kind == TG_ARG_NONE)
        tg_fail_at(calculator->lower->ctx, calculator->lower->node, TG_INVALID,
                   "an argument is None where a tensor or a number is needed");
    return tg_onnx_arg(calculator->lower, &term.arg, dtype);
}

/* Folding. */

static tg_sym fold_unary(tg_context *ctx, const char *op, tg_number a)
{
    static const struct {
        const char *op;
        double (*function)(double);
    } functions[] = {{"Sqrt", sqrt}, {"Log", log},  {"Exp", exp},  {"Sin", sin},
                     {"Cos", cos},   {"Abs", fabs}, {"Cosh", cosh}};
    double x = tg_number_as_double(a);
    if (tg_equal(op, "Not"))
        return tg_sym_bool(ctx, x == 0);
    if (tg_equal(op, "Neg"))
        return a.kind == TG_NUMBER_FLOAT ? tg_sym_float(ctx, -x)
                                         : tg_sym_int(ctx, (int64_t)(0 - (uint64_t)a.i));
    for (size_t i = 0; i < TG_COUNT(functions); i++)
        if (tg_equal(op, functions[i].op))
            return tg_sym_float(ctx, functions[i].function(x));
    return NULL;
}

/* These wrap around, as tensors do. */
static tg_sym fold_integers(tg_context *ctx, const char *op, uint64_t a, uint64_t b)
{
    if (tg_equal(op, "Add"))
        return tg_sym_int(ctx, (int64_t)(a + b));
    if (tg_equal(op, "Sub"))
        return tg_sym_int(ctx, (int64_t)(a - b));
    if (tg_equal(op, "Mul"))
        return tg_sym_int(ctx, (int64_t)(a * b));
    return NULL;
}

static tg_sym fold_floats(tg_context *ctx, const char *op, double a, double b)
{
    if (tg_equal(op, "Add"))
        return tg_sym_float(ctx, a + b);
    if (tg_equal(op, "Sub"))
        return tg_sym_float(ctx, a - b);
    if (tg_equal(op, "Mul"))
        return tg_sym_float(ctx, a * b);
    if (tg_equal(op, "Div"))
        return tg_sym_float(ctx, a / b);
    if (tg_equal(op, "Mod"))
        return tg_sym_float(ctx, a - b * floor(a / b));
    if (tg_equal(op, "Pow"))
        return tg_sym_float(ctx, pow(a, b));
    if (tg_equal(op, "Max"))
        return tg_sym_float(ctx, a > b || isnan(a) ? a : b);
    if (tg_equal(op, "Equal"))
        return tg_sym_bool(ctx, a == b);
    if (tg_equal(op, "Less"))
        return tg_sym_bool(ctx, a < b);
    if (tg_equal(op, "LessOrEqual"))
        return tg_sym_bool(ctx, a <= b);
    if (tg_equal(op, "Greater"))
        return tg_sym_bool(ctx, a > b);
    if (tg_equal(op, "GreaterOrEqual"))
        return tg_sym_bool(ctx, a >= b);
    return NULL;
}

static tg_sym fold(tg_context *ctx, const char *op, const tg_term *terms, size_t count)
{
    if (count == 2 && !terms[1].value && terms[1].arg.kind == TG_ARG_STRING)
        return tg_sym_bool(ctx, terms[0].arg.kind == TG_ARG_STRING &&
                                    tg_equal(terms[0].arg.string, terms[1].arg.string));
    if (count == 0 || count > 2 || !tg_term_is_constant(terms[0]) ||
        !tg_term_is_constant(terms[count - 1]))
        return NULL;
    tg_number a = terms[0].arg.number->hint, b = terms[count - 1].arg.number->hint;
    if (count == 1)
        return fold_unary(ctx, op, a);
    tg_sym exact = a.kind != TG_NUMBER_FLOAT && b.kind != TG_NUMBER_FLOAT
                       ? fold_integers(ctx, op, (uint64_t)a.i, (uint64_t)b.i)
                       : NULL;
    return exact ? exact : fold_floats(ctx, op, tg_number_as_double(a), tg_number_as_double(b));
}

/* The operand that `op` gives back unchanged, or NULL. */
static const tg_term *unchanged(const char *op, const tg_term *terms)
{
    bool commutes = tg_equal(op, "Add") || tg_equal(op, "Mul");
    if (!commutes && !tg_equal(op, "Sub") && !tg_equal(op, "Div"))
        return NULL;
    double neutral = tg_equal(op, "Add") || tg_equal(op, "Sub") ? 0 : 1;
    if (equals(terms[1], neutral))
        return &terms[0];
    return commutes && equals(terms[0], neutral) ? &terms[1] : NULL;
}

/* Emitting. */

static bool is_logical(const char *op)
{
    return tg_equal(op, "And") || tg_equal(op, "Or") || tg_equal(op, "Xor") || tg_equal(op, "Not");
}

static tg_dtype common_type(const tg_calculator *calculator, const char *op, const tg_term *terms,
                            size_t count)
{
    if (is_logical(op))
        return TG_BOOL;
    tg_dtype dtype = TG_DTYPE_UNKNOWN;
    size_t conditions = 0;
    for (size_t i = 0; i < count; i++) {
        if (terms[i].value && terms[i].value->type.dtype == TG_BOOL)
            conditions++;
        else if (terms[i].value)
            dtype = tg_dtype_promote(dtype, terms[i].value->type.dtype);
        else if (terms[i].arg.kind == TG_ARG_VALUE)
            dtype = tg_dtype_promote(dtype, calculator->working);
    }
    if (conditions == count && tg_equal(op, "Equal"))
        return TG_BOOL;
    return dtype == TG_DTYPE_UNKNOWN ? calculator->working : dtype;
}

/* PyTorch has arithmetic on bools, and ONNX has not. */
static const char *for_bools(const char *op)
{
    static const char *const pairs[][2] = {
        {"Add", "Or"},  {"Max", "Or"},         {"BitwiseOr", "Or"},   {"Mul", "And"},
        {"Min", "And"}, {"BitwiseAnd", "And"}, {"BitwiseXor", "Xor"}, {"BitwiseNot", "Not"}};
    for (size_t i = 0; i < TG_COUNT(pairs); i++)
        if (tg_equal(op, pairs[i][0]))
            return pairs[i][1];
    return op;
}

/* The `Sqrt(x)` of a value that is `Reciprocal(Sqrt(x))`, or NULL. */
static tg_value *inverted_root(const tg_value *value)
{
    if (!value->node || !tg_equal(value->node->op->base, "Reciprocal"))
        return NULL;
    tg_value *root = value->node->args[0].value;
    return root->node && tg_equal(root->node->op->base, "Sqrt") ? root : NULL;
}

/* Runtimes recognise a norm by its division by a root. */
static tg_value *multiply(tg_lower *lower, tg_value *a, tg_value *b)
{
    if (inverted_root(b))
        return TG_ONNX(lower, "Div", a, inverted_root(b));
    return inverted_root(a) ? TG_ONNX(lower, "Div", b, inverted_root(a))
                            : TG_ONNX(lower, "Mul", a, b);
}

tg_term tg_term_apply(const tg_calculator *calculator, const char *op, tg_onnx_attrs attrs,
                      const tg_term *terms, size_t count)
{
    tg_sym folded = attrs.count ? NULL : fold(calculator->lower->ctx, op, terms, count);
    if (folded)
        return tg_term_number(folded);
    const tg_term *same = count == 2 ? unchanged(op, terms) : NULL;
    if (same)
        return *same;

    size_t first = tg_equal(op, "Where") ? 1 : 0;
    tg_dtype dtype = common_type(calculator, op, terms + first, count - first);
    tg_value *inputs[TG_MAX_TERMS] = {0};
    for (size_t i = 0; i < count; i++)
        inputs[i] = tg_term_value(calculator, terms[i], i < first ? TG_BOOL : dtype);
    if (tg_equal(op, "Mul") && tg_dtype_is_float(dtype) && count == 2)
        return (tg_term){multiply(calculator->lower, inputs[0], inputs[1])};
    if (tg_starts_with(op, "Reduce") || tg_starts_with(op, "Arg")) {
        tg_reduction reduction = tg_reduction_of(calculator->lower->rule);
        reduction.keeps_axes |= attrs.count > 0;
        return (tg_term){tg_reduce(calculator->lower, &reduction, op, inputs[0])};
    }
    return (tg_term){tg_onnx_node(calculator->lower, dtype == TG_BOOL ? for_bools(op) : op, attrs,
                                  (tg_onnx_values){inputs, count})};
}

/* Complex numbers. */

tg_term tg_term_part(const tg_calculator *calculator, tg_term term, int index)
{
    tg_lower *lower = calculator->lower;
    if (!term.value && term.arg.kind == TG_ARG_COMPLEX)
        return tg_term_number(tg_sym_float(lower->ctx, index ? term.arg.imaginary : term.arg.real));
    if (term.value || term.arg.kind != TG_ARG_VALUE ||
        !tg_dtype_is_complex(term.arg.value->type.dtype))
        return index ? tg_term_number(tg_sym_int(lower->ctx, 0)) : term;
    tg_value *pairs = tg_onnx_arg(lower, &term.arg, TG_DTYPE_UNKNOWN);
    tg_value *part = TG_ONNX_WITH(lower, "Gather", TG_ATTRS(TG_INT("axis", -1)), pairs,
                                  tg_onnx_scalar(lower, TG_I64, index));
    return (tg_term){tg_onnx_cast(lower, part, calculator->working)};
}

static bool broadcasts(const tg_lower *lower)
{
    for (size_t i = 0; i < lower->node->arg_count; i++) {
        const tg_arg *arg = &lower->node->args[i];
        if (arg->kind == TG_ARG_VALUE &&
            !tg_type_same_sizes(&arg->value->type, tg_onnx_result_type(lower, 0)))
            return true;
    }
    return false;
}

static tg_value *half_of_pair(const tg_calculator *calculator, tg_term part)
{
    tg_lower *lower = calculator->lower;
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_value *value = tg_term_value(calculator, part, calculator->working);
    if (broadcasts(lower) || (!part.value && part.arg.kind == TG_ARG_NUMBER))
        value = tg_onnx_expand(lower, value, result->sizes, (size_t)result->rank);
    return tg_onnx_unsqueeze(lower, value, -1);
}

tg_term tg_term_complex(const tg_calculator *calculator, tg_term real, tg_term imaginary)
{
    if (!tg_dtype_is_complex(tg_onnx_result_type(calculator->lower, 0)->dtype))
        tg_onnx_decline(calculator->lower, "a real result of complex operands");
    tg_value *first = half_of_pair(calculator, real);
    tg_value *second = half_of_pair(calculator, imaginary);
    return (tg_term){tg_onnx_concat(calculator->lower, -1, TG_VALUES(first, second))};
}
