/* The constructors: they promote, fold constants, and remember what the simplifier answered. */
#include "ir/sym/internal.h"

enum { OP_BITS = 6, MAX_EXPANDED_POWER = 4 };

static tg_sym convert(tg_context *ctx, tg_sym sym, tg_number_kind kind)
{
    if (sym->kind == kind)
        return sym;
    if (kind == TG_NUMBER_BOOL)
        return tg_sym_combine(ctx, TG_SYM_NE, sym, tg_sym_int(ctx, 0));
    if (sym->kind == TG_NUMBER_BOOL)
        sym = tg_simplify_where(ctx, sym, tg_sym_int(ctx, 1), tg_sym_int(ctx, 0));
    if (kind == TG_NUMBER_INT)
        return sym;
    return tg_sym_is_constant(sym) ? tg_sym_float(ctx, (double)sym->hint.i)
                                   : tg_sym_node(ctx, TG_SYM_TO_FLOAT, &sym, 1);
}

static tg_number_kind wider(tg_number_kind a, tg_number_kind b)
{
    return a > b ? a : b;
}

/* The kind that `op` wants its operands in. */
static tg_number_kind operand_kind(tg_sym_op op, tg_sym a, tg_sym b)
{
    if (op == TG_SYM_AND || op == TG_SYM_OR || op == TG_SYM_NOT)
        return TG_NUMBER_BOOL;
    if (op == TG_SYM_TRUE_DIV || op == TG_SYM_TO_FLOAT || op >= TG_SYM_SQRT ||
        (op == TG_SYM_POW && b->range.high < 0))
        return TG_NUMBER_FLOAT;
    return wider(TG_NUMBER_INT, wider(a->kind, b->kind));
}

static tg_sym simplify_unary(tg_context *ctx, tg_sym_op op, tg_sym a)
{
    if (op == TG_SYM_NOT)
        return tg_simplify_not(ctx, a);
    if (tg_sym_op_rounds(op))
        return tg_simplify_rounding(ctx, op, a);
    if (op == TG_SYM_ABS && a->kind == TG_NUMBER_INT) {
        tg_sym zero = tg_sym_int(ctx, 0);
        if (tg_prove_at_most(ctx, zero, a, (tg_bounds){0}))
            return a;
        if (tg_prove_at_most(ctx, a, zero, (tg_bounds){0}))
            return tg_simplify_mul(ctx, tg_sym_int(ctx, -1), a);
    }
    return tg_sym_node(ctx, op, &a, 1);
}

static tg_sym simplify_power(tg_context *ctx, tg_sym base, tg_sym exponent)
{
    if (!tg_sym_is_constant(exponent) || exponent->hint.i > MAX_EXPANDED_POWER)
        return tg_sym_pair(ctx, TG_SYM_POW, base, exponent);
    tg_sym power = tg_sym_int(ctx, 1);
    for (int64_t i = 0; i < exponent->hint.i; i++)
        power = tg_simplify_mul(ctx, power, base);
    return power;
}

static tg_sym simplify_binary(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b)
{
    if (a->kind == TG_NUMBER_FLOAT)
        return tg_simplify_float(ctx, op, a, b);
    switch (op) {
    case TG_SYM_ADD:
        return tg_simplify_add(ctx, a, b);
    case TG_SYM_MUL:
        return tg_simplify_mul(ctx, a, b);
    case TG_SYM_MIN:
    case TG_SYM_MAX:
        return tg_simplify_extremum(ctx, op, a, b);
    case TG_SYM_AND:
    case TG_SYM_OR:
        return tg_simplify_connective(ctx, op, a, b);
    case TG_SYM_FLOOR_DIV:
        return tg_simplify_floor_div(ctx, a, b);
    case TG_SYM_MOD:
        return tg_simplify_mod(ctx, a, b);
    case TG_SYM_POW:
        return simplify_power(ctx, a, b);
    default:
        return tg_simplify_comparison(ctx, op, a, b);
    }
}

static bool divides_by_zero(tg_sym_op op, tg_sym divisor)
{
    return (op == TG_SYM_FLOOR_DIV || op == TG_SYM_MOD || op == TG_SYM_TRUE_DIV) &&
           tg_sym_is_constant(divisor) && tg_number_as_double(divisor->hint) == 0;
}

tg_sym tg_sym_combine(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b)
{
    size_t count = b ? 2 : 1;
    tg_number_kind kind = operand_kind(op, a, b ? b : a);
    a = convert(ctx, a, kind);
    b = b ? convert(ctx, b, kind) : a;
    if (op == TG_SYM_TO_FLOAT || (tg_sym_op_rounds(op) && kind == TG_NUMBER_INT))
        return a;

    tg_number folded;
    bool is_constant = tg_sym_is_constant(a) && tg_sym_is_constant(b);
    if (is_constant && tg_number_apply(op, a->hint, b->hint, &folded))
        return tg_sym_constant(ctx, folded);
    if (is_constant || divides_by_zero(op, b))
        return tg_sym_node(ctx, op, (tg_sym[]){a, b}, count);

    uintptr_t tag = (uintptr_t)b->id << OP_BITS | op;
    const tg_map_entry *known = tg_map_find(tg_sym_memo(ctx), a, tag);
    if (known)
        return known->constant;
    tg_sym result = count == 2 ? simplify_binary(ctx, op, a, b) : simplify_unary(ctx, op, a);
    tg_map_insert(ctx->arena, tg_sym_memo(ctx), a, tag)->constant = result;
    return result;
}

/* `sym` is an operation on constants that did not fold. */
static _Noreturn void refuse_constant(tg_context *ctx, tg_sym sym)
{
    const char *text = tg_sym_text(ctx->arena, sym);
    if (sym->kind == TG_NUMBER_INT)
        tg_fail(ctx, TG_LIMIT, "%s does not fit a 64-bit integer", text);
    tg_fail(ctx, TG_INVALID, "%s has no finite real value", text);
}

tg_sym tg_sym_unary(tg_context *ctx, tg_sym_op op, tg_sym a)
{
    if (op < TG_SYM_NOT || op >= TG_SYM_WHERE)
        tg_fail(ctx, TG_INVALID, "symbolic operation %d does not take one operand", (int)op);
    tg_sym result = tg_sym_combine(ctx, op, a, NULL);
    if (tg_sym_is_constant(a) && !tg_sym_is_constant(result))
        refuse_constant(ctx, result);
    return result;
}

tg_sym tg_sym_binary(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b)
{
    if (op < TG_SYM_ADD || op >= TG_SYM_NOT)
        tg_fail(ctx, TG_INVALID, "symbolic operation %d does not take two operands", (int)op);
    if ((op == TG_SYM_AND || op == TG_SYM_OR) && wider(a->kind, b->kind) != TG_NUMBER_BOOL)
        tg_fail(ctx, TG_INVALID, "`and` and `or` take conditions, but one operand is a number");
    if (divides_by_zero(op, b))
        tg_fail(ctx, TG_INVALID, "division by zero");
    tg_sym result = tg_sym_combine(ctx, op, a, b);
    if (tg_sym_is_constant(a) && tg_sym_is_constant(b) && !tg_sym_is_constant(result))
        refuse_constant(ctx, result);
    return result;
}

tg_sym tg_sym_where(tg_context *ctx, tg_sym condition, tg_sym then, tg_sym otherwise)
{
    tg_number_kind kind = wider(then->kind, otherwise->kind);
    condition = convert(ctx, condition, TG_NUMBER_BOOL);
    then = convert(ctx, then, kind);
    return tg_simplify_where(ctx, condition, then, convert(ctx, otherwise, kind));
}

#define DEFINE_BINARY(name, op)                                                                    \
    tg_sym name(tg_context *ctx, tg_sym a, tg_sym b)                                               \
    {                                                                                              \
        return tg_sym_binary(ctx, op, a, b);                                                       \
    }

DEFINE_BINARY(tg_sym_add, TG_SYM_ADD)
DEFINE_BINARY(tg_sym_mul, TG_SYM_MUL)
DEFINE_BINARY(tg_sym_floor_div, TG_SYM_FLOOR_DIV)
DEFINE_BINARY(tg_sym_mod, TG_SYM_MOD)
DEFINE_BINARY(tg_sym_min, TG_SYM_MIN)
DEFINE_BINARY(tg_sym_max, TG_SYM_MAX)
DEFINE_BINARY(tg_sym_eq, TG_SYM_EQ)
DEFINE_BINARY(tg_sym_ne, TG_SYM_NE)
DEFINE_BINARY(tg_sym_lt, TG_SYM_LT)
DEFINE_BINARY(tg_sym_le, TG_SYM_LE)
DEFINE_BINARY(tg_sym_and, TG_SYM_AND)
DEFINE_BINARY(tg_sym_or, TG_SYM_OR)

tg_sym tg_sym_not(tg_context *ctx, tg_sym a)
{
    return tg_sym_unary(ctx, TG_SYM_NOT, a);
}

tg_sym tg_sym_neg(tg_context *ctx, tg_sym a)
{
    return tg_sym_mul(ctx, tg_sym_int(ctx, -1), a);
}

tg_sym tg_sym_sub(tg_context *ctx, tg_sym a, tg_sym b)
{
    /* Promoted first: the negation of the integer 0 is not -0.0. */
    return tg_sym_add(ctx, a, tg_sym_neg(ctx, convert(ctx, b, wider(a->kind, b->kind))));
}

tg_sym tg_sym_ceil_div(tg_context *ctx, tg_sym a, tg_sym b)
{
    /* Not `(a + b - 1) // b`, which overflows for the step of a slice such as `[::sys.maxsize]`. */
    tg_sym one = tg_sym_int(ctx, 1);
    return tg_sym_add(ctx, tg_sym_floor_div(ctx, tg_sym_sub(ctx, a, one), b), one);
}

tg_sym tg_sym_product(tg_context *ctx, const tg_sym *factors, size_t count)
{
    tg_sym product = count > 0 ? factors[0] : tg_sym_int(ctx, 1);
    for (size_t i = 1; i < count; i++)
        product = tg_sym_mul(ctx, product, factors[i]);
    return product;
}

/* Whether `size` is the result of a broadcast with `part`. */
static bool was_broadcast_with(tg_sym size, tg_sym part)
{
    if (size->op != TG_SYM_WHERE)
        return false;
    tg_sym test = size->operands[0];
    return test->op == TG_SYM_EQ && test->operands[0] == size->operands[2] &&
           tg_sym_is(test->operands[1], 1) &&
           (part == size->operands[1] || part == size->operands[2]);
}

tg_sym tg_sym_broadcast(tg_context *ctx, tg_sym a, tg_sym b)
{
    if (a == b || tg_sym_is(b, 1))
        return a;
    if (tg_sym_is(a, 1) || tg_sym_is_constant(b))
        return b;
    if (tg_sym_is_constant(a))
        return a;
    /* The result must not depend on the order, and tests the simpler of the two. */
    if (a->depth != b->depth ? a->depth > b->depth : tg_sym_order(a, b) > 0)
        return tg_sym_broadcast(ctx, b, a);
    if (a->range.low >= 1 && b->range.low >= 1)
        return tg_sym_max(ctx, a, b);
    if (b == tg_sym_max(ctx, a, tg_sym_int(ctx, 0))) /* no size is negative */
        return a;
    if (was_broadcast_with(b, a))
        return b;
    return tg_sym_where(ctx, tg_sym_eq(ctx, a, tg_sym_int(ctx, 1)), b, a);
}
