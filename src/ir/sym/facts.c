/* Facts are held as three things: a narrower range for any expression (a condition that was assumed
 * has the range 1 to 1), an equal expression for a symbol, and a symbol's remainder by a constant.
 * A question is answered by building its expression again with these put in, so its cost depends on
 * that expression and not on the number of facts. */
#include "ir/facts.h"

#include "ir/sym/internal.h"

enum {
    MAX_REWRITE_DEPTH = 200,
    MAX_NARROWINGS = 64, /* for one fact */
    MAX_MENTIONS = 8,    /* conditions that are kept to be stated again, for each symbol */
    MAX_ASSUME_DEPTH = 16
};

/* What is known of one expression. */
typedef struct knowledge {
    tg_range assumed;

    /* Of a symbol. */
    tg_sym equal;
    int64_t modulus, residue;
    TG_VEC(tg_sym) mentions;

    /* Answers, each good while the facts are at its version. */
    size_t range_version, rewrite_version;
    tg_range range;
    tg_sym rewritten;
} knowledge;

struct tg_facts {
    tg_context *ctx;
    tg_arena *arena;
    tg_map known;
    tg_map excluded; /* an expression, and as the tag a value that it does not have */
    size_t version;  /* 0 while nothing is assumed */
    int narrowings_left;
};

tg_facts *tg_facts_new(tg_arena *arena)
{
    tg_facts *facts = TG_NEW(arena, tg_facts);
    facts->ctx = tg_arena_context(arena);
    facts->arena = arena;
    return facts;
}

tg_facts *tg_facts_copy(tg_arena *arena, const tg_facts *facts)
{
    tg_facts *copy = TG_COPY(arena, tg_facts, facts, 1);
    copy->arena = arena;
    copy->known.entries = TG_COPY(arena, tg_map_entry, facts->known.entries, facts->known.capacity);
    copy->excluded.entries =
        TG_COPY(arena, tg_map_entry, facts->excluded.entries, facts->excluded.capacity);
    for (size_t i = 0; i < copy->known.capacity; i++) {
        tg_map_entry *entry = &copy->known.entries[i];
        if (!entry->pointer)
            continue;
        knowledge *known = entry->pointer = TG_COPY(arena, knowledge, entry->pointer, 1);
        known->mentions.items =
            TG_COPY(arena, tg_sym, known->mentions.items, known->mentions.count);
        known->mentions.capacity = known->mentions.count;
    }
    return copy;
}

static knowledge *knowledge_of(tg_facts *facts, tg_sym sym)
{
    knowledge *known = tg_map_get(&facts->known, sym);
    if (!known) {
        known = TG_NEW(facts->arena, knowledge);
        known->assumed = sym->range;
        known->modulus = 1;
        tg_map_put(facts->arena, &facts->known, sym, known);
    }
    return known;
}

/* Facts that contradict each other leave nothing; then anything is sound, and `a` is kept. */
static tg_range meet(tg_range a, tg_range b)
{
    tg_range both = tg_range_meet(a, b);
    return both.low <= both.high ? both : a;
}

static tg_range range_of(void *state, tg_sym sym)
{
    tg_facts *facts = state;
    if (tg_sym_is_constant(sym))
        return sym->range;
    knowledge *known = knowledge_of(facts, sym);
    if (known->range_version != facts->version) {
        known->range = meet(known->assumed, tg_range_of_node(sym, (tg_bounds){range_of, facts}));
        known->range_version = facts->version;
    }
    return known->range;
}

/* Asking. */

/* An integer comparison as "`subject` lies in `range`", or outside it for NE. All comparisons of
 * the same terms have one subject: `a < b` and `b <= a + 3` are both about `a - b`. */
typedef struct claim {
    tg_sym subject; /* NULL if the comparison is too large to be put so */
    tg_range range;
} claim;

static claim claim_of(tg_context *ctx, tg_sym comparison)
{
    tg_poly terms = tg_poly_difference(ctx, comparison->operands[1], comparison->operands[0]);
    tg_poly_add_constant(&terms, comparison->op == TG_SYM_LT ? -1 : 0);
    if (terms.count == 0 || terms.constant == INT64_MAX || terms.constant == -INT64_MAX)
        return (claim){0};
    bool is_point = comparison->op == TG_SYM_EQ || comparison->op == TG_SYM_NE;
    tg_range range = {-terms.constant, is_point ? -terms.constant : INT64_MAX};
    if (terms.terms[0].coefficient < 0) {
        range = (tg_range){is_point ? terms.constant : INT64_MIN, terms.constant};
        tg_poly_scale(&terms, -1);
    }
    terms.constant = 0;
    return (claim){tg_poly_sym(&terms), range};
}

static bool proves_at_most(tg_facts *facts, tg_sym a, tg_sym b)
{
    tg_bounds bounds = {range_of, facts};
    if (tg_prove_at_most(facts->ctx, a, b, bounds))
        return true;
    claim order =
        claim_of(facts->ctx, &(struct tg_expr){.op = TG_SYM_LE, .operands = (tg_sym[]){a, b}});
    if (!order.subject)
        return false;
    tg_range range = range_of(facts, order.subject);
    return order.range.low <= range.low && range.high <= order.range.high;
}

static bool proves_less(tg_facts *facts, tg_sym a, tg_sym b)
{
    tg_poly next = tg_poly_of(facts->ctx, a);
    tg_poly_add_constant(&next, 1);
    return !next.overflowed && proves_at_most(facts, tg_poly_sym(&next), b);
}

static bool proves_comparison(tg_facts *facts, tg_sym comparison)
{
    tg_sym a = comparison->operands[0], b = comparison->operands[1];
    switch (comparison->op) {
    case TG_SYM_LE:
        return proves_at_most(facts, a, b);
    case TG_SYM_LT:
        return proves_less(facts, a, b);
    case TG_SYM_EQ:
        return proves_at_most(facts, a, b) && proves_at_most(facts, b, a);
    default:
        return proves_less(facts, a, b) || proves_less(facts, b, a);
    }
}

/* The constant that `sym` is known to be, or else `sym`. */
static tg_sym settle(tg_facts *facts, tg_sym sym)
{
    tg_context *ctx = facts->ctx;
    tg_range range = range_of(facts, sym);
    if (tg_range_is_point(range))
        return tg_sym_constant(ctx, (tg_number){.kind = sym->kind, .i = range.low});
    if (!tg_sym_is_integer_comparison(sym))
        return sym;
    if (proves_comparison(facts, sym))
        return tg_sym_bool(ctx, true);
    return proves_comparison(facts, tg_sym_not(ctx, sym)) ? tg_sym_bool(ctx, false) : sym;
}

static tg_sym rewrite(tg_facts *facts, tg_sym sym, int depth);

static tg_sym quotient_by(tg_context *ctx, tg_sym symbol, int64_t modulus)
{
    return tg_sym_combine(ctx, TG_SYM_FLOOR_DIV, symbol, tg_sym_int(ctx, modulus));
}

/* With `n % 32 == 0`, `n` is written `32 * (n // 32)`, and the simplifier does the rest. */
static tg_sym rewrite_symbol(tg_facts *facts, tg_sym symbol, int depth)
{
    const knowledge *known = knowledge_of(facts, symbol);
    if (known->equal)
        return rewrite(facts, known->equal, depth + 1);
    if (known->modulus == 1)
        return symbol;
    tg_poly value = {.ctx = facts->ctx, .constant = known->residue};
    tg_poly_add(&value, settle(facts, quotient_by(facts->ctx, symbol, known->modulus)),
                known->modulus);
    return value.overflowed ? symbol : tg_poly_sym(&value);
}

static tg_sym combine(tg_facts *facts, tg_sym_op op, tg_sym a, tg_sym b)
{
    if ((op == TG_SYM_MIN || op == TG_SYM_MAX) && a->kind == TG_NUMBER_INT) {
        if (proves_at_most(facts, a, b))
            return op == TG_SYM_MIN ? a : b;
        if (proves_at_most(facts, b, a))
            return op == TG_SYM_MIN ? b : a;
    }
    return tg_sym_combine(facts->ctx, op, a, b);
}

static tg_sym rewrite_operation(tg_facts *facts, tg_sym sym, int depth)
{
    tg_sym result = rewrite(facts, sym->operands[0], depth + 1);
    if (sym->op == TG_SYM_WHERE) {
        tg_sym then = rewrite(facts, sym->operands[1], depth + 1);
        return tg_sym_where(facts->ctx, result, then, rewrite(facts, sym->operands[2], depth + 1));
    }
    if (sym->count == 1)
        return tg_sym_combine(facts->ctx, sym->op, result, NULL);
    for (size_t i = 1; i < sym->count; i++) {
        tg_sym next = rewrite(facts, sym->operands[i], depth + 1);
        /* An integer power whose exponent turns out negative has no value, not a float one. */
        if (sym->op == TG_SYM_POW && sym->kind == TG_NUMBER_INT && next->range.high < 0)
            return sym;
        result = combine(facts, sym->op, result, next);
    }
    return result;
}

/* An expression that equals `sym` wherever the facts hold, and is simpler if they allow. */
static tg_sym rewrite(tg_facts *facts, tg_sym sym, int depth)
{
    if (tg_sym_is_constant(sym) || depth > MAX_REWRITE_DEPTH)
        return sym;
    knowledge *known = knowledge_of(facts, sym);
    if (known->rewrite_version == facts->version)
        return known->rewritten;
    tg_sym result = sym->depth < TG_SYM_MAX_DEPTH / 2 ? settle(facts, sym) : sym;
    if (result == sym && sym->depth <= MAX_REWRITE_DEPTH) {
        result = sym->op == TG_SYM_SYMBOL ? rewrite_symbol(facts, sym, depth)
                                          : rewrite_operation(facts, sym, depth);
        if (result != sym)
            result = result->depth <= MAX_REWRITE_DEPTH ? settle(facts, result) : sym;
    }
    known->rewritten = result;
    known->rewrite_version = facts->version;
    return result;
}

bool tg_facts_imply(tg_facts *facts, tg_sym condition)
{
    if (facts->version == 0 || tg_sym_is_constant(condition))
        return tg_sym_is(condition, 1);
    return range_of(facts, condition).low == 1 || tg_sym_is(rewrite(facts, condition, 0), 1);
}

tg_range tg_facts_range(tg_facts *facts, tg_sym sym)
{
    if (facts->version == 0)
        return sym->range;
    return meet(range_of(facts, sym), range_of(facts, rewrite(facts, sym, 0)));
}

bool tg_facts_leave_one_value(tg_facts *facts, tg_sym sym)
{
    tg_range range = tg_facts_range(facts, sym);
    return range.low == range.high;
}

tg_sym tg_facts_remainder(tg_facts *facts, tg_sym symbol)
{
    tg_context *ctx = facts->ctx;
    const knowledge *known = knowledge_of(facts, symbol);
    return tg_sym_eq(ctx, tg_sym_mod(ctx, symbol, tg_sym_int(ctx, known->modulus)),
                     tg_sym_int(ctx, known->residue));
}

/* Assuming. */

static void narrow(tg_facts *facts, tg_sym sym, tg_range range);

static tg_range scaled(tg_range range, int64_t scale)
{
    return tg_range_mul(range, tg_range_point(scale));
}

/* The values of `x` for which `scale * x` lies in `range`. */
static tg_range unscaled(tg_range range, int64_t scale)
{
    if (scale == 0 || scale == INT64_MIN)
        return TG_UNBOUNDED;
    if (scale < 0)
        return unscaled(scaled(range, -1), -scale);
    return (tg_range){range.low == INT64_MIN ? INT64_MIN : -tg_floor_div(-range.low, scale),
                      range.high == INT64_MAX ? INT64_MAX : tg_floor_div(range.high, scale)};
}

/* What operand number `index` of a sum or product can be, given the range of the whole. */
static tg_range share_of(tg_facts *facts, tg_sym sym, size_t index, tg_range whole)
{
    tg_range others = tg_range_point(sym->op == TG_SYM_MUL);
    for (size_t i = 0; i < sym->count; i++)
        if (i != index)
            others = (sym->op == TG_SYM_ADD ? tg_range_add : tg_range_mul)(
                others, range_of(facts, sym->operands[i]));
    if (sym->op == TG_SYM_ADD)
        return tg_range_add(whole, scaled(others, -1));
    if (tg_range_is_point(others))
        return unscaled(whole, others.low);
    if (others.low < 0 || whole.high < 0 || (others.low == 0 && whole.low < 1))
        return TG_UNBOUNDED;
    return (tg_range){whole.low >= 1 ? 1 : INT64_MIN,
                      unscaled(whole, others.low > 0 ? others.low : 1).high};
}

static void narrow_operands(tg_facts *facts, tg_sym sym, tg_range range)
{
    int64_t divisor = tg_constant_divisor(sym, TG_SYM_FLOOR_DIV);
    if (divisor != 0)
        narrow(facts, sym->operands[0],
               tg_range_add(scaled(range, divisor), (tg_range){0, divisor - 1}));
    for (size_t i = 0; i < sym->count; i++) {
        if (sym->op == TG_SYM_ADD || sym->op == TG_SYM_MUL)
            narrow(facts, sym->operands[i], share_of(facts, sym, i, range));
        else if (sym->op == TG_SYM_MIN)
            narrow(facts, sym->operands[i], (tg_range){range.low, INT64_MAX});
        else if (sym->op == TG_SYM_MAX)
            narrow(facts, sym->operands[i], (tg_range){INT64_MIN, range.high});
    }
}

static bool is_excluded(const tg_facts *facts, tg_sym sym, int64_t value)
{
    return value == (intptr_t)value && tg_map_find(&facts->excluded, sym, (uintptr_t)value);
}

/* Moves each bound inward to a value that has the remainder. */
static tg_range fit_remainder(const knowledge *known, tg_range range)
{
    if (known->modulus == 1)
        return range;
    tg_range quotient =
        unscaled(tg_range_add(range, tg_range_point(-known->residue)), known->modulus);
    return meet(range,
                tg_range_add(scaled(quotient, known->modulus), tg_range_point(known->residue)));
}

static void narrow(tg_facts *facts, tg_sym sym, tg_range range)
{
    if (tg_sym_is_constant(sym) || facts->narrowings_left == 0)
        return;
    tg_range before = range_of(facts, sym);
    range = fit_remainder(knowledge_of(facts, sym), meet(before, range));
    while (range.low < range.high && is_excluded(facts, sym, range.low))
        range.low++;
    while (range.low < range.high && is_excluded(facts, sym, range.high))
        range.high--;
    if (range.low == before.low && range.high == before.high)
        return;
    facts->narrowings_left--;
    knowledge_of(facts, sym)->assumed = range;
    facts->version++;
    narrow_operands(facts, sym, range);
}

static void assume_claim(tg_facts *facts, tg_sym comparison)
{
    claim stated = claim_of(facts->ctx, comparison);
    if (!stated.subject)
        return;
    if (comparison->op == TG_SYM_NE) {
        if (stated.range.low == (intptr_t)stated.range.low)
            tg_map_insert(facts->arena, &facts->excluded, stated.subject,
                          (uintptr_t)stated.range.low);
        stated.range = TG_UNBOUNDED;
    }
    facts->narrowings_left = MAX_NARROWINGS;
    narrow(facts, stated.subject, stated.range);
}

/* Learns from `(q + c) % k == r`, where `q` is what stands for a symbol: `n // modulus`. */
static void assume_remainder(tg_facts *facts, tg_sym equality)
{
    tg_context *ctx = facts->ctx;
    tg_sym left = equality->operands[0], right = equality->operands[1];
    int64_t divisor = tg_constant_divisor(left, TG_SYM_MOD);
    if (divisor == 0 || divisor > INT32_MAX || !tg_sym_is_constant(right))
        return;
    tg_poly top = tg_poly_difference(ctx, left->operands[0], right);
    if (top.overflowed || top.count != 1 ||
        (top.terms[0].coefficient != 1 && top.terms[0].coefficient != -1))
        return;
    tg_sym quotient = top.terms[0].monomial;
    tg_sym symbol = quotient->op == TG_SYM_FLOOR_DIV ? quotient->operands[0] : quotient;
    knowledge *known = knowledge_of(facts, symbol);
    if (symbol->op != TG_SYM_SYMBOL || known->modulus > INT32_MAX ||
        quotient != quotient_by(ctx, symbol, known->modulus))
        return;
    known->residue +=
        known->modulus * tg_floor_mod(-top.constant * top.terms[0].coefficient, divisor);
    known->modulus *= divisor;
    facts->version++;
    facts->narrowings_left = MAX_NARROWINGS;
    narrow(facts, symbol, TG_UNBOUNDED);
}

typedef struct search {
    tg_facts *facts;
    tg_sym condition;
    tg_sym newest;
} search;

static void note_symbol(void *state, tg_sym symbol)
{
    search *self = state;
    if (!self->newest || symbol->id > self->newest->id)
        self->newest = symbol;
    knowledge *known = knowledge_of(self->facts, symbol);
    if (self->condition && known->mentions.count < MAX_MENTIONS)
        TG_PUSH(self->facts->arena, &known->mentions, self->condition);
}

/* The newest symbol in `sym`. Each one is noted as mentioned by `condition`, unless that is NULL.
 */
static tg_sym find_symbols(tg_facts *facts, tg_sym sym, tg_sym condition)
{
    search self = {facts, condition, NULL};
    tg_arena *scratch = tg_arena_new(facts->ctx);
    tg_sym_visit(scratch, &(tg_map){0}, sym, note_symbol, &self);
    tg_arena_free(scratch);
    return self.newest;
}

static void assume(tg_facts *facts, tg_sym condition, int depth);

/* Solves for the newest symbol, so that no chain of equal expressions comes back to its start. */
static void assume_equality(tg_facts *facts, tg_sym equality, int depth)
{
    tg_sym symbol = find_symbols(facts, equality, NULL);
    tg_poly rest = tg_poly_difference(facts->ctx, equality->operands[0], equality->operands[1]);
    size_t at = 0;
    while (at < rest.count && rest.terms[at].monomial != symbol)
        at++;
    if (at == rest.count || (rest.terms[at].coefficient != 1 && rest.terms[at].coefficient != -1))
        return;
    tg_poly_scale(&rest, -tg_poly_remove(&rest, at).coefficient);
    tg_sym value = tg_poly_sym(&rest);
    knowledge *known = knowledge_of(facts, symbol);
    if (!value || known->equal || find_symbols(facts, value, NULL) == symbol)
        return;
    facts->narrowings_left = MAX_NARROWINGS;
    narrow(facts, value, range_of(facts, symbol));
    known->equal = value;
    facts->version++;

    /* What was said of the symbol is now said of its value. */
    for (size_t i = 0, count = known->mentions.count; i < count; i++) {
        tg_sym said = known->mentions.items[i];
        assume(facts, rewrite_operation(facts, said, 0), depth + 1);
    }
}

/* `n % 2 != 1` and `n % 4 <= 0` leave the remainder one value. */
static void assume_lone_remainder(tg_facts *facts, tg_sym side)
{
    tg_range range = range_of(facts, side);
    if (tg_constant_divisor(side, TG_SYM_MOD) != 0 && tg_range_is_point(range))
        assume_remainder(facts, &(struct tg_expr){.op = TG_SYM_EQ,
                                                  .operands = (tg_sym[]){
                                                      side, tg_sym_int(facts->ctx, range.low)}});
}

static void remember(tg_facts *facts, tg_sym condition)
{
    knowledge_of(facts, condition)->assumed = tg_range_point(1);
    if (condition->depth < TG_SYM_MAX_DEPTH / 2)
        knowledge_of(facts, tg_sym_not(facts->ctx, condition))->assumed = tg_range_point(0);
    facts->version++;
}

static void assume(tg_facts *facts, tg_sym condition, int depth)
{
    if (tg_sym_is_constant(condition) || knowledge_of(facts, condition)->assumed.low == 1)
        return;
    if (depth > MAX_ASSUME_DEPTH || condition->depth > MAX_REWRITE_DEPTH) {
        remember(facts, condition);
        return;
    }
    tg_sym simpler = facts->version == 0 ? condition : rewrite(facts, condition, 0);
    remember(facts, condition);
    for (size_t i = 0; condition->op == TG_SYM_AND && i < condition->count; i++)
        assume(facts, condition->operands[i], depth + 1);
    if (tg_sym_is_integer_comparison(condition) && !tg_sym_is_constant(simpler)) {
        assume_claim(facts, condition);
        if (condition->op == TG_SYM_EQ) {
            assume_remainder(facts, condition);
            assume_equality(facts, condition, depth);
        } else {
            assume_lone_remainder(facts, condition->operands[0]);
            assume_lone_remainder(facts, condition->operands[1]);
        }
        find_symbols(facts, condition, condition);
    }
    assume(facts, simpler, depth + 1);
}

void tg_facts_assume(tg_facts *facts, tg_sym condition)
{
    if (condition->kind == TG_NUMBER_BOOL)
        assume(facts, condition, 0);
}
