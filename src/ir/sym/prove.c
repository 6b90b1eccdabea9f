/* Proves that a polynomial is not negative, by putting bounds in place of its factors until
 * intervals settle it. Unlike intervals alone, this sees that `n // 2` and `n` move together. */
#include "ir/sym/internal.h"

#include "base/overflow.h"

enum { MAX_STEPS = 96 };

typedef struct prover {
    tg_bounds bounds;
    int steps_left;
} prover;

/* A factor whose term grows with it or shrinks with it, whatever the other factors are. */
typedef struct pivot {
    size_t index;
    tg_sym factor;
    bool grows;
} pivot;

static bool prove(prover *self, const tg_poly *poly);

static int64_t lower_bound(const prover *self, const tg_poly *poly)
{
    tg_range range = tg_range_point(poly->constant);
    for (size_t i = 0; i < poly->count; i++) {
        tg_term term = poly->terms[i];
        range = tg_range_add(range, tg_range_mul(tg_range_point(term.coefficient),
                                                 tg_bounds_of(self->bounds, term.monomial)));
    }
    return range.low;
}

/* The example refutes most false claims, which saves the search. */
static bool is_negative_in_example(const tg_poly *poly)
{
    int64_t sum = poly->constant, product;
    for (size_t i = 0; i < poly->count; i++) {
        tg_term term = poly->terms[i];
        if (!term.monomial->has_hint ||
            tg_multiply_overflows(term.coefficient, term.monomial->hint.i, &product) ||
            tg_add_overflows(sum, product, &sum))
            return false;
    }
    return sum < 0;
}

static bool others_are_not_negative(const prover *self, const tg_factors *factors, size_t except)
{
    for (size_t i = 0; i < factors->count; i++)
        if (i != except && tg_bounds_of(self->bounds, factors->items[i]).low < 0)
            return false;
    return true;
}

/* The deepest factor goes first, as the others may cancel against what is inside it. */
static pivot deepest_factor(const prover *self, const tg_poly *poly)
{
    pivot best = {0};
    for (size_t i = 0; i < poly->count; i++) {
        tg_factors factors = tg_monomial_factors(poly->terms[i].monomial);
        for (size_t k = 0; k < factors.count; k++)
            if (factors.items[k]->depth > (best.factor ? best.factor->depth : 0) &&
                others_are_not_negative(self, &factors, k))
                best = (pivot){i, factors.items[k], poly->terms[i].coefficient > 0};
    }
    return best;
}

static bool prove_with(prover *self, const tg_poly *poly, pivot at, tg_sym replacement)
{
    tg_poly next = *poly;
    tg_poly_replace(&next, at.index, at.factor, replacement);
    return prove(self, &next);
}

static bool prove_by_range(prover *self, const tg_poly *poly, pivot at)
{
    tg_range range = tg_bounds_of(self->bounds, at.factor);
    int64_t bound = at.grows ? range.low : range.high;
    return bound != INT64_MIN && bound != INT64_MAX &&
           prove_with(self, poly, at, tg_sym_int(poly->ctx, bound));
}

/* The factor equals one of its operands. If it is a bound on them all, any of them will do. */
static bool prove_by_cases(prover *self, const tg_poly *poly, pivot at)
{
    bool any_will_do = at.factor->op == (at.grows ? TG_SYM_MAX : TG_SYM_MIN);
    for (size_t i = at.factor->op == TG_SYM_WHERE; i < at.factor->count; i++)
        if (prove_with(self, poly, at, at.factor->operands[i]) == any_will_do)
            return any_will_do;
    return !any_will_do;
}

/* `d * (x // d)` lies from `x - d + 1` to `x`. And an integer is not negative if `s` times it is
 * more than `-s`. */
static bool prove_by_dividend(prover *self, const tg_poly *poly, pivot at, int64_t divisor)
{
    tg_poly next = *poly;
    tg_term term = tg_poly_remove(&next, at.index);
    int64_t common = tg_gcd(term.coefficient, divisor);
    tg_term scale = {term.coefficient / common,
                     tg_monomial_quotient(poly->ctx, term.monomial, at.factor)};
    tg_poly_scale(&next, divisor / common);
    tg_poly_add_constant(&next, divisor / common - 1);
    tg_poly_add_product(&next, at.factor->operands[0], scale);
    if (at.grows)
        tg_poly_add_product(&next, tg_sym_int(poly->ctx, 1 - divisor), scale);
    return prove(self, &next);
}

static bool prove_by_division(prover *self, const tg_poly *poly, pivot at)
{
    tg_sym top = at.factor->operands[0], bottom = at.factor->operands[1];
    int64_t divisor = tg_constant_divisor(at.factor, TG_SYM_FLOOR_DIV);
    if (divisor != 0)
        return prove_by_dividend(self, poly, at, divisor);
    if (at.grows || tg_bounds_of(self->bounds, bottom).low < 0)
        return false;
    if (at.factor->op == TG_SYM_MOD) {
        tg_poly largest = tg_poly_of(poly->ctx, bottom);
        tg_poly_add_constant(&largest, -1);
        if (!largest.overflowed && prove_with(self, poly, at, tg_poly_sym(&largest)))
            return true;
    }
    return tg_bounds_of(self->bounds, top).low >= 0 && prove_with(self, poly, at, top);
}

static bool prove_by_structure(prover *self, const tg_poly *poly, pivot at)
{
    switch (at.factor->op) {
    case TG_SYM_MIN:
    case TG_SYM_MAX:
    case TG_SYM_WHERE:
        return prove_by_cases(self, poly, at);
    case TG_SYM_FLOOR_DIV:
    case TG_SYM_MOD:
        return prove_by_division(self, poly, at);
    case TG_SYM_ABS:
        return at.grows && prove_with(self, poly, at, at.factor->operands[0]);
    default:
        return false;
    }
}

/* `a * b - a` is at least `a * 1 - a`. */
static bool prove_by_lowering_degree(prover *self, const tg_poly *poly)
{
    tg_factors factors = tg_monomial_factors(poly->terms[0].monomial);
    for (size_t k = 0; k < factors.count && factors.count > 1; k++) {
        pivot at = {0, factors.items[k], poly->terms[0].coefficient > 0};
        if (others_are_not_negative(self, &factors, k) && prove_by_range(self, poly, at))
            return true;
    }
    return false;
}

static bool prove(prover *self, const tg_poly *poly)
{
    if (poly->overflowed || self->steps_left == 0)
        return false;
    self->steps_left--;
    if (lower_bound(self, poly) >= 0)
        return true;
    if (poly->count == 0 || is_negative_in_example(poly))
        return false;
    pivot at = deepest_factor(self, poly);
    if (at.factor && (prove_by_structure(self, poly, at) || prove_by_range(self, poly, at)))
        return true;
    return prove_by_lowering_degree(self, poly);
}

bool tg_prove_not_negative(const tg_poly *poly, tg_bounds bounds)
{
    return prove(&(prover){bounds, MAX_STEPS}, poly);
}

bool tg_prove_negative(const tg_poly *poly, tg_bounds bounds)
{
    tg_poly opposite = *poly;
    tg_poly_scale(&opposite, -1);
    tg_poly_add_constant(&opposite, -1);
    return tg_prove_not_negative(&opposite, bounds);
}

bool tg_prove_at_most(tg_context *ctx, tg_sym a, tg_sym b, tg_bounds bounds)
{
    /* Whatever has a value fits 64 bits, so this also settles `n <= INT64_MAX`. */
    if (a == b || tg_bounds_of(bounds, a).high <= tg_bounds_of(bounds, b).low)
        return true;
    tg_poly difference = tg_poly_difference(ctx, b, a);
    return tg_prove_not_negative(&difference, bounds);
}
