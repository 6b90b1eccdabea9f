/* Failure, arenas, collections and text. */
#include "support.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/collections.h"
#include "base/text.h"

typedef struct trail {
    char steps[8];
    size_t count;
} trail;

static void note_a(void *state)
{
    trail *self = state;
    self->steps[self->count++] = 'a';
}

static void note_b(void *state)
{
    trail *self = state;
    self->steps[self->count++] = 'b';
}

static void defer_and_fail(tg_context *ctx, void *state)
{
    tg_defer(ctx, note_a, state);
    tg_defer(ctx, note_b, state);
    tg_fail_os(ctx, ENOENT, "cannot read %s", "x");
}

static void add_context(tg_context *ctx, void *state)
{
    tg_status status = tg_try(ctx, defer_and_fail, state);
    tg_fail(ctx, status, "while loading: %s", ctx->message);
}

TG_TEST(a_failure_cleans_up_in_reverse_and_can_be_quoted)
{
    trail seen = {0};
    assert_int_equal(tg_try(ctx, add_context, &seen), TG_IO);
    assert_string_equal(seen.steps, "ba");
    assert_int_equal(ctx->os_error, ENOENT);
    tg_test_contains(ctx->message, "while loading: cannot read x: ");
    tg_test_contains(ctx->message, strerror(ENOENT));
}

static void release_one(void *held)
{
    --*(int *)held;
}

static void acquire_many(tg_context *ctx, void *held)
{
    for (int i = 0; i < 5; i++) {
        ++*(int *)held;
        tg_defer(ctx, release_one, held);
    }
}

static void what_is_deferred_is_cleaned_even_without_memory(void **state)
{
    int held = 0;
    (void)state;
    tg_test_sweep_allocations(acquire_many, &held);
    assert_int_equal(held, 0);
}

static void ask_for_too_much(tg_context *ctx, void *state)
{
    (void)state;
    tg_alloc(ctx->arena, SIZE_MAX / 4, 8);
}

static void a_size_that_overflows_is_refused(void **state)
{
    tg_test_fails(ask_for_too_much, state, TG_NO_MEMORY, "out of memory");
}

TG_TEST(an_arena_cleans_up_when_it_is_freed)
{
    trail seen = {0};
    tg_arena *arena = tg_arena_new(ctx);
    tg_arena_defer(arena, note_a, &seen);
    assert_non_null(tg_alloc(arena, 0, 1));
    assert_int_equal(TG_ARRAY(arena, int64_t, 100000)[99999], 0);
    assert_string_equal(seen.steps, "");
    tg_arena_free(arena);
    assert_string_equal(seen.steps, "a");
}

TG_TEST(vectors_and_maps_keep_their_items_as_they_grow)
{
    static const char keys[1000];
    TG_VEC(size_t) numbers = {0};
    tg_map map = {0};
    for (size_t i = 0; i < sizeof keys; i++) {
        TG_PUSH(ctx->arena, &numbers, i);
        tg_map_insert(ctx->arena, &map, &keys[i], i % 2)->number = i;
    }
    for (size_t i = 0; i < sizeof keys; i++) {
        assert_int_equal(numbers.items[i], i);
        assert_int_equal(tg_map_find(&map, &keys[i], i % 2)->number, i);
        assert_null(tg_map_find(&map, &keys[i], 1 - i % 2));
    }
    assert_int_equal(map.count, sizeof keys);
}

TG_TEST(equal_strings_are_interned_once)
{
    assert_ptr_equal(tg_intern(ctx, "conv"), tg_intern_bytes(ctx, "conv1", 4));
    assert_ptr_not_equal(tg_intern(ctx, "conv"), tg_intern(ctx, "conv1"));
    assert_ptr_equal(tg_intern(ctx, ""), tg_intern_bytes(ctx, NULL, 0));
    assert_null(tg_intern(ctx, NULL));
    assert_int_equal(strlen(tg_format(ctx->arena, "%0*d", 1000, 7)), 1000);
}

static const char *double_text(tg_context *ctx, double number)
{
    tg_buffer out = {.arena = tg_scratch(ctx)};
    tg_buffer_double(&out, number);
    return tg_buffer_text(&out);
}

TG_TEST(doubles_are_written_as_python_does_and_read_back)
{
    static const struct {
        double number;
        const char *text;
    } cases[] = {
        {1, "1.0"},      {-0.0, "-0.0"},      {0.1, "0.1"}, {1e-5, "1e-05"},
        {1e22, "1e+22"}, {-INFINITY, "-inf"}, {NAN, "nan"}, {0.1 + 0.2, "0.30000000000000004"}};
    for (size_t i = 0; i < TG_COUNT(cases); i++)
        assert_string_equal(double_text(ctx, cases[i].number), cases[i].text);

    uint64_t seed = 1;
    for (int i = 0; i < 500; i++) {
        double fraction = (double)tg_test_random(&seed, 1, INT32_MAX) / 3;
        double number = ldexp(fraction, (int)tg_test_random(&seed, -1100, 990)), again = 0;
        const char *text = double_text(ctx, number);
        assert_int_equal(tg_parse_double(text, strlen(text), &again), strlen(text));
        assert_true(again == number);
    }
    double number = 0;
    assert_int_equal(tg_parse_double("2.55", 3, &number), 3);
    assert_true(number == 2.5);
    assert_int_equal(tg_parse_double("x", 1, &number), 0);
}

TG_TEST(printable_text_cannot_steer_a_terminal)
{
    static const char *const cases[][2] = {
        {"größe 模型", "größe 模型"},        {"\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},          /* a C1 control */
        {"\xc0\xaf", "\\xc0\\xaf"},          /* an overlong slash */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"}, /* a surrogate */
        {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"}, /* a line separator */
        {"cut \xe6\xa8", "cut \\xe6\\xa8"},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++)
        assert_string_equal(tg_printable(ctx->arena, cases[i][0]), cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_cleans_up_in_reverse_and_can_be_quoted),
        cmocka_unit_test(what_is_deferred_is_cleaned_even_without_memory),
        cmocka_unit_test(a_size_that_overflows_is_refused),
        cmocka_unit_test(an_arena_cleans_up_when_it_is_freed),
        cmocka_unit_test(vectors_and_maps_keep_their_items_as_they_grow),
        cmocka_unit_test(equal_strings_are_interned_once),
        cmocka_unit_test(doubles_are_written_as_python_does_and_read_back),
        cmocka_unit_test(printable_text_cannot_steer_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
