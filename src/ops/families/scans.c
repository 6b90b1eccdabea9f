/* Running sums, products and extremes along an axis. */
#include <math.h>

#include "ops/formula.h"
#include "ops/onnx.h"

typedef struct scan {
    tg_type type;
    int axis;
    tg_dtype dtype;
    tg_value *x;
} scan;

/* ONNX Runtime's Scan fails on an empty tensor, so an axis that may be empty gets one more place.
 */
static scan scan_of(tg_lower *lower)
{
    tg_dtype dtype = tg_working_type(lower, lower->row->typing);
    tg_operand self = tg_onnx_with_axis(lower, "self", dtype);
    int rank = self.type.rank;
    tg_sym none = tg_sym_int(lower->ctx, 0), one = tg_sym_int(lower->ctx, 1);
    tg_sym *sizes = TG_COPY(lower->arena, tg_sym, self.type.sizes, rank);
    for (int axis = 0; axis < rank; axis++) {
        if (sizes[axis]->range.low > 0)
            continue;
        self.value = tg_onnx_pad(lower, self.value, rank, axis, &none, &one, 1);
        sizes[axis] = tg_sym_add(lower->ctx, sizes[axis], one);
    }
    return (scan){tg_tensor_type(dtype, rank, sizes), tg_rule_axis(lower->rule, "dim", rank), dtype,
                  self.value};
}

static void set_unpadded(tg_lower *lower, const scan *along, size_t index, tg_value *x)
{
    const tg_type *self = tg_rule_type(lower->rule, "self");
    for (int axis = 0; axis < self->rank; axis++)
        if (along->type.sizes[axis] != self->sizes[axis])
            x = tg_onnx_slice(lower, x, axis, tg_sym_int(lower->ctx, 0),
                              tg_sym_int(lower->ctx, -1));
    tg_onnx_set_from_axis(lower, index, x);
}

static void onnx_cumsum(tg_lower *lower)
{
    const tg_type *type = tg_onnx_result_type(lower, 0);
    tg_value *x = tg_onnx_input_as(lower, "self", type->dtype);
    tg_value *axis = tg_onnx_scalar(lower, TG_I64, tg_rule_axis(lower->rule, "dim", type->rank));
    tg_onnx_return(lower, type->rank ? TG_ONNX(lower, "CumSum", x, axis) : x);
}

/* One step's worth of `fill`. */
static tg_value *filled_step(tg_lower *lower, const scan *along, tg_dtype dtype, tg_sym fill)
{
    tg_sym sizes[TG_MAX_RANK];
    for (int axis = 0; axis + 1 < along->type.rank; axis++)
        sizes[axis] = along->type.sizes[axis + (axis >= along->axis)];
    return tg_onnx_full(lower, dtype, fill, sizes, (size_t)along->type.rank - 1);
}

/* Ends the open body, whose `count` new states are also its outputs, and stacks those. */
static void finish_scan(tg_lower *lower, const scan *along, tg_value *const *states,
                        tg_onnx_values inputs)
{
    size_t count = inputs.count / 2;
    tg_value *outputs[4];
    tg_dtype dtypes[4];
    for (size_t i = 0; i < count; i++) {
        outputs[i] = states[i];
        outputs[count + i] = TG_ONNX(lower, "Identity", states[i]);
        dtypes[i] = dtypes[count + i] = states[i]->type.dtype;
    }
    tg_region *body = tg_onnx_close_body(lower, (tg_onnx_values){outputs, inputs.count});
    int64_t input_axes[] = {along->axis, 0}, output_axes[] = {along->axis, along->axis};
    tg_onnx_node_with_outputs(lower, "Scan",
                              TG_ATTRS(TG_GRAPH("body", body),
                                       TG_INT("num_scan_inputs", (int64_t)count),
                                       TG_INTS("scan_input_axes", input_axes, count),
                                       TG_INTS("scan_output_axes", output_axes, count)),
                              inputs, dtypes, outputs, inputs.count);
    for (size_t i = 0; i < count; i++)
        set_unpadded(lower, along, i, outputs[count + i]);
}

static void accumulate(tg_lower *lower, double neutral, const char *step)
{
    scan along = scan_of(lower);
    tg_value *start = filled_step(lower, &along, along.dtype, tg_sym_float(lower->ctx, neutral));
    tg_onnx_open_body(lower);
    tg_value *total = tg_onnx_body_input(lower, along.dtype, along.type.rank - 1);
    tg_value *x = tg_onnx_body_input(lower, along.dtype, along.type.rank - 1);
    total = TG_FORMULA(lower, along.dtype, step, total, x);
    finish_scan(lower, &along, &total, TG_VALUES(start, along.x));
}

static void onnx_cumprod(tg_lower *lower)
{
    accumulate(lower, 1, "total, x -> total * x");
}

static void onnx_logcumsumexp(tg_lower *lower)
{
    accumulate(lower, -INFINITY, "total, x -> logaddexp(total, x)");
}

/* The row's formula says whether `x` takes over from `best`. */
static void onnx_running_extreme(tg_lower *lower)
{
    scan along = scan_of(lower);
    tg_sym zero = tg_sym_int(lower->ctx, 0);
    tg_value *first = TG_ONNX_WITH(lower, "Gather", TG_ATTRS(TG_INT("axis", along.axis)), along.x,
                                   tg_onnx_scalar(lower, TG_I64, 0));
    tg_value *zeros = filled_step(lower, &along, TG_I64, zero);
    tg_value *positions = tg_onnx_iota(lower, along.type.sizes[along.axis]);

    tg_onnx_open_body(lower);
    tg_value *best = tg_onnx_body_input(lower, along.dtype, along.type.rank - 1);
    tg_value *best_at = tg_onnx_body_input(lower, TG_I64, along.type.rank - 1);
    tg_value *x = tg_onnx_body_input(lower, along.dtype, along.type.rank - 1);
    tg_value *at = tg_onnx_body_input(lower, TG_I64, 0);
    tg_value *wins = TG_FORMULA(lower, along.dtype, lower->row->formula, best, x);
    tg_value *states[] = {TG_ONNX(lower, "Where", wins, x, best),
                          TG_ONNX(lower, "Where", wins, at, best_at)};
    finish_scan(lower, &along, states, TG_VALUES(first, zeros, along.x, positions));
}

static const tg_op_row rows[] = {
    {"aten::cumsum(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor", tg_infer_like_first,
     onnx_cumsum, TG_OP_COMPLEX, .signature = {TG_TAKES_NUMBERS, TG_GIVES_SUMMED}},
    {"aten::cumprod(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor",
     tg_infer_like_first, onnx_cumprod, .typing = TG_OF_RESULT | TG_WIDE},
    {"aten::logcumsumexp(Tensor self, int dim) -> Tensor", tg_infer_like_first, onnx_logcumsumexp,
     .typing = TG_WIDE_FLOAT},
    {"aten::_logcumsumexp(Tensor self, int dim) -> Tensor", tg_infer_like_first, onnx_logcumsumexp,
     .typing = TG_WIDE_FLOAT},
    {"aten::cummax(Tensor self, int dim) -> (Tensor values, Tensor indices)",
     tg_infer_pair_like_first, onnx_running_extreme, .formula = "best, x -> x >= best || x != x"},
    {"aten::cummin(Tensor self, int dim) -> (Tensor values, Tensor indices)",
     tg_infer_pair_like_first, onnx_running_extreme, .formula = "best, x -> x <= best || x != x"},
};

TG_FAMILY(scans, "Running sums and extremes", rows);
