/* Integers as sums of products. */
#include <string.h>

#include "base/overflow.h"
#include "ir/sym/internal.h"

/* A product of two sums is multiplied out only if that makes no more terms than this. */
enum { MAX_EXPANSION = 16 };

static size_t degree_of(tg_sym monomial)
{
    return monomial->op == TG_SYM_MUL ? monomial->count : !tg_sym_is(monomial, 1);
}

tg_factors tg_monomial_factors(tg_sym monomial)
{
    tg_factors factors = {.count = degree_of(monomial)};
    for (size_t i = 0; i < factors.count; i++)
        factors.items[i] = monomial->op == TG_SYM_MUL ? monomial->operands[i] : monomial;
    return factors;
}

static tg_sym monomial_of(tg_context *ctx, tg_factors *factors)
{
    if (factors->count <= 1)
        return factors->count == 1 ? factors->items[0] : tg_sym_int(ctx, 1);
    tg_sym_sort(factors->items, factors->count);
    return tg_sym_node(ctx, TG_SYM_MUL, factors->items, factors->count);
}

static bool remove_factor(tg_factors *factors, tg_sym factor)
{
    for (size_t i = 0; i < factors->count; i++) {
        if (factors->items[i] == factor) {
            factors->items[i] = factors->items[--factors->count];
            return true;
        }
    }
    return false;
}

static tg_sym monomial_product(tg_context *ctx, tg_sym a, tg_sym b)
{
    if (degree_of(a) == 0 || degree_of(b) == 0)
        return degree_of(a) == 0 ? b : a;
    if (degree_of(a) + degree_of(b) > TG_MAX_DEGREE)
        return monomial_of(ctx, &(tg_factors){2, {a, b}});
    tg_factors factors = tg_monomial_factors(a), more = tg_monomial_factors(b);
    for (size_t i = 0; i < more.count; i++)
        factors.items[factors.count++] = more.items[i];
    return monomial_of(ctx, &factors);
}

tg_sym tg_monomial_quotient(tg_context *ctx, tg_sym monomial, tg_sym divisor)
{
    tg_factors factors = tg_monomial_factors(monomial), removed = tg_monomial_factors(divisor);
    if (remove_factor(&factors, divisor))
        return monomial_of(ctx, &factors);
    for (size_t i = 0; i < removed.count; i++)
        if (!remove_factor(&factors, removed.items[i]))
            return NULL;
    return monomial_of(ctx, &factors);
}

tg_sym tg_monomial_common(tg_context *ctx, tg_sym a, tg_sym b)
{
    tg_factors left = tg_monomial_factors(a), right = tg_monomial_factors(b), common = {0};
    for (size_t i = 0; i < left.count; i++)
        if (remove_factor(&right, left.items[i]))
            common.items[common.count++] = left.items[i];
    return monomial_of(ctx, &common);
}

/* By degree and then by factors: multiplication keeps this order, as long division needs. */
static int monomial_order(tg_sym a, tg_sym b)
{
    if (degree_of(a) != degree_of(b))
        return degree_of(a) > degree_of(b) ? -1 : 1;
    return tg_sym_order(a, b);
}

static int64_t checked_sum(tg_poly *poly, int64_t a, int64_t b)
{
    int64_t sum;
    if (!tg_add_overflows(a, b, &sum) && sum != INT64_MIN)
        return sum;
    poly->overflowed = true;
    return 1;
}

static int64_t checked_product(tg_poly *poly, int64_t a, int64_t b)
{
    int64_t product;
    if (!tg_multiply_overflows(a, b, &product) && product != INT64_MIN)
        return product;
    poly->overflowed = true;
    return 1;
}

void tg_poly_add_constant(tg_poly *poly, int64_t constant)
{
    poly->constant = checked_sum(poly, poly->constant, constant);
}

tg_term tg_poly_remove(tg_poly *poly, size_t index)
{
    tg_term term = poly->terms[index];
    poly->count--;
    memmove(&poly->terms[index], &poly->terms[index + 1], (poly->count - index) * sizeof term);
    return term;
}

void tg_poly_add_term(tg_poly *poly, tg_term term)
{
    if (tg_sym_is_constant(term.monomial)) {
        tg_poly_add_constant(poly, checked_product(poly, term.coefficient, term.monomial->hint.i));
        return;
    }
    size_t at = 0;
    while (at < poly->count && monomial_order(poly->terms[at].monomial, term.monomial) < 0)
        at++;
    bool is_new = at == poly->count || poly->terms[at].monomial != term.monomial;
    int64_t before = is_new ? 0 : tg_poly_remove(poly, at).coefficient;
    term.coefficient = checked_sum(poly, before, term.coefficient);
    if (term.coefficient == 0)
        return;
    if (poly->count == TG_MAX_TERMS) {
        poly->overflowed = true;
        return;
    }
    memmove(&poly->terms[at + 1], &poly->terms[at], (poly->count - at) * sizeof term);
    poly->terms[at] = term;
    poly->count++;
}

tg_term tg_term_of(tg_context *ctx, tg_sym term)
{
    if (tg_sym_is_constant(term))
        return (tg_term){term->hint.i, tg_sym_int(ctx, 1)};
    if (term->op == TG_SYM_MUL && term->count == 2 && tg_sym_is_constant(term->operands[0]))
        return (tg_term){term->operands[0]->hint.i, term->operands[1]};
    return (tg_term){1, term};
}

static size_t count_terms(tg_sym sym)
{
    return sym->op == TG_SYM_ADD ? sym->count : 1;
}

static tg_term term_at(tg_context *ctx, tg_sym sym, size_t index)
{
    return tg_term_of(ctx, sym->op == TG_SYM_ADD ? sym->operands[index] : sym);
}

static void add_term_product(tg_poly *poly, tg_term a, tg_term b)
{
    tg_poly_add_term(poly, (tg_term){checked_product(poly, a.coefficient, b.coefficient),
                                     monomial_product(poly->ctx, a.monomial, b.monomial)});
}

void tg_poly_add_product(tg_poly *poly, tg_sym sym, tg_term scale)
{
    for (size_t i = 0; i < count_terms(sym); i++)
        add_term_product(poly, term_at(poly->ctx, sym, i), scale);
}

void tg_poly_add(tg_poly *poly, tg_sym sym, int64_t scale)
{
    tg_poly_add_product(poly, sym, (tg_term){scale, tg_sym_int(poly->ctx, 1)});
}

void tg_poly_scale(tg_poly *poly, int64_t scale)
{
    poly->constant = checked_product(poly, poly->constant, scale);
    for (size_t i = 0; i < poly->count; i++)
        poly->terms[i].coefficient = checked_product(poly, poly->terms[i].coefficient, scale);
}

void tg_poly_replace(tg_poly *poly, size_t index, tg_sym factor, tg_sym replacement)
{
    tg_term term = tg_poly_remove(poly, index);
    term.monomial = tg_monomial_quotient(poly->ctx, term.monomial, factor);
    tg_poly_add_product(poly, replacement, term);
}

tg_poly tg_poly_of(tg_context *ctx, tg_sym sym)
{
    tg_poly poly = {.ctx = ctx};
    tg_poly_add(&poly, sym, 1);
    return poly;
}

tg_poly tg_poly_difference(tg_context *ctx, tg_sym a, tg_sym b)
{
    tg_poly poly = tg_poly_of(ctx, a);
    tg_poly_add(&poly, b, -1);
    return poly;
}

tg_sym tg_poly_sym(const tg_poly *poly)
{
    if (poly->overflowed)
        return NULL;
    tg_context *ctx = poly->ctx;
    tg_sym operands[TG_MAX_TERMS + 1];
    size_t count = 0;
    for (; count < poly->count; count++) {
        tg_term term = poly->terms[count];
        operands[count] = term.monomial;
        if (term.coefficient != 1)
            operands[count] =
                tg_sym_pair(ctx, TG_SYM_MUL, tg_sym_int(ctx, term.coefficient), term.monomial);
    }
    if (poly->constant != 0 || count == 0)
        operands[count++] = tg_sym_int(ctx, poly->constant);
    return count == 1 ? operands[0] : tg_sym_node(ctx, TG_SYM_ADD, operands, count);
}

tg_term tg_poly_content(const tg_poly *poly)
{
    if (poly->count == 0)
        return (tg_term){1, tg_sym_int(poly->ctx, 1)};
    tg_term content = {0, poly->terms[0].monomial};
    for (size_t i = 0; i < poly->count; i++) {
        content.coefficient = tg_gcd(content.coefficient, poly->terms[i].coefficient);
        if (i > 0)
            content.monomial =
                tg_monomial_common(poly->ctx, content.monomial, poly->terms[i].monomial);
    }
    return content;
}

void tg_poly_divide(tg_poly *poly, tg_term divisor)
{
    tg_poly quotient = {.ctx = poly->ctx,
                        .overflowed = poly->overflowed,
                        .constant = tg_floor_div(poly->constant, divisor.coefficient)};
    for (size_t i = 0; i < poly->count; i++) {
        tg_term term = poly->terms[i];
        tg_sym rest = tg_monomial_quotient(poly->ctx, term.monomial, divisor.monomial);
        if (rest)
            tg_poly_add(&quotient, rest, term.coefficient / divisor.coefficient);
        else
            quotient.overflowed = true;
    }
    *poly = quotient;
}

tg_sym tg_simplify_add(tg_context *ctx, tg_sym a, tg_sym b)
{
    tg_poly sum = tg_poly_of(ctx, a);
    tg_poly_add(&sum, b, 1);
    tg_poly_shorten(&sum);
    return sum.overflowed ? tg_sym_pair(ctx, TG_SYM_ADD, a, b) : tg_poly_sym(&sum);
}

tg_sym tg_simplify_mul(tg_context *ctx, tg_sym a, tg_sym b)
{
    tg_poly product = {.ctx = ctx};
    if (count_terms(a) > 1 && count_terms(b) > 1 && a->count * b->count > MAX_EXPANSION)
        return monomial_product(ctx, a, b);
    for (size_t i = 0; i < count_terms(a); i++)
        tg_poly_add_product(&product, b, term_at(ctx, a, i));
    return product.overflowed ? tg_sym_pair(ctx, TG_SYM_MUL, a, b) : tg_poly_sym(&product);
}
