/* Reading, checking and comparing files when memory runs out, and what fuzzing has found. What they
 * find in all manner of files is tested through the program, in tests/python. */
#include "support.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "export/write.h"
#include "inspect/check.h"
#include "inspect/diff.h"
#include "ir/verify.h"
#include "onnx/proto.h"
#include "support_files.h"
#include "tensorboard/write.h"
#include "text/text.h"

static const char program[] = "truegraph 1\n"
                              "symbol n = 4\n"
                              "input %x: f32[n, 256]\n"
                              "input %unused: f32[]\n"
                              "parameter %fc.bias: f32[256]\n"
                              "module @fc: Shift\n"
                              "%a: f32[n, 256] = add.Tensor(%x, %fc.bias) in @fc at m.py:2\n"
                              "relu_(%a)\n"
                              "output y = %a\n";

static void write_samples(tg_context *ctx)
{
    tg_write_file(ctx, "m.tg", program, strlen(program));
    tg_graph *graph = tg_text_parse(ctx, program, strlen(program));
    tg_value *bias = graph->weights.items[0];
    bias->data_size = 256 * sizeof(float);
    bias->data = tg_alloc(ctx->arena, bias->data_size, 1);
    tg_write_onnx(graph, NULL, &(tg_onnx_options){.external = TG_EXTERNAL_ALWAYS}, "m.onnx");
    tg_write_tensorboard(graph, "logs/run");
}

static void add_node(tg_buffer *out, int field, const char *op, const char *input,
                     const char *output)
{
    size_t node = tg_pb_open(out, field);
    tg_pb_string(out, ONNX_NODE_OP_TYPE, op);
    tg_pb_string(out, ONNX_NODE_INPUT, input);
    tg_pb_string(out, ONNX_NODE_OUTPUT, output);
    tg_pb_close(out, node);
}

/* A cycle that goes through a function. */
static void write_faulty_model(tg_context *ctx)
{
    tg_buffer out = {.arena = ctx->arena};
    tg_pb_int(&out, ONNX_MODEL_IR_VERSION, 2);
    size_t graph = tg_pb_open(&out, ONNX_MODEL_GRAPH);
    add_node(&out, ONNX_GRAPH_NODE, "F", "b", "a");
    add_node(&out, ONNX_GRAPH_NODE, "Neg", "a", "b");
    tg_pb_close(&out, graph);
    size_t function = tg_pb_open(&out, ONNX_MODEL_FUNCTIONS);
    tg_pb_string(&out, ONNX_FUNCTION_NAME, "F");
    tg_pb_string(&out, ONNX_FUNCTION_INPUT, "p");
    tg_pb_string(&out, ONNX_FUNCTION_OUTPUT, "q");
    add_node(&out, ONNX_FUNCTION_NODE, "Relu", "p", "q");
    tg_pb_close(&out, function);
    tg_write_file(ctx, "faulty.onnx", out.data, out.size);
}

typedef struct sample {
    const char *path;
    tg_file_kind kind;
    const char *problem;
} sample;

static void read_check_and_compare(tg_context *ctx, void *state)
{
    const sample *file = state;
    tg_document document = tg_read_document(ctx, file->path, TG_TO_CHECK);
    assert_int_equal(document.kind, file->kind);
    tg_problems problems = tg_check(document, tg_scratch(ctx));
    assert_int_equal(problems.count, 1);
    assert_string_equal(problems.items[0].kind, file->problem);
    assert_int_equal(tg_compare(document.graph, document.graph, tg_scratch(ctx)).changes.count, 0);
}

static int lowest_free_descriptor(void)
{
    int descriptor = open(".", O_RDONLY);
    close(descriptor);
    return descriptor;
}

/* Such a view once had its axes looked up in a type that has fewer. */
TG_TEST(views_of_the_wrong_rank_are_functionalized_within_bounds)
{
    static const char *const views[] = {
        "%v: f32[2] view %x = slice.Tensor(%x, 1, 1, 5, 2)\n", "%v: f32[2, 3, 4] view %x = t(%x)\n",
        ("%w: f32[2, 3, 4] view %x = dropout(%x, 0.0, False)\n"
         "%v: f32[4, 3, 2] view %w = permute(%w, [2, 1, 0])\n"),
        "%w: f32[5] view %x = real(%x)\n%v: f32[5] view %w = t(%w)\n"};
    for (size_t i = 0; i < TG_COUNT(views); i++) {
        const char *text = tg_format(
            ctx->arena, "truegraph 1\ninput %%x: f32[2, 5]\n%sneg_(%%v)\noutput %%x\n", views[i]);
        tg_document document =
            tg_parse_document(ctx, (tg_bytes){(const uint8_t *)text, strlen(text)}, TG_TO_SHOW);
        const tg_graph *dataflow = tg_document_dataflow(document);
        assert_ptr_not_equal(dataflow, document.graph);
        tg_verify(dataflow);
    }
}

TG_TEST(each_reader_fails_cleanly_without_memory)
{
    sample samples[] = {{"m.tg", TG_FILE_TEXT, "unused-input"},
                        {"m.onnx", TG_FILE_ONNX, "unused-input"},
                        {"faulty.onnx", TG_FILE_ONNX, "cycle"},
                        {"logs", TG_FILE_EVENTS, "unused-input"}};
    tg_test_enter_directory(ctx);
    write_samples(ctx);
    write_faulty_model(ctx);
    int descriptor = lowest_free_descriptor();
    for (size_t i = 0; i < TG_COUNT(samples); i++)
        tg_test_sweep_allocations(read_check_and_compare, &samples[i]);
    assert_int_equal(lowest_free_descriptor(), descriptor);
}

static void load_model(tg_context *ctx, void *graph)
{
    *(tg_graph **)graph = tg_load(ctx, "m.onnx");
}

TG_TEST(weights_outlive_the_call_that_loads_them)
{
    tg_test_enter_directory(ctx);
    write_samples(ctx);
    tg_graph *graph;
    assert_int_equal(tg_try(ctx, load_model, &graph), TG_OK);
    assert_int_equal(graph->findings.count, 0);
    const tg_value *bias = graph->weights.items[0];
    assert_string_equal(bias->name, "fc.bias");
    assert_int_equal(bias->data_size, 256 * sizeof(float));
    assert_memory_equal(bias->data, tg_alloc(ctx->arena, bias->data_size, 1), bias->data_size);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_of_the_wrong_rank_are_functionalized_within_bounds),
        cmocka_unit_test(each_reader_fails_cleanly_without_memory),
        cmocka_unit_test(weights_outlive_the_call_that_loads_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
