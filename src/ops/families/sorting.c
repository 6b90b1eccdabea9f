/* Sorting, and the statistics of order. */
#include "ops/onnx.h"

/* The elements along one axis, in order, and where they were. */
typedef struct ordered {
    tg_value *values, *places;
    int axis;
    tg_sym count;
} ordered;

static ordered take_top(tg_lower *lower, tg_value *x, int axis, tg_sym count, bool largest)
{
    ordered top = {.axis = axis, .count = count};
    top.values = tg_onnx_top(lower, x, axis, count, largest, &top.places);
    return top;
}

/* The first `count` of `self` along `dim`; all of them for NULL. */
static ordered order_input(tg_lower *lower, tg_sym count, bool largest)
{
    tg_operand self = tg_onnx_with_axis(lower, "self", TG_DTYPE_UNKNOWN);
    int axis = tg_rule_axis(lower->rule, "dim", self.type.rank);
    return take_top(lower, self.value, axis, count ? count : self.type.sizes[axis], largest);
}

static ordered order_flat_input(tg_lower *lower)
{
    tg_sym numel = tg_type_numel(lower->ctx, tg_rule_first_type(lower->rule));
    return take_top(lower, tg_onnx_flat_input(lower, "self"), 0, numel, false);
}

static void set_ordered(tg_lower *lower, ordered top)
{
    tg_onnx_set_from_axis(lower, 0, top.values);
    tg_onnx_set_from_axis(lower, 1, top.places);
}

static void onnx_sort(tg_lower *lower)
{
    set_ordered(lower, order_input(lower, NULL, tg_rule_flag(lower->rule, "descending")));
}

static void onnx_msort(tg_lower *lower)
{
    tg_operand self = tg_onnx_with_axis(lower, "self", TG_DTYPE_UNKNOWN);
    tg_onnx_set_from_axis(lower, 0,
                          take_top(lower, self.value, 0, self.type.sizes[0], false).values);
}

static void onnx_argsort(tg_lower *lower)
{
    tg_onnx_set_from_axis(lower, 0,
                          order_input(lower, NULL, tg_rule_flag(lower->rule, "descending")).places);
}

/* Values and their places, with `size` along `dim`; for NULL, that axis goes. */
static void add_pair_along(tg_rule *rule, tg_sym size)
{
    const tg_type *self = tg_rule_first_type(rule);
    int axis = tg_rule_axis(rule, "dim", self->rank), has_axis = self->rank > 0;
    for (int i = 0; i < 2; i++)
        tg_rule_result_spliced(rule, self, axis, has_axis, &size, has_axis && size);
}

static void infer_topk(tg_rule *rule)
{
    add_pair_along(rule, tg_rule_sym(rule, "k"));
}

static void onnx_topk(tg_lower *lower)
{
    tg_sym count = tg_rule_first_type(lower->rule)->rank > 0 ? tg_rule_sym(lower->rule, "k") : NULL;
    set_ordered(lower, order_input(lower, count, tg_rule_flag(lower->rule, "largest")));
}

/* One element of each row. */

static void infer_statistic(tg_rule *rule)
{
    add_pair_along(rule, tg_rule_flag(rule, "keepdim") ? tg_sym_int(rule->ctx, 1) : NULL);
}

/* `position` is a scalar, or has the rank of the input and size 1 along the axis. */
static void set_statistic(tg_lower *lower, const ordered *all, tg_value *position, bool is_scalar)
{
    bool keeps_axis =
        tg_rule_first_type(lower->rule)->rank > 0 && tg_rule_flag(lower->rule, "keepdim");
    if (is_scalar && keeps_axis)
        position = tg_onnx_unsqueeze(lower, position, 0);
    for (size_t i = 0; i < lower->node->result_count; i++) {
        tg_value *x = i == 0 ? all->values : all->places;
        x = is_scalar ? tg_onnx_gather(lower, x, all->axis, position)
                      : tg_onnx_pick(lower, x, all->axis, position);
        tg_onnx_set(lower, i, is_scalar || keeps_axis ? x : tg_onnx_squeeze(lower, x, all->axis));
    }
}

static void onnx_kthvalue(tg_lower *lower)
{
    ordered least = order_input(lower, tg_rule_sym(lower->rule, "k"), false);
    set_statistic(lower, &least, tg_onnx_scalar(lower, TG_I64, -1), true);
}

enum { NAN_WINS, NAN_IS_IGNORED };

static void onnx_median(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    ordered all =
        tg_rule_has(lower->rule, "dim") ? order_input(lower, NULL, false) : order_flat_input(lower);
    if (tg_sym_is(all.count, 0))
        tg_onnx_decline(lower, "the median of no elements");
    tg_sym two = tg_sym_int(ctx, 2), last = tg_sym_sub(ctx, all.count, tg_sym_int(ctx, 1));
    tg_value *middle = tg_onnx_number(lower, tg_sym_floor_div(ctx, last, two), TG_I64);
    if (!tg_dtype_is_float(all.values->type.dtype)) {
        set_statistic(lower, &all, middle, true);
        return;
    }
    tg_value *nans = tg_onnx_cast(lower, TG_ONNX(lower, "IsNaN", all.values), TG_I64);
    nans = tg_onnx_reduce(lower, "ReduceSum", nans, (int64_t[]){all.axis}, 1, true);
    if (lower->row->variant == NAN_WINS) {
        tg_value *first_nan = TG_ONNX(lower, "Sub", tg_onnx_number(lower, all.count, TG_I64), nans);
        middle = TG_ONNX(lower, "Where", tg_onnx_cast(lower, nans, TG_BOOL), first_nan, middle);
    } else { /* Div rounds toward zero, so a row of nothing but NaN gives its first */
        tg_value *last_number = TG_ONNX(lower, "Sub", tg_onnx_number(lower, last, TG_I64), nans);
        middle = TG_ONNX(lower, "Div", last_number, tg_onnx_number(lower, two, TG_I64));
    }
    set_statistic(lower, &all, middle, false);
}

/* Runs of equal neighbours. */

/* True for each element that differs from the one before it along `axis`. The first is compared
 * with the last. */
static tg_value *differs_from_previous(tg_lower *lower, tg_value *x, int axis)
{
    tg_sym zero = tg_sym_int(lower->ctx, 0), back = tg_sym_int(lower->ctx, -1);
    tg_value *last = tg_onnx_slice_by(lower, x, axis, back, NULL, NULL);
    tg_value *previous =
        tg_onnx_concat(lower, axis, TG_VALUES(last, tg_onnx_slice(lower, x, axis, zero, back)));
    return TG_ONNX(lower, "Not", TG_ONNX(lower, "Equal", x, previous));
}

static tg_value *running_sum(tg_lower *lower, tg_value *x, int axis)
{
    return TG_ONNX(lower, "CumSum", tg_onnx_cast(lower, x, TG_I64),
                   tg_onnx_scalar(lower, TG_I64, axis));
}

/* The last of the longest run, and of these the first. */
static void onnx_mode(tg_lower *lower)
{
    ordered all = order_input(lower, NULL, false);
    int axis = all.axis;
    tg_value *shape = TG_ONNX(lower, "Shape", all.places), *one = tg_onnx_scalar(lower, TG_I64, 1);
    /* Runs count from 1, but a row that is all one run gets 0, and so -1: that is a place too. */
    tg_value *runs = running_sum(lower, differs_from_previous(lower, all.values, axis), axis);
    tg_value *lengths = tg_onnx_scatter(lower, tg_onnx_filled(lower, TG_I64, 0, shape), axis,
                                        TG_ONNX(lower, "Sub", runs, one),
                                        tg_onnx_filled(lower, TG_I64, 1, shape), "add");
    tg_value *longest = TG_ONNX_WITH(lower, "ArgMax", TG_ATTRS(TG_INT("axis", axis)), lengths);
    tg_value *end = tg_onnx_pick(lower, running_sum(lower, lengths, axis), axis, longest);
    set_statistic(lower, &all, TG_ONNX(lower, "Sub", end, one), false);
}

/* What is not asked for is a vector, which some kernels fill and others leave empty. */
static void infer_unique(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    tg_sym from_data = NULL;
    if (tg_rule_has(rule, "dim")) {
        int axis = tg_rule_real_axis(rule, "dim", self);
        tg_rule_result_spliced(rule, self, axis, 1, &from_data, 1);
        tg_rule_result(rule, 1)->sizes[0] =
            tg_rule_flag(rule, "return_inverse") ? self->sizes[axis] : NULL;
    } else {
        tg_rule_result(rule, 1);
        if (tg_rule_flag(rule, "return_inverse"))
            tg_rule_result_like(rule, self);
        else
            tg_rule_result(rule, 1);
    }
    if (rule->node->op->return_count == 3)
        tg_rule_result(rule, 1)->shares_count = tg_rule_flag(rule, "return_counts");
}

static void decline_unrequested(tg_lower *lower)
{
    if ((tg_onnx_is_needed(lower, 1) && !tg_rule_flag(lower->rule, "return_inverse")) ||
        (tg_onnx_is_needed(lower, 2) && !tg_rule_flag(lower->rule, "return_counts")))
        tg_onnx_decline(lower, "the use of a result that was not asked for");
}

/* Sets the first slice of each run along `axis` of `x`, and the lengths of the runs. Returns the
 * number of the run that each slice is in. */
static tg_value *set_runs(tg_lower *lower, tg_value *x, int rank, int axis, tg_sym count)
{
    int64_t *others = TG_ARRAY(lower->arena, int64_t, rank);
    for (int i = 0; i < rank - 1; i++)
        others[i] = i + (i >= axis);
    tg_value *changes = tg_onnx_cast(lower, differs_from_previous(lower, x, axis), TG_I64);
    changes = tg_onnx_reduce(lower, "ReduceSum", changes, others, (size_t)rank - 1, false);
    tg_value *is_first =
        TG_ONNX(lower, "Equal", tg_onnx_iota(lower, count), tg_onnx_scalar(lower, TG_I64, 0));
    tg_value *opens = TG_ONNX(lower, "Or", tg_onnx_cast(lower, changes, TG_BOOL), is_first);
    tg_value *starts = tg_onnx_squeeze(lower, TG_ONNX(lower, "NonZero", opens), 0);
    tg_value *ends = tg_onnx_concat(lower, 0, TG_VALUES(starts, tg_onnx_sizes(lower, &count, 1)));
    ends = tg_onnx_slice_by(lower, ends, 0, tg_sym_int(lower->ctx, 1), NULL, NULL);
    tg_onnx_set(lower, 0, tg_onnx_gather(lower, x, axis, starts));
    tg_onnx_set(lower, 2, TG_ONNX(lower, "Sub", ends, starts));
    return TG_ONNX(lower, "Sub", running_sum(lower, opens, 0), tg_onnx_scalar(lower, TG_I64, 1));
}

static void set_flat_inverse(tg_lower *lower, tg_value *inverse)
{
    const tg_type *self = tg_rule_first_type(lower->rule);
    tg_onnx_set(lower, 1, tg_onnx_reshape(lower, inverse, self->sizes, (size_t)self->rank));
}

static void onnx_unique_consecutive(tg_lower *lower)
{
    const tg_type *self = tg_rule_first_type(lower->rule);
    decline_unrequested(lower);
    if (tg_rule_has(lower->rule, "dim")) {
        int axis = tg_rule_real_axis(lower->rule, "dim", self);
        tg_onnx_set(
            lower, 1,
            set_runs(lower, tg_onnx_input(lower, "self"), self->rank, axis, self->sizes[axis]));
        return;
    }
    set_flat_inverse(lower, set_runs(lower, tg_onnx_flat_input(lower, "self"), 1, 0,
                                     tg_type_numel(lower->ctx, self)));
}

/* PyTorch sorts whether it is asked to or not. Each NaN is unique to it, and not to Unique. */
static void onnx_unique(tg_lower *lower)
{
    decline_unrequested(lower);
    ordered all = order_flat_input(lower);
    tg_value *runs = set_runs(lower, all.values, 1, 0, all.count);
    set_flat_inverse(lower, tg_onnx_scatter(lower, runs, 0, all.places, runs, NULL));
}

static void onnx_unique_slices(tg_lower *lower)
{
    const tg_type *self = tg_rule_first_type(lower->rule);
    int axis = tg_rule_real_axis(lower->rule, "dim", self);
    decline_unrequested(lower);
    tg_value *outputs[4];
    tg_onnx_node_with_outputs(lower, "Unique", TG_ATTRS(TG_INT("axis", axis)),
                              TG_VALUES(tg_onnx_input(lower, "self")),
                              (tg_dtype[]){self->dtype, TG_I64, TG_I64, TG_I64}, outputs, 4);
    tg_onnx_set(lower, 0, outputs[0]);
    tg_onnx_set(lower, 1, outputs[2]);
    tg_onnx_set(lower, 2, outputs[3]);
}

static const tg_op_row rows[] = {
    {"aten::sort(Tensor self, int dim=-1, bool descending=False) -> (Tensor values, Tensor "
     "indices)",
     tg_infer_pair_like_first, onnx_sort},
    {"aten::sort.stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False) -> "
     "(Tensor values, Tensor indices)",
     tg_infer_pair_like_first, onnx_sort},
    {"aten::msort(Tensor self) -> Tensor", tg_infer_like_first, onnx_msort},
    {"aten::argsort(Tensor self, int dim=-1, bool descending=False) -> Tensor", tg_infer_like_first,
     onnx_argsort},
    {"aten::argsort.stable(Tensor self, *, bool stable, int dim=-1, bool descending=False) -> "
     "Tensor",
     tg_infer_like_first, onnx_argsort},
    {"aten::topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True) -> "
     "(Tensor values, Tensor indices)",
     infer_topk, onnx_topk},
    {"aten::kthvalue(Tensor self, SymInt k, int dim=-1, bool keepdim=False) -> (Tensor values, "
     "Tensor indices)",
     infer_statistic, onnx_kthvalue},
    {"aten::median(Tensor self) -> Tensor", tg_infer_scalar, onnx_median, .variant = NAN_WINS},
    {"aten::median.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor "
     "indices)",
     infer_statistic, onnx_median, .variant = NAN_WINS},
    {"aten::nanmedian(Tensor self) -> Tensor", tg_infer_scalar, onnx_median,
     .variant = NAN_IS_IGNORED},
    {"aten::nanmedian.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor "
     "indices)",
     infer_statistic, onnx_median, .variant = NAN_IS_IGNORED},
    {"aten::mode(Tensor self, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)",
     infer_statistic, onnx_mode},
    {"aten::_unique(Tensor self, bool sorted=True, bool return_inverse=False) -> (Tensor, Tensor)",
     infer_unique, onnx_unique, TG_OP_DATA_SIZED},
    {"aten::_unique2(Tensor self, bool sorted=True, bool return_inverse=False, bool "
     "return_counts=False) -> (Tensor, Tensor, Tensor)",
     infer_unique, onnx_unique, TG_OP_DATA_SIZED},
    {"aten::unique_dim(Tensor self, int dim, bool sorted=True, bool return_inverse=False, bool "
     "return_counts=False) -> (Tensor, Tensor, Tensor)",
     infer_unique, onnx_unique_slices, TG_OP_DATA_SIZED},
    {"aten::unique_consecutive(Tensor self, bool return_inverse=False, bool return_counts=False, "
     "int? dim=None) -> (Tensor, Tensor, Tensor)",
     infer_unique, onnx_unique_consecutive, TG_OP_DATA_SIZED},
    {"aten::unique_dim_consecutive(Tensor self, int dim, bool return_inverse=False, bool "
     "return_counts=False) -> (Tensor, Tensor, Tensor)",
     infer_unique, onnx_unique_consecutive, TG_OP_DATA_SIZED},
};

TG_FAMILY(sorting, "Sorting", rows);
