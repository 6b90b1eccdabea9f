/* Resizing by interpolation. ONNX's Resize is used where it provably reads the same source
 * positions as PyTorch; every other case gathers and weighs the taps of one axis at a time. */
#include <math.h>

#include "ops/formula.h"
#include "ops/layers.h"

/* A row's variant is a filter, perhaps with ANTIALIASED. */
enum { NEAREST, NEAREST_EXACT, LINEAR, CUBIC, LANCZOS, ANTIALIASED = 8 };

/* A multiple of 1 / SCALE_STEPS is exact in a float, and so is its product with a size. */
enum { SCALE_STEPS = 64, LARGEST_SCALE = 1024 };

typedef struct resized_axis {
    tg_sym length, count;
    tg_sym scale; /* NULL where only the sizes say how far apart the samples are */
} resized_axis;

typedef struct resizing {
    const tg_type *input;
    int spatial, filter;
    bool is_antialiased, aligns_corners;
    resized_axis axes[TG_MAX_SPATIAL];
} resizing;

/* A constant scale in units of 1 / SCALE_STEPS, or 0. */
static int64_t scale_steps(tg_sym scale)
{
    double steps = tg_sym_is_constant(scale) ? tg_number_as_double(scale->hint) * SCALE_STEPS : 0;
    return steps > 0 && steps <= SCALE_STEPS * LARGEST_SCALE && steps == floor(steps)
               ? (int64_t)steps
               : 0;
}

static tg_sym scaled_length(tg_context *ctx, tg_sym length, tg_sym scale)
{
    int64_t steps = scale_steps(scale), divisor = SCALE_STEPS;
    if (!steps)
        return tg_sym_unary(ctx, TG_SYM_FLOOR, tg_sym_mul(ctx, length, scale));
    for (; divisor > 1 && steps % 2 == 0; divisor /= 2)
        steps /= 2;
    return tg_sym_floor_div(ctx, tg_sym_mul(ctx, length, tg_sym_int(ctx, steps)),
                            tg_sym_int(ctx, divisor));
}

static resizing read_resizing(tg_rule *rule)
{
    static const char *const names[] = {"scales_d", "scales_h", "scales_w"};
    resizing r = {.filter = rule->row->variant & ~ANTIALIASED};
    r.input =
        tg_layer_type(rule, tg_rule_has(rule, "self") ? "self" : "input", 3, 2 + TG_MAX_SPATIAL);
    r.spatial = r.input->rank - 2;
    r.is_antialiased = rule->row->variant & ANTIALIASED;
    r.aligns_corners = tg_rule_flag(rule, "align_corners");
    bool has_factors = tg_rule_has(rule, "scale_factors");
    const tg_sym *given =
        tg_layer_per_axis(rule, has_factors ? "scale_factors" : "output_size", r.spatial, 1);
    for (int i = 0; i < r.spatial; i++) {
        tg_sym length = r.input->sizes[2 + i];
        const char *name = r.spatial == 1 ? "scales" : names[TG_MAX_SPATIAL - r.spatial + i];
        if (has_factors)
            r.axes[i] =
                (resized_axis){length, scaled_length(rule->ctx, length, given[i]), given[i]};
        else
            r.axes[i] = (resized_axis){length, given[i],
                                       tg_rule_has(rule, name) ? tg_rule_sym(rule, name) : NULL};
    }
    return r;
}

static void infer_resize(tg_rule *rule)
{
    resizing r = read_resizing(rule);
    tg_shape *result = tg_rule_result_like(rule, r.input);
    for (int i = 0; i < r.spatial; i++)
        result->sizes[2 + i] = r.axes[i].count;
}

/* Forgets a scale that PyTorch ignores, or that says no more than the sizes do. */
static void simplify_scale(tg_lower *lower, const resizing *r, resized_axis *axis)
{
    tg_context *ctx = lower->ctx;
    if (!axis->scale)
        return;
    int64_t steps = scale_steps(axis->scale);
    bool is_implied = tg_sym_mul(ctx, axis->length, tg_sym_int(ctx, steps)) ==
                      tg_sym_mul(ctx, axis->count, tg_sym_int(ctx, SCALE_STEPS));
    if (is_implied || r->aligns_corners ||
        !tg_rule_decide(lower->rule, tg_sym_lt(ctx, tg_sym_int(ctx, 0), axis->scale)))
        axis->scale = NULL;
}

/* The Resize node. */

/* The value for Resize's `scales` that gives this axis its size and its samples, or 0. */
static double exact_scale(const tg_lower *lower, const resized_axis *axis)
{
    tg_context *ctx = lower->ctx;
    if (axis->scale) {
        /* Between 1 and 2 the size may stay as it is, and kernels differ in what they do then. */
        double scale = (double)scale_steps(axis->scale) / SCALE_STEPS;
        bool changes = scale < 1 || scale >= 2 ||
                       tg_layer_knows(lower->rule, tg_sym_ne(ctx, axis->count, axis->length));
        return changes && axis->count == scaled_length(ctx, axis->length, axis->scale) ? scale : 0;
    }
    if (!axis->length->has_hint || !axis->count->has_hint || axis->length->hint.i < 1)
        return 0;
    int64_t times = axis->count->hint.i / axis->length->hint.i;
    bool is_multiple = axis->count == tg_sym_mul(ctx, axis->length, tg_sym_int(ctx, times));
    return is_multiple && times <= LARGEST_SCALE ? (double)times : 0;
}

/* PyTorch multiplies a position by the rounded inverse of the scale, where Resize divides. For
 * nearest neighbours the two agree only if that never falls short of a whole number. */
static bool picks_same_neighbours(const resizing *r, double scale)
{
    int exponent = 0;
    if (scale != floor(scale))
        return r->filter == NEAREST && frexp(scale, &exponent) == 0.5;
    return (double)(float)(1 / scale) * scale >= 1 - 0x1p-25;
}

static tg_value *resize_node(tg_lower *lower, const resizing *r, tg_value *x, tg_value *scales,
                             tg_value *sizes)
{
    static const int64_t axes[] = {2, 3, 4};
    tg_onnx_attr attrs[6] = {TG_STR("mode", "nearest"),
                             TG_STR("coordinate_transformation_mode", "asymmetric")};
    if (r->filter < LINEAR) {
        attrs[2] = TG_STR("nearest_mode", "floor");
    } else {
        attrs[0].s = r->filter == LINEAR ? "linear" : "cubic";
        attrs[1].s = r->aligns_corners ? "align_corners" : "half_pixel";
    }
    if (r->is_antialiased) {
        attrs[2] = TG_INT("antialias", 1);
        attrs[3] = TG_INT("exclude_outside", 1);
        attrs[4] = TG_FLOAT("cubic_coeff_a", -0.5);
    }
    if (sizes)
        attrs[5] = TG_INTS("axes", axes, r->spatial);
    return tg_onnx_node(lower, "Resize", (tg_onnx_attrs){attrs, TG_COUNT(attrs)},
                        TG_VALUES(x, NULL, scales, sizes));
}

/* NULL where Resize would differ from PyTorch. */
static tg_value *try_resize_node(tg_lower *lower, const resizing *r, tg_value *x)
{
    if (tg_layer_wide_dtype(r->input->dtype) != TG_F32 || r->filter == LANCZOS ||
        (r->is_antialiased && (r->aligns_corners || lower->opset < 18)))
        return NULL;
    double scales[2 + TG_MAX_SPATIAL] = {1, 1};
    tg_sym counts[TG_MAX_SPATIAL];
    bool by_scales = true, by_sizes = r->filter >= LINEAR;
    for (int i = 0; i < r->spatial; i++) {
        double scale = scales[2 + i] = exact_scale(lower, &r->axes[i]);
        counts[i] = r->axes[i].count;
        by_scales &= scale > 0 && (r->filter >= LINEAR || picks_same_neighbours(r, scale));
        by_sizes &= !r->axes[i].scale;
    }
    if (by_scales)
        return resize_node(lower, r, x,
                           tg_onnx_constant(lower, TG_F32, (int64_t[]){r->input->rank}, 1, scales),
                           NULL);
    return by_sizes
               ? resize_node(lower, r, x, NULL, tg_onnx_sizes(lower, counts, (size_t)r->spatial))
               : NULL;
}

/* Gathered taps. */

static tg_sym quotient(tg_context *ctx, tg_sym a, tg_sym b)
{
    return tg_sym_binary(ctx, TG_SYM_TRUE_DIV, a, b);
}

/* PyTorch's kernels for bytes weigh with 16-bit integers, and round after each axis. */
static bool is_fixed_point(const resizing *r)
{
    return r->filter >= LINEAR && r->input->dtype == TG_U8 && r->spatial == 2;
}

/* When PyTorch's CPU kernels go by the sizes though they were given a scale. */
static tg_sym ignores_scale(tg_context *ctx, const resizing *r, const resized_axis *axis)
{
    enum { SMALL_IMAGE = 128 };
    tg_sym is_same = tg_sym_eq(ctx, axis->count, axis->length);
    if (r->filter == LINEAR || r->is_antialiased || is_fixed_point(r))
        return is_same;
    if (r->filter != NEAREST || r->spatial != 2)
        return tg_sym_bool(ctx, false);
    tg_sym is_double = tg_sym_eq(ctx, axis->count, tg_sym_add(ctx, axis->length, axis->length));
    tg_sym extent = tg_sym_add(ctx, r->axes[0].count, r->axes[1].count);
    return tg_sym_and(ctx, tg_sym_or(ctx, is_same, is_double),
                      tg_sym_le(ctx, extent, tg_sym_int(ctx, SMALL_IMAGE)));
}

/* How far apart, in the input, two neighbouring samples are. */
static tg_sym sample_distance(tg_context *ctx, const resizing *r, const resized_axis *axis)
{
    tg_sym one = tg_sym_int(ctx, 1);
    if (r->aligns_corners) {
        tg_sym gaps = tg_sym_sub(ctx, axis->count, one);
        tg_sym distance =
            quotient(ctx, tg_sym_sub(ctx, axis->length, one), tg_sym_max(ctx, gaps, one));
        return tg_sym_mul(ctx, distance, tg_sym_min(ctx, gaps, one));
    }
    tg_sym by_sizes = quotient(ctx, axis->length, axis->count);
    if (!axis->scale)
        return by_sizes;
    return tg_sym_where(ctx, ignores_scale(ctx, r, axis), by_sizes,
                        quotient(ctx, one, axis->scale));
}

static tg_value *plus(tg_lower *lower, tg_value *x, double amount)
{
    return amount == 0 ? x : TG_ONNX(lower, "Add", x, tg_onnx_scalar(lower, x->type.dtype, amount));
}

static tg_value *positions(tg_lower *lower, tg_sym count, tg_dtype dtype)
{
    return tg_onnx_cast(lower, tg_onnx_iota(lower, count), dtype);
}

static tg_value *clamped_indices(tg_lower *lower, tg_value *at, const resized_axis *axis)
{
    tg_sym last = tg_sym_sub(lower->ctx, axis->length, tg_sym_int(lower->ctx, 1));
    return TG_ONNX(lower, "Clip", tg_onnx_cast(lower, at, TG_I64), tg_onnx_scalar(lower, TG_I64, 0),
                   tg_onnx_number(lower, last, TG_I64));
}

static tg_value *gather_nearest(tg_lower *lower, const resizing *r, int i, tg_value *x)
{
    const resized_axis *axis = &r->axes[i];
    tg_value *at =
        plus(lower, positions(lower, axis->count, TG_F32), r->filter == NEAREST ? 0 : 0.5);
    at = tg_layer_scale(lower, at, sample_distance(lower->ctx, r, axis), TG_F32);
    return tg_onnx_gather(lower, x, 2 + i, clamped_indices(lower, at, axis));
}

static tg_value *cubic_polynomial(tg_lower *lower, tg_value *x, const double coefficients[4])
{
    tg_value *y = tg_onnx_scalar(lower, x->type.dtype, coefficients[0]);
    for (int i = 1; i < 4; i++)
        y = plus(lower, TG_ONNX(lower, "Mul", y, x), coefficients[i]);
    return y;
}

static tg_value *sinc(tg_lower *lower, tg_value *x, double frequency)
{
    const double pi = acos(-1), tiny = 1e-12;
    x = plus(lower, TG_ONNX(lower, "Mul", x, tg_onnx_scalar(lower, x->type.dtype, pi * frequency)),
             tiny);
    return TG_ONNX(lower, "Div", TG_ONNX(lower, "Sin", x), x);
}

static int filter_radius(const resizing *r)
{
    return r->filter - LINEAR + 1;
}

static tg_value *filter_weights(tg_lower *lower, const resizing *r, tg_value *distance)
{
    /* Each filter comes down to 0 at its radius. */
    tg_value *one = tg_onnx_scalar(lower, distance->type.dtype, 1);
    tg_value *radius = tg_onnx_scalar(lower, distance->type.dtype, filter_radius(r));
    tg_value *x = TG_ONNX(lower, "Min", TG_ONNX(lower, "Abs", distance), radius);
    if (r->filter == LINEAR)
        return TG_ONNX(lower, "Sub", one, x);
    if (r->filter == LANCZOS)
        return TG_ONNX(lower, "Mul", sinc(lower, x, 1), sinc(lower, x, 1.0 / filter_radius(r)));
    double a = r->is_antialiased ? -0.5 : -0.75;
    tg_value *near = cubic_polynomial(lower, x, (double[]){a + 2, -(a + 3), 0, 1});
    tg_value *far = cubic_polynomial(lower, x, (double[]){a, -5 * a, 8 * a, -4 * a});
    return TG_ONNX(lower, "Where", TG_ONNX(lower, "Less", x, one), near, far);
}

/* With antialiasing, taps outside the input are dropped instead of repeating its edge. */
static tg_value *renormalized(tg_lower *lower, tg_value *weights, tg_value *at, tg_value *indices)
{
    tg_value *is_inside = TG_ONNX(lower, "Equal", tg_onnx_cast(lower, at, TG_I64), indices);
    weights = TG_ONNX(lower, "Mul", weights, tg_onnx_cast(lower, is_inside, weights->type.dtype));
    return TG_ONNX(lower, "Div", weights,
                   tg_onnx_reduce(lower, "ReduceSum", weights, (int64_t[]){1}, 1, true));
}

/* Gives the weights of the taps outside the input to the tap at its edge. */
static tg_value *folded_at_edges(tg_lower *lower, tg_value *weights, tg_value *at,
                                 tg_value *indices)
{
    tg_value *is_same =
        TG_ONNX(lower, "Equal", tg_onnx_unsqueeze(lower, tg_onnx_cast(lower, at, TG_I64), 2),
                tg_onnx_unsqueeze(lower, indices, 1));
    tg_value *shares = TG_ONNX(lower, "Mul", tg_onnx_cast(lower, is_same, weights->type.dtype),
                               tg_onnx_unsqueeze(lower, weights, 1));
    return tg_onnx_reduce(lower, "ReduceSum", shares, (int64_t[]){2}, 1, false);
}

/* Rounds to multiples of the finest power of two that leaves every weight within 16 bits. */
static tg_value *in_fixed_point(tg_lower *lower, tg_value *weights)
{
    enum { MOST_BITS = 22 };
    double powers[MOST_BITS + 1];
    for (int i = 0; i <= MOST_BITS; i++)
        powers[i] = ldexp(1, i);
    tg_value *largest = tg_onnx_reduce(lower, "ReduceMax", weights, (int64_t[]){0, 1}, 2, false);
    tg_value *fitting =
        TG_FORMULA(lower, TG_F64, "w, power -> w * power < 32767.5 ? power : 1", largest,
                   tg_onnx_constant(lower, TG_F64, (int64_t[]){MOST_BITS + 1}, 1, powers));
    return TG_FORMULA(lower, TG_F64, "w, unit -> Sign(w) * Floor(Abs(w) * unit + 0.5) / unit",
                      weights,
                      tg_onnx_reduce(lower, "ReduceMax", fitting, (int64_t[]){0}, 1, false));
}

static tg_value *gather_filtered(tg_lower *lower, const resizing *r, int i, tg_value *x)
{
    tg_context *ctx = lower->ctx;
    const resized_axis *axis = &r->axes[i];
    tg_dtype dtype = x->type.dtype;
    tg_sym distance = sample_distance(ctx, r, axis), one = tg_sym_float(ctx, 1);
    tg_sym stretch = r->is_antialiased ? tg_sym_max(ctx, distance, one) : one;
    tg_sym reach =
        tg_sym_unary(ctx, TG_SYM_CEIL, tg_sym_mul(ctx, stretch, tg_sym_int(ctx, filter_radius(r))));

    double half = r->aligns_corners && !r->is_antialiased ? 0 : 0.5;
    tg_value *centers = plus(lower, positions(lower, axis->count, dtype), half);
    centers = tg_onnx_column(
        lower, plus(lower, tg_layer_scale(lower, centers, distance, dtype), -half), 1);
    tg_value *offsets = tg_onnx_steps(lower, tg_sym_sub(ctx, tg_sym_int(ctx, 1), reach),
                                      tg_sym_int(ctx, 1), tg_sym_add(ctx, reach, reach));
    tg_value *at = TG_ONNX(lower, "Add", TG_ONNX(lower, "Floor", centers),
                           tg_onnx_cast(lower, offsets, dtype));
    tg_value *indices = clamped_indices(lower, at, axis);
    tg_value *away = tg_layer_scale(lower, TG_ONNX(lower, "Sub", at, centers),
                                    quotient(ctx, one, stretch), dtype);
    tg_value *weights = filter_weights(lower, r, away);
    if (r->is_antialiased)
        weights = renormalized(lower, weights, at, indices);
    else if (is_fixed_point(r))
        weights = folded_at_edges(lower, weights, at, indices);
    if (is_fixed_point(r))
        weights = in_fixed_point(lower, weights);
    for (int later = i + 1; later < r->spatial; later++)
        weights = tg_onnx_unsqueeze(lower, weights, 2);
    tg_value *terms = TG_ONNX(lower, "Mul", tg_onnx_gather(lower, x, 2 + i, indices), weights);
    tg_value *y = tg_onnx_reduce(lower, "ReduceSum", terms, (int64_t[]){3 + i}, 1, false);
    return is_fixed_point(r) ? TG_FORMULA(lower, dtype, "y -> Clip(Floor(y + 0.5), 0, 255)", y) : y;
}

/* Given a contiguous image, PyTorch's antialiasing on a CPU repeats the first row of a result that
 * is one pixel wide. It does not for another layout, so no file can agree with it there. */
static void exclude_single_column(tg_lower *lower, const resizing *r)
{
    tg_context *ctx = lower->ctx;
    const resized_axis *height = &r->axes[0], *width = &r->axes[1];
    tg_sym one = tg_sym_int(ctx, 1);
    tg_sym keeps_rows = tg_sym_or(ctx, tg_sym_eq(ctx, height->count, height->length),
                                  tg_sym_eq(ctx, height->count, one));
    if (!tg_rule_decide(lower->rule, tg_sym_or(ctx, tg_sym_ne(ctx, width->count, one), keeps_rows)))
        tg_onnx_decline(lower, "antialiasing to a width of 1, where PyTorch's own result is wrong "
                               "for some layouts; resize the height first, and then the width");
}

static void onnx_resize(tg_lower *lower)
{
    resizing r = read_resizing(lower->rule);
    if (r.filter >= LINEAR && !tg_dtype_is_float(r.input->dtype) && !is_fixed_point(&r))
        tg_onnx_decline(lower, "interpolation between integers");
    if (r.is_antialiased && r.spatial == 2 && !is_fixed_point(&r))
        exclude_single_column(lower, &r);
    for (int i = 0; i < r.spatial; i++)
        simplify_scale(lower, &r, &r.axes[i]);
    tg_value *x = tg_onnx_arg(lower, &lower->node->args[0], TG_DTYPE_UNKNOWN);
    tg_value *y = try_resize_node(lower, &r, x);
    tg_dtype working = is_fixed_point(&r) ? TG_F64 : tg_layer_wide_dtype(r.input->dtype);
    for (int i = r.spatial; !y && i-- > 0;) {
        if (r.axes[i].count == r.axes[i].length && !r.axes[i].scale)
            continue;
        x = r.filter < LINEAR ? gather_nearest(lower, &r, i, x)
                              : gather_filtered(lower, &r, i, tg_onnx_cast(lower, x, working));
    }
    tg_onnx_return(lower, y ? y : x);
}

static const tg_op_row rows[] = {
    {"aten::upsample_nearest1d(Tensor self, SymInt[1] output_size, float? scales=None) -> Tensor",
     infer_resize, onnx_resize, .variant = NEAREST},
    {"aten::upsample_nearest1d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> "
     "Tensor",
     infer_resize, onnx_resize, .variant = NEAREST},
    {"aten::upsample_nearest2d(Tensor self, SymInt[2] output_size, float? scales_h=None, float? "
     "scales_w=None) -> Tensor",
     infer_resize, onnx_resize, .variant = NEAREST},
    {"aten::upsample_nearest2d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> "
     "Tensor",
     infer_resize, onnx_resize, .variant = NEAREST},
    {"aten::upsample_nearest3d(Tensor self, SymInt[3] output_size, float? scales_d=None, float? "
     "scales_h=None, float? scales_w=None) -> Tensor",
     infer_resize, onnx_resize, .variant = NEAREST},
    {"aten::upsample_nearest3d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> "
     "Tensor",
     infer_resize, onnx_resize, .variant = NEAREST},
    {"aten::_upsample_nearest_exact1d(Tensor self, SymInt[1] output_size, float? scales=None) -> "
     "Tensor",
     infer_resize, onnx_resize, .variant = NEAREST_EXACT},
    {"aten::_upsample_nearest_exact1d.vec(Tensor input, SymInt[]? output_size, float[]? "
     "scale_factors) -> Tensor",
     infer_resize, onnx_resize, .variant = NEAREST_EXACT},
    {"aten::_upsample_nearest_exact2d(Tensor self, SymInt[2] output_size, float? scales_h=None, "
     "float? scales_w=None) -> Tensor",
     infer_resize, onnx_resize, .variant = NEAREST_EXACT},
    {"aten::_upsample_nearest_exact2d.vec(Tensor input, SymInt[]? output_size, float[]? "
     "scale_factors) -> Tensor",
     infer_resize, onnx_resize, .variant = NEAREST_EXACT},
    {"aten::_upsample_nearest_exact3d(Tensor self, SymInt[3] output_size, float? scales_d=None, "
     "float? scales_h=None, float? scales_w=None) -> Tensor",
     infer_resize, onnx_resize, .variant = NEAREST_EXACT},
    {"aten::_upsample_nearest_exact3d.vec(Tensor input, SymInt[]? output_size, float[]? "
     "scale_factors) -> Tensor",
     infer_resize, onnx_resize, .variant = NEAREST_EXACT},
    {"aten::upsample_linear1d(Tensor self, SymInt[1] output_size, bool align_corners, float? "
     "scales=None) -> Tensor",
     infer_resize, onnx_resize, .variant = LINEAR},
    {"aten::upsample_linear1d.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
     "float[]? scale_factors) -> Tensor",
     infer_resize, onnx_resize, .variant = LINEAR},
    {"aten::upsample_bilinear2d(Tensor self, SymInt[2] output_size, bool align_corners, float? "
     "scales_h=None, float? scales_w=None) -> Tensor",
     infer_resize, onnx_resize, .variant = LINEAR},
    {"aten::upsample_bilinear2d.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
     "float[]? scale_factors) -> Tensor",
     infer_resize, onnx_resize, .variant = LINEAR},
    {"aten::upsample_trilinear3d(Tensor self, SymInt[3] output_size, bool align_corners, float? "
     "scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor",
     infer_resize, onnx_resize, .variant = LINEAR},
    {"aten::upsample_trilinear3d.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
     "float[]? scale_factors) -> Tensor",
     infer_resize, onnx_resize, .variant = LINEAR},
    {"aten::upsample_bicubic2d(Tensor self, SymInt[2] output_size, bool align_corners, float? "
     "scales_h=None, float? scales_w=None) -> Tensor",
     infer_resize, onnx_resize, .variant = CUBIC},
    {"aten::upsample_bicubic2d.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
     "float[]? scale_factors) -> Tensor",
     infer_resize, onnx_resize, .variant = CUBIC},
    {"aten::_upsample_bilinear2d_aa(Tensor self, SymInt[2] output_size, bool align_corners, float? "
     "scales_h=None, float? scales_w=None) -> Tensor",
     infer_resize, onnx_resize, .variant = LINEAR | ANTIALIASED},
    {"aten::_upsample_bilinear2d_aa.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
     "float[]? scale_factors) -> Tensor",
     infer_resize, onnx_resize, .variant = LINEAR | ANTIALIASED},
    {"aten::_upsample_bicubic2d_aa(Tensor self, SymInt[2] output_size, bool align_corners, float? "
     "scales_h=None, float? scales_w=None) -> Tensor",
     infer_resize, onnx_resize, .variant = CUBIC | ANTIALIASED},
    {"aten::_upsample_bicubic2d_aa.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
     "float[]? scale_factors) -> Tensor",
     infer_resize, onnx_resize, .variant = CUBIC | ANTIALIASED},
    {"aten::_upsample_lanczos2d_aa(Tensor self, SymInt[2] output_size, bool align_corners, float? "
     "scales_h=None, float? scales_w=None) -> Tensor",
     infer_resize, onnx_resize, .variant = LANCZOS | ANTIALIASED},
    {"aten::_upsample_lanczos2d_aa.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
     "float[]? scale_factors) -> Tensor",
     infer_resize, onnx_resize, .variant = LANCZOS | ANTIALIASED},
};

TG_FAMILY(resizing, "Resizing", rows);
