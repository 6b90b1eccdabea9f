/* The ONNX builder on its own, with no PyTorch operator in sight. */
#include "support.h"

#include "onnx/builder.h"

static tg_value *start(tg_context *ctx, tg_lower **lower)
{
    tg_arena *arena = tg_scratch(ctx);
    tg_graph *graph = tg_graph_temporary(tg_graph_new(ctx, "g"));
    tg_env *settled = TG_NEW(arena, tg_env);
    settled->arena = arena;
    *lower = tg_onnx_start(graph, arena, 20, settled);
    tg_sym sizes[] = {tg_sym_int(ctx, 2), tg_sym_int(ctx, 3)};
    return tg_graph_add_input(graph, "x", tg_tensor_type(TG_F32, 2, sizes));
}

TG_TEST(results_get_their_types_from_the_table)
{
    tg_lower *lower;
    tg_value *x = start(ctx, &lower);
    tg_value *sums = tg_onnx_reduce(lower, "ReduceSum", x, (int64_t[]){1}, 1, true);
    assert_string_equal(tg_type_text(lower->arena, &sums->type), "f32[2, 1]");
    tg_value *is_less = TG_ONNX(lower, "Less", sums, x);
    assert_string_equal(tg_type_text(lower->arena, &is_less->type), "bool[2, 3]");
}

TG_TEST(recovery_closes_only_the_bodies_opened_since_the_checkpoint)
{
    tg_lower *lower;
    tg_value *x = start(ctx, &lower);
    tg_onnx_open_body(lower);
    tg_value *outer = TG_ONNX(lower, "Relu", x);
    tg_onnx_checkpoint checkpoint = tg_onnx_save(lower);
    tg_onnx_open_body(lower);
    tg_value *inner = TG_ONNX(lower, "Neg", x);
    tg_onnx_recover(lower, checkpoint);

    assert_ptr_equal(TG_ONNX(lower, "Relu", x), outer);
    assert_ptr_not_equal(TG_ONNX(lower, "Neg", x), inner);
    const tg_region *body = tg_onnx_close_body(lower, TG_VALUES(outer));
    assert_ptr_equal(body->outputs.items[0].arg.value, outer);
    assert_ptr_not_equal(TG_ONNX(lower, "Relu", x), outer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_get_their_types_from_the_table),
        cmocka_unit_test(recovery_closes_only_the_bodies_opened_since_the_checkpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
