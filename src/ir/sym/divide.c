/* Integer division and remainder, which round down.
 *
 * In normal form, `x // d` and `x % d` have no factor common to `x` and `d`, no multiple of `d`
 * in `x`, and a constant term from 0 to `d - 1`. The first term of a dividend is positive, so that
 * `-(-n // 4)` and `(n - 1) // 4 + 1` are both `(n + 3) // 4`. */
#include "ir/sym/internal.h"

#include <assert.h>

#include "base/overflow.h"

/* Rewrites that could go on with the depth of an operand stop after this many. */
enum { MAX_ROUNDS = 32 };

/* The two sides of a division, and what was cancelled from both. */
typedef struct fraction {
    tg_sym top, bottom, common;
} fraction;

int64_t tg_constant_divisor(tg_sym sym, tg_sym_op op)
{
    if (sym->op != op || !tg_sym_is_constant(sym->operands[1]) || sym->operands[1]->hint.i < 0)
        return 0;
    return sym->operands[1]->hint.i;
}

static bool is_zero(const tg_poly *poly)
{
    return !poly->overflowed && poly->count == 0 && poly->constant == 0;
}

/* Long division: leaves the remainder in `poly`, and returns the quotient. */
static tg_poly take_multiples(tg_poly *poly, tg_sym divisor)
{
    tg_context *ctx = poly->ctx;
    tg_term lead = tg_term_of(ctx, divisor->op == TG_SYM_ADD ? divisor->operands[0] : divisor);
    tg_poly quotient = {.ctx = ctx};
    for (size_t i = 0, rounds = 0; i < poly->count && rounds < MAX_ROUNDS;) {
        tg_term term = poly->terms[i];
        tg_sym rest = tg_monomial_quotient(ctx, term.monomial, lead.monomial);
        if (!rest || lead.coefficient == 0 || term.coefficient % lead.coefficient != 0) {
            i++;
            continue;
        }
        int64_t times = term.coefficient / lead.coefficient;
        tg_poly_add(&quotient, rest, times);
        tg_poly_add_product(poly, divisor, (tg_term){-times, rest});
        rounds++;
    }
    poly->overflowed |= quotient.overflowed;
    return quotient;
}

/* What divides the whole of `poly`, its constant too. */
static tg_term whole_content(const tg_poly *poly)
{
    tg_term content = tg_poly_content(poly);
    if (poly->constant == 0)
        return content;
    return (tg_term){tg_gcd(poly->count > 0 ? content.coefficient : 0, poly->constant),
                     tg_sym_int(poly->ctx, 1)};
}

static tg_sym term_sym(tg_context *ctx, tg_term term)
{
    return tg_simplify_mul(ctx, tg_sym_int(ctx, term.coefficient), term.monomial);
}

/* Cancels a sum, as in `(a * b + b) // (2 * a + 2)`. */
static void cancel_sum(tg_context *ctx, fraction *parts)
{
    tg_poly top = tg_poly_of(ctx, parts->top), bottom = tg_poly_of(ctx, parts->bottom);
    tg_term content = whole_content(&bottom);
    tg_poly_divide(&bottom, content);
    tg_sym sum = tg_poly_sym(&bottom);
    if (!sum || tg_sym_is_constant(sum))
        return;
    tg_poly quotient = take_multiples(&top, sum);
    if (!is_zero(&top)) {
        /* It may still be a factor that was too large to multiply out. */
        quotient = tg_poly_of(ctx, parts->top);
        if (quotient.constant != 0)
            return;
        tg_poly_divide(&quotient, (tg_term){1, sum});
    }
    if (!quotient.overflowed)
        *parts = (fraction){tg_poly_sym(&quotient), term_sym(ctx, content), sum};
}

static fraction cancel(tg_context *ctx, tg_sym a, tg_sym b)
{
    fraction parts = {a, b, tg_sym_int(ctx, 1)};
    if (b->op == TG_SYM_ADD)
        cancel_sum(ctx, &parts);
    tg_poly top = tg_poly_of(ctx, parts.top), bottom = tg_poly_of(ctx, parts.bottom);
    tg_term above = whole_content(&top), below = whole_content(&bottom);
    tg_term common = {tg_gcd(above.coefficient, below.coefficient),
                      tg_monomial_common(ctx, above.monomial, below.monomial)};
    if ((bottom.count > 0 ? bottom.terms[0].coefficient : bottom.constant) < 0)
        common.coefficient = -common.coefficient;
    tg_poly_divide(&top, common);
    tg_poly_divide(&bottom, common);
    if (top.overflowed || bottom.overflowed)
        return parts;
    return (fraction){tg_poly_sym(&top), tg_poly_sym(&bottom),
                      tg_simplify_mul(ctx, parts.common, term_sym(ctx, common))};
}

/* Whether `0 <= a < b`. */
static bool is_reduced(tg_context *ctx, tg_sym a, tg_sym b)
{
    tg_poly value = tg_poly_of(ctx, a), excess = tg_poly_difference(ctx, a, b);
    return tg_prove_negative(&excess, (tg_bounds){0}) &&
           tg_prove_not_negative(&value, (tg_bounds){0});
}

/* `whole + sign * (top // divisor)`, as it is being simplified. */
typedef struct division {
    tg_poly whole, top;
    int64_t sign, divisor;
} division;

static void move_out_multiples(division *self)
{
    assert(self->divisor > 0);
    tg_poly *top = &self->top;
    for (size_t i = top->count; i-- > 0;) {
        if (top->terms[i].coefficient % self->divisor != 0)
            continue;
        tg_term term = tg_poly_remove(top, i);
        term.coefficient = self->sign * (term.coefficient / self->divisor);
        tg_poly_add_term(&self->whole, term);
    }
    tg_poly_add_constant(&self->whole, self->sign * tg_floor_div(top->constant, self->divisor));
    top->constant = tg_floor_mod(top->constant, self->divisor);
}

/* `(x // a + y) // d` is `(x + a * y) // (a * d)`. */
static bool merge_inner_division(division *self)
{
    tg_poly *top = &self->top;
    for (size_t i = 0; i < top->count; i++) {
        tg_term term = top->terms[i];
        int64_t inner = tg_constant_divisor(term.monomial, TG_SYM_FLOOR_DIV), divisor;
        if (inner == 0 || (term.coefficient != 1 && term.coefficient != -1) ||
            tg_multiply_overflows(inner, self->divisor, &divisor) || divisor > INT32_MAX)
            continue;
        tg_poly_remove(top, i);
        tg_poly_scale(top, inner);
        tg_poly_add(top, term.monomial->operands[0], term.coefficient);
        tg_poly_add_constant(top, term.coefficient < 0 ? inner - 1 : 0);
        self->divisor = divisor;
        return true;
    }
    return false;
}

static bool step_division(division *self)
{
    tg_poly *top = &self->top;
    move_out_multiples(self);
    if (top->count == 0)
        return false;
    int64_t common = tg_gcd(tg_poly_content(top).coefficient, self->divisor);
    if (common > 1) {
        tg_poly_divide(top, (tg_term){common, tg_sym_int(top->ctx, 1)});
        self->divisor /= common;
        return true;
    }
    if (top->terms[0].coefficient < 0) {
        tg_poly_scale(top, -1);
        tg_poly_add_constant(top, self->divisor - 1);
        self->sign = -self->sign;
        return true;
    }
    return merge_inner_division(self);
}

static tg_sym divide_by_constant(tg_context *ctx, tg_sym a, int64_t divisor)
{
    division self = {{.ctx = ctx}, tg_poly_of(ctx, a), 1, divisor};
    for (int round = 0; round < MAX_ROUNDS && step_division(&self); round++)
        continue;
    if (self.top.overflowed)
        return NULL;
    tg_sym top = tg_poly_sym(&self.top), bottom = tg_sym_int(ctx, self.divisor);
    tg_poly_add(&self.whole, tg_sym_pair(ctx, TG_SYM_FLOOR_DIV, top, bottom), self.sign);
    return tg_poly_sym(&self.whole);
}

/* A sum is left alone: taking multiples of one out of a dividend seldom makes that shorter. */
static tg_poly take_multiples_of_term(tg_poly *poly, tg_sym divisor)
{
    return divisor->op == TG_SYM_ADD ? (tg_poly){.ctx = poly->ctx} : take_multiples(poly, divisor);
}

static tg_sym divide_by_expression(tg_context *ctx, tg_sym a, tg_sym b)
{
    if (a->op == TG_SYM_FLOOR_DIV && b->range.low >= 0) {
        b = tg_simplify_mul(ctx, a->operands[1], b);
        a = a->operands[0];
    }
    tg_poly rest = tg_poly_of(ctx, a);
    tg_poly quotient = take_multiples_of_term(&rest, b);
    if (rest.overflowed)
        return NULL;
    tg_sym top = tg_poly_sym(&rest);
    if (!is_zero(&rest) && !is_reduced(ctx, top, b))
        tg_poly_add(&quotient, tg_sym_pair(ctx, TG_SYM_FLOOR_DIV, top, b), 1);
    return tg_poly_sym(&quotient);
}

static bool is_positive_constant(tg_sym sym)
{
    return tg_sym_is_constant(sym) && sym->hint.i > 0;
}

tg_sym tg_simplify_floor_div(tg_context *ctx, tg_sym a, tg_sym b)
{
    fraction parts = cancel(ctx, a, b);
    tg_sym quotient = NULL;
    if (is_positive_constant(parts.bottom))
        quotient = divide_by_constant(ctx, parts.top, parts.bottom->hint.i);
    else if (!tg_sym_is_constant(parts.bottom))
        quotient = divide_by_expression(ctx, parts.top, parts.bottom);
    return quotient ? quotient : tg_sym_pair(ctx, TG_SYM_FLOOR_DIV, a, b);
}

/* Modulo `d`, a factor `x % m` of a term is `x` if `d` divides `m` times the coefficient. */
static bool drop_inner_remainder(tg_poly *poly, int64_t divisor)
{
    for (size_t i = 0; i < poly->count; i++) {
        int64_t needed = divisor / tg_gcd(poly->terms[i].coefficient, divisor);
        tg_factors factors = tg_monomial_factors(poly->terms[i].monomial);
        for (size_t k = 0; k < factors.count; k++) {
            int64_t inner = tg_constant_divisor(factors.items[k], TG_SYM_MOD);
            if (inner != 0 && inner % needed == 0) {
                tg_poly_replace(poly, i, factors.items[k], factors.items[k]->operands[0]);
                return true;
            }
        }
    }
    return false;
}

/* Takes each coefficient as close to 0 as it goes. */
static void reduce_coefficients(tg_poly *poly, int64_t divisor)
{
    for (size_t i = poly->count; i-- > 0;) {
        int64_t rest = tg_floor_mod(poly->terms[i].coefficient, divisor);
        poly->terms[i].coefficient = rest > divisor / 2 ? rest - divisor : rest;
        if (rest == 0)
            tg_poly_remove(poly, i);
    }
    poly->constant = tg_floor_mod(poly->constant, divisor);
}

static tg_sym remainder_by_constant(tg_context *ctx, tg_sym a, int64_t divisor)
{
    tg_poly top = tg_poly_of(ctx, a);
    tg_sym period = tg_sym_pair(ctx, TG_SYM_FLOOR_DIV, a, tg_sym_int(ctx, divisor));
    if (tg_sym_is_constant(period)) {
        tg_poly_add(&top, period, -divisor);
        return tg_poly_sym(&top);
    }
    for (int round = 0; round < MAX_ROUNDS && drop_inner_remainder(&top, divisor); round++)
        continue;
    reduce_coefficients(&top, divisor);
    if (top.overflowed || top.count == 0)
        return tg_poly_sym(&top);

    tg_term common = {tg_gcd(tg_poly_content(&top).coefficient, divisor), tg_sym_int(ctx, 1)};
    tg_poly result = {.ctx = ctx, .constant = top.constant % common.coefficient};
    tg_poly_divide(&top, common);
    if (top.overflowed)
        return NULL;
    tg_sym bottom = tg_sym_int(ctx, divisor / common.coefficient);
    tg_poly_add_product(&result, tg_sym_pair(ctx, TG_SYM_MOD, tg_poly_sym(&top), bottom), common);
    return tg_poly_sym(&result);
}

static tg_sym remainder_by_expression(tg_context *ctx, tg_sym a, tg_sym b)
{
    tg_poly rest = tg_poly_of(ctx, a);
    for (size_t i = 0; i < rest.count; i++) {
        tg_sym inner = rest.terms[i].monomial;
        if (inner->op == TG_SYM_MOD && inner->operands[1] == b)
            tg_poly_replace(&rest, i, inner, inner->operands[0]);
    }
    take_multiples_of_term(&rest, b);
    tg_sym top = tg_poly_sym(&rest);
    if (!top || is_zero(&rest) || is_reduced(ctx, top, b))
        return top;
    return tg_sym_pair(ctx, TG_SYM_MOD, top, b);
}

tg_sym tg_simplify_mod(tg_context *ctx, tg_sym a, tg_sym b)
{
    fraction parts = cancel(ctx, a, b);
    tg_sym rest = NULL;
    if (is_positive_constant(parts.bottom))
        rest = remainder_by_constant(ctx, parts.top, parts.bottom->hint.i);
    else if (!tg_sym_is_constant(parts.bottom))
        rest = remainder_by_expression(ctx, parts.top, parts.bottom);
    return rest ? tg_simplify_mul(ctx, parts.common, rest) : tg_sym_pair(ctx, TG_SYM_MOD, a, b);
}

/* Rewrites a term that is a remainder with the quotient, or the reverse. False if it is neither. */
static bool exchange(tg_poly *poly, size_t index)
{
    tg_term term = poly->terms[index];
    tg_sym inner = term.monomial;
    int64_t modulus = tg_constant_divisor(inner, TG_SYM_MOD);
    int64_t divisor = tg_constant_divisor(inner, TG_SYM_FLOOR_DIV), times;
    if (modulus != 0 && !tg_multiply_overflows(-term.coefficient, modulus, &times)) {
        tg_poly_replace(poly, index, inner, inner->operands[0]);
        tg_poly_add(
            poly,
            tg_sym_combine(poly->ctx, TG_SYM_FLOOR_DIV, inner->operands[0], inner->operands[1]),
            times);
        return true;
    }
    if (divisor == 0 || term.coefficient % divisor != 0)
        return false;
    times = term.coefficient / divisor;
    tg_poly_remove(poly, index);
    tg_poly_add(poly, inner->operands[0], times);
    tg_poly_add(poly, tg_sym_combine(poly->ctx, TG_SYM_MOD, inner->operands[0], inner->operands[1]),
                -times);
    return true;
}

void tg_poly_shorten(tg_poly *poly)
{
    for (size_t i = 0; i < poly->count && poly->count > 1;) {
        tg_sym_op op = poly->terms[i].monomial->op;
        if (op == TG_SYM_MOD || op == TG_SYM_FLOOR_DIV) {
            tg_poly other = *poly;
            if (exchange(&other, i) && !other.overflowed && other.count < poly->count) {
                *poly = other;
                i = 0;
                continue;
            }
        }
        i++;
    }
}
