/* Every row of the operator table, given arguments that make no sense. A file may hold any, so a
 * rule must fail cleanly or give a well-formed answer; the sanitizers see the rest. */
#include "support.h"

#include "ops/rule.h"

enum { ROUNDS = 200 };

typedef struct trial {
    tg_graph *graph;
    const tg_op *op;
    uint64_t seed;
    tg_sym symbol;
    int usual_rank;
} trial;

static int64_t pick(trial *self, int64_t low, int64_t high)
{
    return tg_test_random(&self->seed, low, high);
}

static tg_sym random_integer(trial *self, bool is_size)
{
    static const int64_t extremes[] = {INT64_MAX, INT32_MAX, TG_MAX_RANK, -INT64_MAX, INT64_MIN};
    if (pick(self, 0, 5) == 0)
        return self->symbol;
    if (pick(self, 0, 15) == 0)
        return tg_sym_int(self->graph->ctx, extremes[pick(self, 0, is_size ? 2 : 4)]);
    return tg_sym_int(self->graph->ctx, pick(self, is_size ? 0 : -2, 3));
}

static tg_arg random_tensor(trial *self)
{
    static const tg_dtype dtypes[] = {TG_F32, TG_F32, TG_I64, TG_BOOL, TG_C64};
    int rank = pick(self, 0, 2) ? self->usual_rank : (int)pick(self, 0, 5);
    if (pick(self, 0, 30) == 0)
        rank = TG_MAX_RANK;
    tg_sym sizes[TG_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = random_integer(self, true);
    tg_type type = tg_tensor_type(dtypes[pick(self, 0, TG_COUNT(dtypes) - 1)], rank, sizes);
    return tg_arg_value(tg_value_new(self->graph, TG_ORIGIN_INPUT, NULL, type));
}

static tg_arg random_item(trial *self, tg_param_type type)
{
    static const char *const strings[] = {"", "xy", "same", "mean", "ij,jk->ik", "...a,a...->"};
    tg_context *ctx = self->graph->ctx;
    if (pick(self, 0, 40) == 0)
        type = (tg_param_type)pick(self, TG_PARAM_OTHER, TG_PARAM_DTYPE);
    switch (type) {
    case TG_PARAM_TENSOR:
        return random_tensor(self);
    case TG_PARAM_INT:
    case TG_PARAM_SYM_INT:
    case TG_PARAM_SCALAR:
        return tg_arg_number(random_integer(self, false));
    case TG_PARAM_FLOAT:
        return tg_arg_number(tg_sym_float(ctx, (double)pick(self, -2, 5) / 2));
    case TG_PARAM_BOOL:
        return tg_arg_number(tg_sym_bool(ctx, pick(self, 0, 1)));
    case TG_PARAM_STRING:
        return tg_arg_string(ctx, strings[pick(self, 0, TG_COUNT(strings) - 1)]);
    case TG_PARAM_DTYPE:
        return tg_arg_dtype((tg_dtype)pick(self, TG_BOOL, TG_C128));
    default:
        return tg_arg_none();
    }
}

static tg_arg random_arg(trial *self, const tg_param *param)
{
    if (param->is_optional && pick(self, 0, 1))
        return tg_arg_none();
    if (!param->is_list)
        return random_item(self, param->type);
    int64_t count = pick(self, 0, 1) ? param->list_size : pick(self, 0, 5);
    tg_arg list = tg_arg_list(self->graph, pick(self, 0, 30) ? (size_t)count : TG_MAX_RANK + 1);
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = random_item(self, param->type);
    return list;
}

static void check_shape(const tg_shape *shape, const tg_arg *first)
{
    assert_in_range(shape->rank, 0, TG_MAX_RANK);
    tg_view_kind kind = shape->view.kind;
    if (first->kind != TG_ARG_VALUE)
        return;
    int rank = first->value->type.rank;
    if (kind == TG_VIEW_SELECT || kind == TG_VIEW_SLICE || kind == TG_VIEW_DIAGONAL ||
        kind == TG_VIEW_UNFOLD)
        assert_true(shape->view.axis >= 0 && shape->view.axis < rank);
    for (int axis = 0; kind == TG_VIEW_PERMUTE && axis < rank; axis++)
        assert_ptr_equal(shape->sizes[axis], first->value->type.sizes[shape->view.order[axis]]);
}

static void run_trial(tg_context *ctx, void *state)
{
    trial *self = state;
    self->graph = tg_graph_temporary(tg_graph_new(ctx, "trial"));
    self->usual_rank = (int)pick(self, 0, 5);
    tg_arg *args = TG_ARRAY(self->graph->arena, tg_arg, self->op->param_count + 1);
    for (size_t i = 0; i < self->op->param_count; i++)
        args[i] = random_arg(self, &self->op->params[i]);
    tg_node *node = tg_node_new(self->graph, self->op, args, self->op->param_count, (tg_site){0});
    tg_rule rule = tg_infer(self->graph, node, self->graph->arena);
    for (size_t i = 0; i < rule.results.count; i++)
        check_shape(&rule.results.items[i], args);
}

static void visit_rows(tg_context *ctx, void (*visit)(tg_context *ctx, const tg_op_row *row))
{
    for (size_t i = 0; tg_op_family_at(i); i++)
        for (size_t row = 0; row < tg_op_family_at(i)->count; row++)
            visit(ctx, &tg_op_family_at(i)->rows[row]);
}

static void try_nonsense(tg_context *ctx, const tg_op_row *row)
{
    tg_number three = {TG_NUMBER_INT, .i = 3};
    trial self = {.op = tg_op_declare(ctx, row->schema), .seed = 1};
    self.symbol = tg_sym_find(ctx, "n");
    if (!self.symbol)
        self.symbol =
            tg_sym_symbol(ctx, "n", TG_NUMBER_INT, TG_FROM_INPUT, (tg_range){1, INT64_MAX}, &three);
    for (int round = 0; round < ROUNDS && row->infer; round++) {
        tg_status status = tg_try(ctx, run_trial, &self);
        if (status != TG_OK && status != TG_INVALID && status != TG_LIMIT &&
            status != TG_UNSUPPORTED)
            fail_msg("%s: %s", self.op->name, ctx->message);
    }
}

TG_TEST(rules_survive_any_arguments)
{
    visit_rows(ctx, try_nonsense);
}

static void check_row_is_found(tg_context *ctx, const tg_op_row *row)
{
    if (tg_op_declare(ctx, row->schema)->row != tg_op_row_resolved(row))
        fail_msg("another row has the name of %s", row->schema);
}

TG_TEST(no_operator_has_two_rows)
{
    visit_rows(ctx, check_row_is_found);
}

static void check_names_in_row(tg_context *ctx, const tg_op_row *row)
{
    const tg_op_row *resolved = tg_op_row_resolved(row);
    if (!resolved || resolved->alias_of)
        fail_msg("%s is an alias of no row, or of another alias", row->schema);
    if (row->portable_form)
        assert_non_null(tg_op_find(ctx, row->portable_form));
    if (row->functional_form)
        assert_non_null(tg_op_find(ctx, row->functional_form));
}

TG_TEST(rows_name_only_rows_that_exist)
{
    visit_rows(ctx, check_names_in_row);
}

TG_TEST(an_alias_shares_a_row_but_not_its_signature)
{
    const tg_op *sub = tg_op_named(ctx, "aten.sub.Tensor");
    const tg_op *subtract = tg_op_named(ctx, "aten.subtract.Tensor");
    assert_ptr_equal(subtract->row, sub->row);
    assert_non_null(tg_op_signature(sub));
    assert_null(tg_op_signature(subtract));
}

TG_TEST(an_operator_without_a_row_may_have_traits)
{
    const tg_op *zero = tg_op_named(ctx, "aten.zero_.default");
    assert_null(zero->row);
    assert_int_equal(zero->traits, TG_TRAIT_FILLS | TG_TRAIT_ZEROES);
    assert_int_equal(tg_schema_traits("aten::size.int(Tensor self, int dim) -> int"),
                     TG_TRAIT_MEASURES);
    assert_int_equal(tg_schema_traits("aten::elu_backward(Tensor x) -> Tensor"), TG_TRAIT_GRADIENT);
    assert_int_equal(tg_schema_traits("aten::siz(Tensor x_backward) -> int"), 0);
    assert_int_equal(tg_schema_traits("mine::size(Tensor self) -> int"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_operator_has_two_rows),
        cmocka_unit_test(rows_name_only_rows_that_exist),
        cmocka_unit_test(an_alias_shares_a_row_but_not_its_signature),
        cmocka_unit_test(an_operator_without_a_row_may_have_traits),
        cmocka_unit_test(rules_survive_any_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
