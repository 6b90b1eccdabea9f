/* RMS and layer norms: `x / sqrt(mean(x * x) + eps)`, where x may be less its own mean.
 *
 * The steps must be in float32. In a narrower type the squares overflow, which the operators' do
 * not, and for float64 ONNX would round `eps`. */
#include <math.h>

#include "export/fuse/pass.h"

static const tg_node *float32_node(const tg_value *value, const char *name)
{
    return value && value->type.dtype == TG_F32 ? tg_made_by(value, name) : NULL;
}

/* The base, if `value` is a power with this exponent, or the function `name` of it. */
static tg_value *base_of(tg_fuser *fuser, const tg_value *value, double exponent, const char *name)
{
    const tg_node *power = float32_node(value, "pow");
    if (power && tg_is_constant(fuser, &power->args[1], exponent))
        return tg_operand_at(fuser, power, 0);
    return tg_operand_at(fuser, float32_node(value, name), 0);
}

static tg_value *squared(tg_fuser *fuser, const tg_value *value)
{
    const tg_node *product = float32_node(value, "mul");
    tg_value *factor = tg_operand_at(fuser, product, 0);
    if (tg_same_value(fuser, factor, tg_operand_at(fuser, product, 1)))
        return factor;
    return base_of(fuser, value, 2, "square");
}

/* The `s` of `1 / sqrt(s)`. Python's `1 / x` arrives as a reciprocal times 1. */
static tg_value *under_inverse_root(tg_fuser *fuser, const tg_value *value)
{
    const tg_node *product = float32_node(value, "mul");
    if (product && tg_is_constant(fuser, &product->args[1], 1))
        value = tg_operand_at(fuser, product, 0);
    tg_value *root = base_of(fuser, value, -1, "reciprocal");
    return root ? base_of(fuser, root, 0.5, "sqrt") : base_of(fuser, value, -0.5, "rsqrt");
}

/* How many axes the reduction takes, if they are the last ones, stay, and have fixed sizes; else 0.
 */
static int reduced_axes(tg_fuser *fuser, const tg_node *node)
{
    const tg_value *x = tg_operand_at(fuser, node, 0);
    const tg_arg *dims = x ? tg_node_arg(node, "dim") : NULL;
    if (!dims || x->type.dtype != TG_F32 || !tg_is_constant(fuser, tg_node_arg(node, "keepdim"), 1))
        return 0;
    size_t count = dims->kind == TG_ARG_LIST ? dims->count : 1;
    const tg_arg *items = dims->kind == TG_ARG_LIST ? dims->items : dims;
    for (int axis = -1; axis >= -(int)count; axis--) {
        bool is_listed = false;
        for (size_t i = 0; i < count; i++)
            is_listed |= tg_is_constant(fuser, &items[i], axis) ||
                         tg_is_constant(fuser, &items[i], x->type.rank + axis);
        tg_sym size = tg_size_from_end(x, axis);
        if (!is_listed || !size || !tg_sym_is_constant(size) || size->hint.i < 1)
            return 0;
    }
    return (int)count;
}

enum { VARIANCE_RESULT, MEAN_RESULT };

/* The node that computes `value` as `name`, or as result number `place` of var_mean. */
static const tg_node *moment(const tg_value *value, const char *name, size_t place)
{
    const tg_node *both = float32_node(value, "var_mean");
    return both && both->results[place] == value ? both : float32_node(value, name);
}

/* The x of `x - mean(x)`, over this many axes. */
static tg_value *uncentred(tg_fuser *fuser, const tg_value *value, int axes)
{
    const tg_node *difference = float32_node(value, "sub");
    const tg_node *mean = moment(tg_operand_at(fuser, difference, 1), "mean", MEAN_RESULT);
    tg_value *x = tg_operand_at(fuser, difference, 0);
    bool is_own = tg_same_value(fuser, x, tg_operand_at(fuser, mean, 0));
    return is_own && reduced_axes(fuser, mean) == axes ? x : NULL;
}

static tg_arg last_sizes(const tg_fuser *fuser, const tg_value *x, int count)
{
    return tg_arg_numbers(fuser->graph, x->type.sizes + x->type.rank - count, (size_t)count);
}

typedef struct norm {
    bool is_centred;
    tg_value *x, *weight, *bias;
    int axes;
    tg_arg eps;
} norm;

static bool fuse_into_norm(tg_fuser *fuser, norm n)
{
    if (!n.x || !tg_same_type(&n.x->type, &fuser->node->results[0]->type))
        return false;
    tg_arg x = tg_arg_value(n.x), sizes = last_sizes(fuser, n.x, n.axes);
    tg_arg weight = tg_arg_value(n.weight);
    if (n.is_centred)
        return tg_fuse_into(fuser, "aten.layer_norm.default",
                            TG_ARGS(x, sizes, weight, tg_arg_value(n.bias), n.eps));
    return tg_fuse_into(fuser, "aten.rms_norm.default", TG_ARGS(x, sizes, weight, n.eps));
}

/* Takes the constant off `variance + eps`. */
static tg_value *without_eps(tg_fuser *fuser, tg_value *sum, double *eps)
{
    const tg_node *node = float32_node(sum, "add");
    for (size_t i = 0; node && i < 2; i++)
        if (tg_constant_in(fuser, &node->args[i], eps))
            return *eps >= 0 && isfinite(*eps) ? tg_operand_at(fuser, node, 1 - i) : NULL;
    *eps = 0;
    return sum;
}

static bool is_biased(tg_fuser *fuser, const tg_node *variance)
{
    return tg_is_constant(fuser, tg_node_arg(variance, "unbiased"), false) ||
           tg_is_constant(fuser, tg_node_arg(variance, "correction"), 0);
}

/* The present node is `numerator / sqrt(radicand)`. */
static bool fuse_quotient(tg_fuser *fuser, tg_value *numerator, tg_value *radicand)
{
    double eps;
    if (!numerator || !tg_is_step(fuser, radicand))
        return false;
    const tg_value *spread = without_eps(fuser, radicand, &eps);
    norm n = {.eps = tg_arg_number(tg_sym_float(fuser->ctx, eps)), .is_centred = true};
    const tg_node *variance = moment(spread, "var", VARIANCE_RESULT);
    if (variance) {
        n.axes = reduced_axes(fuser, variance);
        n.x = uncentred(fuser, numerator, n.axes);
        return n.axes && is_biased(fuser, variance) &&
               tg_same_value(fuser, n.x, tg_operand_at(fuser, variance, 0)) &&
               fuse_into_norm(fuser, n);
    }
    const tg_node *mean = float32_node(spread, "mean");
    tg_value *x = squared(fuser, tg_operand_at(fuser, mean, 0));
    n.axes = reduced_axes(fuser, mean);
    /* A 16-bit numerator is promoted, just as its cast would be. */
    bool is_promoted = tg_dtype_is_float(numerator->type.dtype) &&
                       numerator->type.dtype != TG_F64 &&
                       tg_same_value(fuser, numerator, tg_cast_from(fuser, x));
    if (!n.axes || !(is_promoted || tg_same_value(fuser, numerator, x)))
        return false;
    n.x = uncentred(fuser, x, n.axes);
    n.is_centred = n.x != NULL;
    n.x = n.x ? n.x : x;
    return fuse_into_norm(fuser, n);
}

bool tg_fuse_norm(tg_fuser *fuser)
{
    const tg_value *result = fuser->node->results[0];
    const tg_node *quotient = float32_node(result, "div"), *product = float32_node(result, "mul");
    if (quotient) {
        tg_value *root = tg_operand_at(fuser, quotient, 1);
        return tg_is_step(fuser, root) && fuse_quotient(fuser, tg_operand_at(fuser, quotient, 0),
                                                        base_of(fuser, root, 0.5, "sqrt"));
    }
    for (size_t i = 0; product && i < 2; i++) {
        tg_value *inverse = tg_operand_at(fuser, product, i);
        if (tg_is_step(fuser, inverse) && fuse_quotient(fuser, tg_operand_at(fuser, product, 1 - i),
                                                        under_inverse_root(fuser, inverse)))
            return true;
    }
    return false;
}

/* What follows a norm. */

static bool read_norm(tg_fuser *fuser, const tg_value *value, norm *n)
{
    const tg_node *node = value ? value->node : NULL;
    bool is_centred = tg_is_op(node, "layer_norm");
    if (!is_centred && !tg_is_op(node, "rms_norm"))
        return false;
    const tg_arg *sizes = tg_node_arg(node, "normalized_shape");
    *n = (norm){.is_centred = is_centred,
                .x = tg_operand_at(fuser, node, 0),
                .weight = tg_operand_named(fuser, node, "weight"),
                .bias = tg_operand_named(fuser, node, "bias"),
                .axes = sizes->kind == TG_ARG_LIST ? (int)sizes->count : 0,
                .eps = *tg_node_arg(node, "eps")};
    return n->x && n->axes > 0 && n->axes <= n->x->type.rank;
}

static bool fits_as_weight(const norm *n, const tg_value *weight)
{
    const tg_type *x = &n->x->type;
    tg_type wanted = tg_tensor_type(x->dtype, n->axes, x->sizes + x->rank - n->axes);
    return weight && tg_same_type(&weight->type, &wanted);
}

/* The operators compute float16 in float32, so they can take the place of the casts. */
static bool absorb_casts(tg_fuser *fuser, const tg_value *wide)
{
    norm n;
    if (!tg_is_step(fuser, wide) || wide->type.dtype != TG_F32 || !read_norm(fuser, wide, &n) ||
        n.weight || n.bias || !(n.is_centred || tg_has_layer_operators(fuser)))
        return false;
    n.x = tg_cast_from(fuser, n.x);
    return fuse_into_norm(fuser, n);
}

bool tg_fuse_norm_weights(tg_fuser *fuser)
{
    const tg_value *result = fuser->node->results[0];
    tg_dtype dtype = result->type.dtype;
    if (dtype == TG_F16 && absorb_casts(fuser, tg_cast_from(fuser, result)))
        return true;
    const tg_node *product = tg_made_by(result, "mul");
    const tg_node *node = product ? product : tg_made_by(result, "add");
    for (size_t i = 0; node && (dtype == TG_F32 || dtype == TG_F16) && i < 2; i++) {
        norm n;
        tg_value *normed = tg_operand_at(fuser, node, i);
        if (!tg_is_step(fuser, normed) || !read_norm(fuser, normed, &n) || n.bias)
            continue;
        tg_value **slot = product ? &n.weight : &n.bias;
        if (*slot || !(product || n.is_centred))
            continue;
        *slot = tg_operand_at(fuser, node, 1 - i);
        if (fits_as_weight(&n, *slot))
            return fuse_into_norm(fuser, n);
    }
    return false;
}

bool tg_fuse_residual_norm(tg_fuser *fuser)
{
    norm n;
    double eps;
    if (!fuser->options->ort_operators || !read_norm(fuser, fuser->node->results[0], &n) ||
        n.is_centred || n.axes != 1 || !fits_as_weight(&n, n.weight) ||
        !tg_constant_in(fuser, &n.eps, &eps) || eps < 0)
        return false;
    const tg_type *type = &n.x->type;
    const tg_node *sum = tg_made_by(n.x, "add");
    tg_value *a = tg_operand_at(fuser, sum, 0), *b = tg_operand_at(fuser, sum, 1);
    if (!a || !b || !tg_same_type(&a->type, type) || !tg_same_type(&b->type, type) ||
        type->rank < 2 || type->rank > 3 || (type->dtype != TG_F32 && type->dtype != TG_F16) ||
        !tg_can_adopt(fuser, n.x))
        return false;
    tg_fuse_into(fuser, "truegraph.add_rms_norm.default",
                 TG_ARGS(tg_arg_value(a), tg_arg_value(b), tg_arg_value(n.weight), n.eps));
    tg_adopt(fuser, n.x);
    return true;
}
