/* Operators whose result is a Python number, and assertions, which have none. */
#include "ops/formula.h"
#include "ops/onnx.h"

static tg_value *sole_element(tg_lower *lower)
{
    return tg_onnx_reshape(lower, tg_onnx_input(lower, "self"), NULL, 0);
}

static void onnx_item(tg_lower *lower)
{
    tg_onnx_return(lower, sole_element(lower));
}

static tg_value *all_true(tg_lower *lower, tg_value *conditions)
{
    tg_value *failures = tg_onnx_cast(lower, TG_ONNX(lower, "Not", conditions), TG_I64);
    failures = TG_ONNX_WITH(lower, "ReduceSum", TG_ATTRS(TG_INT("keepdims", 0)), failures);
    return TG_ONNX(lower, "Equal", failures, tg_onnx_scalar(lower, TG_I64, 0));
}

static tg_sym have_same_sizes(const tg_rule *rule)
{
    const tg_type *self = tg_rule_type(rule, "self"), *other = tg_rule_type(rule, "other");
    tg_sym same = tg_sym_bool(rule->ctx, self->rank == other->rank);
    for (int i = 0; self->rank == other->rank && i < self->rank; i++)
        same = tg_sym_and(rule->ctx, same, tg_sym_eq(rule->ctx, self->sizes[i], other->sizes[i]));
    return same;
}

static void onnx_is_same_size(tg_lower *lower)
{
    tg_onnx_return(lower, tg_onnx_number(lower, have_same_sizes(lower->rule), TG_BOOL));
}

/* Tensors of different sizes are unequal, and must not reach Equal as they are. */
static void onnx_equal(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    const tg_type *self = tg_rule_type(lower->rule, "self");
    const tg_type *other = tg_rule_type(lower->rule, "other");
    tg_dtype dtype = tg_dtype_promote(self->dtype, other->dtype);
    tg_value *a = tg_onnx_input_as(lower, "self", dtype),
             *b = tg_onnx_input_as(lower, "other", dtype);
    tg_sym same = have_same_sizes(lower->rule), zero = tg_sym_int(ctx, 0);
    if (tg_sym_is(same, true)) {
        tg_onnx_return(lower, all_true(lower, TG_ONNX(lower, "Equal", a, b)));
        return;
    }
    tg_sym count = tg_sym_min(ctx, tg_type_numel(ctx, self), tg_type_numel(ctx, other));
    a = tg_onnx_slice(lower, tg_onnx_flat(lower, a, self->rank), 0, zero, count);
    b = tg_onnx_slice(lower, tg_onnx_flat(lower, b, other->rank), 0, zero, count);
    tg_onnx_return(lower, TG_ONNX(lower, "And", all_true(lower, TG_ONNX(lower, "Equal", a, b)),
                                  tg_onnx_number(lower, same, TG_BOOL)));
}

static void onnx_allclose(tg_lower *lower)
{
    tg_dtype working = tg_working_type(lower, TG_WIDE_FLOAT);
    tg_value *are_close = tg_formula(lower, working, "is_close(self, other)", TG_NO_VALUES);
    tg_onnx_return(lower, all_true(lower, are_close));
}

static void onnx_size(tg_lower *lower)
{
    const tg_type *self = tg_rule_first_type(lower->rule);
    tg_sym size = tg_rule_has(lower->rule, "dim")
                      ? self->sizes[tg_rule_real_axis(lower->rule, "dim", self)]
                      : tg_type_numel(lower->ctx, self);
    tg_onnx_return(lower, tg_onnx_number(lower, size, TG_I64));
}

/* Assertions become guards of the file. */

static void require(tg_lower *lower, tg_sym condition)
{
    tg_graph_guard(lower->rule->graph, condition, lower->node->site);
}

static void onnx_assert_tensor(tg_lower *lower)
{
    tg_sym holds = tg_sym_symbol(lower->ctx, "assertion", TG_NUMBER_BOOL, TG_FROM_DATA,
                                 (tg_range){0, 1}, &(tg_number){TG_NUMBER_BOOL, .i = true});
    tg_onnx_bind(lower, holds, tg_onnx_cast(lower, sole_element(lower), TG_BOOL), -1);
    require(lower, holds);
}

static void onnx_assert_scalar(tg_lower *lower)
{
    tg_sym number = tg_rule_sym(lower->rule, "self");
    require(lower, number->kind == TG_NUMBER_BOOL
                       ? number
                       : tg_sym_ne(lower->ctx, number, tg_sym_int(lower->ctx, 0)));
}

/* What is constrained. A size is at least 0. */
enum { ANY_NUMBER, SIZE };

static void onnx_constrain_range(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    tg_sym number = tg_rule_sym(rule, "size");
    if (tg_rule_has(rule, "min"))
        require(lower, tg_sym_le(lower->ctx, tg_rule_sym(rule, "min"), number));
    else if (lower->row->variant == SIZE)
        require(lower, tg_sym_le(lower->ctx, tg_sym_int(lower->ctx, 0), number));
    if (tg_rule_has(rule, "max"))
        require(lower, tg_sym_le(lower->ctx, number, tg_rule_sym(rule, "max")));
}

/* Of all that is asserted, only sizes can differ from the example's in ONNX. */
static void onnx_assert_metadata(tg_lower *lower)
{
    const tg_type *type = tg_rule_first_type(lower->rule);
    tg_syms sizes = tg_rule_syms(lower->rule, "size");
    for (size_t i = 0; i < sizes.count && i < (size_t)type->rank; i++)
        require(lower, tg_sym_eq(lower->ctx, type->sizes[i], sizes.items[i]));
}

static const tg_op_row rows[] = {
    {"aten::_local_scalar_dense(Tensor self) -> Scalar", tg_infer_scalar, onnx_item,
     .symbol_name = "item"},
    {"aten::item(Tensor self) -> Scalar", tg_infer_scalar, onnx_item},
    {"aten::is_nonzero(Tensor self) -> bool", tg_infer_scalar, onnx_item},
    {"aten::equal(Tensor self, Tensor other) -> bool", tg_infer_scalar, onnx_equal},
    {"aten::allclose(Tensor self, Tensor other, float rtol=1.0000000000000001e-05, float "
     "atol=1e-08, bool equal_nan=False) -> bool",
     tg_infer_scalar, onnx_allclose},
    {"aten::is_same_size(Tensor self, Tensor other) -> bool", tg_infer_scalar, onnx_is_same_size,
     TG_OP_SHAPE_ONLY | TG_OP_OTHER_SHAPE_ONLY},
    {"aten::sym_size.int(Tensor self, int dim) -> SymInt", tg_infer_scalar, onnx_size,
     TG_OP_SHAPE_ONLY | TG_OP_COMPLEX, .traits = TG_TRAIT_MEASURES},
    {"aten::sym_numel(Tensor self) -> SymInt", tg_infer_scalar, onnx_size,
     TG_OP_SHAPE_ONLY | TG_OP_COMPLEX, .traits = TG_TRAIT_MEASURES},

    {"aten::_assert_async(Tensor self) -> ()", NULL, onnx_assert_tensor, TG_OP_EFFECT},
    {"aten::_assert_async.msg(Tensor self, str assert_msg) -> ()", NULL, onnx_assert_tensor,
     TG_OP_EFFECT},
    {"aten::_assert_scalar(Scalar self, str assert_msg) -> ()", NULL, onnx_assert_scalar,
     TG_OP_EFFECT},
    {"aten::sym_constrain_range(Scalar size, *, int? min=None, int? max=None) -> ()", NULL,
     onnx_constrain_range, TG_OP_EFFECT},
    {"aten::sym_constrain_range_for_size(Scalar size, *, int? min=None, int? max=None) -> ()", NULL,
     onnx_constrain_range, TG_OP_EFFECT, .variant = SIZE},
    {"aten::_assert_tensor_metadata(Tensor a, SymInt[]? size=None, SymInt[]? stride=None, "
     "ScalarType? dtype=None, *, Device? device=None, Layout? layout=None) -> ()",
     NULL, onnx_assert_metadata, TG_OP_EFFECT | TG_OP_SHAPE_ONLY | TG_OP_COMPLEX},
};

TG_FAMILY(numbers, "Numbers and assertions", rows);
