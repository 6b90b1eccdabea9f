/* Integer min and max: flat, sorted, and without operands that can never decide. */
#include "ir/sym/internal.h"

enum { MAX_CANDIDATES = 8 };

typedef struct candidates {
    tg_context *ctx;
    tg_sym_op op;
    bool overflowed;
    size_t count;
    tg_sym items[MAX_CANDIDATES];
} candidates;

size_t tg_poly_find_extremum(const tg_poly *poly)
{
    size_t i = 0;
    while (i < poly->count && poly->terms[i].monomial->op != TG_SYM_MIN &&
           poly->terms[i].monomial->op != TG_SYM_MAX)
        i++;
    return i;
}

static bool beats(const candidates *set, tg_sym winner, tg_sym loser)
{
    return set->op == TG_SYM_MIN ? tg_prove_at_most(set->ctx, winner, loser, (tg_bounds){0})
                                 : tg_prove_at_most(set->ctx, loser, winner, (tg_bounds){0});
}

static void add_candidate(candidates *set, tg_sym sym)
{
    for (size_t i = 0; i < set->count; i++)
        if (beats(set, set->items[i], sym))
            return;
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++)
        if (!beats(set, sym, set->items[i]))
            set->items[kept++] = set->items[i];
    set->count = kept;
    if (kept == MAX_CANDIDATES)
        set->overflowed = true;
    else
        set->items[set->count++] = sym;
}

static void add_flattened(candidates *set, tg_sym sym)
{
    if (sym->op != set->op) {
        add_candidate(set, sym);
        return;
    }
    for (size_t i = 0; i < sym->count; i++)
        add_candidate(set, sym->operands[i]);
}

/* Among the operands of a max, `max(a, b) + c` is `a + c` and `b + c`; so is `c - min(-a, -b)`.
 * This keeps the size of a slice of a slice of a slice from nesting. */
static void add_distributed(candidates *set, tg_sym sym, int levels)
{
    tg_poly poly = tg_poly_of(set->ctx, sym);
    size_t at = tg_poly_find_extremum(&poly);
    if (levels == 0 || poly.overflowed || at == poly.count ||
        (poly.terms[at].monomial->op == set->op) != (poly.terms[at].coefficient > 0)) {
        add_candidate(set, sym);
        return;
    }
    tg_sym inner = poly.terms[at].monomial;
    for (size_t i = 0; i < inner->count && !set->overflowed; i++) {
        tg_poly one_case = poly;
        tg_poly_replace(&one_case, at, inner, inner->operands[i]);
        if (one_case.overflowed)
            set->overflowed = true;
        else
            add_distributed(set, tg_poly_sym(&one_case), levels - 1);
    }
}

tg_sym tg_simplify_extremum(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b)
{
    candidates flat = {.ctx = ctx, .op = op}, distributed = flat;
    if (beats(&flat, a, b))
        return a;
    if (beats(&flat, b, a))
        return b;
    add_flattened(&flat, a);
    add_flattened(&flat, b);
    if (flat.overflowed)
        return tg_sym_pair(ctx, op, a, b);
    for (size_t i = 0; i < flat.count; i++)
        add_distributed(&distributed, flat.items[i], 3);

    candidates *best =
        !distributed.overflowed && distributed.count <= flat.count ? &distributed : &flat;
    tg_sym_sort(best->items, best->count);
    return best->count == 1 ? best->items[0] : tg_sym_node(ctx, op, best->items, best->count);
}
