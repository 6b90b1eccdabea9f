/* Making complex tensors, and taking them apart. In ONNX they are pairs of reals already. */
#include "ops/onnx.h"

enum { REAL_PART, IMAGINARY_PART };

static bool is_complex(const tg_rule *rule)
{
    return tg_dtype_is_complex(tg_rule_type(rule, "self")->dtype);
}

static void infer_as_real(tg_rule *rule)
{
    const tg_type *type = tg_rule_type(rule, "self");
    tg_sym pair = tg_sym_int(rule->ctx, 2);
    tg_rule_result_spliced(rule, type, type->rank, 0, &pair, 1);
}

static void infer_as_complex(tg_rule *rule)
{
    const tg_type *type = tg_rule_type(rule, "self");
    tg_rule_result_sized(rule, type->sizes, (size_t)type->rank - 1);
}

/* A real tensor is its own real part, and its own conjugate. */
static void infer_alias_if_real(tg_rule *rule)
{
    tg_shape *result = tg_rule_result_like(rule, tg_rule_type(rule, "self"));
    if (!is_complex(rule))
        result->view.kind = TG_VIEW_ALIAS;
}

static void onnx_same_pairs(tg_lower *lower)
{
    tg_onnx_return(lower, tg_onnx_input(lower, "self"));
}

static void onnx_part(tg_lower *lower)
{
    tg_value *x = tg_onnx_input(lower, "self"),
             *part = tg_onnx_scalar(lower, TG_I64, lower->row->variant == REAL_PART ? 0 : 1);
    tg_onnx_return(lower, is_complex(lower->rule) ? tg_onnx_gather(lower, x, -1, part) : x);
}

static void onnx_conjugate(tg_lower *lower)
{
    tg_value *x = tg_onnx_input(lower, "self");
    if (is_complex(lower->rule))
        x = TG_ONNX(lower, "Mul", x,
                    tg_onnx_constant(lower, x->type.dtype, (int64_t[]){2}, 1, (double[]){1, -1}));
    tg_onnx_return(lower, x);
}

static void onnx_negated(tg_lower *lower)
{
    tg_onnx_return(lower, TG_ONNX(lower, "Neg", tg_onnx_input(lower, "self")));
}

static void return_pairs(tg_lower *lower, tg_value *real, tg_value *imaginary)
{
    int rank = tg_onnx_result_type(lower, 0)->rank;
    tg_onnx_return(lower, tg_onnx_concat(lower, rank,
                                         TG_VALUES(tg_onnx_unsqueeze(lower, real, rank),
                                                   tg_onnx_unsqueeze(lower, imaginary, rank))));
}

static void onnx_complex(tg_lower *lower)
{
    const tg_type *type = tg_onnx_result_type(lower, 0);
    return_pairs(
        lower, tg_onnx_expand(lower, tg_onnx_input(lower, "real"), type->sizes, (size_t)type->rank),
        tg_onnx_expand(lower, tg_onnx_input(lower, "imag"), type->sizes, (size_t)type->rank));
}

static void onnx_polar(tg_lower *lower)
{
    tg_value *length = tg_onnx_input(lower, "abs"), *angle = tg_onnx_input(lower, "angle");
    return_pairs(lower, TG_ONNX(lower, "Mul", length, TG_ONNX(lower, "Cos", angle)),
                 TG_ONNX(lower, "Mul", length, TG_ONNX(lower, "Sin", angle)));
}

static const tg_op_row rows[] = {
    {"aten::view_as_real(Tensor(a) self) -> Tensor(a)", infer_as_real, onnx_same_pairs,
     TG_OP_COMPLEX, .recast = TG_RECAST_AS_REAL},
    {"aten::view_as_real_copy(Tensor self) -> Tensor", infer_as_real, onnx_same_pairs,
     TG_OP_COMPLEX},
    {"aten::view_as_complex(Tensor(a) self) -> Tensor(a)", infer_as_complex, onnx_same_pairs,
     TG_OP_COMPLEX, .traits = TG_TRAIT_NEEDS_PACKED, .recast = TG_RECAST_AS_COMPLEX},
    {"aten::view_as_complex_copy(Tensor self) -> Tensor", infer_as_complex, onnx_same_pairs,
     TG_OP_COMPLEX},
    {"aten::real(Tensor(a) self) -> Tensor(a)", infer_alias_if_real, onnx_part, TG_OP_COMPLEX,
     .variant = REAL_PART, .recast = TG_RECAST_REAL_PART},
    {"aten::imag(Tensor(a) self) -> Tensor(a)", tg_infer_like_first, onnx_part, TG_OP_COMPLEX,
     .variant = IMAGINARY_PART, .recast = TG_RECAST_IMAGINARY_PART},
    {"aten::conj(Tensor(a) self) -> Tensor(a)", infer_alias_if_real, onnx_conjugate, TG_OP_COMPLEX,
     .recast = TG_RECAST_CONJUGATE},
    {"aten::_conj(Tensor(a) self) -> Tensor(a)", tg_infer_like_first, onnx_conjugate, TG_OP_COMPLEX,
     .recast = TG_RECAST_CONJUGATE},
    {"aten::conj_physical(Tensor self) -> Tensor", infer_alias_if_real, onnx_conjugate,
     TG_OP_COMPLEX},
    {"aten::_conj_physical(Tensor self) -> Tensor", tg_infer_like_first, onnx_conjugate,
     TG_OP_COMPLEX},
    {"aten::_neg_view(Tensor(a) self) -> Tensor(a)", tg_infer_like_first, onnx_negated,
     TG_OP_COMPLEX, .recast = TG_RECAST_NEGATE},
    {"aten::complex(Tensor real, Tensor imag) -> Tensor", tg_infer_broadcast, onnx_complex,
     TG_OP_COMPLEX},
    {"aten::polar(Tensor abs, Tensor angle) -> Tensor", tg_infer_broadcast, onnx_polar,
     TG_OP_COMPLEX},
};

TG_FAMILY(complex_parts, "Complex numbers", rows);
