/* Computes symbolic numbers in the file, with Python's arithmetic.
 *
 * Shape gives vectors and Concat takes them, so a size stays an i64[1] until a scalar is asked
 * for. Constants, int arguments and items are scalars, and broadcast with those. */
#include <math.h>

#include "onnx/build/state.h"

tg_dtype tg_onnx_number_dtype(tg_sym number)
{
    static const tg_dtype dtypes[] = {
        [TG_NUMBER_BOOL] = TG_BOOL, [TG_NUMBER_INT] = TG_I64, [TG_NUMBER_FLOAT] = TG_F64};
    return dtypes[number->kind];
}

void tg_onnx_bind(tg_lower *lower, tg_sym symbol, tg_value *value, int axis)
{
    tg_onnx_builder *builder = lower->builder;
    tg_binding binding = {value, axis};
    tg_map_put(builder->arena, &builder->bindings, symbol,
               TG_COPY(builder->arena, tg_binding, &binding, 1));
}

const tg_binding *tg_onnx_binding(const tg_lower *lower, tg_sym symbol)
{
    return tg_map_get(&lower->builder->bindings, symbol);
}

bool tg_onnx_is_bound(const tg_lower *lower, tg_sym symbol)
{
    return tg_onnx_binding(lower, symbol) || tg_env_is_bound(lower->builder->settled, symbol);
}

bool tg_onnx_is_settled(tg_lower *lower, tg_sym sym, tg_number *value)
{
    if (tg_sym_is_constant(sym)) {
        *value = sym->hint;
        return true;
    }
    tg_env *known = lower->builder->settled;
    return known->values.count && !(sym->sources & TG_FROM_INPUT) && tg_env_eval(known, sym, value);
}

static tg_value *declare_vector(tg_lower *lower, tg_value *value, size_t count)
{
    tg_sym size = tg_sym_int(lower->ctx, (int64_t)count);
    return tg_onnx_declare(lower, value, &size, 1);
}

tg_value *tg_onnx_shape(tg_lower *lower, tg_value *x, int start, int end)
{
    tg_onnx_attrs range = TG_ATTRS(TG_INT(start ? "start" : NULL, start),
                                   TG_INT(end != x->type.rank ? "end" : NULL, end));
    return declare_vector(lower, TG_ONNX_WITH(lower, "Shape", range, x), (size_t)(end - start));
}

static tg_value *read_symbol(tg_lower *lower, tg_sym symbol)
{
    const tg_binding *binding = tg_onnx_binding(lower, symbol);
    if (!binding)
        tg_onnx_decline(lower, "it needs the size %s, which no earlier tensor has", symbol->name);
    if (binding->axis < 0)
        return tg_onnx_cast(lower, binding->value, tg_onnx_number_dtype(symbol));
    return tg_onnx_shape(lower, binding->value, binding->axis, binding->axis + 1);
}

static tg_value *fold_operands(tg_lower *lower, const char *op, tg_sym sym)
{
    tg_value *result = tg_onnx_compute(lower, sym->operands[0]);
    for (size_t i = 1; i < sym->count; i++)
        result = TG_ONNX(lower, op, result, tg_onnx_compute(lower, sym->operands[i]));
    return result;
}

/* The `b` of an integer term `-1 * b`, or NULL. */
static tg_sym negated(tg_sym term)
{
    if (term->op != TG_SYM_MUL || term->count != 2 || !tg_sym_is(term->operands[0], -1))
        return NULL;
    return term->operands[1];
}

static tg_value *add_integers(tg_lower *lower, tg_sym sum)
{
    tg_value *total = NULL;
    for (size_t i = 0; i < sum->count; i++) {
        if (negated(sum->operands[i]))
            continue;
        tg_value *term = tg_onnx_compute(lower, sum->operands[i]);
        total = total ? TG_ONNX(lower, "Add", total, term) : term;
    }
    for (size_t i = 0; i < sum->count; i++) {
        tg_sym inner = negated(sum->operands[i]);
        if (!inner)
            continue;
        tg_value *term = tg_onnx_compute(lower, inner);
        total = total ? TG_ONNX(lower, "Sub", total, term) : TG_ONNX(lower, "Neg", term);
    }
    return total;
}

tg_value *tg_onnx_same_number(tg_lower *lower, tg_value *a, tg_value *b)
{
    return TG_ONNX(lower, "And", TG_ONNX(lower, "LessOrEqual", a, b),
                   TG_ONNX(lower, "LessOrEqual", b, a));
}

/* ONNX's Mod has Python's sign for integers, but only C's for floats. */
static tg_value *modulo(tg_lower *lower, tg_value *a, tg_value *b)
{
    if (a->type.dtype == TG_I64)
        return TG_ONNX(lower, "Mod", a, b);
    tg_value *rest = TG_ONNX_WITH(lower, "Mod", TG_ATTRS(TG_INT("fmod", 1)), a, b);
    tg_value *signed_rest = TG_ONNX(lower, "Mul", rest, TG_ONNX(lower, "Sign", b));
    tg_value *is_off = TG_ONNX(lower, "Less", signed_rest, tg_onnx_scalar(lower, TG_F64, 0));
    return TG_ONNX(lower, "Where", is_off, TG_ONNX(lower, "Add", rest, b), rest);
}

static tg_value *floor_divide(tg_lower *lower, tg_sym sym, tg_value *a, tg_value *b)
{
    bool is_integer = sym->kind != TG_NUMBER_FLOAT;
    if (is_integer && sym->operands[0]->range.low >= 0 && sym->operands[1]->range.low >= 0)
        return TG_ONNX(lower, "Div", a, b);
    tg_value *quotient = TG_ONNX(lower, "Div", TG_ONNX(lower, "Sub", a, modulo(lower, a, b)), b);
    return is_integer ? quotient : TG_ONNX(lower, "Round", quotient);
}

/* Exact at powers of the base, as Python's is: `int(math.log2(n))` depends on that. */
static tg_value *logarithm(tg_lower *lower, tg_value *x, double base)
{
    tg_value *scale = tg_onnx_scalar(lower, TG_F64, log(base));
    tg_value *estimate = TG_ONNX(lower, "Div", TG_ONNX(lower, "Log", x), scale);
    tg_value *whole = TG_ONNX(lower, "Round", estimate);
    tg_value *power = TG_ONNX(lower, "Pow", tg_onnx_scalar(lower, TG_F64, base), whole);
    return TG_ONNX(lower, "Where", TG_ONNX(lower, "Equal", power, x), whole, estimate);
}

static const char *const direct_operators[TG_SYM_WHERE + 1] = {
    [TG_SYM_ADD] = "Add",     [TG_SYM_MUL] = "Mul",        [TG_SYM_MIN] = "Min",
    [TG_SYM_MAX] = "Max",     [TG_SYM_AND] = "And",        [TG_SYM_OR] = "Or",
    [TG_SYM_POW] = "Pow",     [TG_SYM_TRUE_DIV] = "Div",   [TG_SYM_LT] = "Less",
    [TG_SYM_NOT] = "Not",     [TG_SYM_LE] = "LessOrEqual", [TG_SYM_ABS] = "Abs",
    [TG_SYM_FLOOR] = "Floor", [TG_SYM_CEIL] = "Ceil",      [TG_SYM_ROUND] = "Round",
    [TG_SYM_SQRT] = "Sqrt",   [TG_SYM_EXP] = "Exp",        [TG_SYM_LOG] = "Log",
    [TG_SYM_SIN] = "Sin",     [TG_SYM_COS] = "Cos",        [TG_SYM_TANH] = "Tanh"};

/* The result may still need a cast. */
static tg_value *apply(tg_lower *lower, tg_sym sym)
{
    if (sym->op == TG_SYM_SYMBOL)
        return read_symbol(lower, sym);
    if (sym->op == TG_SYM_ADD && sym->kind == TG_NUMBER_INT)
        return add_integers(lower, sym);
    tg_value *a = tg_onnx_compute(lower, sym->operands[0]);
    tg_value *b = sym->count > 1 ? tg_onnx_compute(lower, sym->operands[1]) : NULL;
    switch (sym->op) {
    case TG_SYM_FLOOR_DIV:
        return floor_divide(lower, sym, a, b);
    case TG_SYM_MOD:
        return modulo(lower, a, b);
    case TG_SYM_EQ:
        return tg_onnx_same_number(lower, a, b);
    case TG_SYM_NE:
        return TG_ONNX(lower, "Not", tg_onnx_same_number(lower, a, b));
    case TG_SYM_TO_FLOAT:
    case TG_SYM_TRUNC:
        return a;
    case TG_SYM_LOG2:
        return logarithm(lower, a, 2);
    case TG_SYM_LOG10:
        return logarithm(lower, a, 10);
    case TG_SYM_TAN: /* ONNX Runtime's Tan is for float32 only */
        return TG_ONNX(lower, "Div", TG_ONNX(lower, "Sin", a), TG_ONNX(lower, "Cos", a));
    case TG_SYM_WHERE:
        return TG_ONNX(lower, "Where", a, b, tg_onnx_compute(lower, sym->operands[2]));
    default:
        return b ? fold_operands(lower, direct_operators[sym->op], sym)
                 : TG_ONNX(lower, direct_operators[sym->op], a);
    }
}

tg_value *tg_onnx_compute(tg_lower *lower, tg_sym sym)
{
    tg_onnx_builder *builder = lower->builder;
    tg_number constant;
    if (tg_onnx_is_settled(lower, sym, &constant))
        return tg_onnx_exact(lower, tg_onnx_number_dtype(sym), constant, 0);
    tg_value *value = tg_map_get(&builder->numbers, sym);
    if (value && tg_onnx_is_visible(lower, value))
        return value;
    bool was_computing = builder->is_computing_size;
    builder->is_computing_size = true;
    value = tg_onnx_cast(lower, apply(lower, sym), tg_onnx_number_dtype(sym));
    builder->is_computing_size = was_computing;
    tg_map_put(builder->arena, &builder->numbers, sym, value);
    return value;
}

tg_value *tg_onnx_number(tg_lower *lower, tg_sym number, tg_dtype dtype)
{
    dtype = dtype ? dtype : tg_onnx_number_dtype(number);
    tg_number constant;
    if (tg_onnx_is_settled(lower, number, &constant))
        return tg_onnx_exact(lower, dtype, constant, 0);
    tg_value *value = tg_onnx_compute(lower, number);
    tg_onnx_begin_size_arithmetic(lower);
    value = tg_onnx_cast(lower, value->type.rank ? tg_onnx_squeeze(lower, value, 0) : value, dtype);
    tg_onnx_end_size_arithmetic(lower);
    return value;
}

static tg_value *constant_run(tg_lower *lower, const tg_sym *sizes, size_t count, size_t *taken)
{
    int64_t *ints = TG_ARRAY(lower->arena, int64_t, count);
    tg_number number;
    for (*taken = 0; *taken < count && tg_onnx_is_settled(lower, sizes[*taken], &number); ++*taken)
        ints[*taken] = number.kind == TG_NUMBER_FLOAT ? (int64_t)number.f : number.i;
    return tg_onnx_ints(lower, ints, *taken);
}

/* One vector for as many of the first sizes as a single node or constant can give. */
static tg_value *next_run(tg_lower *lower, const tg_sym *sizes, size_t count, size_t *taken)
{
    tg_number number;
    if (tg_onnx_is_settled(lower, sizes[0], &number))
        return constant_run(lower, sizes, count, taken);
    *taken = 1;
    const tg_binding *binding = tg_onnx_binding(lower, sizes[0]);
    if (binding && binding->axis >= 0) {
        const tg_type *type = &binding->value->type;
        int end = binding->axis + 1;
        for (; *taken < count && end < type->rank && type->sizes[end] == sizes[*taken]; end++)
            ++*taken;
        if (*taken == count)
            return tg_onnx_shape(lower, binding->value, binding->axis, end);
        /* Single sizes are shared far more often than runs of them. */
        *taken = 1;
    }
    tg_value *size = tg_onnx_cast(lower, tg_onnx_compute(lower, sizes[0]), TG_I64);
    return size->type.rank ? size : tg_onnx_unsqueeze(lower, size, 0);
}

tg_value *tg_onnx_sizes(tg_lower *lower, const tg_sym *sizes, size_t count)
{
    if (!count)
        return tg_onnx_ints(lower, NULL, 0);
    tg_onnx_begin_size_arithmetic(lower);
    tg_value **parts = TG_ARRAY(lower->arena, tg_value *, count);
    size_t part_count = 0;
    for (size_t done = 0, taken = 0; done < count; done += taken)
        parts[part_count++] = next_run(lower, sizes + done, count - done, &taken);
    tg_value *joined = tg_onnx_concat(lower, 0, (tg_onnx_values){parts, part_count});
    tg_onnx_end_size_arithmetic(lower);
    return declare_vector(lower, joined, count);
}
