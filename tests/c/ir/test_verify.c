/* Each of the verifier's diagnostics. Faults that text cannot express are made in a parsed graph.
 */
#include "support.h"

#include <string.h>

#include "ir/verify.h"
#include "text/text.h"

static const char sound_graph[] = "truegraph 1\n"
                                  "symbol n = 2\n"
                                  "input %x: f32[n, 4]\n"
                                  "parameter %w: f32[4]\n"
                                  "%y: f32[n, 4] = add.Tensor(%x, %w)\n"
                                  "%z: f32[n, 4] = relu(%y)\n"
                                  "output z = %z\n";

static void verify_with_lines(tg_context *ctx, void *lines)
{
    const char *text = tg_format(tg_scratch(ctx), "%s%s", sound_graph, (const char *)lines);
    tg_text_parse(ctx, text, strlen(text));
}

#define TAKES(parameter, argument) "operator \"t::f(" parameter " a) -> ()\"\nt.f(" argument ")"

static void faults_in_text(void **state)
{
    static const char *const cases[][2] = {
        {"symbol m\noutput m", "line 9, column 1: the symbol `m` is used before any value has it"},
        {"symbol m\n%a: f32[m + 1] = relu(%x)", "the symbol `m` is used before"},
        {"symbol m\n%a: f32[m] = add.Tensor(%x, m)", "the symbol `m` is used before"},
        {"input %a: f32[-1]", "the value `a` has the size -1, but a size is an integer"},
        {"input %a: f32[0.5]", "has the size 0.5"},
        {"constant %a: i64[n] = [1, 2]", "16 bytes of data, which do not fit its type i64[n]"},
        {"a::b(r={\ninput %a: f32[]\n})\noutput %a", "`a` is used outside the region"},
        {"a::b(k=1, %x)", "an input follows the attribute `k`"},
        {"relu(%x)", "the node has 0 results, but its schema gives 1"},
        {"%a: f32[n, 4] = add_.Tensor(%x, 1)", "the node has 1 results, but its schema gives 0"},
        {"%a: int(n) = relu(%x)", "result 0 is a number, but the schema returns a tensor"},
        {"%a: f32[?] = relu(%x)", "only a foreign operator's may be unknown"},
        {"%a: f32[n, 4] view %y = relu(%x)", "a view of the value `y`, which is not an operand"},
        {"guard n", "a guard needs a condition"},
        {"truegraph.guard_strides(%x, [1])", "one stride for each of its axes"},
        {"output a = None", "the output `a` is neither a value nor a number"},
        {"gradient a = %y", "the output `a` needs a target"},
        {"replace a = %y for %z", "the target of the output `a` is not an input or a weight"},
        {"add_.Tensor(%y, 1)\nwrite x = %y for %x", "not functional: it has aten.add_.Tensor"},
        {"write x = n for %x", "a tensor with the element type of its target"},
        {"input %a: f32[*]\n%b: f32[] = relu(%a)", "must be a tensor whose type is fully known"},
        {"input %a: int(n)\n%b: f32[] = relu(%a)", "the argument `self` must be a tensor"},
        {TAKES("Tensor", "None"), "the argument `a` must be a tensor"},
        {TAKES("Tensor(a!)", "1"), "must be a tensor, as it is written to"},
        {TAKES("Tensor[]", "%x"), "must be a list"},
        {TAKES("int[]", "[1, 2.0]"), "each item of the argument `a` must be an integer"},
        {TAKES("bool", "\"yes\""), "must be a bool"},
        {TAKES("float", "complex(0, 1)"), "must be a number"},
        {TAKES("Scalar", "%x"), "must be a number"},
        {TAKES("ScalarType", "6"), "must be an element type"},
        {TAKES("str", "f32"), "must be a string"},
    };
    (void)state;
    tg_test_run(verify_with_lines, "");
    for (size_t i = 0; i < TG_COUNT(cases); i++)
        tg_test_fails(verify_with_lines, (void *)cases[i][0], TG_INVALID, cases[i][1]);
}

/* Damages the graph in way number `way`, and returns what the verifier should say. */
static const char *damage(tg_graph *graph, int way)
{
    tg_node **nodes = graph->body.nodes.items, *add = nodes[0], *relu = nodes[1];
    tg_value *x = graph->body.inputs.items[0];
    tg_graph *other = tg_text_parse(graph->ctx, sound_graph, strlen(sound_graph));
    switch (way) {
    case 0:
        nodes[0] = relu, nodes[1] = add;
        return "the value `y` is used before it is defined";
    case 1:
        relu->args[0].value = other->body.inputs.items[0];
        return "or is not in this graph";
    case 2:
        nodes[1] = add;
        return "the node is in the graph twice";
    case 3:
        TG_PUSH(graph->arena, &graph->body.inputs, x);
        return "the value `x` is defined twice";
    case 4:
        x->id = graph->value_count;
        return "the value `x` belongs to another graph";
    case 5:
        x->origin = TG_ORIGIN_BUFFER;
        return "is listed as an input, but has another origin";
    case 6:
        relu->results[0]->node = add;
        return "result 0 does not name this node as its origin";
    case 7:
        add->arg_count--;
        return "the node has 2 arguments, but its schema has 3";
    case 8:
        relu->args[0].value = NULL;
        return "a tensor argument has no value";
    case 9:
        add->args[2].number = NULL;
        return "a number has no expression";
    case 10:
        x->type.rank = -2;
        return "has rank -2";
    case 11:
        add->args[2] = (tg_arg){TG_ARG_LIST, .items = &add->args[2], .count = 1};
        return "lists and regions nest more than 256 deep";
    default:
        return NULL;
    }
}

static void verify_pass(tg_context *ctx, void *graph)
{
    (void)ctx;
    tg_verify_pass(graph, "damage");
}

TG_TEST(faults_in_structure)
{
    for (int way = 0;; way++) {
        tg_graph *graph = tg_text_parse(ctx, sound_graph, strlen(sound_graph));
        const char *expected = damage(graph, way);
        assert_int_equal(tg_try(ctx, verify_pass, graph), expected ? TG_INVALID : TG_OK);
        if (!expected)
            break;
        tg_test_contains(ctx->message, "the pass \"damage\" left an invalid graph: ");
        tg_test_contains(ctx->message, expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_in_text),
        cmocka_unit_test(faults_in_structure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
