/* Passes, text in and text out. The cases are in tests/data/passes, a file for each pass:
 *
 *     === what the case shows
 *     the graph, without its first line
 *     ---
 *     the graph after the pass, or "error: " and the message
 */
#include "support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ops/table.h"
#include "passes/passes.h"
#include "text/text.h"

static const char first_line[] = "truegraph 1\n";

typedef void pass_runner(tg_buffer *out, tg_graph *graph);

typedef struct text_case {
    pass_runner *run;
    const char *before;
    tg_buffer after;
} text_case;

static tg_graph *parse(tg_context *ctx, const char *body)
{
    const char *text = tg_format(tg_scratch(ctx), "%s%s", first_line, body);
    return tg_text_parse(ctx, text, strlen(text));
}

static void print(tg_buffer *out, const tg_graph *graph)
{
    tg_buffer whole = {.arena = tg_scratch(graph->ctx)};
    tg_text_print(&whole, graph);
    tg_buffer_puts(out, tg_buffer_text(&whole) + strlen(first_line));
}

static void run_case(tg_context *ctx, void *state)
{
    text_case *one = state;
    one->run(&one->after, parse(ctx, one->before));
}

/* In a context of its own, where the case's symbols and operators are new. */
static const char *outcome(tg_arena *arena, pass_runner *run, const char *before)
{
    text_case one = {run, before, {.arena = arena}};
    tg_context *ctx = tg_context_new(NULL);
    assert_non_null(ctx);
    if (tg_try(ctx, run_case, &one) != TG_OK)
        tg_buffer_printf(&one.after, "error: %s\n", ctx->message);
    tg_context_free(ctx);
    return tg_buffer_text(&one.after);
}

static char *read_cases(tg_context *ctx, const char *name)
{
    const char *path = tg_format(ctx->arena, "../data/passes/%s.txt", name);
    FILE *file = fopen(path, "rb");
    if (!file)
        tg_fail_os(ctx, errno, "cannot open %s", path);
    tg_buffer text = {.arena = ctx->arena};
    for (int c; (c = fgetc(file)) != EOF;)
        tg_buffer_putc(&text, (char)c);
    (void)fclose(file);
    return tg_copy(ctx->arena, tg_buffer_text(&text), text.size + 1, 1);
}

/* Ends `text` where `separator` first stands, and returns what follows that, or NULL. */
static char *cut(char *text, const char *separator)
{
    char *at = strstr(text, separator);
    if (!at)
        return NULL;
    *at = '\0';
    return at + strlen(separator);
}

static void check_cases(tg_context *ctx, const char *name, pass_runner *run)
{
    size_t cases = 0, failures = 0;
    for (char *title = cut(read_cases(ctx, name), "=== "), *next; title; title = next, cases++) {
        next = cut(title, "\n=== ");
        char *before = cut(title, "\n");
        assert_non_null(before);
        const char *expected = cut(before, "---\n");
        assert_non_null(expected);
        const char *actual = outcome(ctx->arena, run, before);
        if (strcmp(actual, expected) != 0) {
            (void)printf("=== %s\n%s---\n%s\n", title, before, actual);
            failures++;
        }
    }
    assert_true(cases > 0);
    assert_int_equal(failures, 0);
}

static void run_functionalize(tg_buffer *out, tg_graph *graph)
{
    tg_graph *functional = tg_functionalize(graph, NULL);
    print(out, functional);

    tg_buffer again = {.arena = tg_scratch(graph->ctx)};
    print(&again, tg_functionalize(functional, NULL));
    if (strcmp(tg_buffer_text(out), tg_buffer_text(&again)) != 0)
        tg_buffer_printf(out, "but a second pass gives:\n%s", tg_buffer_text(&again));
}

static void run_remove_dead(tg_buffer *out, tg_graph *graph)
{
    bool removed = tg_remove_dead(graph, TG_KEEP_RANDOM);
    if (removed)
        print(out, graph);
    else
        tg_buffer_puts(out, "unchanged\n");
    if (tg_remove_dead(graph, TG_DROP_RANDOM)) {
        tg_buffer_puts(out, "without dead draws:\n");
        print(out, graph);
    }
}

static void print_graph(tg_buffer *out, tg_graph *graph)
{
    print(out, graph);
}

static void run_prune(tg_buffer *out, tg_graph *graph)
{
    tg_prune_unused(graph);
    tg_prune_equal_sides(graph);
    print(out, graph);
}

static void run_guards(tg_buffer *out, tg_graph *graph)
{
    tg_arena *arena = tg_scratch(graph->ctx);
    tg_tidy_guards(graph);
    print(out, graph);
    const tg_node **guards;
    size_t count = tg_reported_guards(graph, arena, &guards);
    for (size_t i = 0; i < count; i++)
        tg_buffer_printf(out, "reported: %s\n", tg_guard_text(arena, guards[i]));
}

static void run_lint(tg_buffer *out, tg_graph *graph)
{
    static const char *const severities[] = {"note", "warning", "blocker"};
    tg_refuse_if_blocked(graph, "lint");
    tg_graph *functional = tg_functionalize(graph, NULL);
    tg_lint(functional);
    for (size_t i = 0; i < functional->findings.count; i++) {
        const tg_finding *finding = &functional->findings.items[i];
        tg_buffer_printf(out, "%s %s (%s) line %d: %s\n", severities[finding->severity],
                         finding->kind, finding->subject, finding->site.location.line,
                         finding->message);
    }
    if (functional->findings.count == 0)
        tg_buffer_puts(out, "clean\n");
}

TG_TEST(functionalizes_views)
{
    check_cases(ctx, "functionalize_views", run_functionalize);
}

TG_TEST(functionalizes_operators)
{
    check_cases(ctx, "functionalize_operators", run_functionalize);
}

TG_TEST(removes_dead_code)
{
    check_cases(ctx, "remove_dead", run_remove_dead);
}

TG_TEST(reads_and_verifies_regions)
{
    check_cases(ctx, "regions_text", print_graph);
}

TG_TEST(functionalizes_regions)
{
    check_cases(ctx, "regions_functionalize", run_functionalize);
}

TG_TEST(removes_dead_code_in_regions)
{
    check_cases(ctx, "regions_remove_dead", run_remove_dead);
}

TG_TEST(prunes_regions)
{
    check_cases(ctx, "regions_prune", run_prune);
}

TG_TEST(tidies_and_reports_guards)
{
    check_cases(ctx, "guards", run_guards);
}

TG_TEST(lints)
{
    check_cases(ctx, "lint", run_lint);
}

/* Cost. The nodes that functionalization made, kept or not, measure its work. */

enum { MANY = 3000, MOST_NODES_PER_WRITE = 6 };

static void check_linear(tg_context *ctx, tg_buffer *text)
{
    tg_graph *functional = tg_functionalize(parse(ctx, tg_buffer_text(text)), NULL);
    assert_in_range(functional->node_count, MANY, MANY * MOST_NODES_PER_WRITE);
}

TG_TEST(writes_down_a_deep_chain_cost_linear_work)
{
    tg_buffer text = {.arena = ctx->arena};
    tg_buffer_printf(&text, "input %%v0: f32[%d]\n", MANY + 1);
    for (int i = 1; i <= MANY; i++)
        tg_buffer_printf(&text,
                         "%%v%d: f32[%d] view %%v%d = slice.Tensor(%%v%d, start=1)\n"
                         "neg_(%%v%d)\n",
                         i, MANY + 1 - i, i - 1, i - 1, i);
    check_linear(ctx, &text);
}

TG_TEST(writes_to_the_pieces_of_an_unbind_cost_linear_work)
{
    tg_buffer text = {.arena = ctx->arena};
    tg_buffer_printf(&text, "input %%x: f32[%d, 2]\n", MANY);
    for (int i = 0; i < MANY; i++)
        tg_buffer_printf(&text, "%%v%d: f32[2] view %%x%s", i, i + 1 < MANY ? ", " : " = ");
    tg_buffer_puts(&text, "unbind.int(%x)\n");
    for (int i = 0; i < MANY; i++)
        tg_buffer_printf(&text, "neg_(%%v%d)\n", i);
    tg_graph *functional = tg_functionalize(parse(ctx, tg_buffer_text(&text)), NULL);
    assert_in_range(functional->value_count, MANY, MANY * MOST_NODES_PER_WRITE);
}

typedef struct scaled_run {
    void (*write_step)(tg_buffer *text, int step);
    int steps;
    size_t bytes; /* allocated so far */
} scaled_run;

static void *allocate_counted(void *self, size_t size)
{
    ((scaled_run *)self)->bytes += size;
    return malloc(size);
}

static void release_counted(void *self, void *memory)
{
    (void)self;
    free(memory);
}

static void run_passes(tg_graph *source)
{
    tg_graph *graph = tg_functionalize(source, NULL);
    tg_tidy_guards(graph);
    tg_lint(graph);
    tg_remove_dead(graph, TG_DROP_RANDOM);
}

static void run_scaled(tg_context *ctx, void *state)
{
    scaled_run *run = state;
    tg_buffer text = {.arena = ctx->arena};
    tg_buffer_printf(&text, "symbol n = 4\ninput %%v0: f32[n]\ninput %%table: f32[%d, n]\n",
                     run->steps);
    for (int step = 0; step < run->steps; step++)
        run->write_step(&text, step);
    tg_buffer_printf(&text, "output %%v%d\n", run->steps);
    tg_graph *graph = parse(ctx, tg_buffer_text(&text));
    run->bytes = 0;
    run_passes(graph);
}

static size_t bytes_for(void (*write_step)(tg_buffer *text, int step), int steps)
{
    scaled_run run = {write_step, steps};
    tg_context *ctx = tg_context_new(&(tg_allocator){allocate_counted, release_counted, &run});
    assert_non_null(ctx);
    assert_int_equal(tg_try(ctx, run_scaled, &run), TG_OK);
    tg_context_free(ctx);
    return run.bytes;
}

static void write_link(tg_buffer *text, int step)
{
    tg_buffer_printf(text, "%%v%d: f32[n] = neg(%%v%d)\n", step + 1, step);
}

static void write_row(tg_buffer *text, int step)
{
    write_link(text, step);
    tg_buffer_printf(text,
                     "%%r%d: f32[n] view %%table = select.int(%%table, 0, %d)\n"
                     "copy_(%%r%d, %%v%d)\n",
                     step, step, step, step);
}

static void ten_times_the_operators_take_at_most_twelve_times_the_memory(void **state)
{
    (void)state;
    enum { OPERATORS = 10000, IN_A_ROW = 3 };
    assert_true(bytes_for(write_link, 10 * OPERATORS) <= 12 * bytes_for(write_link, OPERATORS));
    assert_true(bytes_for(write_row, 10 * OPERATORS / IN_A_ROW) <=
                12 * bytes_for(write_row, OPERATORS / IN_A_ROW));
}

static void run_every_pass(tg_context *ctx, void *state)
{
    (void)state;
    run_passes(parse(ctx, "symbol n = 4\n"
                          "input %x: f32[n, 6] overlap 1\n"
                          "input %y: f32[n] overlap 1\n"
                          "guard n > 1\n"
                          "%0: f32[n, 2, 2] view %x = unfold(%x, 1, 2, 4)\n"
                          "neg_(%0)\n"
                          "%1: f32[6] view %x = select.int(%x, 0, 1)\n"
                          "zero_(%1)\n"
                          "output %y\n"));
}

static void passes_survive_every_failed_allocation(void **state)
{
    tg_test_sweep_allocations(run_every_pass, *state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functionalizes_views),
        cmocka_unit_test(functionalizes_operators),
        cmocka_unit_test(removes_dead_code),
        cmocka_unit_test(reads_and_verifies_regions),
        cmocka_unit_test(functionalizes_regions),
        cmocka_unit_test(removes_dead_code_in_regions),
        cmocka_unit_test(prunes_regions),
        cmocka_unit_test(tidies_and_reports_guards),
        cmocka_unit_test(lints),
        cmocka_unit_test(writes_down_a_deep_chain_cost_linear_work),
        cmocka_unit_test(writes_to_the_pieces_of_an_unbind_cost_linear_work),
        cmocka_unit_test(ten_times_the_operators_take_at_most_twelve_times_the_memory),
        cmocka_unit_test(passes_survive_every_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
