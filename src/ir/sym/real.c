/* Floats. Their operations round, so they are kept as written, unless an integer form is exact.
 *
 * "Exact" takes sizes and int arguments to be far below 2^53, where a double starts to skip
 * integers. An integer read from a tensor, which may be a hash or a time, gets no such credit. */
#include <math.h>

#include "ir/sym/internal.h"

/* A constant counts as exact if it is a multiple of 1 / MAX_SCALE, and at most MAX_SCALE. */
enum { MAX_SCALE = 1024, MAX_LEVELS = 3 };

/* A float that is exactly `top / bottom`, a power of two. `top` is NULL for any other. */
typedef struct ratio {
    tg_sym top;
    int64_t bottom;
} ratio;

static tg_sym times(tg_context *ctx, tg_sym a, int64_t b)
{
    return tg_sym_combine(ctx, TG_SYM_MUL, a, tg_sym_int(ctx, b));
}

static ratio constant_ratio(tg_context *ctx, double value)
{
    for (int64_t bottom = 1; bottom <= MAX_SCALE && fabs(value) <= MAX_SCALE; bottom *= 2) {
        double top = value * (double)bottom;
        if (top == floor(top))
            return (ratio){tg_sym_int(ctx, (int64_t)top), bottom};
    }
    return (ratio){0};
}

static bool converts_exactly(tg_sym integer)
{
    return !(integer->sources & TG_FROM_DATA) ||
           (integer->range.low > -(INT64_C(1) << 32) && integer->range.high < INT64_C(1) << 32);
}

static bool is_power_of_two(tg_sym sym)
{
    return tg_sym_is_constant(sym) && sym->hint.i > 0 && (sym->hint.i & (sym->hint.i - 1)) == 0;
}

static ratio combine_ratios(tg_context *ctx, tg_sym_op op, ratio a, ratio b)
{
    if (op == TG_SYM_ADD) {
        int64_t bottom = a.bottom > b.bottom ? a.bottom : b.bottom;
        return (ratio){tg_sym_combine(ctx, op, times(ctx, a.top, bottom / a.bottom),
                                      times(ctx, b.top, bottom / b.bottom)),
                       bottom};
    }
    if (op == TG_SYM_MUL && (tg_sym_is_constant(a.top) || tg_sym_is_constant(b.top)))
        return (ratio){tg_sym_combine(ctx, op, a.top, b.top), a.bottom * b.bottom};
    if (op == TG_SYM_TRUE_DIV && is_power_of_two(b.top) && b.top->hint.i <= MAX_SCALE)
        return (ratio){times(ctx, a.top, b.bottom), a.bottom * b.top->hint.i};
    return (ratio){0};
}

/* Large coefficients would use up the room between real sizes and 2^53. */
static bool is_modest(tg_context *ctx, ratio value)
{
    tg_poly poly = tg_poly_of(ctx, value.top);
    int64_t limit = (int64_t)MAX_SCALE * MAX_SCALE;
    for (size_t i = 0; i < poly.count; i++)
        if (poly.terms[i].coefficient > limit || poly.terms[i].coefficient < -limit)
            return false;
    return !poly.overflowed && value.bottom <= MAX_SCALE && poly.constant <= INT32_MAX &&
           poly.constant >= INT32_MIN;
}

static ratio ratio_of(tg_context *ctx, tg_sym sym, int levels)
{
    ratio value = {0};
    if (tg_sym_is_constant(sym))
        return constant_ratio(ctx, sym->hint.f);
    if (sym->op == TG_SYM_TO_FLOAT && converts_exactly(sym->operands[0])) {
        value = (ratio){sym->operands[0], 1};
    } else if (sym->count == 2 && levels > 0) {
        ratio a = ratio_of(ctx, sym->operands[0], levels - 1);
        ratio b = ratio_of(ctx, sym->operands[1], levels - 1);
        if (a.top && b.top)
            value = combine_ratios(ctx, sym->op, a, b);
    }
    return value.top && is_modest(ctx, value) ? value : (ratio){0};
}

/* Rounding never carries a quotient of such integers across a whole number. */
static tg_sym round_quotient(tg_context *ctx, tg_sym_op op, tg_sym top, tg_sym bottom)
{
    if (tg_sym_is(bottom, 1))
        return top;
    if (op == TG_SYM_CEIL)
        return times(ctx, tg_sym_combine(ctx, TG_SYM_FLOOR_DIV, times(ctx, top, -1), bottom), -1);
    if (op == TG_SYM_FLOOR || (op == TG_SYM_TRUNC && top->range.low >= 0 && bottom->range.low >= 0))
        return tg_sym_combine(ctx, TG_SYM_FLOOR_DIV, top, bottom);
    return NULL;
}

tg_sym tg_simplify_rounding(tg_context *ctx, tg_sym_op op, tg_sym a)
{
    bool divides = a->op == TG_SYM_TRUE_DIV || a->op == TG_SYM_FLOOR_DIV;
    ratio top = ratio_of(ctx, divides ? a->operands[0] : a, MAX_LEVELS);
    ratio bottom =
        divides ? ratio_of(ctx, a->operands[1], MAX_LEVELS) : (ratio){tg_sym_int(ctx, 1), 1};
    tg_sym exact = NULL;
    if (top.top && bottom.top)
        exact =
            round_quotient(ctx, a->op == TG_SYM_FLOOR_DIV ? TG_SYM_FLOOR : op,
                           times(ctx, top.top, bottom.bottom), times(ctx, bottom.top, top.bottom));
    return exact ? exact : tg_sym_node(ctx, op, &a, 1);
}

static bool is_float(tg_sym sym, double value)
{
    return tg_sym_is_constant(sym) && sym->hint.f == value;
}

tg_sym tg_simplify_float(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b)
{
    if (tg_sym_op_compares(op)) {
        ratio left = ratio_of(ctx, a, MAX_LEVELS), right = ratio_of(ctx, b, MAX_LEVELS);
        if (left.top && right.top)
            return tg_sym_combine(ctx, op, times(ctx, left.top, right.bottom),
                                  times(ctx, right.top, left.bottom));
    }
    if ((op == TG_SYM_MUL || op == TG_SYM_TRUE_DIV || op == TG_SYM_POW) && is_float(b, 1))
        return a;
    if ((op == TG_SYM_MUL && is_float(a, 1)) || ((op == TG_SYM_MIN || op == TG_SYM_MAX) && a == b))
        return b;
    return tg_sym_pair(ctx, op, a, b);
}
