/* Schemas, their defaults, and finding operators by name. test_schemas.py reads all of PyTorch's.
 */
#include "support.h"

#include <string.h>

#include "ops/table.h"

static const char sample[] =
    "my::fill_.out(Tensor(a!) self, Tensor?[] indices, int[2] padding=1, str mode=\"a,)b\", *, "
    "float[]? scales=[0.5, 2], ScalarType? dtype=4, MemoryFormat format=2, float eps=1) -> "
    "(Tensor(a!) out, Tensor(b -> *)[])";

TG_TEST(a_schema_is_taken_apart)
{
    const tg_op *op = tg_op_parse(ctx, sample);
    assert_string_equal(op->name, "my.fill_.out");
    assert_ptr_equal(tg_op_interned(ctx, "my.fill_.out"), op);
    assert_int_equal(op->param_count, 8);
    assert_true(op->is_mutable && op->params[0].is_written);
    assert_true(op->params[1].is_list && !op->params[1].is_optional);
    assert_int_equal(op->params[2].list_size, 2);
    assert_true(!op->params[3].is_keyword_only && op->params[4].is_keyword_only);
    assert_true(op->params[4].is_list && op->params[4].is_optional);
    assert_int_equal(tg_op_param(op, "dtype"), 5);
    assert_int_equal(tg_op_param(op, "dtyp"), -1);
    assert_int_equal(op->return_count, 2);
    assert_string_equal(op->returns[0].name, "out");
    assert_true(op->returns[1].is_aliased && op->returns[1].is_list && !op->returns[1].is_written);
}

TG_TEST(defaults_get_the_types_of_their_parameters)
{
    tg_graph *graph = tg_graph_new(ctx, NULL);
    tg_arg given[] = {tg_arg_none(), tg_arg_list(graph, 0)};
    const tg_arg *args = tg_node_new(graph, tg_op_parse(ctx, sample), given, 2, (tg_site){0})->args;
    assert_int_equal(args[2].count, 2);
    assert_ptr_equal(args[2].items[1].number, tg_sym_int(ctx, 1));
    assert_string_equal(args[3].string, "a,)b");
    assert_ptr_equal(args[4].items[1].number, tg_sym_float(ctx, 2));
    assert_int_equal(args[5].dtype, TG_I64);
    assert_string_equal(args[6].string, "channels_last");
    assert_ptr_equal(args[7].number, tg_sym_float(ctx, 1));
}

static void parse_schema(tg_context *ctx, void *schema)
{
    tg_op_parse(ctx, schema);
}

TG_TEST(a_malformed_schema_is_refused)
{
    static const char *const cases[][2] = {
        {"relu(Tensor self) -> Tensor", "expected `space::name` at character 5"},
        {"a::b", "expected a name and `(`"},
        {"a::b(Tensor x Tensor y) -> ()", "expected `,` or `)`"},
        {"a::b(int[2 x) -> ()", "expected `]`"},
        {"a::b(str s=\"x) -> ()", "expected a closing bracket or quote"},
        {"a::b()", "expected `->`"},
        {"a::b() -> () x", "expected the end"},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++)
        tg_test_fails(parse_schema, (void *)cases[i][0], TG_INVALID, cases[i][1]);
    for (size_t size = 0; size < strlen(sample); size++) {
        char *cut = memcpy(tg_alloc(ctx->arena, size + 1, 1), sample, size);
        tg_test_fails(parse_schema, cut, TG_INVALID, "expected");
    }
}

TG_TEST(operators_are_found_by_full_and_short_names)
{
    const tg_op *add = tg_op_abbreviated(ctx, "add.Tensor");
    assert_ptr_equal(tg_op_find(ctx, "aten.add.Tensor"), add);
    assert_non_null(add->row);
    assert_string_equal(tg_op_abbreviated(ctx, "relu_")->schema,
                        "aten::relu_(Tensor(a!) self) -> Tensor(a!)");
    assert_null(tg_op_find(ctx, "aten.view_.default"));
    assert_null(tg_op_find(ctx, "aten..default"));
    assert_ptr_not_equal(tg_op_foreign(ctx, "aten", "add.Tensor"), add);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_schema_is_taken_apart),
        cmocka_unit_test(defaults_get_the_types_of_their_parameters),
        cmocka_unit_test(a_malformed_schema_is_refused),
        cmocka_unit_test(operators_are_found_by_full_and_short_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
