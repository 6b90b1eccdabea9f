/* Comparisons of integers, and the connectives.
 *
 * A comparison is decided or normalised through the difference of its sides, so all the ways of
 * writing one give the same node. In that node no term is negative. */
#include "ir/sym/internal.h"

enum { MAX_ROUNDS = 32, MAX_CLAUSES = 32 };

/* Splits `poly` into `*plus - *minus`. A constant stands alone if it can, as in `n == -1`. */
static void split_sides(const tg_poly *poly, tg_sym *plus, tg_sym *minus)
{
    tg_poly sides[2] = {{.ctx = poly->ctx}, {.ctx = poly->ctx}};
    for (size_t i = 0; i < poly->count; i++) {
        tg_term term = poly->terms[i];
        bool is_negative = term.coefficient < 0;
        term.coefficient = is_negative ? -term.coefficient : term.coefficient;
        tg_poly_add_term(&sides[is_negative], term);
    }
    if (sides[0].count == 0 || (sides[1].count > 0 && poly->constant > 0))
        sides[0].constant = poly->constant;
    else
        sides[1].constant = -poly->constant;
    *plus = tg_poly_sym(&sides[0]);
    *minus = tg_poly_sym(&sides[1]);
}

/* The factors of every term that are at least 1. */
static tg_sym positive_content(const tg_poly *poly)
{
    tg_sym content = tg_poly_content(poly).monomial;
    tg_factors factors = tg_monomial_factors(content);
    for (size_t i = 0; i < factors.count && content; i++)
        if (factors.items[i]->range.low < 1)
            content = tg_monomial_quotient(poly->ctx, content, factors.items[i]);
    return content ? content : tg_sym_int(poly->ctx, 1);
}

/* Divides by what does not change whether `poly >= 0`. */
static void reduce_inequality(tg_poly *poly)
{
    tg_poly_divide(poly, (tg_term){tg_poly_content(poly).coefficient, tg_sym_int(poly->ctx, 1)});
    int64_t constant = poly->constant;
    if (constant != 0 && constant != -1)
        return;
    poly->constant = 0;
    tg_poly_divide(poly, (tg_term){1, positive_content(poly)});
    tg_poly_add_constant(poly, constant);
}

/* `x // d >= c` is `x >= c * d`, and `x // d <= c` is `x <= c * d + d - 1`. */
static bool undo_division(tg_poly *poly)
{
    tg_term term = poly->terms[0];
    int64_t divisor = tg_constant_divisor(term.monomial, TG_SYM_FLOOR_DIV);
    if (poly->count != 1 || divisor == 0 || (term.coefficient != 1 && term.coefficient != -1))
        return false;
    tg_poly next = {.ctx = poly->ctx, .constant = poly->constant};
    tg_poly_scale(&next, divisor);
    tg_poly_add_constant(&next, term.coefficient < 0 ? divisor - 1 : 0);
    tg_poly_add(&next, term.monomial->operands[0], term.coefficient);
    if (!next.overflowed)
        *poly = next;
    return !next.overflowed;
}

/* Puts an operand in place of a min or a max if no other can matter: `min(n, 8) > 1` is `n > 1`. */
static bool narrow_extremum(tg_poly *poly)
{
    size_t at = tg_poly_find_extremum(poly);
    if (at == poly->count)
        return false;
    tg_sym inner = poly->terms[at].monomial, open = NULL;
    bool needs_all = (inner->op == TG_SYM_MIN) == (poly->terms[at].coefficient > 0);
    for (size_t i = 0; i < inner->count; i++) {
        tg_poly one_case = *poly;
        tg_poly_replace(&one_case, at, inner, inner->operands[i]);
        if (needs_all ? tg_prove_not_negative(&one_case, (tg_bounds){0})
                      : tg_prove_negative(&one_case, (tg_bounds){0}))
            continue;
        if (open)
            return false;
        open = inner->operands[i];
    }
    tg_poly_replace(poly, at, inner, open ? open : inner->operands[0]);
    return true;
}

/* `poly >= 0`; NULL if that cannot be held. */
static tg_sym not_negative(tg_poly *poly)
{
    tg_context *ctx = poly->ctx;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        tg_poly_shorten(poly);
        reduce_inequality(poly);
        if (poly->overflowed)
            return NULL;
        if (tg_prove_not_negative(poly, (tg_bounds){0}))
            return tg_sym_bool(ctx, true);
        if (tg_prove_negative(poly, (tg_bounds){0}))
            return tg_sym_bool(ctx, false);
        if (!undo_division(poly) && !narrow_extremum(poly))
            break;
    }
    bool has_plus = false, has_minus = false;
    for (size_t i = 0; i < poly->count; i++) {
        has_plus |= poly->terms[i].coefficient > 0;
        has_minus |= poly->terms[i].coefficient < 0;
    }
    /* This choice makes the negation of `a <= b` come out as `b < a`, with the same sides. */
    bool is_strict = has_plus && (!has_minus || poly->constant < 0);
    tg_poly_add_constant(poly, is_strict);
    if (poly->overflowed)
        return NULL;
    tg_sym plus, minus;
    split_sides(poly, &plus, &minus);
    return tg_sym_pair(ctx, is_strict ? TG_SYM_LT : TG_SYM_LE, minus, plus);
}

/* `poly == 0`; NULL if that cannot be held. */
static tg_sym is_zero(tg_poly *poly)
{
    tg_context *ctx = poly->ctx;
    tg_poly_shorten(poly);
    tg_term content = tg_poly_content(poly);
    if (poly->overflowed)
        return NULL;
    if (poly->constant % content.coefficient != 0)
        return tg_sym_bool(ctx, false);
    content.monomial = poly->constant == 0 ? positive_content(poly) : tg_sym_int(ctx, 1);
    tg_poly_divide(poly, content);
    if (poly->count > 0 && poly->terms[0].coefficient < 0)
        tg_poly_scale(poly, -1);
    if (poly->overflowed)
        return NULL;

    tg_poly above = *poly, below = *poly;
    tg_poly_scale(&below, -1);
    tg_sym at_least = not_negative(&above), at_most = not_negative(&below);
    if (at_least && at_most) {
        /* `min(n, 512) == n` reads better as `n <= 512`, but `n == 1` not as `n <= 1`. */
        bool one_holds = tg_sym_is(at_least, 1) || tg_sym_is(at_most, 1);
        tg_sym other = tg_sym_is(at_least, 1) ? at_most : at_least;
        if (tg_sym_is(at_least, 0) || tg_sym_is(at_most, 0))
            return tg_sym_bool(ctx, false);
        if (one_holds && (tg_sym_is(other, 1) || tg_poly_find_extremum(poly) < poly->count))
            return other;
    }
    tg_sym plus, minus;
    split_sides(poly, &plus, &minus);
    return tg_sym_pair(ctx, TG_SYM_EQ, plus, minus);
}

tg_sym tg_simplify_comparison(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b)
{
    if (op == TG_SYM_NE)
        return tg_sym_not(ctx, tg_sym_combine(ctx, TG_SYM_EQ, a, b));
    bool is_strict = op == TG_SYM_LT;
    if (a->range.high < b->range.low || (op == TG_SYM_LE && a->range.high == b->range.low))
        return tg_sym_bool(ctx, op != TG_SYM_EQ);
    if (b->range.high < a->range.low || (is_strict && b->range.high == a->range.low))
        return tg_sym_bool(ctx, false);

    tg_poly difference = tg_poly_difference(ctx, b, a);
    tg_poly_add_constant(&difference, is_strict ? -1 : 0);
    tg_sym result = op == TG_SYM_EQ ? is_zero(&difference) : not_negative(&difference);
    return result ? result : tg_sym_pair(ctx, op, a, b);
}

static tg_sym_op dual(tg_sym_op op)
{
    return op == TG_SYM_AND ? TG_SYM_OR : TG_SYM_AND;
}

static bool is_connective(tg_sym sym)
{
    return sym->op == TG_SYM_AND || sym->op == TG_SYM_OR;
}

static tg_sym negate_connective(tg_context *ctx, tg_sym sym)
{
    tg_sym result = tg_sym_bool(ctx, sym->op == TG_SYM_OR);
    for (size_t i = 0; i < sym->count; i++)
        result = tg_sym_combine(ctx, dual(sym->op), result, tg_sym_not(ctx, sym->operands[i]));
    return result;
}

static bool is_flat_connective(tg_sym sym)
{
    for (size_t i = 0; i < sym->count; i++)
        if (is_connective(sym->operands[i]))
            return false;
    return is_connective(sym);
}

tg_sym tg_simplify_not(tg_context *ctx, tg_sym a)
{
    if (a->op == TG_SYM_NOT)
        return a->operands[0];
    if (a->op == TG_SYM_EQ || a->op == TG_SYM_NE)
        return tg_sym_node(ctx, a->op == TG_SYM_EQ ? TG_SYM_NE : TG_SYM_EQ, a->operands, 2);
    /* Not for floats: with a NaN, neither `a < b` nor `b <= a` holds. */
    if (tg_sym_is_integer_comparison(a))
        return tg_sym_pair(ctx, a->op == TG_SYM_LT ? TG_SYM_LE : TG_SYM_LT, a->operands[1],
                           a->operands[0]);
    if (is_flat_connective(a))
        return negate_connective(ctx, a);
    return tg_sym_node(ctx, TG_SYM_NOT, &a, 1);
}

typedef struct clauses {
    size_t count;
    tg_sym items[2 * MAX_CLAUSES];
} clauses;

static bool has_clause(const clauses *set, tg_sym clause)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i] == clause)
            return true;
    return false;
}

static void add_clauses(clauses *set, tg_sym_op op, tg_sym sym)
{
    const tg_sym *items = sym->op == op ? sym->operands : &sym;
    for (size_t i = 0; i < (sym->op == op ? sym->count : 1); i++)
        if (!has_clause(set, items[i]))
            set->items[set->count++] = items[i];
}

tg_sym tg_simplify_connective(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b)
{
    bool decisive = op == TG_SYM_OR;
    if (tg_sym_is(a, decisive) || tg_sym_is(b, !decisive))
        return a;
    if (tg_sym_is_constant(a) || tg_sym_is_constant(b))
        return b;
    clauses set = {0};
    add_clauses(&set, op, a);
    add_clauses(&set, op, b);
    if (set.count > MAX_CLAUSES)
        return tg_sym_pair(ctx, op, a, b);
    for (size_t i = 0; i < set.count; i++)
        if (!is_connective(set.items[i]) && has_clause(&set, tg_sym_not(ctx, set.items[i])))
            return tg_sym_bool(ctx, decisive);
    tg_sym_sort(set.items, set.count);
    return set.count == 1 ? set.items[0] : tg_sym_node(ctx, op, set.items, set.count);
}

tg_sym tg_simplify_where(tg_context *ctx, tg_sym condition, tg_sym then, tg_sym otherwise)
{
    if (tg_sym_is_constant(condition))
        return condition->hint.i ? then : otherwise;
    if (then->op == TG_SYM_WHERE && then->operands[0] == condition)
        then = then->operands[1];
    if (otherwise->op == TG_SYM_WHERE && otherwise->operands[0] == condition)
        otherwise = otherwise->operands[2];
    if (then == otherwise)
        return then;
    if (then->kind == TG_NUMBER_BOOL && tg_sym_is_constant(then) && tg_sym_is_constant(otherwise))
        return then->hint.i ? condition : tg_sym_not(ctx, condition);
    return tg_sym_node(ctx, TG_SYM_WHERE, (tg_sym[]){condition, then, otherwise}, 3);
}
