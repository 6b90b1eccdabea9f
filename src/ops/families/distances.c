/* Distances between points, and the cross product. */
#include <math.h>

#include "ops/layers.h"

/* The p-norm along the last axis of `x`, whose size is `width`. */
static tg_value *norm_of_rows(tg_lower *lower, tg_value *x, tg_sym width, double p)
{
    static const int64_t last[] = {-1};
    tg_dtype dtype = x->type.dtype;
    if (p == 1 || p == 2 || tg_sym_is(width, 0))
        return tg_onnx_reduce(lower, p == 2 ? "ReduceL2" : "ReduceL1", x, last, 1, false);
    x = TG_ONNX(lower, "Abs", x);
    if (isinf(p))
        return tg_onnx_reduce(lower, "ReduceMax", x, last, 1, false);
    if (p == 0)
        return tg_onnx_reduce(lower, "ReduceSum", TG_ONNX(lower, "Sign", x), last, 1, false);
    x = tg_onnx_reduce(lower, "ReduceSum",
                       TG_ONNX(lower, "Pow", x, tg_onnx_scalar(lower, dtype, p)), last, 1, false);
    return TG_ONNX(lower, "Pow", x, tg_onnx_scalar(lower, dtype, 1 / p));
}

static void infer_cdist(tg_rule *rule)
{
    tg_sym sizes[] = {tg_layer_size(rule, "x1", -2), tg_layer_size(rule, "x2", -2)};
    tg_shape batch = tg_layer_batch(rule, "x1", "x2");
    tg_type type = tg_tensor_type(TG_DTYPE_UNKNOWN, batch.rank, batch.sizes);
    tg_rule_result_spliced(rule, &type, type.rank, 0, sizes, 2);
}

/* |a - b|^2 is |a|^2 + |b|^2 - 2 a.b, which needs no memory for the differences. It loses digits
 * between near points, so it is computed in float64. */
static tg_value *euclidean_by_product(tg_lower *lower)
{
    static const int64_t last[] = {-1};
    int rank = tg_rule_type(lower->rule, "x2")->rank;
    tg_value *a = tg_onnx_input_as(lower, "x1", TG_F64), *b = tg_onnx_input_as(lower, "x2", TG_F64);
    tg_value *rows = tg_onnx_reduce(lower, "ReduceSumSquare", a, last, 1, true);
    tg_value *columns =
        tg_onnx_unsqueeze(lower, tg_onnx_reduce(lower, "ReduceSumSquare", b, last, 1, false), -2);
    tg_value *products = TG_ONNX(lower, "MatMul", TG_ONNX(lower, "Add", a, a),
                                 tg_onnx_move_axis(lower, b, rank, -1, -2));
    tg_value *squares = TG_ONNX(lower, "Sub", TG_ONNX(lower, "Add", rows, columns), products);
    return TG_ONNX(lower, "Sqrt", TG_ONNX(lower, "Relu", squares));
}

static void onnx_cdist(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    double p = tg_rule_has(lower->rule, "p") ? tg_rule_double(lower->rule, "p") : 2;
    if (tg_layer_is_empty(lower->rule, "x1") || tg_layer_is_empty(lower->rule, "x2")) {
        tg_onnx_return(lower, tg_layer_zero_result(lower));
    } else if (p == 2 && result->dtype != TG_F64) {
        tg_onnx_return(lower, euclidean_by_product(lower));
    } else {
        tg_value *a = tg_onnx_unsqueeze(lower, tg_onnx_input(lower, "x1"), -2);
        tg_value *b = tg_onnx_unsqueeze(lower, tg_onnx_input(lower, "x2"), -3);
        tg_onnx_return(lower, norm_of_rows(lower, TG_ONNX(lower, "Sub", a, b),
                                           tg_layer_size(lower->rule, "x1", -1), p));
    }
}

static void infer_pdist(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    tg_sym count = tg_layer_size(rule, "self", 0);
    tg_sym pairs = tg_sym_mul(ctx, count, tg_sym_sub(ctx, count, tg_sym_int(ctx, 1)));
    pairs = tg_sym_floor_div(ctx, pairs, tg_sym_int(ctx, 2));
    tg_rule_result_sized(rule, &pairs, 1);
}

static void onnx_pdist(tg_lower *lower)
{
    tg_value *x = tg_onnx_input(lower, "self"),
             *points = tg_onnx_iota(lower, tg_layer_size(lower->rule, "self", 0));
    tg_value *pairs =
        TG_ONNX(lower, "NonZero", TG_ONNX(lower, "Less", tg_onnx_column(lower, points, 1), points));
    tg_value *ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = tg_onnx_gather(lower, x, 0,
                                 tg_onnx_gather(lower, pairs, 0, tg_onnx_scalar(lower, TG_I64, i)));
    tg_onnx_return(lower, norm_of_rows(lower, TG_ONNX(lower, "Sub", ends[0], ends[1]),
                                       tg_layer_size(lower->rule, "self", -1),
                                       tg_rule_double(lower->rule, "p")));
}

/* Without a `dim`, the first axis of size 3. */
static int cross_axis(tg_lower *lower)
{
    const tg_type *type = tg_rule_type(lower->rule, "self");
    if (tg_rule_has(lower->rule, "dim"))
        return tg_rule_axis(lower->rule, "dim", type->rank);
    int axis = 0;
    while (axis + 1 < type->rank &&
           !tg_rule_decide(lower->rule,
                           tg_sym_eq(lower->ctx, type->sizes[axis], tg_sym_int(lower->ctx, 3))))
        axis++;
    return axis;
}

static void onnx_cross(tg_lower *lower)
{
    int axis = cross_axis(lower);
    tg_dtype dtype = tg_layer_wide_dtype(tg_onnx_result_type(lower, 0)->dtype);
    tg_value *a = tg_onnx_input_as(lower, "self", dtype),
             *b = tg_onnx_input_as(lower, "other", dtype);
    tg_value *turns[] = {TG_ONNX_INTS(lower, 1, 2, 0), TG_ONNX_INTS(lower, 2, 0, 1)}, *terms[2];
    for (int i = 0; i < 2; i++)
        terms[i] = TG_ONNX(lower, "Mul", tg_onnx_gather(lower, a, axis, turns[i]),
                           tg_onnx_gather(lower, b, axis, turns[1 - i]));
    tg_onnx_return(lower, TG_ONNX(lower, "Sub", terms[0], terms[1]));
}

static const tg_op_row rows[] = {
    {"aten::cdist(Tensor x1, Tensor x2, float p=2., int? compute_mode=None) -> Tensor", infer_cdist,
     onnx_cdist},
    {"aten::_cdist_forward(Tensor x1, Tensor x2, float p, int? compute_mode) -> Tensor",
     infer_cdist, onnx_cdist},
    {"aten::_euclidean_dist(Tensor x1, Tensor x2) -> Tensor", infer_cdist, onnx_cdist},
    {"aten::pdist(Tensor self, float p=2.) -> Tensor", infer_pdist, onnx_pdist},
    {"aten::_pdist_forward(Tensor self, float p=2.) -> Tensor", infer_pdist, onnx_pdist},
    {"aten::cross(Tensor self, Tensor other, int? dim=None) -> Tensor", tg_infer_broadcast,
     onnx_cross},
    {"aten::linalg_cross(Tensor self, Tensor other, *, int dim=-1) -> Tensor", tg_infer_broadcast,
     onnx_cross},
};

TG_FAMILY(distances, "Distances and the cross product", rows);
