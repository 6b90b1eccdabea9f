/* The simplifier and the facts, against direct evaluation of random expressions. */
#include "support.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "ir/facts.h"

enum { SYMBOLS = 4, POINTS = 48 };

/* An expression as the constructors made it, and the values of what was asked for. These are
 * worked out here, in doubles, which hold the small integers exactly. NaN stands for none. */
typedef struct sample {
    tg_sym sym;
    double at[POINTS];
} sample;

typedef struct world {
    tg_context *ctx;
    uint64_t seed;
    sample symbols[SYMBOLS];
    tg_env envs[POINTS];
} world;

static int64_t pick(world *self, int64_t low, int64_t high)
{
    return tg_test_random(&self->seed, low, high);
}

static void make_world(world *self, tg_context *ctx, uint64_t seed)
{
    static const char *const names[SYMBOLS] = {"a", "b", "c", "k"};
    static const int64_t lows[SYMBOLS] = {1, 1, 0, INT64_MIN};
    *self = (world){ctx, seed * 0x9E3779B97F4A7C15U};
    for (int point = 0; point < POINTS; point++)
        self->envs[point].arena = tg_scratch(ctx);
    for (int i = 0; i < SYMBOLS; i++) {
        tg_number value = {.kind = TG_NUMBER_INT, .i = pick(self, 1, 9)};
        tg_sym symbol = tg_sym_symbol(ctx, names[i], TG_NUMBER_INT, TG_FROM_INPUT,
                                      (tg_range){lows[i], INT64_MAX}, seed % 2 ? &value : NULL);
        self->symbols[i].sym = symbol;
        for (int point = 0; point < POINTS; point++) {
            if (point > 0)
                value.i = pick(self, lows[i] < 0 ? -6 : lows[i], point % 3 ? 6 : 33);
            self->symbols[i].at[point] = (double)value.i;
            tg_env_bind(&self->envs[point], symbol, value);
        }
    }
}

static double expected(tg_sym_op op, double a, double b)
{
    if (isnan(a) || isnan(b) || fabs(a) > 1e6 || fabs(b) > 1e6)
        return NAN;
    double results[TG_SYM_WHERE] = {
        [TG_SYM_ADD] = a + b,
        [TG_SYM_MUL] = a * b,
        [TG_SYM_MIN] = fmin(a, b),
        [TG_SYM_MAX] = fmax(a, b),
        [TG_SYM_AND] = a != 0 && b != 0,
        [TG_SYM_OR] = a != 0 || b != 0,
        [TG_SYM_FLOOR_DIV] = b == 0 ? NAN : floor(a / b),
        [TG_SYM_MOD] = b == 0 ? NAN : a - b * floor(a / b),
        [TG_SYM_TRUE_DIV] = b == 0 ? NAN : a / b,
        [TG_SYM_EQ] = a == b,
        [TG_SYM_NE] = a != b,
        [TG_SYM_LT] = a < b,
        [TG_SYM_LE] = a <= b,
        [TG_SYM_NOT] = a == 0,
        [TG_SYM_ABS] = fabs(a),
        [TG_SYM_FLOOR] = floor(a),
        [TG_SYM_CEIL] = ceil(a),
        [TG_SYM_TRUNC] = trunc(a),
        [TG_SYM_ROUND] = nearbyint(a),
    };
    return results[op];
}

static sample constant(tg_sym sym)
{
    sample result = {sym};
    for (int point = 0; point < POINTS; point++)
        result.at[point] = tg_number_as_double(sym->hint);
    return result;
}

static void check(world *self, const sample *made)
{
    for (int point = 0; point < POINTS; point++) {
        tg_number found = {0};
        if (isnan(made->at[point]))
            continue;
        if (!tg_env_eval(&self->envs[point], made->sym, &found) ||
            tg_number_as_double(found) != made->at[point])
            tg_fail(self->ctx, TG_INVALID, "%s is %g at (%g, %g, %g, %g), not %g",
                    tg_sym_text(self->ctx->arena, made->sym), tg_number_as_double(found),
                    self->symbols[0].at[point], self->symbols[1].at[point],
                    self->symbols[2].at[point], self->symbols[3].at[point], made->at[point]);
        if (found.kind != TG_NUMBER_FLOAT)
            assert_true(made->sym->range.low <= found.i && found.i <= made->sym->range.high);
        if (point == 0 && self->symbols[0].sym->has_hint)
            assert_true(made->sym->has_hint &&
                        tg_number_as_double(made->sym->hint) == made->at[point]);
    }
}

static sample apply(world *self, tg_sym_op op, sample a, sample b)
{
    if (op >= TG_SYM_FLOOR_DIV && op <= TG_SYM_TRUE_DIV && tg_sym_is(b.sym, 0))
        return a;
    sample made = {op >= TG_SYM_NOT ? tg_sym_unary(self->ctx, op, a.sym)
                                    : tg_sym_binary(self->ctx, op, a.sym, b.sym)};
    for (int point = 0; point < POINTS; point++)
        made.at[point] = expected(op, a.at[point], b.at[point]);
    check(self, &made);
    return made;
}

static sample random_integer(world *self, int depth);

static sample random_condition(world *self, int depth)
{
    int64_t form = pick(self, 0, 9);
    if (depth == 0 || form > 2) {
        sample a = random_integer(self, depth), b = random_integer(self, depth / 2);
        return apply(self, (tg_sym_op)pick(self, TG_SYM_EQ, TG_SYM_LE), a, b);
    }
    sample a = random_condition(self, depth - 1);
    if (form == 0)
        return apply(self, TG_SYM_NOT, a, a);
    return apply(self, form == 1 ? TG_SYM_AND : TG_SYM_OR, a, random_condition(self, depth - 1));
}

static sample random_choice(world *self, int depth)
{
    sample condition = random_condition(self, depth - 1), then = random_integer(self, depth - 1);
    sample made = random_integer(self, depth - 1);
    made.sym = tg_sym_where(self->ctx, condition.sym, then.sym, made.sym);
    for (int point = 0; point < POINTS; point++)
        if (condition.at[point] != 0)
            made.at[point] = isnan(condition.at[point]) ? NAN : then.at[point];
    check(self, &made);
    return made;
}

static sample random_rounding(world *self, int depth)
{
    static const double scales[] = {2, 0.5, -1.5, 0.1, 3, 0.75};
    static const tg_sym_op ops[] = {TG_SYM_MUL, TG_SYM_TRUE_DIV, TG_SYM_ADD};
    sample value = random_integer(self, depth - 1);
    for (int64_t steps = pick(self, 1, 2); steps > 0; steps--) {
        sample other = pick(self, 0, 3)
                           ? constant(tg_sym_float(self->ctx, scales[pick(self, 0, 5)]))
                           : random_integer(self, 0);
        value = apply(self, ops[pick(self, 0, 2)], value, other);
    }
    return apply(self, (tg_sym_op)pick(self, TG_SYM_FLOOR, TG_SYM_ROUND), value, value);
}

static sample random_integer(world *self, int depth)
{
    static const tg_sym_op ops[] = {TG_SYM_ADD, TG_SYM_ADD, TG_SYM_ADD,       TG_SYM_MUL,
                                    TG_SYM_MUL, TG_SYM_MIN, TG_SYM_MAX,       TG_SYM_FLOOR_DIV,
                                    TG_SYM_MOD, TG_SYM_ABS, TG_SYM_FLOOR_DIV, TG_SYM_MOD};
    if (depth == 0)
        return pick(self, 0, 2) ? self->symbols[pick(self, 0, pick(self, 0, SYMBOLS - 1))]
                                : constant(tg_sym_int(self->ctx, pick(self, -4, 8)));
    int64_t form = pick(self, 0, TG_COUNT(ops) + 1);
    if (form >= (int64_t)TG_COUNT(ops))
        return form == TG_COUNT(ops) ? random_choice(self, depth) : random_rounding(self, depth);
    sample a = random_integer(self, depth - 1);
    sample b = pick(self, 0, 2) ? random_integer(self, (int)pick(self, 0, depth - 1))
                                : constant(tg_sym_int(self->ctx, pick(self, -2, 4)));
    return apply(self, ops[form], a, ops[form] == TG_SYM_ABS ? a : b);
}

static void simplify_at_random(tg_context *ctx, void *seed)
{
    world self;
    make_world(&self, ctx, *(uint64_t *)seed);
    for (int i = 0; i < 12; i++)
        random_condition(&self, 2 + i % 4);
}

static void check_answers(world *self, tg_facts *facts, const bool *allowed)
{
    sample question = random_condition(self, (int)pick(self, 0, 2));
    sample number = random_integer(self, (int)pick(self, 0, 3));
    bool is_implied = tg_facts_imply(facts, question.sym);
    tg_range range = tg_facts_range(facts, number.sym);
    for (int point = 0; point < POINTS; point++) {
        if (allowed[point] && is_implied && question.at[point] == 0)
            tg_fail(self->ctx, TG_INVALID, "%s is not implied",
                    tg_sym_text(self->ctx->arena, question.sym));
        if (allowed[point] &&
            (number.at[point] < (double)range.low || number.at[point] > (double)range.high))
            tg_fail(self->ctx, TG_INVALID, "%s is not within %" PRId64 " to %" PRId64,
                    tg_sym_text(self->ctx->arena, number.sym), range.low, range.high);
    }
}

/* Assumes conditions that hold in the example, and asks at the points that they all allow. */
static void assume_at_random(tg_context *ctx, void *seed)
{
    world self;
    make_world(&self, ctx, *(uint64_t *)seed);
    tg_facts *facts = tg_facts_new(tg_scratch(ctx));
    bool allowed[POINTS];
    for (int point = 0; point < POINTS; point++)
        allowed[point] = true;
    for (int i = 0; i < 5; i++) {
        sample fact = random_condition(&self, (int)pick(&self, 0, 2));
        if (pick(&self, 0, 2) == 0) {
            sample number = random_integer(&self, (int)pick(&self, 0, 2));
            int64_t value = isnan(number.at[0]) ? 0 : (int64_t)number.at[0];
            fact = apply(&self, TG_SYM_EQ, number, constant(tg_sym_int(ctx, value)));
        }
        if (fact.at[0] == 0)
            fact = apply(&self, TG_SYM_NOT, fact, fact);
        if (fact.at[0] != 1)
            continue;
        tg_facts_assume(facts, fact.sym);
        assert_true(tg_facts_imply(facts, fact.sym));
        for (int point = 0; point < POINTS; point++)
            allowed[point] &= fact.at[point] == 1;
        for (int k = 0; k < 4; k++)
            check_answers(&self, facts, allowed);
    }
}

/* TG_TEST_SEEDS asks for a longer run. */
static void for_each_seed(tg_test_body *body)
{
    const char *asked = getenv("TG_TEST_SEEDS");
    uint64_t count = asked ? strtoull(asked, NULL, 10) : 120;
    for (uint64_t seed = 1; seed <= count; seed++)
        tg_test_run(body, &seed);
}

static void simplified_expressions_keep_their_values(void **state)
{
    (void)state;
    for_each_seed(simplify_at_random);
}

static void facts_imply_only_what_holds(void **state)
{
    (void)state;
    for_each_seed(assume_at_random);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(simplified_expressions_keep_their_values),
        cmocka_unit_test(facts_imply_only_what_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
