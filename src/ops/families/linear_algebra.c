/* Determinants, inverses, linear systems and the factorizations behind them. ONNX has only Det, so
 * these are loops of Gaussian elimination. Where PyTorch raises because a matrix is singular or not
 * positive definite, the file gives infinities or NaN. */
#include "ops/layers.h"

enum { LOWER = 0, UPPER = 1, UNIT_DIAGONAL = 2 };
enum { DETERMINANT, LOGARITHM, SIGN_AND_LOGARITHM };

/* A batch of matrices. */
typedef struct matrix {
    tg_value *value;
    tg_type type;
} matrix;

typedef struct factorization {
    matrix lu;
    tg_value *order;  /* i64[..., rows]: the row of the input that each row of `lu` comes from */
    tg_value *pivots; /* i64[..., steps]: the row that each step swapped with its own */
} factorization;

static tg_sym row_count(const tg_type *type)
{
    return type->sizes[type->rank - 2];
}

static tg_sym column_count(const tg_type *type)
{
    return type->sizes[type->rank - 1];
}

static tg_sym diagonal_length(tg_context *ctx, const tg_type *type)
{
    return tg_sym_min(ctx, row_count(type), column_count(type));
}

static const tg_type *first_matrix_type(const tg_rule *rule)
{
    return tg_layer_type(rule, rule->node->args[0].name, 2, TG_MAX_RANK);
}

static matrix read_matrix(tg_lower *lower, const char *name)
{
    const tg_type *type = tg_layer_type(lower->rule, name, 2, TG_MAX_RANK);
    if (tg_layer_is_empty(lower->rule, name))
        tg_onnx_decline(lower, "an empty matrix");
    return (matrix){tg_onnx_input(lower, name), *type};
}

static matrix first_matrix(tg_lower *lower)
{
    return read_matrix(lower, lower->node->args[0].name);
}

static matrix transposed_if(tg_lower *lower, bool condition, matrix a)
{
    if (!condition)
        return a;
    int rank = a.type.rank;
    tg_sym *sizes = TG_COPY(lower->arena, tg_sym, a.type.sizes, rank);
    sizes[rank - 2] = column_count(&a.type);
    sizes[rank - 1] = row_count(&a.type);
    return (matrix){tg_onnx_move_axis(lower, a.value, rank, -1, -2),
                    tg_tensor_type(a.type.dtype, rank, sizes)};
}

static tg_value *number_like(tg_lower *lower, const matrix *a, double value)
{
    return tg_onnx_scalar(lower, a->type.dtype, value);
}

static tg_value *row_numbers(tg_lower *lower, const matrix *a)
{
    return tg_onnx_column(lower, tg_onnx_iota(lower, row_count(&a->type)), 1);
}

static tg_value *column_numbers(tg_lower *lower, const matrix *a)
{
    return tg_onnx_iota(lower, column_count(&a->type));
}

static matrix identity_like(tg_lower *lower, matrix a)
{
    tg_value *is_diagonal =
        TG_ONNX(lower, "Equal", row_numbers(lower, &a), column_numbers(lower, &a));
    a.value = tg_onnx_expand(lower, tg_onnx_cast(lower, is_diagonal, a.type.dtype), a.type.sizes,
                             (size_t)a.type.rank);
    return a;
}

static tg_value *triangle(tg_lower *lower, tg_value *x, int part)
{
    return TG_ONNX_WITH(lower, "Trilu", TG_ATTRS(TG_INT("upper", part == UPPER)), x);
}

static tg_value *diagonal(tg_lower *lower, const matrix *a)
{
    tg_context *ctx = lower->ctx;
    tg_sym *sizes = TG_COPY(lower->arena, tg_sym, a->type.sizes, a->type.rank);
    sizes[a->type.rank - 2] = tg_sym_mul(ctx, row_count(&a->type), column_count(&a->type));
    tg_sym step = tg_sym_add(ctx, column_count(&a->type), tg_sym_int(ctx, 1));
    return tg_onnx_gather(
        lower, tg_onnx_reshape(lower, a->value, sizes, (size_t)a->type.rank - 1), -1,
        tg_onnx_steps(lower, tg_sym_int(ctx, 0), step, diagonal_length(ctx, &a->type)));
}

static tg_value *rows_in_order(tg_lower *lower, const matrix *a, tg_value *order)
{
    order = tg_onnx_expand(lower, tg_onnx_unsqueeze(lower, order, -1), a->type.sizes,
                           (size_t)a->type.rank);
    return tg_onnx_pick(lower, a->value, a->type.rank - 2, order);
}

/* Loops. */

typedef struct sweep {
    tg_value *step; /* i64[1] */
    tg_value *goes_on;
    matrix carried;
} sweep;

static sweep open_sweep(tg_lower *lower, const matrix *initial)
{
    tg_onnx_open_body(lower);
    sweep s = {tg_onnx_unsqueeze(lower, tg_onnx_body_input(lower, TG_I64, 0), 0)};
    s.goes_on = tg_onnx_body_input(lower, TG_BOOL, 0);
    s.carried =
        (matrix){tg_onnx_body_input(lower, initial->type.dtype, initial->type.rank), initial->type};
    return s;
}

static matrix close_sweep(tg_lower *lower, const sweep *s, matrix initial, tg_value *next)
{
    tg_region *body = tg_onnx_close_body(lower, TG_VALUES(s->goes_on, next));
    initial.value =
        TG_ONNX_WITH(lower, "Loop", TG_ATTRS(TG_GRAPH("body", body)),
                     tg_onnx_number(lower, row_count(&initial.type), TG_I64), NULL, initial.value);
    return initial;
}

/* Replaces what is below the diagonal in column `k` by multipliers, and subtracts row `k`. */
static tg_value *eliminate(tg_lower *lower, const matrix *a, tg_value *k)
{
    tg_value *row = tg_onnx_gather(lower, a->value, -2, k),
             *pivot = tg_onnx_gather(lower, row, -1, k);
    tg_value *is_zero = TG_ONNX(lower, "Equal", pivot, number_like(lower, a, 0));
    pivot = TG_ONNX(lower, "Where", is_zero, number_like(lower, a, 1), pivot);
    tg_value *times = TG_ONNX(lower, "Div", tg_onnx_gather(lower, a->value, -1, k), pivot);
    tg_value *reduced = TG_ONNX(lower, "Sub", a->value, TG_ONNX(lower, "Mul", times, row));
    tg_value *columns = column_numbers(lower, a);
    reduced = TG_ONNX(lower, "Where", TG_ONNX(lower, "Equal", columns, k), times, reduced);
    tg_value *changes = TG_ONNX(lower, "And", TG_ONNX(lower, "Greater", row_numbers(lower, a), k),
                                TG_ONNX(lower, "GreaterOrEqual", columns, k));
    return TG_ONNX(lower, "Where", changes, reduced, a->value);
}

/* LU with partial pivoting, as LAPACK's getrf. */
static factorization factor(tg_lower *lower, matrix a)
{
    int rank = a.type.rank;
    tg_value *rows = tg_onnx_iota(lower, row_count(&a.type));
    sweep s = open_sweep(lower, &a);
    tg_value *order = tg_onnx_body_input(lower, TG_I64, rank - 1);
    tg_value *column =
        tg_onnx_squeeze(lower, tg_onnx_gather(lower, s.carried.value, -1, s.step), -1);
    tg_value *candidates = TG_ONNX(lower, "Where", TG_ONNX(lower, "Less", rows, s.step),
                                   number_like(lower, &a, -1), TG_ONNX(lower, "Abs", column));
    tg_value *pivot = TG_ONNX_WITH(lower, "ArgMax", TG_ATTRS(TG_INT("axis", -1)), candidates);
    tg_value *swap = TG_ONNX(lower, "Where", TG_ONNX(lower, "Equal", rows, pivot), s.step, rows);
    swap = TG_ONNX(lower, "Where", TG_ONNX(lower, "Equal", rows, s.step), pivot, swap);
    s.carried.value = rows_in_order(lower, &s.carried, swap);
    tg_region *body =
        tg_onnx_close_body(lower, TG_VALUES(s.goes_on, eliminate(lower, &s.carried, s.step),
                                            tg_onnx_pick(lower, order, rank - 2, swap),
                                            tg_onnx_squeeze(lower, pivot, -1)));
    tg_value *outputs[3];
    tg_onnx_values inputs =
        TG_VALUES(tg_onnx_number(lower, diagonal_length(lower->ctx, &a.type), TG_I64), NULL,
                  a.value, tg_onnx_expand(lower, rows, a.type.sizes, (size_t)rank - 1));
    tg_onnx_node_with_outputs(lower, "Loop", TG_ATTRS(TG_GRAPH("body", body)), inputs,
                              (tg_dtype[]){a.type.dtype, TG_I64, TG_I64}, outputs, 3);
    return (factorization){
        {outputs[0], a.type}, outputs[1], tg_onnx_move_axis(lower, outputs[2], rank - 1, 0, -1)};
}

/* Solves `t @ x = b`, reading one triangle of `t`. `b` has the whole batch. */
static matrix substitute(tg_lower *lower, const matrix *t, int form, matrix b)
{
    sweep s = open_sweep(lower, &b);
    tg_sym last = tg_sym_sub(lower->ctx, row_count(&b.type), tg_sym_int(lower->ctx, 1));
    tg_value *k =
        form & UPPER ? TG_ONNX(lower, "Sub", tg_onnx_number(lower, last, TG_I64), s.step) : s.step;
    tg_value *column = tg_onnx_gather(lower, t->value, -1, k), *old = s.carried.value;
    tg_value *solved = tg_onnx_gather(lower, old, -2, k), *rows = row_numbers(lower, &b);
    if (!(form & UNIT_DIAGONAL))
        solved = TG_ONNX(lower, "Div", solved, tg_onnx_gather(lower, column, -2, k));
    tg_value *reduced = TG_ONNX(lower, "Sub", old, TG_ONNX(lower, "Mul", column, solved));
    reduced = TG_ONNX(lower, "Where", TG_ONNX(lower, form & UPPER ? "Less" : "Greater", rows, k),
                      reduced, old);
    return close_sweep(lower, &s, b,
                       TG_ONNX(lower, "Where", TG_ONNX(lower, "Equal", rows, k), solved, reduced));
}

static matrix solve_factored(tg_lower *lower, const factorization *f, matrix b)
{
    b.value = rows_in_order(lower, &b, f->order);
    return substitute(lower, &f->lu, UPPER, substitute(lower, &f->lu, LOWER | UNIT_DIAGONAL, b));
}

/* LAPACK's `info`: the place, from 1, of the first element of the diagonal that is not sound; or 0.
 */
static void set_info(tg_lower *lower, size_t index, tg_value *sound_if_positive)
{
    tg_value *is_sound = TG_ONNX(lower, "Greater", sound_if_positive,
                                 tg_onnx_scalar(lower, sound_if_positive->type.dtype, 0));
    tg_value *faults = tg_onnx_cast(lower, TG_ONNX(lower, "Not", is_sound), TG_I64);
    tg_value *first =
        TG_ONNX_WITH(lower, "ArgMax", TG_ATTRS(TG_INT("axis", -1), TG_INT("keepdims", 0)), faults);
    tg_onnx_set(lower, index,
                TG_ONNX(lower, "Add", first,
                        tg_onnx_reduce(lower, "ReduceMax", faults, (int64_t[]){-1}, 1, false)));
}

static tg_value *pivot_magnitudes(tg_lower *lower, const factorization *f)
{
    return TG_ONNX(lower, "Abs", diagonal(lower, &f->lu));
}

/* Adds a result with the batch's shape for each return from `first` on. */
static void add_batch_results(tg_rule *rule, size_t first)
{
    const tg_type *type = first_matrix_type(rule);
    for (size_t i = first; i < rule->node->op->return_count; i++)
        tg_rule_result_sized(rule, type->sizes, (size_t)type->rank - 2);
}

/* Determinants. */

static void infer_determinant(tg_rule *rule)
{
    add_batch_results(rule, 0);
}

static void onnx_determinant(tg_lower *lower)
{
    static const int64_t last[] = {-1};
    matrix a = first_matrix(lower);
    int variant = lower->row->variant;
    if (variant == DETERMINANT && a.type.dtype != TG_F64) {
        tg_onnx_return(lower, TG_ONNX(lower, "Det", a.value));
        return;
    }
    factorization f = factor(lower, a);
    tg_value *pivots = diagonal(lower, &f.lu);
    tg_value *stayed = TG_ONNX(lower, "Equal", f.pivots, column_numbers(lower, &a));
    pivots = TG_ONNX(lower, "Where", stayed, pivots, TG_ONNX(lower, "Neg", pivots));
    tg_value *product = tg_onnx_reduce(
        lower, "ReduceProd", variant == DETERMINANT ? pivots : TG_ONNX(lower, "Sign", pivots), last,
        1, false);
    tg_value *logarithm = tg_onnx_reduce(
        lower, "ReduceSum", TG_ONNX(lower, "Log", pivot_magnitudes(lower, &f)), last, 1, false);
    if (variant == LOGARITHM) /* adds 0, -inf or NaN */
        product = TG_ONNX(lower, "Add", logarithm, TG_ONNX(lower, "Log", product));
    tg_onnx_return(lower, product);
    tg_onnx_set(lower, 1, logarithm);
}

/* Factorizations and inverses. */

static void infer_with_info(tg_rule *rule)
{
    tg_rule_result_like(rule, first_matrix_type(rule));
    add_batch_results(rule, 1);
}

static void onnx_inverse(tg_lower *lower)
{
    matrix a = first_matrix(lower);
    factorization f = factor(lower, a);
    tg_onnx_return(lower, solve_factored(lower, &f, identity_like(lower, a)).value);
    set_info(lower, 1, pivot_magnitudes(lower, &f));
}

static void infer_lu_factor(tg_rule *rule)
{
    const tg_type *type = first_matrix_type(rule);
    tg_sym steps = diagonal_length(rule->ctx, type);
    tg_rule_result_like(rule, type);
    tg_rule_result_spliced(rule, type, type->rank - 2, 2, &steps, 1);
    add_batch_results(rule, 2);
}

static factorization factor_first(tg_lower *lower)
{
    if (!tg_rule_flag(lower->rule, "pivot"))
        tg_onnx_decline(lower, "pivot=False");
    return factor(lower, first_matrix(lower));
}

static void onnx_lu_factor(tg_lower *lower)
{
    factorization f = factor_first(lower);
    tg_onnx_return(lower, f.lu.value);
    tg_onnx_set(lower, 1, TG_ONNX(lower, "Add", f.pivots, tg_onnx_scalar(lower, TG_I64, 1)));
    set_info(lower, 2, pivot_magnitudes(lower, &f));
}

static void infer_lu(tg_rule *rule)
{
    const tg_type *type = first_matrix_type(rule);
    tg_sym rows = row_count(type), steps = diagonal_length(rule->ctx, type);
    const tg_sym sizes[] = {rows, rows, steps, column_count(type)};
    for (int i = 0; i < 3 && tg_rule_flag(rule, "pivot"); i++)
        tg_rule_result_spliced(rule, type, type->rank - 2, 2, sizes + i, 2);
}

static void onnx_lu(tg_lower *lower)
{
    factorization f = factor_first(lower);
    tg_sym zero = tg_sym_int(lower->ctx, 0), steps = diagonal_length(lower->ctx, &f.lu.type);
    tg_value *rows = row_numbers(lower, &f.lu);
    tg_value *is_below = TG_ONNX(lower, "Greater", rows, column_numbers(lower, &f.lu));
    tg_value *l = TG_ONNX(lower, "Where", is_below, f.lu.value, identity_like(lower, f.lu).value);
    tg_onnx_set(lower, 0, TG_ONNX(lower, "Equal", rows, tg_onnx_unsqueeze(lower, f.order, -2)));
    tg_onnx_set(lower, 1, tg_onnx_slice(lower, l, -1, zero, steps));
    tg_onnx_set(lower, 2,
                tg_onnx_slice(lower, triangle(lower, f.lu.value, UPPER), -2, zero, steps));
}

static void onnx_cholesky(tg_lower *lower)
{
    bool is_upper = tg_rule_flag(lower->rule, "upper");
    matrix a = transposed_if(lower, is_upper, first_matrix(lower));
    sweep s = open_sweep(lower, &a);
    tg_value *old = s.carried.value, *columns = column_numbers(lower, &a);
    tg_value *column = tg_onnx_gather(lower, old, -1, s.step);
    column = TG_ONNX(lower, "Div", column,
                     TG_ONNX(lower, "Sqrt", tg_onnx_gather(lower, column, -2, s.step)));
    tg_value *square =
        TG_ONNX(lower, "Mul", column, tg_onnx_move_axis(lower, column, a.type.rank, -1, -2));
    tg_value *next = TG_ONNX(lower, "Where", TG_ONNX(lower, "Greater", columns, s.step),
                             TG_ONNX(lower, "Sub", old, square), old);
    a = close_sweep(
        lower, &s, a,
        TG_ONNX(lower, "Where", TG_ONNX(lower, "Equal", columns, s.step), column, next));
    a.value = triangle(lower, a.value, LOWER);
    tg_onnx_return(lower, transposed_if(lower, is_upper, a).value);
    set_info(lower, 1, diagonal(lower, &a));
}

/* Linear systems. */

/* Which of the first two arguments is the matrix. */
enum { MATRIX_FIRST, MATRIX_SECOND };

static const char *matrix_name(const tg_rule *rule)
{
    return rule->node->args[rule->row->variant == MATRIX_FIRST ? 0 : 1].name;
}

static const char *target_name(const tg_rule *rule)
{
    return rule->node->args[rule->row->variant == MATRIX_FIRST ? 1 : 0].name;
}

static bool is_from_the_right(tg_rule *rule)
{
    return tg_rule_has(rule, "left") && !tg_rule_flag(rule, "left");
}

/* `linalg.solve` takes a target that is shaped like the matrices' rows for a batch of vectors. */
static bool has_vector_target(tg_rule *rule)
{
    const tg_type *a = tg_rule_type(rule, matrix_name(rule)),
                  *b = tg_rule_type(rule, target_name(rule));
    if (b->rank == 1)
        return true;
    tg_sym fits = tg_sym_bool(rule->ctx, b->rank == a->rank - 1 && !tg_rule_has(rule, "upper"));
    for (int axis = 0; axis < b->rank && axis < a->rank; axis++)
        fits = tg_sym_and(rule->ctx, fits, tg_sym_eq(rule->ctx, a->sizes[axis], b->sizes[axis]));
    return tg_rule_decide(rule, fits);
}

static void add_in_batch(tg_rule *rule, const char *name)
{
    tg_shape batch = tg_layer_batch(rule, matrix_name(rule), target_name(rule));
    tg_type type = tg_tensor_type(TG_DTYPE_UNKNOWN, batch.rank, batch.sizes);
    const tg_type *own = tg_layer_type(rule, name, 2, TG_MAX_RANK);
    tg_rule_result_spliced(rule, &type, type.rank, 0, own->sizes + own->rank - 2, 2);
}

static void infer_solve(tg_rule *rule)
{
    const tg_type *a = tg_layer_type(rule, matrix_name(rule), 2, TG_MAX_RANK);
    if (has_vector_target(rule))
        tg_rule_result_sized(rule, a->sizes, (size_t)a->rank - 1);
    else
        add_in_batch(rule, target_name(rule));
    if (tg_rule_has(rule, "transpose"))
        add_in_batch(rule, matrix_name(rule));
    else
        add_batch_results(rule, 1);
}

/* The target, broadcast to the result's sizes; vectors become columns. */
static matrix read_target(tg_lower *lower)
{
    tg_type type = *tg_onnx_result_type(lower, 0);
    tg_value *b = tg_onnx_expand(lower, tg_onnx_input(lower, target_name(lower->rule)), type.sizes,
                                 (size_t)type.rank);
    if (!has_vector_target(lower->rule))
        return transposed_if(lower, is_from_the_right(lower->rule), (matrix){b, type});
    tg_sym *sizes = TG_ARRAY(lower->arena, tg_sym, type.rank + 1);
    for (int axis = 0; axis <= type.rank; axis++)
        sizes[axis] = axis < type.rank ? type.sizes[axis] : tg_sym_int(lower->ctx, 1);
    return (matrix){tg_onnx_unsqueeze(lower, b, type.rank),
                    tg_tensor_type(type.dtype, type.rank + 1, sizes)};
}

static void return_solution(tg_lower *lower, matrix x)
{
    tg_onnx_return(lower, has_vector_target(lower->rule)
                              ? tg_onnx_squeeze(lower, x.value, -1)
                              : transposed_if(lower, is_from_the_right(lower->rule), x).value);
}

static void onnx_solve(tg_lower *lower)
{
    factorization f =
        factor(lower, transposed_if(lower, is_from_the_right(lower->rule), first_matrix(lower)));
    return_solution(lower, solve_factored(lower, &f, read_target(lower)));
    set_info(lower, 1, pivot_magnitudes(lower, &f));
}

static void onnx_solve_triangular(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    bool flips = is_from_the_right(rule) || tg_rule_flag(rule, "transpose");
    int form = (tg_rule_flag(rule, "upper") != flips ? UPPER : LOWER) |
               (tg_rule_flag(rule, "unitriangular") ? UNIT_DIAGONAL : 0);
    matrix given = read_matrix(lower, matrix_name(rule)), t = transposed_if(lower, flips, given);
    return_solution(lower, substitute(lower, &t, form, read_target(lower)));
    if (tg_onnx_is_needed(lower, 1)) {
        const tg_type *copy = tg_onnx_result_type(lower, 1);
        tg_onnx_set(lower, 1, tg_onnx_expand(lower, given.value, copy->sizes, (size_t)copy->rank));
    }
}

static matrix solve_by_cholesky(tg_lower *lower, matrix given, matrix b)
{
    matrix l = transposed_if(lower, tg_rule_flag(lower->rule, "upper"), given),
           u = transposed_if(lower, true, l);
    return substitute(lower, &u, UPPER, substitute(lower, &l, LOWER, b));
}

static void onnx_cholesky_solve(tg_lower *lower)
{
    return_solution(lower,
                    solve_by_cholesky(lower, read_matrix(lower, "input2"), read_target(lower)));
}

static void onnx_cholesky_inverse(tg_lower *lower)
{
    matrix a = first_matrix(lower);
    tg_onnx_return(lower, solve_by_cholesky(lower, a, identity_like(lower, a)).value);
}

static const tg_op_row rows[] = {
    {"aten::det(Tensor self) -> Tensor", .alias_of = "aten::linalg_det"},
    {"aten::linalg_det(Tensor A) -> Tensor", infer_determinant, onnx_determinant,
     .variant = DETERMINANT},
    {"aten::logdet(Tensor self) -> Tensor", infer_determinant, onnx_determinant,
     .variant = LOGARITHM},
    {"aten::slogdet(Tensor self) -> (Tensor sign, Tensor logabsdet)",
     .alias_of = "aten::linalg_slogdet"},
    {"aten::linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet)", infer_determinant,
     onnx_determinant, .variant = SIGN_AND_LOGARITHM},
    {"aten::inverse(Tensor self) -> Tensor", .alias_of = "aten::linalg_inv"},
    {"aten::linalg_inv(Tensor A) -> Tensor", infer_with_info, onnx_inverse},
    {"aten::linalg_inv_ex(Tensor A, *, bool check_errors=False) -> (Tensor inverse, Tensor info)",
     infer_with_info, onnx_inverse},
    {"aten::linalg_lu_factor(Tensor A, *, bool pivot=True) -> (Tensor LU, Tensor pivots)",
     infer_lu_factor, onnx_lu_factor},
    {"aten::linalg_lu_factor_ex(Tensor A, *, bool pivot=True, bool check_errors=False) -> (Tensor "
     "LU, Tensor pivots, Tensor info)",
     infer_lu_factor, onnx_lu_factor},
    {"aten::linalg_lu(Tensor A, *, bool pivot=True) -> (Tensor P, Tensor L, Tensor U)", infer_lu,
     onnx_lu},
    {"aten::cholesky(Tensor self, bool upper=False) -> Tensor", infer_with_info, onnx_cholesky},
    {"aten::linalg_cholesky(Tensor self, *, bool upper=False) -> Tensor", infer_with_info,
     onnx_cholesky},
    {"aten::linalg_cholesky_ex(Tensor self, *, bool upper=False, bool check_errors=False) -> "
     "(Tensor L, Tensor info)",
     infer_with_info, onnx_cholesky},
    {"aten::cholesky_inverse(Tensor self, bool upper=False) -> Tensor", infer_with_info,
     onnx_cholesky_inverse},
    {"aten::cholesky_solve(Tensor self, Tensor input2, bool upper=False) -> Tensor", infer_solve,
     onnx_cholesky_solve, .variant = MATRIX_SECOND},
    {"aten::linalg_solve(Tensor A, Tensor B, *, bool left=True) -> Tensor", infer_solve, onnx_solve,
     .variant = MATRIX_FIRST},
    {"aten::linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> "
     "(Tensor result, Tensor info)",
     infer_solve, onnx_solve, .variant = MATRIX_FIRST},
    {"aten::linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True, bool "
     "unitriangular=False) -> Tensor",
     infer_solve, onnx_solve_triangular, .variant = MATRIX_FIRST},
    {"aten::triangular_solve(Tensor self, Tensor A, bool upper=True, bool transpose=False, bool "
     "unitriangular=False) -> (Tensor solution, Tensor cloned_coefficient)",
     infer_solve, onnx_solve_triangular, .variant = MATRIX_SECOND},
};

TG_FAMILY(linear_algebra, "Linear algebra", rows);
