/* Python's arithmetic on 64-bit numbers, and the values of expressions. */
#include <math.h>

#include "base/overflow.h"
#include "ir/sym/internal.h"

int64_t tg_floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

int64_t tg_floor_mod(int64_t a, int64_t b)
{
    int64_t rest = b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

int64_t tg_gcd(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

static bool integer_power(int64_t base, int64_t exponent, int64_t *out)
{
    *out = 1;
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2 == 1 && tg_multiply_overflows(*out, base, out))
            return false;
        if (exponent > 1 && tg_multiply_overflows(base, base, &base))
            return false;
    }
    return exponent == 0;
}

static bool apply_to_integers(tg_sym_op op, int64_t a, int64_t b, int64_t *out)
{
    switch (op) {
    case TG_SYM_ADD:
        return !tg_add_overflows(a, b, out);
    case TG_SYM_MUL:
        return !tg_multiply_overflows(a, b, out);
    case TG_SYM_MIN:
    case TG_SYM_AND:
        *out = b < a ? b : a;
        return true;
    case TG_SYM_MAX:
    case TG_SYM_OR:
        *out = b > a ? b : a;
        return true;
    case TG_SYM_FLOOR_DIV:
        if (b == 0 || (a == INT64_MIN && b == -1))
            return false;
        *out = tg_floor_div(a, b);
        return true;
    case TG_SYM_MOD:
        *out = b == 0 ? 0 : tg_floor_mod(a, b);
        return b != 0;
    case TG_SYM_POW:
        return integer_power(a, b, out);
    case TG_SYM_NOT:
        *out = !a;
        return true;
    case TG_SYM_ABS:
        return !tg_multiply_overflows(a, a < 0 ? -1 : 1, out);
    default:
        return false;
    }
}

static double float_mod(double a, double b)
{
    double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Not floor(a / b): 1 // 0.1 is 9, to agree with the remainder. */
static double float_floor_div(double a, double b)
{
    double rest = fmod(a, b);
    double quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    if (quotient == 0)
        return copysign(0, a / b);
    double whole = floor(quotient);
    return quotient - whole > 0.5 ? whole + 1 : whole;
}

/* Python raises where libm makes a NaN or an infinity out of better operands. */
static bool apply_function(tg_sym_op op, double a, double b, double *out)
{
    /* Not static: to MSVC, the address of a function that it can inline is no constant. */
    double (*const functions[TG_SYM_WHERE + 1])(double) = {
        [TG_SYM_ABS] = fabs,  [TG_SYM_SQRT] = sqrt,   [TG_SYM_EXP] = exp, [TG_SYM_LOG] = log,
        [TG_SYM_LOG2] = log2, [TG_SYM_LOG10] = log10, [TG_SYM_SIN] = sin, [TG_SYM_COS] = cos,
        [TG_SYM_TAN] = tan,   [TG_SYM_TANH] = tanh};
    if (op == TG_SYM_POW) {
        *out = pow(a, b);
    } else if (functions[op]) {
        *out = functions[op](a);
        b = a;
    } else {
        return false;
    }
    if (isnan(*out))
        return isnan(a) || isnan(b);
    return isfinite(*out) || !isfinite(a) || !isfinite(b);
}

static bool apply_to_floats(tg_sym_op op, double a, double b, double *out)
{
    if (b == 0 && (op == TG_SYM_TRUE_DIV || op == TG_SYM_FLOOR_DIV || op == TG_SYM_MOD))
        return false;
    switch (op) {
    case TG_SYM_ADD:
        *out = a + b;
        return true;
    case TG_SYM_MUL:
        *out = a * b;
        return true;
    case TG_SYM_MIN:
        *out = b < a ? b : a;
        return true;
    case TG_SYM_MAX:
        *out = b > a ? b : a;
        return true;
    case TG_SYM_TRUE_DIV:
        *out = a / b;
        return true;
    case TG_SYM_FLOOR_DIV:
        *out = float_floor_div(a, b);
        return true;
    case TG_SYM_MOD:
        *out = float_mod(a, b);
        return true;
    default:
        return apply_function(op, a, b, out);
    }
}

static bool round_to_integer(tg_sym_op op, double a, int64_t *out)
{
    double whole = op == TG_SYM_FLOOR   ? floor(a)
                   : op == TG_SYM_CEIL  ? ceil(a)
                   : op == TG_SYM_TRUNC ? trunc(a)
                                        : a - remainder(a, 1);
    if (!(whole >= -0x1p63 && whole < 0x1p63))
        return false;
    *out = (int64_t)whole;
    return true;
}

static bool compare(tg_sym_op op, tg_number a, tg_number b)
{
    bool less = a.kind == TG_NUMBER_FLOAT ? a.f < b.f : a.i < b.i;
    bool equal = a.kind == TG_NUMBER_FLOAT ? a.f == b.f : a.i == b.i;
    if (op == TG_SYM_EQ || op == TG_SYM_NE)
        return equal == (op == TG_SYM_EQ);
    return less || (equal && op == TG_SYM_LE);
}

bool tg_number_apply(tg_sym_op op, tg_number a, tg_number b, tg_number *out)
{
    *out = (tg_number){.kind = a.kind};
    if (tg_sym_op_compares(op)) {
        *out = (tg_number){.kind = TG_NUMBER_BOOL, .i = compare(op, a, b)};
        return true;
    }
    if (op == TG_SYM_TO_FLOAT) {
        *out = (tg_number){.kind = TG_NUMBER_FLOAT, .f = tg_number_as_double(a)};
        return true;
    }
    if (a.kind != TG_NUMBER_FLOAT)
        return apply_to_integers(op, a.i, b.i, &out->i);
    if (!tg_sym_op_rounds(op))
        return apply_to_floats(op, a.f, b.f, &out->f);
    out->kind = TG_NUMBER_INT;
    return round_to_integer(op, a.f, &out->i);
}

/* The operands are sorted, so any of them may be the one that Python would have stopped at. */
static bool apply_connective(tg_sym sym, tg_operand_value *value_of, void *state, tg_number *out)
{
    bool all_have_values = true;
    for (size_t i = 0; i < sym->count; i++) {
        if (!value_of(state, sym->operands[i], out))
            all_have_values = false;
        else if (out->i == (sym->op == TG_SYM_OR))
            return true;
    }
    return all_have_values;
}

bool tg_sym_apply(tg_sym sym, tg_operand_value *value_of, void *state, tg_number *out)
{
    if (sym->op == TG_SYM_AND || sym->op == TG_SYM_OR)
        return apply_connective(sym, value_of, state, out);
    if (!value_of(state, sym->operands[0], out))
        return false;
    if (sym->op == TG_SYM_WHERE)
        return value_of(state, sym->operands[out->i ? 1 : 2], out);
    if (sym->count == 1)
        return tg_number_apply(sym->op, *out, *out, out);
    for (size_t i = 1; i < sym->count; i++) {
        tg_number next;
        if (!value_of(state, sym->operands[i], &next) || !tg_number_apply(sym->op, *out, next, out))
            return false;
    }
    return true;
}

/* An expression that had no value is tried again only once another symbol is bound. The map counts
 * bindings under a key of its own, and notes that count with each failure. */
enum { VALUE, FAILED_AT, BINDINGS };

static size_t bindings_made(const tg_env *env)
{
    const tg_map_entry *entry = tg_map_find(&env->values, NULL, BINDINGS);
    return entry ? entry->number : 0;
}

static void remember(tg_env *env, tg_sym sym, tg_number value)
{
    tg_map_put(env->arena, &env->values, sym, TG_COPY(env->arena, tg_number, &value, 1));
}

void tg_env_bind(tg_env *env, tg_sym symbol, tg_number value)
{
    if (symbol->kind == TG_NUMBER_FLOAT)
        value = (tg_number){.kind = TG_NUMBER_FLOAT, .f = tg_number_as_double(value)};
    else if (value.kind == TG_NUMBER_BOOL)
        value.kind = symbol->kind;
    remember(env, symbol, value);
    tg_map_insert(env->arena, &env->values, NULL, BINDINGS)->number++;
}

static const tg_number *known_value(const tg_env *env, tg_sym sym)
{
    const tg_number *known = NULL;
    for (; env && !known; env = env->outer)
        known = tg_map_get(&env->values, sym);
    return known;
}

bool tg_env_is_bound(const tg_env *env, tg_sym symbol)
{
    return known_value(env, symbol) != NULL;
}

static bool value_in_env(void *env, tg_sym operand, tg_number *out)
{
    return tg_env_eval(env, operand, out);
}

bool tg_env_eval(tg_env *env, tg_sym sym, tg_number *out)
{
    const tg_number *known = tg_sym_is_constant(sym) ? &sym->hint : known_value(env, sym);
    if (known) {
        *out = *known;
        return true;
    }
    const tg_map_entry *failure = tg_map_find(&env->values, sym, FAILED_AT);
    if (sym->op == TG_SYM_SYMBOL || (failure && failure->number == bindings_made(env)))
        return false;
    if (tg_sym_apply(sym, value_in_env, env, out)) {
        remember(env, sym, *out);
        return true;
    }
    size_t bindings = bindings_made(env);
    tg_map_insert(env->arena, &env->values, sym, FAILED_AT)->number = bindings;
    return false;
}
