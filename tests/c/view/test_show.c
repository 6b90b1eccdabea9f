/* TensorBoard's graph, pictures and the summary, on graphs of foreign operators. Captured models
 * are tested from Python, against TensorBoard itself. */
#include "support.h"

#include <string.h>

#include "base/protobuf.h"
#include "tensorboard/write.h"
#include "tensorboard/write/graph_def.h"
#include "view/draw.h"
#include "view/summary.h"

/* Building. */

static tg_type matrix(tg_context *ctx, int64_t rows, int64_t columns)
{
    tg_sym sizes[] = {tg_sym_int(ctx, rows), tg_sym_int(ctx, columns)};
    return tg_tensor_type(TG_F32, 2, TG_COPY(ctx->arena, tg_sym, sizes, 2));
}

static tg_value *apply(tg_graph *graph, const char *op, const tg_scope *scope, tg_value *a,
                       tg_value *b)
{
    tg_arg args[] = {tg_arg_value(a), tg_arg_value(b)};
    return tg_graph_emit(graph, tg_op_foreign(graph->ctx, "onnx", op), args, b ? 2 : 1, a->type,
                         (tg_site){scope});
}

static void finish(tg_graph *graph, tg_value *result)
{
    tg_graph_add_output(graph, (tg_output){"y", TG_ROLE_RESULT, tg_arg_value(result)});
}

/* Layers of a MatMul and a Relu, but for a Tanh in layer number `odd_one`. */
static tg_graph *layer_stack(tg_context *ctx, int count, int odd_one)
{
    tg_graph *graph = tg_graph_new(ctx, "Stack");
    tg_value *x = tg_graph_add_input(graph, "x", matrix(ctx, 2, 4));
    for (int i = 0; i < count; i++) {
        const char *name = tg_format(ctx->arena, "layers.%d", i);
        const tg_scope *layer = tg_scope_new(ctx, NULL, name, NULL, "Layer");
        tg_value *weight = tg_graph_add_weight(
            graph, TG_ORIGIN_PARAMETER, tg_format(ctx->arena, "%s.w", name), matrix(ctx, 4, 4));
        x = apply(graph, "MatMul", layer, x, weight);
        x = apply(graph, i == odd_one ? "Tanh" : "Relu", layer, x, NULL);
    }
    finish(graph, x);
    return graph;
}

/* Operator number i is called "n<i>", and reads the last value and up to five earlier ones. */
static tg_graph *random_graph(tg_context *ctx, uint64_t seed)
{
    static const char *const names[] = {"a",   "a[2]", "0",  "constructor", "",
                                        "a/b", "x:1",  "^c", "\xFF\n",      "in"};
    tg_graph *graph = tg_graph_new(ctx, "Random");
    TG_VEC(tg_value *) values = {0};
    TG_PUSH(ctx->arena, &values, tg_graph_add_input(graph, "a", matrix(ctx, 2, 2)));
    const tg_scope *scope = NULL;
    int64_t count = tg_test_random(&seed, 1, 500), stay = tg_test_random(&seed, 2, 60);
    for (int64_t i = 0; i < count; i++) {
        int64_t move = tg_test_random(&seed, 0, stay);
        const char *name = names[tg_test_random(&seed, 0, TG_COUNT(names) - 1)];
        if (move <= 1 && scope)
            scope = scope->parent;
        if (move == 1 || move == 2)
            scope = tg_scope_new(ctx, scope, name, NULL, "Block");
        tg_arg args[6] = {tg_arg_value(values.items[values.count - 1])};
        size_t arg_count = (size_t)(move % 4 ? 1 : tg_test_random(&seed, 1, TG_COUNT(args)));
        for (size_t k = 1; k < arg_count; k++)
            args[k] = tg_arg_value(values.items[tg_test_random(&seed, 0, i)]);
        tg_value *result = tg_graph_emit(graph, tg_op_foreign(ctx, "onnx", i % 2 ? "a" : "Const"),
                                         args, arg_count, matrix(ctx, 2, 2), (tg_site){scope});
        result->node->name = tg_format(ctx->arena, "n%u", (unsigned)result->node->id);
        TG_PUSH(ctx->arena, &values, result);
    }
    finish(graph, values.items[values.count - 1]);
    return graph;
}

/* Reading a GraphDef back. Strings are interned. */

typedef struct def {
    const char *name, *op, *original;
    TG_VEC(const char *) inputs;
} def;

typedef struct defs {
    TG_VEC(def *) all;
    tg_map by_name, by_original;
} defs;

static const char *text_of(tg_context *ctx, tg_bytes bytes)
{
    return tg_intern_bytes(ctx, (const char *)bytes.data, bytes.size);
}

static def *read_def(tg_context *ctx, tg_bytes message)
{
    def *node = TG_NEW(ctx->arena, def);
    for (tg_pb_field field, key, value, text; tg_pb_next(ctx, &message, &field);) {
        if (field.number == 1)
            node->name = text_of(ctx, field.bytes);
        else if (field.number == 2)
            node->op = text_of(ctx, field.bytes);
        else if (field.number == 3)
            TG_PUSH(ctx->arena, &node->inputs, text_of(ctx, field.bytes));
        else if (tg_pb_next(ctx, &field.bytes, &key) && tg_pb_next(ctx, &field.bytes, &value) &&
                 tg_equal(text_of(ctx, key.bytes), "original") &&
                 tg_pb_next(ctx, &value.bytes, &text))
            node->original = text_of(ctx, text.bytes);
    }
    return node;
}

static defs encoded(const tg_graph *graph)
{
    tg_context *ctx = graph->ctx;
    tg_buffer graph_def = {.arena = ctx->arena}, profile = {.arena = ctx->arena};
    tg_encode_graph_def(graph, ctx->arena, &graph_def, &profile);
    defs nodes = {0};
    tg_bytes message = {(const uint8_t *)graph_def.data, graph_def.size};
    for (tg_pb_field field; tg_pb_next(ctx, &message, &field);) {
        def *node = read_def(ctx, field.bytes);
        assert_null(tg_map_get(&nodes.by_name, node->name));
        tg_map_put(ctx->arena, &nodes.by_name, node->name, node);
        if (node->original)
            tg_map_put(ctx->arena, &nodes.by_original, node->original, node);
        TG_PUSH(ctx->arena, &nodes.all, node);
    }
    return nodes;
}

static const def *named(tg_context *ctx, const defs *nodes, const char *name)
{
    const def *node = tg_map_get(&nodes->by_name, tg_intern(ctx, name));
    if (!node)
        fail_msg("there is no node called %s", name);
    return node;
}

static const def *past_ports(tg_context *ctx, const defs *nodes, const char *input)
{
    const def *node = named(ctx, nodes, input);
    while (tg_equal(node->op, "Port"))
        node = named(ctx, nodes, node->inputs.items[0]);
    return node;
}

static void check_name(tg_context *ctx, const defs *nodes, const char *name)
{
    assert_null(strpbrk(name, ":^\"'\\\n\xFF"));
    size_t end = strcspn(name, "/");
    assert_false(tg_tensorboard_reserves(tg_intern_bytes(ctx, name, end)));
    for (size_t begin = 0; name[end]; begin = end + 1, end = begin + strcspn(name + begin, "/")) {
        assert_true(end > begin);
        assert_null(tg_map_get(&nodes->by_name, tg_intern_bytes(ctx, name, end)));
    }
}

static void check_inputs(tg_context *ctx, const defs *nodes, const tg_node *node)
{
    const def *written = tg_map_get(&nodes->by_original, tg_intern(ctx, node->name));
    assert_non_null(written);
    assert_null(strstr(written->op, "Const"));
    size_t at = 0;
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_value *operand = node->args[i].value;
        if (i > 0 && operand == node->args[i - 1].value)
            continue;
        assert_true(at < written->inputs.count);
        const def *source = past_ports(ctx, nodes, written->inputs.items[at++]);
        assert_string_equal(operand->node ? source->original : source->name,
                            operand->node ? operand->node->name : operand->name);
    }
    assert_int_equal(at, written->inputs.count);
}

static size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (text = strstr(text, part); text; text = strstr(text + 1, part))
        count++;
    return count;
}

static const char *dot_of(const tg_graph *graph, int depth)
{
    tg_buffer out = {.arena = graph->ctx->arena};
    tg_print_dot(&out, &(tg_drawing){graph, depth});
    return tg_buffer_text(&out);
}

/* TensorBoard. */

TG_TEST(checksum_is_masked_crc32c)
{
    assert_int_equal(tg_record_checksum("123456789", 9), 0xC78AB0E5);

    /* A message that ends in its own CRC has the CRC 0x48674BC7, whatever its length. */
    uint8_t *bytes = TG_ARRAY(ctx->arena, uint8_t, 1100);
    uint32_t residue = (0x48674BC7U >> 15 | 0x48674BC7U << 17) + 0xA282EAD8U;
    for (size_t size = 500; size < 1090; size++) {
        uint32_t rotated = tg_record_checksum(bytes, size) - 0xA282EAD8U;
        for (size_t i = 0; i < 4; i++)
            bytes[size + i] = (uint8_t)((rotated << 15 | rotated >> 17) >> 8 * i);
        assert_int_equal(tg_record_checksum(bytes, size + 4), residue);
        bytes[size] = (uint8_t)(size * 7);
    }
}

TG_TEST(regrouping_keeps_every_edge_and_makes_every_name_safe)
{
    for (uint64_t seed = 1; seed <= 60; seed++) {
        tg_graph *graph = random_graph(ctx, seed);
        defs nodes = encoded(graph);
        for (size_t i = 0; i < nodes.all.count; i++)
            check_name(ctx, &nodes, nodes.all.items[i]->name);
        for (size_t i = 0; i < graph->body.nodes.count; i++)
            check_inputs(ctx, &nodes, graph->body.nodes.items[i]);
        assert_string_equal(named(ctx, &nodes, "a")->op, "Input");
        assert_string_equal(named(ctx, &nodes, "y")->op, "Output");
        assert_int_equal(tg_summarize(graph, ctx->arena).total.operators, graph->body.nodes.count);
        tg_test_contains(dot_of(graph, (int)(seed % 4)), " -> ");
    }
}

TG_TEST(a_long_chain_is_divided_at_every_level)
{
    tg_graph *graph = tg_graph_new(ctx, "Chain");
    tg_value *x = tg_graph_add_input(graph, "x", matrix(ctx, 1, 1));
    for (int i = 0; i < 30000; i++)
        x = apply(graph, "Neg", NULL, x, NULL);
    finish(graph, x);
    defs nodes = encoded(graph);
    assert_int_equal(nodes.all.count, 30002);
    assert_string_equal(named(ctx, &nodes, "y")->inputs.items[0],
                        "ops 20001-30000/ops 29001-30000/ops 29901-30000/Neg[100]");
    tg_test_contains(dot_of(graph, TG_DEPTH_AUTO), "x 30000");
}

TG_TEST(modules_may_nest_to_any_depth)
{
    tg_graph *graph = tg_graph_new(ctx, "Deep");
    tg_value *x = tg_graph_add_input(graph, "x", matrix(ctx, 1, 1));
    const tg_scope *scope = NULL;
    for (int i = 0; i < 2000; i++) {
        scope = tg_scope_new(ctx, scope, "m", "m", "M");
        x = apply(graph, "Neg", scope, x, NULL);
    }
    finish(graph, x);
    assert_int_equal(encoded(graph).all.count, 2002);
    assert_int_equal(tg_summarize(graph, ctx->arena).total.operators, 2000);
}

TG_TEST(a_region_is_a_group_that_feeds_its_operator)
{
    tg_graph *graph = tg_graph_new(ctx, "Branch");
    tg_value *flag = tg_graph_add_input(graph, "flag", matrix(ctx, 1, 1));
    tg_arg x = tg_arg_value(tg_graph_add_input(graph, "x", matrix(ctx, 1, 1)));
    tg_region *region = TG_NEW(graph->arena, tg_region);
    tg_node *inner = tg_node_new(graph, tg_op_foreign(ctx, "onnx", "Neg"), &x, 1, (tg_site){0});
    tg_arg negated = tg_arg_value(tg_node_add_result(graph, inner, x.value->type));
    tg_region_append(graph, region, inner);
    TG_PUSH(graph->arena, &region->outputs, (tg_output){"out", TG_ROLE_RESULT, negated});
    tg_arg args[] = {tg_arg_value(flag), {TG_ARG_REGION, "then_branch", {.region = region}}};
    finish(graph, tg_graph_emit(graph, tg_op_foreign(ctx, "onnx", "If"), args, 2, x.value->type,
                                (tg_site){0}));

    defs nodes = encoded(graph);
    assert_string_equal(named(ctx, &nodes, "If.then_branch/Neg")->inputs.items[0], "x");
    assert_int_equal(named(ctx, &nodes, "If")->inputs.count, 2);
    assert_string_equal(named(ctx, &nodes, "If")->inputs.items[1], "If.then_branch/Neg");
}

TG_TEST(a_graph_with_nothing_in_it_still_has_a_node)
{
    tg_graph *graph = tg_graph_new(ctx, "Nothing");
    defs nodes = encoded(graph);
    assert_string_equal(named(ctx, &nodes, "output")->op, "Output");
    tg_test_contains(dot_of(graph, TG_DEPTH_AUTO), ">output<");
}

/* Pictures. */

TG_TEST(only_identical_layers_are_folded)
{
    const char *whole = dot_of(layer_stack(ctx, 12, -1), 1);
    tg_test_contains(whole, "layers.0..11");
    tg_test_contains(whole, "x 12");
    assert_int_equal(occurrences(whole, " -> "), 2);

    const char *broken = dot_of(layer_stack(ctx, 12, 7), 1);
    tg_test_contains(broken, "x 7");
    tg_test_contains(broken, ">layers.7<");
    tg_test_contains(broken, "x 4");
    assert_int_equal(occurrences(broken, " -> "), 4);
}

TG_TEST(identical_branches_are_not_a_run)
{
    tg_graph *graph = tg_graph_new(ctx, "Heads");
    tg_value *x = tg_graph_add_input(graph, "x", matrix(ctx, 2, 2));
    for (int i = 0; i < 6; i++)
        finish(graph, apply(graph, "Relu", tg_scope_new(ctx, NULL, "head", NULL, "H"), x, NULL));
    assert_int_equal(occurrences(dot_of(graph, 1), ">head<"), 6);
}

/* The summary. */

TG_TEST(foreign_multiply_adds_are_counted_where_sizes_are_known)
{
    tg_graph *graph = layer_stack(ctx, 3, -1);
    tg_summary summary = tg_summarize(graph, ctx->arena);
    assert_int_equal(summary.rows.count, 3);
    assert_string_equal(summary.rows.items[1].output, "f32[2, 4]");
    assert_int_equal(summary.total.parameters, 3 * 4 * 4);
    assert_int_equal(summary.total.multiply_adds, 3 * 2 * 4 * 4);
    assert_false(summary.total.lacks_multiply_adds);

    graph->body.nodes.items[0]->results[0]->type.rank = TG_RANK_UNKNOWN;
    tg_buffer table = {.arena = ctx->arena};
    tg_print_summary(&table, graph, 0);
    tg_test_contains(tg_buffer_text(&table), ">= 64\n");
}

static void show_in_every_way(tg_context *ctx, void *state)
{
    (void)state;
    tg_graph *graph = layer_stack(ctx, 4, 3);
    graph->is_profiled = true;
    tg_buffer out = {.arena = ctx->arena};
    tg_tensorboard_events(graph, "no/such/run", ctx->arena);
    tg_print_dot(&out, &(tg_drawing){graph});
    tg_print_page(&out, &(tg_drawing){graph, .focus = "layers"});
    tg_print_summary(&out, graph, 0);
}

static void any_allocation_may_fail(void **state)
{
    tg_test_sweep_allocations(show_in_every_way, *state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checksum_is_masked_crc32c),
        cmocka_unit_test(regrouping_keeps_every_edge_and_makes_every_name_safe),
        cmocka_unit_test(a_long_chain_is_divided_at_every_level),
        cmocka_unit_test(modules_may_nest_to_any_depth),
        cmocka_unit_test(a_region_is_a_group_that_feeds_its_operator),
        cmocka_unit_test(a_graph_with_nothing_in_it_still_has_a_node),
        cmocka_unit_test(only_identical_layers_are_folded),
        cmocka_unit_test(identical_branches_are_not_a_run),
        cmocka_unit_test(foreign_multiply_adds_are_counted_where_sizes_are_known),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
