/* The text form: what it keeps, what it forgives, and how it refuses. */
#include "support.h"

#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "text/text.h"

#define HEAD "truegraph 1\n"
#define WITH_X HEAD "symbol n = 2\ninput %x: f32[n, 4]\n"

static tg_graph *parse(tg_context *ctx, const char *text)
{
    /* An exact copy with no NUL, so that the sanitizer sees a read past the end. */
    return tg_text_parse(ctx, tg_copy(tg_scratch(ctx), text, strlen(text), 1), strlen(text));
}

static const char *print(const tg_graph *graph)
{
    tg_buffer out = {.arena = tg_scratch(graph->ctx)};
    tg_text_print(&out, graph);
    return tg_buffer_text(&out);
}

static const char *read_sample(tg_context *ctx)
{
    static char text[1 << 13];
    FILE *file = fopen("../data/version1.tg", "rb");
    assert_non_null(file);
    size_t size = fread(text, 1, sizeof text - 1, file);
    assert_int_equal(fclose(file), 0);
    return tg_intern_bytes(ctx, text, size);
}

static const char *repeat(tg_context *ctx, const char *text, size_t times)
{
    tg_buffer out = {.arena = tg_scratch(ctx)};
    while (times-- > 0)
        tg_buffer_puts(&out, text);
    return tg_buffer_text(&out);
}

/* Shows the place of a difference, where cmocka would show only the beginnings. */
static void assert_same_text(const char *found, const char *expected)
{
    size_t line = 0;
    for (size_t i = 0; found[i] && found[i] == expected[i]; i++)
        line = found[i] == '\n' ? i + 1 : line;
    assert_string_equal(found + line, expected + line);
}

TG_TEST(the_version_1_sample_prints_as_it_is_written)
{
    const char *sample = read_sample(ctx);
    assert_true(tg_text_recognize(sample, strlen(sample)));
    assert_same_text(print(parse(ctx, sample)), sample);
    assert_same_text(print(parse(ctx, sample)), sample); /* the symbols keep their names */
}

TG_TEST(the_version_1_sample_means_what_it_says)
{
    const tg_graph *graph = parse(ctx, read_sample(ctx));
    tg_node *const *nodes = graph->body.nodes.items;
    assert_string_equal(graph->properties.items[1].value, "a \"quoted\"\\\nline\x1b");
    assert_string_equal(graph->body.inputs.items[1]->type.sizes[0]->name, "seq len");
    assert_int_equal(graph->body.inputs.items[1]->type.sizes[0]->range.high, 512);
    assert_true(((const float *)graph->weights.items[2]->data)[0] == 0.1F);
    assert_null(graph->weights.items[2]->name);
    assert_true(tg_facts_imply(graph->facts, tg_node_condition(nodes[0])));

    assert_string_equal(nodes[2]->op->name, "aten.linear.default");
    assert_int_equal(tg_node_arg(nodes[2], "bias")->kind, TG_ARG_NONE);
    assert_string_equal(nodes[2]->site.scope->name, "fc");
    assert_string_equal(nodes[2]->site.location.file, "/home/ada/model.py");
    assert_ptr_not_equal(nodes[2]->site.scope, nodes[3]->site.scope);
    assert_ptr_equal(nodes[3]->results[0]->view_of, nodes[2]->results[0]);
    assert_string_equal(nodes[4]->results[0]->name, "y");
    assert_int_equal(nodes[5]->op->flags, TG_OP_RANDOM | TG_OP_EFFECT);
    assert_ptr_equal(nodes[6]->op->wraps, nodes[5]->op);
    assert_int_equal(graph->body.outputs.items[2].role, TG_ROLE_GRADIENT);
    assert_int_equal(graph->findings.items[1].severity, TG_BLOCKER);
}

TG_TEST(line_ends_marks_and_blanks_do_not_matter)
{
    static const char *const endings[] = {"\r\n", "  \t\n", " \r\n\r\n", " # a remark\n"};
    const char *sample = read_sample(ctx);
    for (size_t i = 0; i < TG_COUNT(endings); i++) {
        tg_buffer changed = {.arena = tg_scratch(ctx)};
        tg_buffer_puts(&changed, i % 2 ? "\n" : "\xEF\xBB\xBF");
        for (const char *at = sample; at[1]; at++) /* and no newline at the end */
            tg_buffer_add(&changed, *at == '\n' ? endings[i] : at,
                          *at == '\n' ? strlen(endings[i]) : 1);
        assert_true(tg_text_recognize(changed.data, changed.size));
        assert_same_text(print(parse(ctx, tg_buffer_text(&changed))), sample);
    }
}

TG_TEST(what_may_be_left_out_is_left_out)
{
    const char *text = WITH_X "%7: f32[n,4]=aten.relu.default( %x )\n"
                              "%3: f32[n, 4] = aten.add.Tensor(\n  other=%7,\n  self=%x, alpha=1)\n"
                              "aten.add_.Tensor(%3, 1, 2)\n"
                              "guard(4 * n == 8)\n";
    assert_same_text(print(parse(ctx, text)), WITH_X "%0: f32[n, 4] = relu(%x)\n"
                                                     "%1: f32[n, 4] = add.Tensor(%x, %0)\n"
                                                     "add_.Tensor(%1, 1, alpha=2)\n"
                                                     "guard n == 2\n");
}

TG_TEST(any_name_survives)
{
    static const char *const names[] = {
        "",  "0",    "a b",        "f32", "min", "None", "x~2",  "guard",        ".",
        "#", "\"\\", "\xff\x01\r", "é",   "in",  "/a/b", "a==b", "\xe2\x80\xae!"};
    tg_graph *graph = tg_graph_new(ctx, "a\tgraph");
    for (size_t i = 0; i < TG_COUNT(names); i++) {
        const char *name = names[i];
        tg_sym size =
            tg_sym_symbol(ctx, name, TG_NUMBER_INT, TG_FROM_INPUT, (tg_range){1, 9}, NULL);
        tg_arg args[] = {tg_arg_value(tg_graph_add_input(graph, name, tg_number_type(size))),
                         tg_arg_number(size), tg_arg_string(ctx, name)};
        args[2].name = name;
        tg_site site = {tg_scope_new(ctx, NULL, name, NULL, name), {name, 1}};
        tg_node *node = tg_node_new(graph, tg_op_foreign(ctx, name, name), args, 3, site);
        tg_region_append(graph, &graph->body, node);
        tg_graph_add_output(graph, (tg_output){.name = name, .arg = args[1]});
    }
    const char *text = print(graph);
    const tg_graph *again = parse(ctx, text);
    assert_same_text(print(again), text);
    for (size_t i = 0; i < TG_COUNT(names); i++) {
        const tg_node *node = again->body.nodes.items[i];
        assert_string_equal(again->body.inputs.items[i]->name, names[i]);
        assert_string_equal(node->args[1].number->name, names[i]);
        assert_string_equal(node->site.location.file, names[i]);
    }
    for (const char *at = text; *at; at++)
        assert_true(*at == '\n' || (unsigned char)*at >= ' ');
}

TG_TEST(a_deep_shared_expression_prints_in_linear_space)
{
    tg_graph *graph = parse(ctx, HEAD "symbol k in [-inf, inf]\ninput %k: int(k)");
    tg_sym size = graph->body.inputs.items[0]->type.number;
    for (int i = 0; i < 400; i++)
        size = tg_sym_mod(ctx, tg_sym_mul(ctx, size, size), tg_sym_int(ctx, 2 * i + 1001));
    tg_graph_add_output(graph, (tg_output){.arg = tg_arg_number(size)});
    const char *text = print(graph);
    assert_true(strlen(text) < 40000);
    assert_ptr_equal(parse(ctx, text)->body.outputs.items[0].arg.number, size);
}

static void parse_text(tg_context *ctx, void *text)
{
    parse(ctx, text);
}

static void refuses(const char *text, tg_status status, const char *message)
{
    tg_test_fails(parse_text, (void *)text, status, message);
}

static void mistakes_are_named_with_their_place(void **state)
{
    static const char *const cases[][2] = {
        {"", "line 1, column 1: expected `truegraph 1`"},
        {"\xff\xfet", "in UTF-8 begins, but found `\\xff`"},
        {"truegraph 1 2", "column 13: expected the end of the line, but found `2`"},
        {WITH_X "output %y", "line 4, column 8: `%y` is not defined before this point"},
        {WITH_X "input %x: f32[]", "line 4, column 7: `%x` is defined twice"},
        {WITH_X "%y: f32[] = relu(%y)", "column 18: `%y` is not defined"},
        {WITH_X "input %y: f32[m]", "column 15: `m` is not defined"},
        {WITH_X "input %y: float32[]", "expected a type, such as `f32[2, 3]` or `int(n)`"},
        {WITH_X "input %y: f32[2", "expected `,` or `]`, but the file ends"},
        {WITH_X "input %y: float(n)", "declared as float, but it is int"},
        {WITH_X "inptu %y: f32[]", "column 1: expected a statement"},
        {WITH_X "%y: f32[] = relu(%x, 1)", "column 22: argument 2 has no parameter; the schema"},
        {WITH_X "%y: f32[] = relu(%x, self=%x)", "argument 2 is given twice"},
        {WITH_X "%y: f32[] = add.Tensor(alpha=1, %x)", "argument 2 needs a name"},
        {WITH_X "%y: f32[] = relu()", "aten.relu.default needs its argument `self`"},
        {WITH_X "\n  %y: f32[] = relu(\"x\")\n\n", "line 5, column 3: the argument `self` must be"},
        {WITH_X "%y: f32[] = relu(%x) in @a", "`@a` is not defined"},
        {WITH_X "guard n // 0 > 1", "line 4, column 14: division by zero"},
        {WITH_X "guard 1.5.2 > n", "expected a number, but found `1.5.2`"},
        {WITH_X "graph \"é\" é", "line 4, column 11: expected the end of the line, but found `é`"},
        {HEAD "graph \"a\nb\"", "line 2, column 7: this string has no closing quote"},
        {HEAD "graph \"\\x00\"", "a backslash must begin"},
        {HEAD "symbol n = 0", "outside its range; give one, such as `in [0, inf]`"},
        {HEAD "symbol n = 1.5", "declared as int, but its example is float"},
        {HEAD "symbol n in [3, 2]", "the range of this symbol is empty"},
        {HEAD "constant %c: u8[1] = [256]", "expected an element of type u8, but found `256`"},
        {HEAD "constant %c: c64[1] = bytes \"0\"", "pairs of hexadecimal digits"},
        {HEAD "constant %c: f32[2] = [1]", "line 2, column 10: the value `c` has 4 bytes of data"},
        {HEAD "operator \"a::b(\"", "line 2, column 10: expected a type"},
        {HEAD "operator \"a::b() -> ()\"\noperator \"a::b(int n) -> ()\"", "another schema"},
        {HEAD "a::b(body={\n", "expected `}`, but the file ends"},
    };
    (void)state;
    for (size_t i = 0; i < TG_COUNT(cases); i++)
        refuses(cases[i][0], TG_INVALID, cases[i][1]);
    refuses("truegraph 3 and more", TG_UNSUPPORTED, "has version 3 of the text form");
    refuses(WITH_X "add(%x, 1)", TG_UNSUPPORTED, "no operator called add; the table has add.");
}

TG_TEST(limits_are_enforced)
{
    static const struct {
        const char *before, *repeated;
        size_t times;
        const char *message;
    } cases[] = {
        {"a::b(", "[", 100000, "levels of nested lists"},
        {"", "a::b(r={\n", 1000, "levels of nested lists and regions"},
        {"guard ", "(", 100000, "nesting in an expression"},
        {"guard ", "-", 100000, "nesting in an expression"},
        {"guard ", "1 if n > 2 else ", 1000, "nesting in an expression"},
        {"guard n", " ** n", 1000, "nesting in an expression"},
        {"guard 0.5", " * n", 100000, "a chain of more than 2000 operations"},
        {"guard ", "9", 30, "does not fit 64 bits"},
        {"graph ", "a", TG_MAX_NAME + 1, "bytes in a name"},
        {"input %y: f32[", "1, ", TG_MAX_RANK + 1, "more than 64 axes"},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++)
        refuses(tg_format(tg_scratch(ctx), "%s%s%s1", WITH_X, cases[i].before,
                          repeat(ctx, cases[i].repeated, cases[i].times)),
                TG_LIMIT, cases[i].message);

    tg_buffer modules = {.arena = tg_scratch(ctx)};
    tg_buffer_puts(&modules, HEAD "module @m0\n");
    for (int i = 0; i < TG_MAX_SCOPE_DEPTH; i++)
        tg_buffer_printf(&modules, "module @m%d in @m%d\n", i + 1, i);
    refuses(tg_buffer_text(&modules), TG_LIMIT, "levels of nested modules");
}

TG_TEST(a_file_cut_anywhere_is_read_or_refused)
{
    const char *sample = read_sample(ctx);
    for (size_t size = 0; size < strlen(sample); size += 7) {
        tg_context *fresh = tg_context_new(NULL);
        const char *part = tg_intern_bytes(ctx, sample, size);
        if (tg_try(fresh, parse_text, (void *)part) != TG_OK)
            tg_test_contains(tg_context_message(fresh), ", column ");
        tg_context_free(fresh);
    }
}

static void parse_and_print(tg_context *ctx, void *text)
{
    assert_same_text(print(parse(ctx, text)), text);
}

static void running_out_of_memory_is_clean(void **state)
{
    (void)state;
    tg_test_sweep_allocations(parse_and_print, WITH_X "guard n > 1\nmodule @a\n"
                                                      "%0: f32[n, 4] = relu(%x) in @a\n"
                                                      "output %0\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_version_1_sample_prints_as_it_is_written),
        cmocka_unit_test(the_version_1_sample_means_what_it_says),
        cmocka_unit_test(line_ends_marks_and_blanks_do_not_matter),
        cmocka_unit_test(what_may_be_left_out_is_left_out),
        cmocka_unit_test(any_name_survives),
        cmocka_unit_test(a_deep_shared_expression_prints_in_linear_space),
        cmocka_unit_test(mistakes_are_named_with_their_place),
        cmocka_unit_test(limits_are_enforced),
        cmocka_unit_test(a_file_cut_anywhere_is_read_or_refused),
        cmocka_unit_test(running_out_of_memory_is_clean),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
