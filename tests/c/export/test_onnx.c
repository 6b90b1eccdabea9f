/* The ONNX builder, lowering pass and writer, without a host. tests/python runs their files. */
#include "support.h"

#include <math.h>
#include <string.h>

#include "export/write.h"
#include "inspect/load.h"
#include "ir/element.h"
#include "onnx/operators.h"
#include "text/text.h"

static tg_graph *parse(tg_context *ctx, const char *body)
{
    const char *text = tg_format(tg_scratch(ctx), "truegraph 1\n%s", body);
    return tg_text_parse(ctx, text, strlen(text));
}

/* The operators that `body` lowers to, in order. */
static const char *lowered(tg_context *ctx, const char *body)
{
    const tg_graph *graph = tg_lower_to_onnx(parse(ctx, body), NULL, &(tg_lower_options){0}).graph;
    tg_buffer out = {.arena = tg_scratch(ctx)};
    for (size_t i = 0; i < graph->body.nodes.count; i++)
        tg_buffer_printf(&out, "%s%s", i ? " " : "", graph->body.nodes.items[i]->op->base);
    return tg_buffer_text(&out);
}

static double through(tg_dtype dtype, double number)
{
    char data[sizeof number];
    tg_element_write(dtype, data, 0, (tg_number){TG_NUMBER_FLOAT, {.f = number}});
    return tg_number_as_double(tg_element_read(dtype, data, 0));
}

TG_TEST(every_half_survives_being_read_and_written)
{
    (void)ctx;
    for (tg_dtype dtype = TG_F16; dtype <= TG_BF16; dtype++) {
        for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
            uint16_t before = (uint16_t)bits, after = 0;
            tg_number number = tg_element_read(dtype, &before, 0);
            tg_element_write(dtype, &after, 0, number);
            assert_true(isnan(number.f) ? isnan(tg_element_read(dtype, &after, 0).f)
                                        : after == before);
        }
    }
}

TG_TEST(elements_round_to_even_and_wrap_around)
{
    (void)ctx;
    assert_true(through(TG_F16, 2049) == 2048 && through(TG_F16, 2051) == 2052);
    assert_true(through(TG_F16, 65519) == 65504 && through(TG_F16, 65520) == INFINITY);
    assert_true(through(TG_F16, 0x1p-25) == 0 && through(TG_F16, 0x1.8p-25) == 0x1p-24);
    assert_true(through(TG_BF16, 257) == 256 && through(TG_BF16, -1e39) == -INFINITY);
    assert_true(through(TG_I8, 200) == -56 && through(TG_U8, -1.9) == 255);
    assert_true(through(TG_I64, -INFINITY) == -0x1p63 && through(TG_BOOL, 0.5) == 1);
}

static tg_dtype working(const char *op, tg_dtype dtype)
{
    return tg_onnx_working_dtype(tg_onnx_operator_named(op), dtype, false);
}

TG_TEST(types_widen_exactly_where_they_can)
{
    (void)ctx;
    assert_int_equal(working("Add", TG_F16), TG_F16);
    assert_int_equal(working("Add", TG_BF16), TG_F32);
    assert_int_equal(working("Where", TG_BOOL), TG_I32);
    assert_int_equal(working("MaxPool", TG_I32), TG_F64);
    assert_int_equal(working("Erf", TG_F64), TG_F32);
    assert_int_equal(working("Conv", TG_I64), TG_DTYPE_UNKNOWN);
    assert_false(tg_onnx_cast_is_exact(TG_I8, TG_U32));
    assert_false(tg_onnx_cast_is_exact(TG_BF16, TG_F16));
    assert_false(tg_onnx_cast_is_exact(TG_I32, TG_F32));
}

TG_TEST(equal_nodes_are_shared_but_draws_are_not)
{
    assert_string_equal(lowered(ctx, "input %x: f32[4]\n"
                                     "%a: f32[4] = sin(%x)\n"
                                     "%b: f32[4] = sin(%x)\n"
                                     "%c: f32[4] = mul.Tensor(%a, %b)\n"
                                     "output y = %c\n"),
                        "Sin Mul");
    assert_string_equal(lowered(ctx, "%a: f32[4] = rand([4])\n"
                                     "%b: f32[4] = rand([4])\n"
                                     "%c: f32[4] = mul.Tensor(%a, %b)\n"
                                     "output y = %c\n"),
                        "ConstantOfShape RandomUniformLike RandomUniformLike Mul");
}

TG_TEST(reshapes_and_transposes_merge)
{
    assert_string_equal(lowered(ctx, "symbol n = 2\n"
                                     "symbol m = 3\n"
                                     "input %x: f32[n, m, 8]\n"
                                     "%a: f32[n * m, 8] = view(%x, [n * m, 8])\n"
                                     "%b: f32[n, m, 2, 4] = view(%a, [n, m, 2, 4])\n"
                                     "%c: f32[n, 2, m, 4] = permute(%b, [0, 2, 1, 3])\n"
                                     "%d: f32[n, 2, 4, m] = permute(%c, [0, 1, 3, 2])\n"
                                     "output y = %d\n"),
                        "Reshape Transpose");
}

TG_TEST(only_exact_casts_merge)
{
    assert_string_equal(lowered(ctx, "input %x: f32[4]\n"
                                     "%a: f64[4] = _to_copy(%x, dtype=f64)\n"
                                     "%b: f16[4] = _to_copy(%a, dtype=f16)\n"
                                     "%c: f32[4] = _to_copy(%b, dtype=f32)\n"
                                     "output y = %c\n"),
                        "Cast Cast");
}

static void lower_text(tg_context *ctx, void *body)
{
    lowered(ctx, body);
}

static void refuses(void **state)
{
    (void)state;
    tg_test_fails(lower_text,
                  "symbol n = 3\ninput %x: f32[n]\nguard n == 3 at m.py:7\noutput y = %x\n",
                  TG_UNSUPPORTED, "`n == 3` at m.py:7");
    tg_test_fails(lower_text, "input %x: f32[2]\n", TG_UNSUPPORTED, "returns no tensor");
    tg_test_fails(lower_text, "input %x: f32[2] overlap 1\ninput %y: f32[2] overlap 1\nneg_(%x)\n",
                  TG_UNSUPPORTED, "shares its memory");
}

static const char sample[] = "symbol n = 4\n"
                             "input %x: f32[n, 2]\n"
                             "input %y: f32[n, 3]\n"
                             "constant %w: f32[3, 2] = [1, 2, 3, 4, 5, 6]\n"
                             "guard n % 2 == 0 at m.py:3\n"
                             "%t: f32[2, 3] = t(%w)\n"
                             "%a: f32[n, 3] = mm(%x, %t)\n"
                             "%b: f32[n, 3] = add.Tensor(%a, %y)\n"
                             "output sum = %b\n"
                             "output half = n // 2\n";

static void add_to_buffer(tg_sink *sink, const void *bytes, size_t size)
{
    tg_buffer_add(sink->self, bytes, size);
}

static tg_bytes written(const tg_graph *graph)
{
    tg_buffer out = {.arena = tg_scratch(graph->ctx)};
    tg_stream_onnx(graph, NULL, NULL, &(tg_sink){add_to_buffer, &out});
    return (tg_bytes){(const uint8_t *)out.data, out.size};
}

TG_TEST(a_file_reads_back_and_is_written_again)
{
    const tg_graph *graph = tg_parse_document(ctx, written(parse(ctx, sample)), TG_TO_EXPORT).graph;
    const tg_graph *again = tg_parse_document(ctx, written(graph), TG_TO_EXPORT).graph;
    assert_int_equal(again->body.nodes.count, graph->body.nodes.count);
    assert_string_equal(again->body.outputs.items[1].name, "half");
    const float transposed[] = {1, 3, 5, 2, 4, 6};
    size_t found = 0;
    for (size_t i = 0; i < again->weights.count; i++) {
        if (!tg_equal(again->weights.items[i]->name, "w"))
            continue;
        assert_memory_equal(again->weights.items[i]->data, transposed, sizeof transposed);
        found++;
    }
    assert_int_equal(found, 1);
}

static void write_sample(tg_context *ctx, void *state)
{
    (void)state;
    written(parse(ctx, sample));
}

static void survives_every_failed_allocation(void **state)
{
    tg_test_sweep_allocations(write_sample, *state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_half_survives_being_read_and_written),
        cmocka_unit_test(elements_round_to_even_and_wrap_around),
        cmocka_unit_test(types_widen_exactly_where_they_can),
        cmocka_unit_test(equal_nodes_are_shared_but_draws_are_not),
        cmocka_unit_test(reshapes_and_transposes_merge),
        cmocka_unit_test(only_exact_casts_merge),
        cmocka_unit_test(refuses),
        cmocka_unit_test(a_file_reads_back_and_is_written_again),
        cmocka_unit_test(survives_every_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
