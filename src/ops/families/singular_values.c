/* Singular values and the pseudoinverse, by one-sided Jacobi rotations in double precision.
 * A singular vector may have either sign, and LAPACK's choice cannot be matched. So PyTorch's own
 * operators decline them, and an export asks for `left_singular_vectors` where signs do not matter.
 */
#include <float.h>

#include "ops/formula.h"
#include "ops/layers.h"

enum { MOST_SWEEPS = 60 };

/* With vectors, the values are the second of three results. */
enum { VALUES_ALONE, WITH_VECTORS, LEFT_VECTORS };

/* The first argument as a batch of `count` vectors of `length`: its rows, or its columns if the
 * example has fewer of those. */
typedef struct vectors {
    tg_value *x;     /* f64[..., count, length], divided by `scale` */
    tg_value *scale; /* f64[..., 1, 1] */
    tg_type type;    /* of the argument */
    tg_sym count, length;
    bool is_transposed;
} vectors;

static const tg_type *matrix_type(const tg_rule *rule)
{
    return tg_layer_type(rule, rule->node->args[0].name, 2, TG_MAX_RANK);
}

static tg_value *along_last(tg_lower *lower, const char *op, tg_value *x)
{
    return tg_onnx_reduce(lower, op, x, (int64_t[]){-1}, 1, true);
}

static tg_value *transposed(tg_lower *lower, const vectors *v, tg_value *x)
{
    return tg_onnx_move_axis(lower, x, v->type.rank, -1, -2);
}

static vectors read_vectors(tg_lower *lower)
{
    const tg_type *type = matrix_type(lower->rule);
    tg_sym rows = type->sizes[type->rank - 2], columns = type->sizes[type->rank - 1];
    bool is_tall = lower->row->variant != LEFT_VECTORS && rows->has_hint && columns->has_hint &&
                   rows->hint.i > columns->hint.i;
    vectors v = {.x = tg_onnx_arg(lower, lower->node->args, TG_F64),
                 .type = *type,
                 .count = is_tall ? columns : rows,
                 .length = is_tall ? rows : columns,
                 .is_transposed = is_tall};
    if (tg_rule_flag(lower->rule, "hermitian"))
        v.x = TG_FORMULA(lower, TG_F64, "i, j, x, mirrored -> i < j ? mirrored : x",
                         tg_onnx_column(lower, tg_onnx_iota(lower, rows), 1),
                         tg_onnx_iota(lower, columns), v.x, transposed(lower, &v, v.x));
    tg_value *largest = tg_onnx_reduce(lower, "ReduceMax", TG_ONNX(lower, "Abs", v.x),
                                       (int64_t[]){-2, -1}, 2, true);
    v.scale = TG_FORMULA(lower, TG_F64, "x -> x > 0 ? x : 1", largest);
    v.x = TG_ONNX(lower, "Div", is_tall ? transposed(lower, &v, v.x) : v.x, v.scale);
    return v;
}

/* Without whatever was appended to each vector. */
static tg_value *own_part(tg_lower *lower, const vectors *v, tg_value *x)
{
    return tg_onnx_slice(lower, x, -1, tg_sym_int(lower->ctx, 0), v->length);
}

/* Makes vector i orthogonal to vector `half` + i. `*has_moved` is an i64: whether any was not. */
static tg_value *rotate_pairs(tg_lower *lower, const vectors *v, tg_value *x, tg_sym half,
                              tg_value **has_moved)
{
    tg_value **pair = tg_layer_split(lower, x, -2, TG_ONNX_SIZES(lower, half, half), 2);
    tg_value *p = own_part(lower, v, pair[0]), *q = own_part(lower, v, pair[1]);
    tg_value *a = along_last(lower, "ReduceSumSquare", p);
    tg_value *b = along_last(lower, "ReduceSumSquare", q);
    tg_value *dot = along_last(lower, "ReduceSum", TG_ONNX(lower, "Mul", p, q));
    tg_value *moves = TG_FORMULA(
        lower, TG_F64, "a, b, dot -> dot * dot > a * b * Pow(2, -96) && Min(a, b) > Pow(2, -120)",
        a, b, dot);
    tg_value *tangent = TG_FORMULA(lower, TG_F64,
                                   "a, b, dot, moves -> z = (b - a) / (2 * dot); "
                                   "moves ? (z < 0 ? -1 : 1) / (Abs(z) + Sqrt(1 + z * z)) : 0",
                                   a, b, dot, moves);
    tg_value *any = tg_onnx_flat(lower, tg_onnx_cast(lower, moves, TG_I64), v->type.rank);
    *has_moved = tg_onnx_reduce(lower, "ReduceMax", any, (int64_t[]){0}, 1, false);
    tg_value *first = TG_FORMULA(lower, TG_F64, "p, q, t -> (p - t * q) / Sqrt(1 + t * t)", pair[0],
                                 pair[1], tangent);
    tg_value *second = TG_FORMULA(lower, TG_F64, "p, q, t -> (q + t * p) / Sqrt(1 + t * t)",
                                  pair[0], pair[1], tangent);
    return tg_onnx_concat(lower, -2, TG_VALUES(first, second));
}

/* The vectors meet as in a round-robin tournament, until a whole sweep has changed none. They come
 * back in another order, and with a zero vector if their number was odd. */
static tg_value *orthogonalize(tg_lower *lower, const vectors *v, tg_value *x)
{
    tg_context *ctx = lower->ctx;
    tg_sym none = tg_sym_int(ctx, 0), two = tg_sym_int(ctx, 2);
    tg_sym spare = tg_sym_binary(ctx, TG_SYM_MOD, v->count, two);
    tg_sym count = tg_sym_add(ctx, v->count, spare), half = tg_sym_floor_div(ctx, count, two);
    x = tg_onnx_pad(lower, x, v->type.rank, -2, &none, &spare, 1);
    tg_value *sweep = tg_onnx_number(lower, count, TG_I64);
    tg_value *seats = TG_FORMULA(lower, TG_I64,
                                 "i, h -> i == 0 || h == 1 ? i : i == 1 ? h : i < h ? i - 1 : "
                                 "i < 2 * h - 1 ? i + 1 : h - 1",
                                 tg_onnx_iota(lower, count), tg_onnx_number(lower, half, TG_I64));

    tg_onnx_open_body(lower);
    tg_onnx_body_input(lower, TG_I64, 0);
    tg_onnx_body_input(lower, TG_BOOL, 0);
    tg_value *now = tg_onnx_body_input(lower, TG_F64, v->type.rank), *has_moved = NULL;
    tg_value *calm = tg_onnx_body_input(lower, TG_I64, 0);
    now = tg_onnx_gather(lower, rotate_pairs(lower, v, now, half, &has_moved), -2, seats);
    calm = TG_FORMULA(lower, TG_I64, "has_moved, calm -> has_moved > 0 ? 0 : calm + 1", has_moved,
                      calm);
    tg_region *body =
        tg_onnx_close_body(lower, TG_VALUES(TG_ONNX(lower, "Less", calm, sweep), now, calm));

    tg_sym rounds = tg_sym_mul(ctx, count, tg_sym_int(ctx, MOST_SWEEPS));
    tg_value *outputs[2];
    tg_onnx_node_with_outputs(lower, "Loop", TG_ATTRS(TG_GRAPH("body", body)),
                              TG_VALUES(tg_onnx_number(lower, rounds, TG_I64),
                                        tg_onnx_scalar(lower, TG_BOOL, 1), x,
                                        tg_onnx_scalar(lower, TG_I64, 0)),
                              (tg_dtype[]){TG_F64, TG_I64}, outputs, 2);
    return outputs[0];
}

static void infer_values(tg_rule *rule)
{
    const tg_type *type = matrix_type(rule);
    tg_sym count = tg_sym_min(rule->ctx, type->sizes[type->rank - 2], type->sizes[type->rank - 1]);
    tg_rule_result_spliced(rule, type, type->rank - 2, 2, &count, 1);
}

static void onnx_values(tg_lower *lower)
{
    bool has_vectors = lower->row->variant == WITH_VECTORS;
    if (has_vectors && (tg_onnx_is_needed(lower, 0) || tg_onnx_is_needed(lower, 2)))
        tg_onnx_decline(lower, "singular vectors, whose signs would differ from PyTorch's; "
                               "export_onnx takes them where no output depends on the signs");
    vectors v = read_vectors(lower);
    tg_value *norms = along_last(lower, "ReduceL2", orthogonalize(lower, &v, v.x));
    norms = tg_onnx_squeeze(lower, TG_ONNX(lower, "Mul", norms, v.scale), -1);
    tg_value *count = TG_ONNX_SIZES(lower, tg_sym_min(lower->ctx, v.count, v.length)), *sorted[2];
    tg_onnx_node_with_outputs(lower, "TopK", TG_NO_ATTRS, TG_VALUES(norms, count),
                              (tg_dtype[]){TG_F64, TG_I64}, sorted, 2);
    tg_onnx_set(lower, has_vectors ? 1 : 0, sorted[0]);
}

static void infer_pseudoinverse(tg_rule *rule)
{
    const tg_type *type = matrix_type(rule);
    const tg_sym sizes[] = {type->sizes[type->rank - 1], type->sizes[type->rank - 2]};
    tg_rule_result_spliced(rule, type, type->rank - 2, 2, sizes, 2);
}

/* f64[..., 1, 1], or NULL. */
static tg_value *tolerance(tg_lower *lower, const char *name)
{
    tg_value *given = tg_onnx_input_as(lower, name, TG_F64);
    return given ? tg_onnx_unsqueeze(lower, tg_onnx_unsqueeze(lower, given, -1), -1) : NULL;
}

static tg_sym *square_sizes(tg_lower *lower, const vectors *v)
{
    tg_sym *sizes = TG_COPY(lower->arena, tg_sym, v->type.sizes, v->type.rank);
    sizes[v->type.rank - 2] = sizes[v->type.rank - 1] = v->count;
    return sizes;
}

/* Rotating [A | I] gives [S V' | U']. Returns the first part. */
static tg_value *factorize(tg_lower *lower, const vectors *v, tg_value **left)
{
    tg_value *places = tg_onnx_iota(lower, v->count);
    tg_value *identity =
        TG_FORMULA(lower, TG_F64, "i, j -> f64(i == j)", tg_onnx_column(lower, places, 1), places);
    identity = tg_onnx_expand(lower, identity, square_sizes(lower, v), (size_t)v->type.rank);
    tg_value *x = orthogonalize(lower, v, tg_onnx_concat(lower, -1, TG_VALUES(v->x, identity)));
    *left = tg_onnx_slice(lower, x, -1, v->length, tg_sym_add(lower->ctx, v->length, v->count));
    return own_part(lower, v, x);
}

static void infer_left_vectors(tg_rule *rule)
{
    const tg_type *type = matrix_type(rule);
    tg_rule_result_like(rule, type)->sizes[type->rank - 1] = type->sizes[type->rank - 2];
}

/* U, by falling singular values. The spare zero vector must lose against a value of 0. */
static void onnx_left_vectors(tg_lower *lower)
{
    vectors v = read_vectors(lower);
    tg_value *left = NULL, *right = factorize(lower, &v, &left), *sorted[2];
    tg_value *keys =
        TG_FORMULA(lower, TG_F64, "s, length -> length > 0.5 ? s : -1",
                   along_last(lower, "ReduceL2", right), along_last(lower, "ReduceL2", left));
    tg_onnx_node_with_outputs(lower, "TopK", TG_ATTRS(TG_INT("axis", -2)),
                              TG_VALUES(keys, TG_ONNX_SIZES(lower, v.count)),
                              (tg_dtype[]){TG_F64, TG_I64}, sorted, 2);
    tg_value *order =
        tg_onnx_expand(lower, sorted[1], square_sizes(lower, &v), (size_t)v.type.rank);
    tg_onnx_return(lower, transposed(lower, &v, tg_onnx_pick(lower, left, v.type.rank - 2, order)));
}

static void onnx_pseudoinverse(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    vectors v = read_vectors(lower);
    tg_value *left = NULL, *right = factorize(lower, &v, &left);
    tg_value *values = along_last(lower, "ReduceL2", right);
    tg_value *weights = TG_FORMULA(
        lower, TG_F64,
        "s, largest, scale, atol, rtol, epsilon, size -> atol = given(atol) ? atol : 0; "
        "rtol = given(rtol) ? rtol : atol > 0 ? 0 : epsilon * size; "
        "s > Max(atol / scale, rtol * largest) ? 1 / (s * s * scale) : 0",
        values, tg_onnx_reduce(lower, "ReduceMax", values, (int64_t[]){-2}, 1, true), v.scale,
        tolerance(lower, "atol"), tolerance(lower, "rtol"),
        tg_onnx_scalar(lower, TG_F64, v.type.dtype == TG_F64 ? DBL_EPSILON : FLT_EPSILON),
        tg_onnx_number(lower, tg_sym_max(ctx, v.count, v.length), TG_F64));
    left = TG_ONNX(lower, "Mul", left, weights);
    tg_onnx_return(lower,
                   TG_ONNX(lower, "MatMul", transposed(lower, &v, v.is_transposed ? left : right),
                           v.is_transposed ? right : left));
}

static const tg_op_row rows[] = {
    {"aten::linalg_svdvals(Tensor A, *, str? driver=None) -> Tensor", infer_values, onnx_values},
    {"aten::linalg_svd(Tensor A, bool full_matrices=True, *, str? driver=None) -> (Tensor U, "
     "Tensor S, Tensor Vh)",
     NULL, onnx_values, .variant = WITH_VECTORS},
    {"aten::svd(Tensor self, bool some=True, bool compute_uv=True) -> (Tensor U, Tensor S, Tensor "
     "V)",
     NULL, onnx_values, .variant = WITH_VECTORS},
    {"truegraph::left_singular_vectors(Tensor A) -> Tensor", infer_left_vectors, onnx_left_vectors,
     .variant = LEFT_VECTORS},
    {"aten::linalg_pinv.atol_rtol_float(Tensor self, *, float? atol=None, float? rtol=None, bool "
     "hermitian=False) -> Tensor",
     infer_pseudoinverse, onnx_pseudoinverse},
    {"aten::linalg_pinv.atol_rtol_tensor(Tensor self, *, Tensor? atol=None, Tensor? rtol=None, "
     "bool hermitian=False) -> Tensor",
     infer_pseudoinverse, onnx_pseudoinverse},
};

TG_FAMILY(singular_values, "Singular values", rows);
