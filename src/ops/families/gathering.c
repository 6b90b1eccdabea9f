/* Operators that read the elements that an index or a mask picks. */
#include "ops/onnx.h"

static void infer_like_index(tg_rule *rule)
{
    tg_rule_result_like(rule, tg_rule_type(rule, "index"));
}

static void infer_index_select(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    int axis = tg_rule_axis(rule, "dim", self->rank);
    tg_shape *shape = tg_rule_result_like(rule, self);
    if (self->rank > 0)
        shape->sizes[axis] = tg_type_numel(rule->ctx, tg_rule_type(rule, "index"));
}

static void onnx_index_select(tg_lower *lower)
{
    int rank = tg_rule_first_type(lower->rule)->rank;
    tg_value *x = tg_onnx_input(lower, "self");
    if (rank > 0)
        x = tg_onnx_gather(lower, x, tg_rule_axis(lower->rule, "dim", rank),
                           tg_onnx_with_axis(lower, "index", TG_DTYPE_UNKNOWN).value);
    tg_onnx_return(lower, x);
}

static void onnx_gather(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_type stored = tg_onnx_type(lower, result);
    if (tg_rule_has_empty_index(lower->rule)) {
        tg_onnx_return(lower, tg_onnx_full(lower, result->dtype, tg_sym_int(lower->ctx, 0),
                                           stored.sizes, (size_t)stored.rank));
        return;
    }
    tg_operand self = tg_onnx_with_axis(lower, "self", TG_DTYPE_UNKNOWN);
    tg_value *index = tg_onnx_element_index(lower);
    int axis = tg_rule_axis(lower->rule, "dim", self.type.rank);
    tg_onnx_set_from_axis(lower, 0, tg_onnx_pick(lower, self.value, axis, index));
}

static void onnx_take(tg_lower *lower)
{
    tg_onnx_return(lower, tg_onnx_gather(lower, tg_onnx_flat_input(lower, "self"), 0,
                                         tg_onnx_input(lower, "index")));
}

/* The two tensors broadcast on all axes but `dim`. */
static void infer_take_along_dim(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule), *indices = tg_rule_type(rule, "indices");
    if (!tg_rule_has(rule, "dim")) {
        tg_rule_result(rule, 1)->sizes[0] = tg_type_numel(rule->ctx, indices);
        return;
    }
    if (self->rank != indices->rank)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "the indices have rank %d, but need %d",
                   indices->rank, self->rank);
    int axis = tg_rule_axis(rule, "dim", self->rank);
    tg_shape *shape = tg_rule_result_like(rule, indices);
    for (int i = 0; i < self->rank; i++)
        if (i != axis)
            shape->sizes[i] = tg_sym_broadcast(rule->ctx, self->sizes[i], indices->sizes[i]);
}

static void onnx_take_along_dim(tg_lower *lower)
{
    const tg_type *self = tg_rule_first_type(lower->rule), *result = tg_onnx_result_type(lower, 0);
    if (!tg_rule_has(lower->rule, "dim")) {
        tg_onnx_return(lower, tg_onnx_gather(lower, tg_onnx_flat_input(lower, "self"), 0,
                                             tg_onnx_flat_input(lower, "indices")));
        return;
    }
    tg_value *x = tg_onnx_input(lower, "self");
    if (self->rank > 0) {
        size_t rank = (size_t)self->rank;
        int axis = tg_rule_axis(lower->rule, "dim", self->rank);
        tg_sym *sizes = TG_COPY(lower->arena, tg_sym, result->sizes, rank);
        sizes[axis] = self->sizes[axis];
        tg_value *index =
            tg_onnx_expand(lower, tg_onnx_input(lower, "indices"), result->sizes, rank);
        x = tg_onnx_pick(lower, tg_onnx_expand(lower, x, sizes, rank), axis, index);
    }
    tg_onnx_return(lower, x);
}

static void infer_embedding(tg_rule *rule)
{
    const tg_type *indices = tg_rule_type(rule, "indices");
    tg_rule_result_spliced(rule, tg_rule_type(rule, "weight"), 0, 1, indices->sizes,
                           (size_t)indices->rank);
}

static void onnx_embedding(tg_lower *lower)
{
    tg_onnx_return(lower, tg_onnx_gather(lower, tg_onnx_input(lower, "weight"), 0,
                                         tg_onnx_input(lower, "indices")));
}

/* NULL where the largest element decides. */
static tg_sym class_count(tg_rule *rule)
{
    tg_sym classes = tg_rule_sym(rule, "num_classes");
    return tg_rule_decide(rule, tg_sym_eq(rule->ctx, classes, tg_sym_int(rule->ctx, -1))) ? NULL
                                                                                          : classes;
}

static void infer_one_hot(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    tg_sym classes = class_count(rule);
    tg_rule_result_spliced(rule, self, self->rank, 0, &classes, 1);
}

static void onnx_one_hot(tg_lower *lower)
{
    tg_sym count = class_count(lower->rule);
    tg_value *classes, *one = tg_onnx_scalar(lower, TG_I64, 1);
    if (count) {
        classes = tg_onnx_iota(lower, count);
    } else {
        tg_value *largest = tg_onnx_reduce(lower, "ReduceMax", tg_onnx_flat_input(lower, "self"),
                                           (int64_t[]){0}, 1, false);
        classes = TG_ONNX(lower, "Range", tg_onnx_scalar(lower, TG_I64, 0),
                          TG_ONNX(lower, "Add", largest, one), one);
    }
    int rank = tg_rule_first_type(lower->rule)->rank;
    tg_value *x = tg_onnx_unsqueeze(lower, tg_onnx_input(lower, "self"), rank);
    tg_onnx_return(lower, TG_ONNX(lower, "Equal", x, classes));
}

/* Masks. */

static void infer_masked_select(tg_rule *rule)
{
    tg_shape *shape = tg_rule_result(rule, 1);
    if (tg_type_same_sizes(tg_rule_first_type(rule), tg_rule_type(rule, "mask")))
        shape->counted = tg_arg_as_value(tg_rule_arg(rule, "mask"));
}

static void onnx_masked_select(tg_lower *lower)
{
    const tg_type *self = tg_rule_first_type(lower->rule);
    tg_shape common = {0};
    tg_rule_broadcast(lower->rule, &common, self);
    tg_rule_broadcast(lower->rule, &common, tg_rule_type(lower->rule, "mask"));
    tg_type spread = tg_tensor_type(self->dtype, common.rank, common.sizes);
    spread = tg_onnx_type(lower, &spread);
    tg_value *x =
        tg_onnx_expand(lower, tg_onnx_input(lower, "self"), spread.sizes, (size_t)spread.rank);
    tg_value *mask = tg_onnx_expand(lower, tg_onnx_input_as(lower, "mask", TG_BOOL), common.sizes,
                                    (size_t)common.rank);
    x = tg_dtype_is_complex(self->dtype) ? TG_ONNX(lower, "Reshape", x, TG_ONNX_INTS(lower, -1, 2))
                                         : tg_onnx_flat(lower, x, common.rank);
    tg_onnx_return(lower, TG_ONNX_WITH(lower, "Compress", TG_ATTRS(TG_INT("axis", 0)), x,
                                       tg_onnx_flat(lower, mask, common.rank)));
}

/* i64[rank, count], where a scalar counts as a vector. */
static tg_value *nonzero_places(tg_lower *lower)
{
    return TG_ONNX(lower, "NonZero",
                   tg_onnx_with_axis(lower, lower->node->args[0].name, TG_BOOL).value);
}

static void infer_nonzero(tg_rule *rule)
{
    tg_shape *shape = tg_rule_result(rule, 2);
    shape->sizes[1] = tg_sym_int(rule->ctx, tg_rule_first_type(rule)->rank);
    shape->counted = tg_arg_as_value(rule->node->args);
}

static void onnx_nonzero(tg_lower *lower)
{
    tg_value *places = tg_onnx_move_axis(lower, nonzero_places(lower), 2, 0, 1);
    tg_sym zero = tg_sym_int(lower->ctx, 0);
    if (tg_rule_first_type(lower->rule)->rank == 0)
        places = tg_onnx_slice(lower, places, 1, zero, zero);
    tg_onnx_return(lower, places);
}

static void infer_nonzero_by_axis(tg_rule *rule)
{
    int rank = tg_rule_first_type(rule)->rank;
    for (int i = 0; i < rank || i == 0; i++)
        tg_rule_result(rule, 1)->shares_count = i > 0;
    rule->results.items[0].counted = tg_arg_as_value(rule->node->args);
}

static void onnx_nonzero_by_axis(tg_lower *lower)
{
    tg_value *places = nonzero_places(lower);
    for (size_t i = 0; i < lower->node->result_count; i++)
        tg_onnx_set(lower, i,
                    tg_onnx_gather(lower, places, 0, tg_onnx_scalar(lower, TG_I64, (double)i)));
}

static void infer_nonzero_static(tg_rule *rule)
{
    tg_sym sizes[] = {tg_rule_sym(rule, "size"),
                      tg_sym_int(rule->ctx, tg_rule_first_type(rule)->rank)};
    tg_rule_result_sized(rule, sizes, 2);
}

static void onnx_nonzero_static(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_value *filler =
        tg_onnx_full(lower, TG_I64, tg_rule_sym(lower->rule, "fill_value"), result->sizes, 2);
    if (!tg_sym_is(result->sizes[1], 0)) {
        tg_value *places = tg_onnx_move_axis(lower, nonzero_places(lower), 2, 0, 1);
        filler = tg_onnx_slice(lower, tg_onnx_concat(lower, 0, TG_VALUES(places, filler)), 0,
                               tg_sym_int(lower->ctx, 0), result->sizes[0]);
    }
    tg_onnx_return(lower, filler);
}

static const tg_op_row rows[] = {
    {"aten::index_select(Tensor self, int dim, Tensor index) -> Tensor", infer_index_select,
     onnx_index_select, TG_OP_COMPLEX,
     .signature = {TG_TAKES_ANY, TG_GIVES_FIRST, tg_require_for_lookup}},
    {"aten::gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor",
     infer_like_index, onnx_gather, TG_OP_COMPLEX},
    {"aten::take(Tensor self, Tensor index) -> Tensor", infer_like_index, onnx_take},
    {"aten::take_along_dim(Tensor self, Tensor indices, int? dim=None) -> Tensor",
     infer_take_along_dim, onnx_take_along_dim},
    {"aten::embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool "
     "scale_grad_by_freq=False, bool sparse=False) -> Tensor",
     infer_embedding, onnx_embedding, TG_OP_COMPLEX,
     .signature = {TG_TAKES_ANY, TG_GIVES_FIRST, tg_require_for_lookup}},
    {"aten::one_hot(Tensor self, int num_classes=-1) -> Tensor", infer_one_hot, onnx_one_hot,
     TG_OP_DATA_SIZED},
    {"aten::masked_select(Tensor self, Tensor mask) -> Tensor", infer_masked_select,
     onnx_masked_select, TG_OP_DATA_SIZED | TG_OP_COMPLEX},
    {"aten::nonzero(Tensor self) -> Tensor", infer_nonzero, onnx_nonzero, TG_OP_DATA_SIZED},
    {"aten::argwhere(Tensor self) -> Tensor", .alias_of = "aten::nonzero"},
    {"aten::nonzero_numpy(Tensor self) -> Tensor[]", infer_nonzero_by_axis, onnx_nonzero_by_axis,
     TG_OP_DATA_SIZED},
    {"aten::where(Tensor condition) -> Tensor[]", infer_nonzero_by_axis, onnx_nonzero_by_axis,
     TG_OP_DATA_SIZED},
    {"aten::nonzero_static(Tensor self, *, SymInt size, int fill_value=-1) -> Tensor",
     infer_nonzero_static, onnx_nonzero_static},
};

TG_FAMILY(gathering, "Gathering", rows);
