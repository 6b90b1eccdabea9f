/* Sums, extremes, statistics and norms along axes. */
#include "ops/formula.h"
#include "ops/reduction.h"

/* For `any` and `all` alone, an empty list of axes means none of them. */
static bool lists_no_axis(const tg_rule *rule)
{
    return tg_rule_has(rule, "dim") && tg_rule_syms(rule, "dim").count == 0;
}

static void infer_truth_dims(tg_rule *rule)
{
    (lists_no_axis(rule) ? tg_infer_like_first : tg_infer_reduced)(rule);
}

static void onnx_truth_dims(tg_lower *lower)
{
    if (lists_no_axis(lower->rule))
        tg_onnx_return(lower, tg_onnx_input_as(lower, "self", TG_BOOL));
    else
        tg_onnx_formula(lower);
}

/* The norms are those of the broadcast operands. */
static void onnx_cosine_similarity(tg_lower *lower)
{
    tg_dtype dtype = tg_working_type(lower, TG_WIDE_FLOAT);
    tg_shape source = tg_reduction_of(lower->rule).source;
    tg_value *units[] = {tg_onnx_input_as(lower, "x1", dtype),
                         tg_onnx_input_as(lower, "x2", dtype)};
    for (size_t i = 0; i < TG_COUNT(units); i++)
        units[i] = TG_FORMULA(lower, dtype, "x -> x / Max(ReduceL2(x, keepdims=1), eps)",
                              tg_onnx_expand(lower, units[i], source.sizes, (size_t)source.rank));
    tg_formula_return(lower, dtype, "a, b -> ReduceSum(a * b)", TG_VALUES(units[0], units[1]));
}

#define REDUCTION(schema, working, ...)                                                            \
    {schema, tg_infer_reduced, tg_onnx_formula, .typing = (working), .formula = __VA_ARGS__}
#define REDUCTION_COMPLEX(schema, working, ...)                                                    \
    {schema,        tg_infer_reduced,    tg_onnx_formula,                                          \
     TG_OP_COMPLEX, .typing = (working), .formula = __VA_ARGS__}

static const tg_op_row rows[] = {
    REDUCTION_COMPLEX(
        "aten::sum(Tensor self, *, ScalarType? dtype=None) -> Tensor", TG_OF_RESULT,
        "is_complex ? complex(ReduceSum(re(self)), ReduceSum(im(self))) : ReduceSum(self)",
        .signature = {TG_TAKES_ANY, TG_GIVES_SUMMED}),
    REDUCTION_COMPLEX(
        "aten::sum.dim_IntList(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? "
        "dtype=None) -> Tensor",
        TG_OF_RESULT,
        "is_complex ? complex(ReduceSum(re(self)), ReduceSum(im(self))) : ReduceSum(self)",
        .signature = {TG_TAKES_ANY, TG_GIVES_SUMMED}),
    REDUCTION_COMPLEX("aten::mean(Tensor self, *, ScalarType? dtype=None) -> Tensor", TG_OF_RESULT,
                      "is_complex ? complex(mean(re(self)), mean(im(self))) : mean(self)",
                      .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST}),
    REDUCTION_COMPLEX("aten::mean.dim(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? "
                      "dtype=None) -> Tensor",
                      TG_OF_RESULT,
                      "is_complex ? complex(mean(re(self)), mean(im(self))) : mean(self)",
                      .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST}),
    REDUCTION("aten::prod(Tensor self, *, ScalarType? dtype=None) -> Tensor", TG_OF_RESULT,
              "ReduceProd(self)"),
    REDUCTION("aten::prod.dim_int(Tensor self, int dim, bool keepdim=False, *, ScalarType? "
              "dtype=None) -> Tensor",
              TG_OF_RESULT, "ReduceProd(self)"),
    REDUCTION("aten::nansum(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? "
              "dtype=None) -> Tensor",
              TG_OF_RESULT, "ReduceSum(IsNaN(f32(self)) ? 0 : self)"),
    REDUCTION("aten::nanmean(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? "
              "dtype=None) -> Tensor",
              TG_OF_RESULT | TG_WIDE,
              "ReduceSum(IsNaN(self) ? 0 : self) / ReduceSum(self == self)"),
    REDUCTION("aten::logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor", TG_FLOATING,
              "ReduceLogSumExp(self)"),
    {"aten::special_logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor",
     .alias_of = "aten::logsumexp"},
    REDUCTION("aten::count_nonzero(Tensor self, int? dim=None) -> Tensor", TG_OF_RESULT,
              "ReduceSum(bool(self))"),
    REDUCTION("aten::count_nonzero.dim_IntList(Tensor self, int[] dim) -> Tensor", TG_OF_RESULT,
              "ReduceSum(bool(self))"),

    /* Extremes. Of equal elements, the first one is the position. */
    REDUCTION("aten::amax(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor", TG_OF_FIRST,
              "amax(self)",
              .signature = {TG_TAKES_NUMBERS, TG_GIVES_FIRST, tg_require_for_extreme}),
    REDUCTION("aten::max(Tensor self) -> Tensor", TG_OF_FIRST, "amax(self)"),
    REDUCTION("aten::amin(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor", TG_OF_FIRST,
              "amin(self)",
              .signature = {TG_TAKES_NUMBERS, TG_GIVES_FIRST, tg_require_for_extreme}),
    REDUCTION("aten::min(Tensor self) -> Tensor", TG_OF_FIRST, "amin(self)"),
    REDUCTION("aten::aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, "
              "Tensor max)",
              TG_OF_FIRST, "amin(self), amax(self)"),
    REDUCTION("aten::_aminmax(Tensor self) -> (Tensor, Tensor)", TG_OF_FIRST,
              "amin(self), amax(self)"),
    REDUCTION("aten::_aminmax.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor, Tensor)",
              TG_OF_FIRST, "amin(self), amax(self)"),
    REDUCTION("aten::argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor", TG_OF_FIRST,
              "or_first_nan(self, ArgMax(self))",
              .signature = {TG_TAKES_NUMBERS, TG_GIVES_INDEX, tg_require_for_extreme}),
    REDUCTION("aten::argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor", TG_OF_FIRST,
              "or_first_nan(self, ArgMin(self))",
              .signature = {TG_TAKES_NUMBERS, TG_GIVES_INDEX, tg_require_for_extreme}),
    REDUCTION("aten::max.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor "
              "indices)",
              TG_OF_FIRST, "amax(self), or_first_nan(self, ArgMax(self))",
              .signature = {TG_TAKES_NUMBERS, TG_GIVES_FIRST, tg_require_for_extreme}),
    REDUCTION("aten::min.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor "
              "indices)",
              TG_OF_FIRST, "amin(self), or_first_nan(self, ArgMin(self))",
              .signature = {TG_TAKES_NUMBERS, TG_GIVES_FIRST, tg_require_for_extreme}),

    /* Truth. */
    REDUCTION("aten::any(Tensor self) -> Tensor", TG_OF_FIRST, "any(self)",
              .signature = {TG_TAKES_BOOLS, TG_GIVES_TRUTH}),
    REDUCTION("aten::any.dim(Tensor self, int dim, bool keepdim=False) -> Tensor", TG_OF_FIRST,
              "any(self)", .signature = {TG_TAKES_BOOLS, TG_GIVES_TRUTH}),
    REDUCTION("aten::_is_any_true(Tensor self) -> Tensor", TG_OF_FIRST, "any(self)"),
    REDUCTION("aten::all(Tensor self) -> Tensor", TG_OF_FIRST, "all(self)",
              .signature = {TG_TAKES_BOOLS, TG_GIVES_TRUTH}),
    REDUCTION("aten::all.dim(Tensor self, int dim, bool keepdim=False) -> Tensor", TG_OF_FIRST,
              "all(self)", .signature = {TG_TAKES_BOOLS, TG_GIVES_TRUTH}),
    REDUCTION("aten::_is_all_true(Tensor self) -> Tensor", TG_OF_FIRST, "all(self)"),
    {"aten::any.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor", infer_truth_dims,
     onnx_truth_dims, .formula = "any(self)"},
    {"aten::all.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor", infer_truth_dims,
     onnx_truth_dims, .formula = "all(self)"},

    /* Statistics. */
    REDUCTION_COMPLEX("aten::var(Tensor self, bool unbiased=True) -> Tensor", TG_OF_FIRST | TG_WIDE,
                      "variance(self)"),
    REDUCTION_COMPLEX(
        "aten::var.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor",
        TG_OF_FIRST | TG_WIDE, "variance(self)"),
    REDUCTION_COMPLEX(
        "aten::var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, "
        "bool keepdim=False) -> Tensor",
        TG_OF_FIRST | TG_WIDE, "variance(self)"),
    REDUCTION_COMPLEX("aten::std(Tensor self, bool unbiased=True) -> Tensor", TG_OF_FIRST | TG_WIDE,
                      "Sqrt(variance(self))"),
    REDUCTION_COMPLEX(
        "aten::std.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor",
        TG_OF_FIRST | TG_WIDE, "Sqrt(variance(self))"),
    REDUCTION_COMPLEX(
        "aten::std.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, "
        "bool keepdim=False) -> Tensor",
        TG_OF_FIRST | TG_WIDE, "Sqrt(variance(self))"),
    REDUCTION("aten::var_mean(Tensor self, bool unbiased=True) -> (Tensor, Tensor)",
              TG_OF_FIRST | TG_WIDE, "variance(self), mean(self)"),
    REDUCTION("aten::var_mean.dim(Tensor self, int[1]? dim, bool unbiased=True, bool "
              "keepdim=False) -> (Tensor, Tensor)",
              TG_OF_FIRST | TG_WIDE, "variance(self), mean(self)"),
    REDUCTION("aten::var_mean.correction(Tensor self, int[1]? dim=None, *, Scalar? "
              "correction=None, bool keepdim=False) -> (Tensor, Tensor)",
              TG_OF_FIRST | TG_WIDE, "variance(self), mean(self)"),
    REDUCTION("aten::std_mean(Tensor self, bool unbiased=True) -> (Tensor, Tensor)",
              TG_OF_FIRST | TG_WIDE, "Sqrt(variance(self)), mean(self)"),
    REDUCTION("aten::std_mean.dim(Tensor self, int[1]? dim, bool unbiased=True, bool "
              "keepdim=False) -> (Tensor, Tensor)",
              TG_OF_FIRST | TG_WIDE, "Sqrt(variance(self)), mean(self)"),
    REDUCTION("aten::std_mean.correction(Tensor self, int[1]? dim=None, *, Scalar? "
              "correction=None, bool keepdim=False) -> (Tensor, Tensor)",
              TG_OF_FIRST | TG_WIDE, "Sqrt(variance(self)), mean(self)"),

    /* Norms. */
    REDUCTION_COMPLEX("aten::linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None, bool "
                      "keepdim=False, *, ScalarType? dtype=None) -> Tensor",
                      TG_OF_RESULT | TG_WIDE, "norm(magnitude(self), ord)"),
    REDUCTION_COMPLEX("aten::norm.Scalar(Tensor self, Scalar p=2) -> Tensor",
                      TG_OF_RESULT | TG_WIDE, "norm(magnitude(self), p)"),
    REDUCTION_COMPLEX("aten::norm.ScalarOpt_dim(Tensor self, Scalar? p, int[1] dim, bool "
                      "keepdim=False) -> Tensor",
                      TG_OF_RESULT | TG_WIDE, "norm(magnitude(self), p)"),
    REDUCTION_COMPLEX(
        "aten::norm.ScalarOpt_dtype(Tensor self, Scalar? p, *, ScalarType dtype) -> Tensor",
        TG_OF_RESULT | TG_WIDE, "norm(magnitude(self), p)"),
    REDUCTION_COMPLEX("aten::norm.ScalarOpt_dim_dtype(Tensor self, Scalar? p, int[1] dim, bool "
                      "keepdim, *, ScalarType dtype) -> Tensor",
                      TG_OF_RESULT | TG_WIDE, "norm(magnitude(self), p)"),
    REDUCTION_COMPLEX(
        "aten::frobenius_norm.dim(Tensor self, int[1] dim, bool keepdim=False) -> Tensor",
        TG_OF_RESULT | TG_WIDE, "ReduceL2(magnitude(self))"),
    {"aten::cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor",
     tg_infer_reduced, onnx_cosine_similarity},
};

TG_FAMILY(reductions, "Reductions", rows);
