/* Matrix products. */
#include "ops/integer_layers.h"
#include "ops/layers.h"

/* A row's variant says what its factors are called. */
enum { SELF_OTHER, SELF_MAT2, SELF_VEC, SELF_TENSOR, MAT1_MAT2, MAT_VEC, BATCHES, SUMMED_BATCHES };

static const struct {
    const char *left, *right;
} factors[] = {
    [SELF_OTHER] = {"self", "other"}, [SELF_MAT2] = {"self", "mat2"},
    [SELF_VEC] = {"self", "vec"},     [SELF_TENSOR] = {"self", "tensor"},
    [MAT1_MAT2] = {"mat1", "mat2"},   [MAT_VEC] = {"mat", "vec"},
    [BATCHES] = {"batch1", "batch2"}, [SUMMED_BATCHES] = {"batch1", "batch2"},
};

static void infer_product(tg_rule *rule)
{
    int variant = rule->row->variant;
    const tg_type *left = tg_layer_type(rule, factors[variant].left, 1, TG_MAX_RANK);
    const tg_type *right = tg_layer_type(rule, factors[variant].right, 1, TG_MAX_RANK);
    tg_shape batch = {0};
    if (variant != SUMMED_BATCHES)
        batch = tg_layer_batch(rule, factors[variant].left, factors[variant].right);
    tg_sym *sizes = tg_rule_result(rule, batch.rank + (left->rank > 1) + (right->rank > 1))->sizes;
    for (int i = 0; i < batch.rank; i++)
        *sizes++ = batch.sizes[i];
    if (left->rank > 1)
        *sizes++ = left->sizes[left->rank - 2];
    if (right->rank > 1)
        *sizes = right->sizes[right->rank - 1];
}

static int64_t count_product(const tg_node *node)
{
    int variant = node->op->row->variant;
    const char *left = factors[variant].left;
    int64_t count = tg_layer_times(tg_layer_result_numel(node), tg_layer_size_hint(node, left, -1));
    return variant == SUMMED_BATCHES ? tg_layer_times(count, tg_layer_size_hint(node, left, 0))
                                     : count;
}

/* Vectors become matrices, because ONNX Runtime's fusions take every operand for one. */
static tg_value *multiply_reals(tg_lower *lower, tg_value *const operands[2],
                                const bool is_vector[2])
{
    tg_value *y = tg_integer_product(
        lower, is_vector[0] ? tg_onnx_unsqueeze(lower, operands[0], 0) : operands[0],
        is_vector[1] ? tg_onnx_unsqueeze(lower, operands[1], 1) : operands[1]);
    if (lower->row->variant == SUMMED_BATCHES)
        return tg_onnx_reduce(lower, "ReduceSum", y, (int64_t[]){0}, 1, false);
    if (is_vector[0])
        y = tg_onnx_squeeze(lower, y, -2);
    return is_vector[1] ? tg_onnx_squeeze(lower, y, -1) : y;
}

static tg_value *multiply_pairs(tg_lower *lower, tg_value *const operands[2],
                                const bool is_vector[2])
{
    tg_value *terms[4];
    for (int i = 0; i < 4; i++) {
        tg_value *parts[] = {
            tg_onnx_gather(lower, operands[0], -1, tg_onnx_scalar(lower, TG_I64, i >= 2)),
            tg_onnx_gather(lower, operands[1], -1, tg_onnx_scalar(lower, TG_I64, i % 2))};
        terms[i] = tg_onnx_unsqueeze(lower, multiply_reals(lower, parts, is_vector), -1);
    }
    return tg_onnx_concat(lower, -1,
                          TG_VALUES(TG_ONNX(lower, "Sub", terms[0], terms[3]),
                                    TG_ONNX(lower, "Add", terms[1], terms[2])));
}

static tg_value *multiply(tg_lower *lower, const char *left, const char *right)
{
    /* ONNX Runtime mishandles some empty operands. */
    if (tg_layer_is_empty(lower->rule, left) || tg_layer_is_empty(lower->rule, right))
        return tg_layer_zero_result(lower);
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    tg_value *operands[] = {tg_onnx_input_as(lower, left, dtype),
                            tg_onnx_input_as(lower, right, dtype)};
    bool is_vector[] = {tg_rule_type(lower->rule, left)->rank == 1,
                        tg_rule_type(lower->rule, right)->rank == 1};
    return (tg_dtype_is_complex(dtype) ? multiply_pairs : multiply_reals)(lower, operands,
                                                                          is_vector);
}

static void onnx_product(tg_lower *lower)
{
    int variant = lower->row->variant;
    tg_onnx_return(lower, multiply(lower, factors[variant].left, factors[variant].right));
}

static void onnx_integer_product(tg_lower *lower)
{
    if (tg_layer_is_empty(lower->rule, "self") || tg_layer_is_empty(lower->rule, "mat2"))
        tg_onnx_return(lower, tg_layer_zero_result(lower));
    else
        tg_onnx_return(lower, TG_ONNX(lower, "MatMulInteger", tg_onnx_input(lower, "self"),
                                      tg_onnx_input(lower, "mat2")));
}

static bool is_zero(tg_lower *lower, const char *name)
{
    tg_sym number = tg_rule_sym(lower->rule, name);
    return tg_rule_decide(lower->rule, tg_sym_eq(lower->ctx, number, tg_sym_int(lower->ctx, 0)));
}

/* Returns `beta * self + alpha * product`. With a `beta` of 0, not even a NaN in `self` counts. */
static void return_sum(tg_lower *lower, tg_value *product)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    if (dtype == TG_BOOL)
        tg_onnx_decline(lower, "bool operands");
    tg_value *y = tg_layer_scale(lower, product, tg_rule_sym(lower->rule, "alpha"), dtype);
    if (!is_zero(lower, "beta")) {
        tg_value *self = tg_onnx_input_as(lower, "self", dtype);
        y = TG_ONNX(lower, "Add", y,
                    tg_layer_scale(lower, self, tg_rule_sym(lower->rule, "beta"), dtype));
    }
    tg_onnx_return(lower, y);
}

static void onnx_add_product(tg_lower *lower)
{
    int variant = lower->row->variant;
    return_sum(lower, multiply(lower, factors[variant].left, factors[variant].right));
}

static void onnx_addmm(tg_lower *lower)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    tg_sym alpha = tg_rule_sym(lower->rule, "alpha"), beta = tg_rule_sym(lower->rule, "beta");
    if (!tg_dtype_is_float(dtype) || !tg_sym_is(alpha, 1) || !tg_sym_is(beta, 1) ||
        tg_layer_is_empty(lower->rule, "mat1") || tg_layer_is_empty(lower->rule, "mat2")) {
        onnx_add_product(lower);
        return;
    }
    tg_value *x = tg_onnx_input_as(lower, "mat1", dtype);
    tg_value *weight = tg_integer_weight(lower, x, tg_onnx_input_as(lower, "mat2", dtype));
    tg_onnx_return(lower,
                   TG_ONNX(lower, "Gemm", x, weight, tg_onnx_input_as(lower, "self", dtype)));
}

static void infer_linear(tg_rule *rule)
{
    const tg_type *input = tg_layer_type(rule, "input", 1, TG_MAX_RANK);
    const tg_type *weight = tg_layer_type(rule, "weight", 1, 2);
    tg_shape *result =
        tg_rule_result_sized(rule, input->sizes, (size_t)input->rank + weight->rank - 2);
    if (weight->rank == 2)
        result->sizes[input->rank - 1] = weight->sizes[0];
}

static int64_t count_linear(const tg_node *node)
{
    return tg_layer_times(tg_layer_result_numel(node), tg_layer_size_hint(node, "weight", -1));
}

static void onnx_linear(tg_lower *lower)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    tg_value *bias = tg_onnx_input_as(lower, "bias", dtype);
    if (tg_rule_type(lower->rule, "weight")->rank == 1 ||
        tg_layer_is_empty(lower->rule, "weight")) {
        tg_value *y = multiply(lower, "input", "weight");
        tg_onnx_return(lower, bias ? TG_ONNX(lower, "Add", y, bias) : y);
        return;
    }
    tg_onnx_return(lower, tg_layer_linear(lower, tg_onnx_input_as(lower, "input", dtype),
                                          tg_rule_type(lower->rule, "input")->rank,
                                          tg_onnx_input_as(lower, "weight", dtype), bias));
}

static const char *outer_column(const tg_rule *rule)
{
    return tg_rule_has(rule, "vec1") ? "vec1" : "self";
}

static void infer_outer(tg_rule *rule)
{
    tg_sym sizes[] = {tg_layer_size(rule, outer_column(rule), 0), tg_layer_size(rule, "vec2", 0)};
    tg_rule_result_sized(rule, sizes, 2);
}

static void onnx_outer(tg_lower *lower)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    tg_value *column = tg_onnx_input_as(lower, outer_column(lower->rule), dtype);
    tg_value *y =
        TG_ONNX(lower, dtype == TG_BOOL ? "And" : "Mul", tg_onnx_unsqueeze(lower, column, 1),
                tg_onnx_input_as(lower, "vec2", dtype));
    if (tg_rule_has(lower->rule, "alpha"))
        return_sum(lower, y);
    else
        tg_onnx_return(lower, y);
}

/* Grouped products, as in a mixture of experts: the rows up to `offs[0]` meet the first matrix,
 * those from there to `offs[1]` the second, and so on. */

static const char *group_rows(const tg_node *node)
{
    return tg_node_arg(node, "self") ? "self" : "input";
}

static const char *group_matrices(const tg_node *node)
{
    return tg_node_arg(node, "mat2") ? "mat2" : "weight";
}

static void infer_grouped(tg_rule *rule)
{
    const tg_type *rows = tg_layer_type(rule, group_rows(rule->node), 2, 3);
    const tg_type *matrices = tg_layer_type(rule, group_matrices(rule->node), 2, 3);
    if (matrices->rank == 3)
        tg_rule_result_like(rule, rows)->sizes[rows->rank - 1] = matrices->sizes[2];
}

static int64_t count_grouped(const tg_node *node)
{
    return tg_layer_times(tg_layer_result_numel(node),
                          tg_layer_size_hint(node, group_rows(node), -1));
}

static void onnx_grouped(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    const char *rows = group_rows(lower->node), *matrices = group_matrices(lower->node);
    if (tg_rule_type(lower->rule, matrices)->rank != 3 || tg_rule_has(lower->rule, "bias"))
        tg_onnx_decline(lower, "a bias, or groups along another axis than the rows");
    if (tg_rule_type(lower->rule, rows)->rank == 3) {
        tg_onnx_return(lower, multiply(lower, rows, matrices));
        return;
    }
    tg_sym zero = tg_sym_int(ctx, 0), groups = tg_layer_size(lower->rule, matrices, 0);
    int64_t count = tg_rule_pin(lower->rule, groups);
    tg_value *ends = tg_onnx_input_as(lower, "offs", TG_I64), *origin = TG_ONNX_INTS(lower, 0);
    tg_value *starts = tg_onnx_concat(lower, 0, TG_VALUES(origin, ends));
    tg_value *used = tg_onnx_gather(lower, ends, 0, TG_ONNX_INTS(lower, -1));
    tg_value *sizes = TG_ONNX(lower, "Sub", ends, tg_onnx_slice(lower, starts, 0, zero, groups));
    tg_value *x = TG_ONNX(lower, "Slice", tg_onnx_input(lower, rows), origin, used);

    tg_value **parts = tg_layer_split(lower, x, 0, sizes, (size_t)count);
    tg_value **weights =
        tg_layer_split(lower, tg_onnx_input(lower, matrices), 0, NULL, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        parts[i] = TG_ONNX(lower, "MatMul", parts[i], weights[i]);
    tg_value *y = tg_onnx_concat(lower, 1, (tg_onnx_values){parts, (size_t)count});

    /* Rows that are in no group give zeros. */
    tg_value *total = TG_ONNX_SIZES(lower, tg_layer_size(lower->rule, rows, 0));
    tg_value *unused = TG_ONNX(lower, "Sub", total, used);
    tg_value *pads = tg_onnx_concat(lower, 0, TG_VALUES(TG_ONNX_INTS(lower, 0, 0), unused, origin));
    tg_onnx_return(lower, TG_ONNX(lower, "Pad", tg_onnx_squeeze(lower, y, 0), pads));
}

#define PRODUCT(lowering, names)                                                                   \
    infer_product, lowering, .variant = (names), .multiply_adds = count_product

static const tg_op_row rows[] = {
    {"aten::linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", infer_linear,
     onnx_linear, .multiply_adds = count_linear,
     .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST, tg_require_for_linear}},
    {"aten::matmul(Tensor self, Tensor other) -> Tensor", PRODUCT(onnx_product, SELF_OTHER),
     .flags = TG_OP_COMPLEX,
     .signature = {TG_TAKES_NUMBERS, TG_GIVES_FIRST, tg_require_for_matmul}},
    {"aten::linalg_matmul(Tensor self, Tensor other) -> Tensor", .alias_of = "aten::matmul"},
    {"aten::mm(Tensor self, Tensor mat2) -> Tensor", PRODUCT(onnx_product, SELF_MAT2),
     .flags = TG_OP_COMPLEX},
    {"aten::_int_mm(Tensor self, Tensor mat2) -> Tensor", PRODUCT(onnx_integer_product, SELF_MAT2)},
    {"aten::bmm(Tensor self, Tensor mat2) -> Tensor", PRODUCT(onnx_product, SELF_MAT2),
     .flags = TG_OP_COMPLEX},
    {"aten::mv(Tensor self, Tensor vec) -> Tensor", PRODUCT(onnx_product, SELF_VEC),
     .flags = TG_OP_COMPLEX},
    {"aten::dot(Tensor self, Tensor tensor) -> Tensor", PRODUCT(onnx_product, SELF_TENSOR),
     .flags = TG_OP_COMPLEX},
    {"aten::vdot(Tensor self, Tensor other) -> Tensor", PRODUCT(onnx_product, SELF_OTHER)},
    {"aten::addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> "
     "Tensor",
     PRODUCT(onnx_addmm, MAT1_MAT2)},
    {"aten::addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
     PRODUCT(onnx_add_product, MAT_VEC)},
    {"aten::baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) "
     "-> Tensor",
     PRODUCT(onnx_add_product, BATCHES)},
    {"aten::addbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> "
     "Tensor",
     PRODUCT(onnx_add_product, SUMMED_BATCHES)},
    {"aten::outer(Tensor self, Tensor vec2) -> Tensor", infer_outer, onnx_outer},
    {"aten::ger(Tensor self, Tensor vec2) -> Tensor", .alias_of = "aten::outer"},
    {"aten::addr(Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1) -> "
     "Tensor",
     infer_outer, onnx_outer},
    {"aten::_grouped_mm(Tensor self, Tensor mat2, Tensor? offs=None, Tensor? bias=None, "
     "ScalarType? out_dtype=None) -> Tensor",
     infer_grouped, onnx_grouped, .multiply_adds = count_grouped},
    /* What the transformers library calls in place of `_grouped_mm` while it is being exported. */
    {"transformers::grouped_mm_fallback(Tensor input, Tensor weight, Tensor offs) -> Tensor",
     infer_grouped, onnx_grouped, .multiply_adds = count_grouped},
};

TG_FAMILY(products, "Matrix products", rows);
