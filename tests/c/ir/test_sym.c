/* What the simplifier and the facts are expected to find. Expressions are written as text. */
#include "support.h"

#include <string.h>

#include "text/text.h"

/* `a`, `b`, `h` and `t` are sizes of inputs, `m` and `n` other sizes, and `k` an int argument. */
static tg_sym read_sym(tg_context *ctx, const char *expression)
{
    const char *text = tg_format(tg_scratch(ctx),
                                 "truegraph 1\nsymbol a\nsymbol b\nsymbol h\nsymbol t\n"
                                 "symbol m in [0, inf]\nsymbol n in [0, inf]\n"
                                 "symbol k in [-inf, inf]\nsymbol item from data in [-inf, inf]\n"
                                 "symbol f: float from data\n"
                                 "input %%x: f32[a, b, h, t, m, n, k, item]\ninput %%f: float(f)\n"
                                 "output %s",
                                 expression);
    return tg_text_parse(ctx, text, strlen(text))->body.outputs.items[0].arg.number;
}

static void check_forms(tg_context *ctx, const char *const (*cases)[2], size_t count)
{
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        tg_sym sym = read_sym(ctx, cases[i][0]);
        const char *text = tg_sym_text(tg_scratch(ctx), sym);
        if (!tg_equal(text, cases[i][1]) || read_sym(ctx, text) != sym) {
            print_error("%s is %s, not %s\n", cases[i][0], text, cases[i][1]);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

TG_TEST(sums_and_products)
{
    static const char *const cases[][2] = {
        {"b + a - b * 2", "a - b"},
        {"1 - a + 3", "4 - a"},
        {"-a - b", "-a - b"},
        {"(a + 1) * (a - 1)", "a * a - 1"},
        {"b * 2 * a * 2", "4 * a * b"},
        {"a ** 2 - a * a + 0 * k", "0"},
        {"2 ** n", "2 ** n"},
        {"(-2) ** n", "(-2) ** n"},
        {"abs(1 - a) + abs(k)", "a + abs(k) - 1"},
        {"(a > 1) + True", "(1 if a > 1 else 0) + 1"},
        {"7 // -2 + -7 % 3 * 100", "196"},
    };
    check_forms(ctx, cases, TG_COUNT(cases));
}

TG_TEST(quotients_and_remainders)
{
    static const char *const cases[][2] = {
        {"(4 * a * b) // (2 * b)", "2 * a"},
        {"(a * b * 32) // (a * b)", "32"},
        {"(2 * a + 3) // 2", "a + 1"},
        {"((h - 1) // 2 + 1 - 1) // 2 + 1", "(h + 3) // 4"},
        {"(h - 1) // 4 + 1", "(h + 3) // 4"},
        {"-(-h // 4)", "(h + 3) // 4"},
        {"(6 * a + 4) // 4", "(3 * a) // 2 + 1"},
        {"a // 1", "a"},
        {"a // -2", "-((a + 1) // 2)"},
        {"(a + b - 1) // b", "(a - 1) // b + 1"},
        {"a // b // h", "a // (b * h)"},
        {"8 * a * (h - 2) * (t - 2) // (4 * (h - 2) * (t - 2))", "2 * a"},
        {"(a * h + a) // (2 * h + 2)", "a // 2"},
        {"a // (a + 1)", "0"},
        {"(4 * a) % 2", "0"},
        {"a % a", "0"},
        {"(a * b + 1) % b", "1 % b"},
        {"(t + (-t) % 4) % 4", "0"},
        {"t + (4 - t % 4) % 4", "4 * ((t + 3) // 4)"},
        {"b * (t + (-t) % 4) // 4", "b * ((t + 3) // 4)"},
        {"t - t // 4 * 4", "t % 4"},
        {"t // 4 * 4 + t % 4", "t"},
        {"t % 8 % 4", "t % 4"},
        {"t % 4 % 8", "t % 4"},
        {"(2 * a + 1) % 4", "2 * (a % 2) + 1"},
    };
    check_forms(ctx, cases, TG_COUNT(cases));
}

TG_TEST(minima_and_maxima)
{
    static const char *const cases[][2] = {
        {"min(n, 9223372036854775807)", "n"},
        {"min(k, 9223372036854775807)", "k"},
        {"max(k, -9223372036854775808)", "k"},
        {"max(min(t, 32), t)", "t"},
        {"min(t // 2, t)", "t // 2"},
        {"max(t - (t + 1) // 2, 0)", "t - (t + 1) // 2"},
        {"min(512, min(t, 64), a)", "min(a, t, 64)"},
        {"min(a * b, a)", "a"},
        {"min(h, h + (-h) % 7)", "h"},
        {"max(max(t - 1, 0) - 1, 0)", "max(t - 2, 0)"},
        {"max(max(t - 3, 0) - min(1, t), 0)", "max(t - 4, 0)"},
    };
    check_forms(ctx, cases, TG_COUNT(cases));
}

TG_TEST(conditions)
{
    static const char *const cases[][2] = {
        {"t // 2 <= t", "True"},
        {"t - 1 >= 0", "True"},
        {"t % 4 < 4", "True"},
        {"t % b < b", "True"},
        {"b * (t // 2) <= b * t", "True"},
        {"a + 1 > 1", "True"},
        {"n + 1 > 1", "n > 0"},
        {"2 <= t", "t > 1"},
        {"4 * n == 16", "n == 4"},
        {"4 * n == 6", "False"},
        {"1 == t", "t == 1"},
        {"b == a", "a == b"},
        {"a * h == a * t", "h == t"},
        {"n * h == n * t", "h * n == n * t"},
        {"a * b == 0", "False"},
        {"not (a < b)", "b <= a"},
        {"not (a <= b + 2)", "b + 2 < a"},
        {"not (h % 32 != 0)", "h % 32 == 0"},
        {"h // 32 * 32 == h", "h % 32 == 0"},
        {"(h + 1) // 2 > 1", "h > 2"},
        {"min(t, 512) == t", "t <= 512"},
        {"min(t, 8) > 1", "t > 1"},
        {"a > 1 and not a > 1", "False"},
        {"not (a == 1 or b == 1) and a != 1", "a != 1 and b != 1"},
        {"not (f < 1.0)", "not (f < 1.0)"},
    };
    check_forms(ctx, cases, TG_COUNT(cases));
}

TG_TEST(floats_become_integers_only_where_that_is_exact)
{
    static const char *const cases[][2] = {
        {"floor(float(k)) + ceil(float(k)) + int(float(k))", "3 * k"},
        {"int(n * 2.0)", "2 * n"},
        {"int(n * 1.5)", "(3 * n) // 2"},
        {"ceil(h / 3)", "(h + 2) // 3"},
        {"int(h / t)", "h // t"},
        {"n * 0.5 > 2", "n > 4"},
        {"int(k / 2)", "int(float(k) / 2.0)"},
        {"int(n * 0.1)", "int(float(n) * 0.1)"},
        {"round(n / 2)", "round(float(n) / 2.0)"},
        {"int(float(item))", "int(float(item))"},
        {"int(n * 0.1) >= 0", "True"},
        {"f + 0.1 + (0.2 + f) - f", "f + 0.1 + (0.2 + f) - f"},
        {"f * 1.0 * 0.0", "f * 0.0"},
        {"1 // 0.1 + round(2.5) + -1.0 % 3", "13.0"},
        {"2 ** -1", "0.5"},
    };
    check_forms(ctx, cases, TG_COUNT(cases));
}

TG_TEST(broadcasting)
{
    static const char *const cases[][3] = {{"1", "n", "n"},
                                           {"4", "n", "4"},
                                           {"0", "a", "0"},
                                           {"a", "b", "max(a, b)"},
                                           {"a", "max(a, b)", "max(a, b)"},
                                           {"m", "n", "n if m == 1 else m"},
                                           {"n", "n if m == 1 else m", "n if m == 1 else m"}};
    for (size_t i = 0; i < TG_COUNT(cases); i++) {
        tg_sym a = read_sym(ctx, cases[i][0]), b = read_sym(ctx, cases[i][1]);
        assert_string_equal(tg_sym_text(ctx->arena, tg_sym_broadcast(ctx, a, b)), cases[i][2]);
        assert_ptr_equal(tg_sym_broadcast(ctx, a, b), tg_sym_broadcast(ctx, b, a));
    }
}

TG_TEST(facts_answer_questions)
{
    static const struct {
        const char *facts[3], *question;
        bool is_implied;
    } cases[] = {
        {{"n > 5"}, "n > 3 and n != 1", true},
        {{"n > 5"}, "n > 6", false},
        {{"n == 4"}, "n % 2 == 0 and n * a == 4 * a", true},
        {{"h % 32 == 0"}, "h % 2 == 0 and (h + 1) // 2 * 2 == h and h > 31", true},
        {{"h % 32 == 0"}, "h % 64 == 0", false},
        {{"h % 2 == 0", "h // 2 % 2 == 0"}, "h % 4 == 0", true},
        {{"h % 2 == 1", "h % 3 == 0"}, "h % 6 == 3", true},
        {{"n > 4", "n <= 5"}, "n == 5", true},
        {{"n // 2 == 3"}, "n > 5 and n < 8", true},
        {{"t != 2", "t != 1"}, "t > 2", true},
        {{"a > 1 and b > 1"}, "b > 1 and a * b > 3", true},
        {{"a * b <= 8"}, "a <= 8", true},
        {{"a * b == 1"}, "a == 1", true},
        {{"a == b", "b > 3"}, "a > 3 and a * h == b * h and max(a, b) == a", true},
        {{"b < h", "a == b"}, "a < h", true},
        {{"a == b", "b == h"}, "a == h", true},
        {{"a + 2 < b"}, "a < b and a != b and min(a, b) == a", true},
        {{"a <= b", "b <= a"}, "a == b", true},
        {{"a <= b"}, "a < b", false},
        {{"t <= 512"}, "min(t, 512) % 2 == t % 2", true},
        {{"a != 1", "a == 1 or a == b"}, "a == b", true},
        {{"f < 1.0"}, "f < 1.0 or k > 0", true},
        {{"not (f < 1.0)"}, "f >= 1.0", false},
    };
    size_t wrong = 0;
    for (size_t i = 0; i < TG_COUNT(cases); i++) {
        tg_facts *facts = tg_facts_new(tg_scratch(ctx));
        for (const char *const *fact = cases[i].facts; *fact; fact++)
            tg_facts_assume(facts, read_sym(ctx, *fact));
        if (tg_facts_imply(facts, read_sym(ctx, cases[i].question)) != cases[i].is_implied) {
            print_error("wrong answer to %s\n", cases[i].question);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

TG_TEST(facts_bound_expressions)
{
    tg_facts *facts = tg_facts_new(tg_scratch(ctx));
    tg_facts_assume(facts, read_sym(ctx, "n // 2 == 3"));
    tg_facts_assume(facts, read_sym(ctx, "h % 8 == 0 and h < 16"));
    tg_range range = tg_facts_range(facts, read_sym(ctx, "2 * n + h"));
    assert_int_equal(range.low, 20);
    assert_int_equal(range.high, 22);
}

TG_TEST(a_taken_name_gets_a_suffix)
{
    static const char *const asked[] = {"item", "item_3", "item", "item"};
    static const char *const given[] = {"item", "item_3", "item_2", "item_4"};
    for (size_t i = 0; i < TG_COUNT(asked); i++)
        assert_string_equal(
            tg_sym_symbol(ctx, asked[i], TG_NUMBER_INT, TG_FROM_DATA, (tg_range){0, 9}, NULL)->name,
            given[i]);
}

TG_TEST(evaluation_waits_for_symbols_and_skips_what_python_would)
{
    tg_env env = {.arena = tg_scratch(ctx)};
    tg_sym safe = read_sym(ctx, "8 // n if n != 0 and 8 // n > 1 else -1");
    tg_number value;
    assert_false(tg_env_eval(&env, safe, &value));
    tg_env_bind(&env, read_sym(ctx, "n"), (tg_number){.kind = TG_NUMBER_INT, .i = 0});
    assert_true(tg_env_eval(&env, safe, &value));
    assert_int_equal(value.i, -1);
    assert_false(tg_env_eval(&env, read_sym(ctx, "8 // n"), &value));
    assert_false(tg_env_eval(&env, read_sym(ctx, "log(n)"), &value));
    assert_false(tg_env_eval(&env, read_sym(ctx, "(n + 2) ** 63"), &value));
}

static void read_expression(tg_context *ctx, void *text)
{
    read_sym(ctx, text);
}

static void constants_that_python_refuses(void **state)
{
    (void)state;
    tg_test_fails(read_expression, "a % 0", TG_INVALID, "division by zero");
    tg_test_fails(read_expression, "sqrt(-1)", TG_INVALID, "sqrt(-1.0) has no finite real value");
    tg_test_fails(read_expression, "2 ** 63", TG_LIMIT, "2 ** 63 does not fit a 64-bit integer");
    tg_test_fails(read_expression, "a and b", TG_INVALID, "take conditions");
}

static void make_the_same_again(tg_context *ctx, void *memory)
{
    tg_sym a = read_sym(ctx, "a"), b = read_sym(ctx, "b + 1");
    size_t before = 0;
    for (int i = 0; i < 1000; i++) {
        tg_sym_lt(ctx, tg_sym_floor_div(ctx, tg_sym_mul(ctx, a, b), tg_sym_int(ctx, 3)), a);
        before = i == 0 ? ((tg_test_memory *)memory)->requests : before;
    }
    assert_int_equal(((tg_test_memory *)memory)->requests, before);
}

static void making_an_expression_again_allocates_nothing(void **state)
{
    (void)state;
    tg_test_memory memory = {0};
    tg_allocator allocator = tg_test_allocator(&memory);
    tg_context *ctx = tg_context_new(&allocator);
    assert_int_equal(tg_try(ctx, make_the_same_again, &memory), TG_OK);
    tg_context_free(ctx);
}

TG_TEST(large_expressions_stay_small)
{
    tg_sym power = read_sym(ctx, "a + b + h + 1"), sliced = read_sym(ctx, "t");
    for (int i = 0; i < 200; i++)
        power = tg_sym_add(ctx, tg_sym_mul(ctx, power, power), tg_sym_int(ctx, 1));
    assert_true(strlen(tg_sym_text(ctx->arena, power)) < 10000);

    tg_sym zero = tg_sym_int(ctx, 0), one = tg_sym_int(ctx, 1);
    for (int i = 0; i < 3000; i++)
        sliced = tg_sym_max(ctx, tg_sym_sub(ctx, sliced, one), zero);
    assert_ptr_equal(sliced, read_sym(ctx, "max(t - 3000, 0)"));
}

static void grow_without_end(tg_context *ctx, void *state)
{
    (void)state;
    tg_sym size = read_sym(ctx, "t"), three = tg_sym_int(ctx, 3), two = tg_sym_int(ctx, 2);
    tg_facts *facts = tg_facts_new(tg_scratch(ctx));
    for (int i = 0; i < 100000; i++) {
        size = tg_sym_floor_div(ctx, tg_sym_mul(ctx, size, three), two);
        if (i % 100 == 0)
            tg_facts_assume(facts, tg_sym_ne(ctx, size, tg_sym_int(ctx, 1000)));
    }
}

static void a_deep_chain_is_refused(void **state)
{
    tg_test_fails(grow_without_end, state, TG_LIMIT, "a chain of more than 2000 operations");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_and_products),
        cmocka_unit_test(quotients_and_remainders),
        cmocka_unit_test(minima_and_maxima),
        cmocka_unit_test(conditions),
        cmocka_unit_test(floats_become_integers_only_where_that_is_exact),
        cmocka_unit_test(broadcasting),
        cmocka_unit_test(facts_answer_questions),
        cmocka_unit_test(facts_bound_expressions),
        cmocka_unit_test(a_taken_name_gets_a_suffix),
        cmocka_unit_test(evaluation_waits_for_symbols_and_skips_what_python_would),
        cmocka_unit_test(constants_that_python_refuses),
        cmocka_unit_test(making_an_expression_again_allocates_nothing),
        cmocka_unit_test(large_expressions_stay_small),
        cmocka_unit_test(a_deep_chain_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
