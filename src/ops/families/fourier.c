/* Fourier transforms, whole and short-time. */
#include "ops/layers.h"

/* A row's variant. A real side has only half of the spectrum of the last axis on the other side. */
enum { REAL_INPUT = 1, REAL_OUTPUT = 2, INVERSE = 4 };

/* PyTorch's numbers for what a result is divided by. */
enum { BY_ONE, BY_ROOT_OF_LENGTH, BY_LENGTH };

typedef struct transform {
    int kind, normalization, rank, count;
    const tg_sym *sizes; /* of the input */
    int axes[TG_MAX_RANK];
    tg_sym lengths[TG_MAX_RANK]; /* of the signal, along each of `axes` */
} transform;

static tg_sym half_spectrum(tg_context *ctx, tg_sym length)
{
    return tg_sym_add(ctx, tg_sym_floor_div(ctx, length, tg_sym_int(ctx, 2)), tg_sym_int(ctx, 1));
}

static int read_normalization(tg_rule *rule, bool is_inverse)
{
    if (tg_rule_has(rule, "normalization"))
        return (int)tg_rule_int(rule, "normalization");
    const char *norm = tg_rule_string(rule, "norm");
    if (tg_equal(norm, "ortho"))
        return BY_ROOT_OF_LENGTH;
    return tg_equal(norm, "forward") != is_inverse ? BY_LENGTH : BY_ONE;
}

static void read_lengths(tg_rule *rule, transform *t, tg_syms given)
{
    tg_context *ctx = rule->ctx;
    for (int i = 0; i < t->count; i++) {
        bool is_halved = t->kind & REAL_OUTPUT && i == t->count - 1;
        tg_sym size = t->sizes[t->axes[i]];
        if (given.count &&
            !tg_rule_decide(rule, tg_sym_eq(ctx, given.items[i], tg_sym_int(ctx, -1))))
            t->lengths[i] = given.items[i];
        else if (is_halved && tg_rule_has(rule, "last_dim_size"))
            t->lengths[i] = tg_rule_sym(rule, "last_dim_size");
        else if (is_halved)
            t->lengths[i] = tg_sym_sub(ctx, tg_sym_add(ctx, size, size), tg_sym_int(ctx, 2));
        else
            t->lengths[i] = size;
    }
}

static transform read_transform(tg_rule *rule)
{
    const tg_type *input = tg_rule_type(rule, "self");
    transform t = {.kind = rule->row->variant, .rank = input->rank, .sizes = input->sizes};
    if (tg_rule_flag(rule, "forward"))
        t.kind &= ~INVERSE;
    if (tg_rule_has(rule, "onesided") && !tg_rule_flag(rule, "onesided"))
        t.kind &= ~REAL_INPUT;
    t.normalization = read_normalization(rule, t.kind & INVERSE);
    tg_syms given = tg_rule_syms(rule, tg_rule_has(rule, "n") ? "n" : "s");
    tg_ints dims = tg_rule_ints(rule, "dim");
    size_t count = tg_rule_has(rule, "dim") ? dims.count
                   : tg_rule_has(rule, "s") ? given.count
                                            : (size_t)t.rank;
    if (count > (size_t)t.rank || (given.count && given.count != count))
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "%zu dims and %zu lengths do not fit rank %d",
                   count, given.count, t.rank);
    t.count = (int)count;
    for (int i = 0; i < t.count; i++)
        t.axes[i] = dims.count ? tg_rule_wrap(rule, dims.items[i], t.rank) : t.rank - t.count + i;
    read_lengths(rule, &t, given);
    return t;
}

static void infer_transform(tg_rule *rule)
{
    transform t = read_transform(rule);
    tg_sym *sizes = tg_rule_result_sized(rule, t.sizes, (size_t)t.rank)->sizes;
    for (int i = 0; i < t.count; i++)
        sizes[t.axes[i]] = t.kind & REAL_INPUT && i == t.count - 1
                               ? half_spectrum(rule->ctx, t.lengths[i])
                               : t.lengths[i];
}

/* Crops `axis`, or pads it with zeros, at its end. */
static tg_value *fit(tg_lower *lower, const transform *t, tg_value *x, int axis, tg_sym from,
                     tg_sym to)
{
    tg_sym none = tg_sym_int(lower->ctx, 0), more = tg_sym_sub(lower->ctx, to, from);
    return tg_onnx_pad(lower, x, t->rank + 1, axis, &none, &more, 1);
}

static tg_value *dft(tg_lower *lower, tg_value *x, int axis, bool is_inverse)
{
    /* Before opset 20, the first axis is a batch. */
    if (axis == 0)
        return tg_onnx_squeeze(lower, dft(lower, tg_onnx_unsqueeze(lower, x, 0), 1, is_inverse), 0);
    tg_onnx_attr inverse = TG_INT("inverse", is_inverse);
    if (lower->opset < 20)
        return TG_ONNX_WITH(lower, "DFT", TG_ATTRS(TG_INT("axis", axis), inverse), x);
    return TG_ONNX_WITH(lower, "DFT", TG_ATTRS(inverse), x, NULL,
                        tg_onnx_scalar(lower, TG_I64, axis));
}

/* A frequency whose mirror image is left out counts twice in the real part of the result. */
static tg_value *real_signal(tg_lower *lower, const transform *t, tg_value *x)
{
    int axis = t->axes[t->count - 1];
    tg_sym length = t->lengths[t->count - 1], half = half_spectrum(lower->ctx, length);
    tg_dtype dtype = x->type.dtype;
    tg_value *doubled =
        tg_onnx_steps(lower, tg_sym_int(lower->ctx, 0), tg_sym_int(lower->ctx, 2), half);
    tg_value *is_mirrored = tg_onnx_cast(
        lower, TG_ONNX(lower, "Mod", doubled, tg_onnx_number(lower, length, TG_I64)), TG_BOOL);
    tg_value *gain = TG_ONNX(lower, "Add", tg_onnx_cast(lower, is_mirrored, dtype),
                             tg_onnx_scalar(lower, dtype, 1));
    x = TG_ONNX(lower, "Mul", fit(lower, t, x, axis, t->sizes[axis], half),
                tg_onnx_column(lower, gain, t->rank - axis));
    x = dft(lower, fit(lower, t, x, axis, half, length), axis, t->kind & INVERSE);
    return tg_onnx_gather(lower, x, -1, tg_onnx_scalar(lower, TG_I64, 0));
}

/* What is left to multiply by, given that ONNX's inverse divides by the length. */
static tg_sym remaining_gain(tg_context *ctx, const transform *t)
{
    double exponent = (t->kind & INVERSE ? 1 : 0) - t->normalization / 2.0;
    if (exponent == 0)
        return tg_sym_float(ctx, 1);
    return tg_sym_binary(ctx, TG_SYM_POW, tg_sym_product(ctx, t->lengths, (size_t)t->count),
                         tg_sym_float(ctx, exponent));
}

/* In float32, ONNX Runtime loses several digits on a length that is no power of two. */
static tg_dtype working_dtype(const transform *t, tg_dtype dtype)
{
    for (int i = 0; i < t->count; i++) {
        tg_sym length = t->lengths[i];
        if (!tg_sym_is_constant(length) || length->hint.i < 1 ||
            (length->hint.i & (length->hint.i - 1)))
            return TG_F64;
    }
    return tg_layer_wide_dtype(dtype);
}

/* `x` has a last axis of 2, or of 1 if it is real and the transform is not an inverse. */
static tg_value *apply(tg_lower *lower, const transform *t, tg_value *x)
{
    tg_context *ctx = lower->ctx;
    tg_dtype given = x->type.dtype, dtype = working_dtype(t, given);
    x = tg_onnx_cast(lower, x, dtype);
    for (int i = t->count; i-- > 0;) {
        int axis = t->axes[i];
        bool is_last = i == t->count - 1;
        if (is_last && t->kind & REAL_OUTPUT)
            continue;
        x = dft(lower, fit(lower, t, x, axis, t->sizes[axis], t->lengths[i]), axis,
                t->kind & INVERSE);
        if (is_last && t->kind & REAL_INPUT)
            x = tg_onnx_slice(lower, x, axis, tg_sym_int(ctx, 0),
                              half_spectrum(ctx, t->lengths[i]));
    }
    if (t->kind & REAL_OUTPUT && t->count > 0)
        x = real_signal(lower, t, x);
    return tg_onnx_cast(lower, tg_layer_scale(lower, x, remaining_gain(ctx, t), dtype), given);
}

static void onnx_transform(tg_lower *lower)
{
    transform t = read_transform(lower->rule);
    tg_dtype real = tg_layer_wide_dtype(tg_dtype_real(tg_onnx_result_type(lower, 0)->dtype));
    bool stays_real = !tg_dtype_is_complex(tg_rule_type(lower->rule, "self")->dtype) &&
                      t.count > 0 && !(t.kind & (INVERSE | REAL_OUTPUT));
    tg_value *x = stays_real
                      ? tg_onnx_unsqueeze(lower, tg_onnx_input_as(lower, "self", real), t.rank)
                      : tg_onnx_input_as(lower, "self", tg_dtype_complex(real));
    tg_onnx_return(lower, apply(lower, &t, x));
}

/* Short-time transforms. */

typedef struct framing {
    const tg_type *input;
    tg_sym width, hop, frames;
    bool is_complex; /* the signal or the window */
} framing;

static bool has_complex(const tg_rule *rule, const char *name)
{
    return tg_rule_has(rule, name) && tg_dtype_is_complex(tg_rule_type(rule, name)->dtype);
}

static bool flag_or(tg_rule *rule, const char *name, bool absent)
{
    return tg_rule_has(rule, name) ? tg_rule_flag(rule, name) : absent;
}

static tg_sym sym_or(const tg_rule *rule, const char *name, tg_sym absent)
{
    return tg_rule_has(rule, name) ? tg_rule_sym(rule, name) : absent;
}

static framing read_framing(tg_rule *rule, bool is_inverse)
{
    tg_context *ctx = rule->ctx;
    framing f = {tg_layer_type(rule, "self", 1 + is_inverse, 2 + is_inverse),
                 tg_rule_sym(rule, "n_fft")};
    tg_sym last = f.input->sizes[f.input->rank - 1];
    f.hop = sym_or(rule, "hop_length", tg_sym_floor_div(ctx, f.width, tg_sym_int(ctx, 4)));
    f.frames = is_inverse ? last : tg_layer_window_count(ctx, last, f.width, f.hop);
    f.is_complex = has_complex(rule, "window") ||
                   (is_inverse ? tg_rule_flag(rule, "return_complex") : has_complex(rule, "self"));
    return f;
}

/* The window, centred in a frame. */
static tg_value *frame_window(tg_lower *lower, const framing *f, tg_dtype dtype)
{
    tg_context *ctx = lower->ctx;
    tg_sym length = sym_or(lower->rule, "win_length", f->width),
           rest = tg_sym_sub(ctx, f->width, length);
    tg_sym before = tg_sym_floor_div(ctx, rest, tg_sym_int(ctx, 2)),
           after = tg_sym_sub(ctx, rest, before);
    tg_value *window = tg_rule_has(lower->rule, "window")
                           ? tg_onnx_input_as(lower, "window", dtype)
                           : tg_onnx_full(lower, dtype, tg_sym_int(ctx, 1), &length, 1);
    return tg_onnx_pad(lower, window, 1 + tg_dtype_is_complex(dtype), 0, &before, &after, 1);
}

/* i64[width, frames]: where in the signal each sample of each frame is. */
static tg_value *frame_positions(tg_lower *lower, const framing *f)
{
    return TG_ONNX(lower, "Add", tg_onnx_column(lower, tg_onnx_iota(lower, f->width), 1),
                   tg_onnx_steps(lower, tg_sym_int(lower->ctx, 0), f->hop, f->frames));
}

static void infer_stft(tg_rule *rule)
{
    if (tg_rule_flag(rule, "align_to_window"))
        return;
    framing f = read_framing(rule, false);
    tg_sym bins =
        flag_or(rule, "onesided", !f.is_complex) ? half_spectrum(rule->ctx, f.width) : f.width;
    tg_sym sizes[] = {bins, f.frames, tg_sym_int(rule->ctx, 2)};
    tg_rule_result_spliced(rule, f.input, f.input->rank - 1, 1, sizes,
                           flag_or(rule, "return_complex", f.is_complex) ? 2 : 3);
}

static void onnx_stft(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    if (has_complex(rule, "window") || tg_rule_flag(rule, "align_to_window"))
        tg_onnx_decline(lower, "a complex window, or align_to_window");
    framing f = read_framing(rule, false);
    tg_dtype dtype = tg_layer_wide_dtype(tg_dtype_real(tg_onnx_result_type(lower, 0)->dtype));
    int axis = f.input->rank - 1;
    tg_sym sizes[] = {f.input->sizes[0], f.width, f.frames};
    transform t = {flag_or(rule, "onesided", !f.is_complex) ? REAL_INPUT : 0,
                   tg_rule_flag(rule, "normalized") ? BY_ROOT_OF_LENGTH : BY_ONE,
                   axis + 2,
                   1,
                   sizes + 1 - axis,
                   {axis},
                   {f.width}};
    tg_value *x = f.is_complex
                      ? tg_onnx_input_as(lower, "self", tg_dtype_complex(dtype))
                      : tg_onnx_unsqueeze(lower, tg_onnx_input_as(lower, "self", dtype), axis + 1);
    x = TG_ONNX(lower, "Mul", tg_onnx_gather(lower, x, axis, frame_positions(lower, &f)),
                tg_onnx_column(lower, frame_window(lower, &f, dtype), 2));
    tg_onnx_return(lower, apply(lower, &t, x));
}

static tg_sym covered_length(tg_context *ctx, const framing *f)
{
    return tg_sym_add(ctx, f->width,
                      tg_sym_mul(ctx, f->hop, tg_sym_sub(ctx, f->frames, tg_sym_int(ctx, 1))));
}

static tg_sym margin(tg_rule *rule, const framing *f)
{
    return tg_rule_flag(rule, "center")
               ? tg_sym_floor_div(rule->ctx, f->width, tg_sym_int(rule->ctx, 2))
               : tg_sym_int(rule->ctx, 0);
}

static void infer_istft(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    framing f = read_framing(rule, true);
    tg_sym margins = tg_sym_mul(ctx, margin(rule, &f), tg_sym_int(ctx, 2));
    tg_sym length = sym_or(rule, "length", tg_sym_sub(ctx, covered_length(ctx, &f), margins));
    tg_rule_result_spliced(rule, f.input, f.input->rank - 2, 2, &length, 1);
}

/* [batch, width, frames] becomes [batch, samples]. */
static tg_value *overlap_add(tg_lower *lower, const framing *f, tg_value *x, tg_sym batch)
{
    tg_context *ctx = lower->ctx;
    tg_sym flat[] = {batch, tg_sym_mul(ctx, f->width, f->frames)},
           sizes[] = {batch, covered_length(ctx, f)};
    tg_value *places = tg_onnx_expand(
        lower, tg_onnx_reshape(lower, frame_positions(lower, f), flat + 1, 1), flat, 2);
    return TG_ONNX_WITH(lower, "ScatterElements",
                        TG_ATTRS(TG_INT("axis", 1), TG_STR("reduction", "add")),
                        tg_onnx_full(lower, x->type.dtype, tg_sym_int(ctx, 0), sizes, 2), places,
                        tg_onnx_reshape(lower, x, flat, 2));
}

static void onnx_istft(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    framing f = read_framing(lower->rule, true);
    if (f.is_complex)
        tg_onnx_decline(lower, "a complex signal");
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_dtype dtype = tg_layer_wide_dtype(result->dtype);
    int axis = f.input->rank - 2;
    transform t = {REAL_OUTPUT | INVERSE,
                   tg_rule_flag(lower->rule, "normalized") ? BY_ROOT_OF_LENGTH : BY_LENGTH,
                   f.input->rank,
                   1,
                   f.input->sizes,
                   {axis},
                   {f.width}};
    tg_sym one = tg_sym_int(ctx, 1);
    tg_value *window = tg_onnx_column(lower, frame_window(lower, &f, dtype), 1);
    tg_value *x = apply(lower, &t, tg_onnx_input_as(lower, "self", tg_dtype_complex(dtype)));
    x = overlap_add(lower, &f, TG_ONNX(lower, "Mul", x, window), axis ? f.input->sizes[0] : one);
    tg_value *power = tg_onnx_expand(lower, TG_ONNX(lower, "Mul", window, window),
                                     (tg_sym[]){f.width, f.frames}, 2);
    x = TG_ONNX(lower, "Div", x, overlap_add(lower, &f, power, one));
    tg_sym before = tg_sym_neg(ctx, margin(lower->rule, &f));
    tg_sym after =
        tg_sym_sub(ctx, result->sizes[axis], tg_sym_add(ctx, covered_length(ctx, &f), before));
    x = tg_onnx_pad(lower, x, 2, 1, &before, &after, 1);
    tg_onnx_return(lower, axis ? x : tg_onnx_squeeze(lower, x, 0));
}

#define TRANSFORM(kind) infer_transform, onnx_transform, TG_OP_COMPLEX, .variant = (kind)

static const tg_op_row rows[] = {
    {"aten::_fft_c2c(Tensor self, SymInt[] dim, int normalization, bool forward) -> Tensor",
     TRANSFORM(INVERSE)},
    {"aten::_fft_r2c(Tensor self, int[] dim, int normalization, bool onesided) -> Tensor",
     TRANSFORM(REAL_INPUT)},
    {"aten::_fft_c2r(Tensor self, int[] dim, int normalization, SymInt last_dim_size) -> Tensor",
     TRANSFORM(REAL_OUTPUT | INVERSE)},
    {"aten::fft_fft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
     TRANSFORM(0)},
    {"aten::fft_fft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> "
     "Tensor",
     TRANSFORM(0)},
    {"aten::fft_fftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
     TRANSFORM(0)},
    {"aten::fft_ifft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
     TRANSFORM(INVERSE)},
    {"aten::fft_ifft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> "
     "Tensor",
     TRANSFORM(INVERSE)},
    {"aten::fft_ifftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
     TRANSFORM(INVERSE)},
    {"aten::fft_rfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
     TRANSFORM(REAL_INPUT)},
    {"aten::fft_rfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> "
     "Tensor",
     TRANSFORM(REAL_INPUT)},
    {"aten::fft_rfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
     TRANSFORM(REAL_INPUT)},
    {"aten::fft_irfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
     TRANSFORM(REAL_OUTPUT | INVERSE)},
    {"aten::fft_irfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> "
     "Tensor",
     TRANSFORM(REAL_OUTPUT | INVERSE)},
    {"aten::fft_irfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
     TRANSFORM(REAL_OUTPUT | INVERSE)},
    {"aten::fft_hfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
     TRANSFORM(REAL_OUTPUT)},
    {"aten::fft_hfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> "
     "Tensor",
     TRANSFORM(REAL_OUTPUT)},
    {"aten::fft_hfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
     TRANSFORM(REAL_OUTPUT)},
    {"aten::fft_ihfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
     TRANSFORM(REAL_INPUT | INVERSE)},
    {"aten::fft_ihfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> "
     "Tensor",
     TRANSFORM(REAL_INPUT | INVERSE)},
    {"aten::fft_ihfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
     TRANSFORM(REAL_INPUT | INVERSE)},
    {"aten::stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? "
     "window=None, bool normalized=False, bool? onesided=None, bool? return_complex=None, bool? "
     "align_to_window=None) -> Tensor",
     infer_stft, onnx_stft, TG_OP_COMPLEX},
    {"aten::istft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? "
     "window=None, bool center=True, bool normalized=False, bool? onesided=None, int? length=None, "
     "bool return_complex=False) -> Tensor",
     infer_istft, onnx_istft, TG_OP_COMPLEX},
};

TG_FAMILY(fourier, "Fourier transforms", rows);
