/* Max and average pooling, with fixed or adaptive windows. */
#include "ops/layers.h"

/* One pooled axis. An adaptive one has only a `length` and a `count`, until it proves regular. */
typedef struct pooled_axis {
    tg_sym length, count;
    tg_sym kernel, stride, dilation, before;
    tg_sym after; /* the padding at which rounding down gives `count` */
} pooled_axis;

typedef struct pool {
    const tg_type *input;
    int spatial, first_axis;
    pooled_axis axes[TG_MAX_SPATIAL];
} pool;

/* `ceil_mode` adds a last window if that starts before the padding at the end. It is therefore the
 * same as more padding there, which spares us ONNX's own `ceil_mode`, defined anew in opset 22. */
static void count_windows(tg_context *ctx, pooled_axis *axis, bool ceil_mode)
{
    tg_sym span = tg_layer_span(ctx, axis->kernel, axis->dilation);
    tg_sym padded = tg_sym_add(ctx, axis->length, axis->before);
    axis->after = axis->before;
    axis->count =
        tg_layer_window_count(ctx, tg_sym_add(ctx, padded, axis->after), span, axis->stride);
    if (!ceil_mode)
        return;
    tg_sym reach = tg_sym_min(ctx, tg_sym_add(ctx, axis->before, axis->stride), span);
    tg_sym after = tg_sym_sub(ctx, reach, tg_sym_int(ctx, 1));
    tg_sym count = tg_layer_window_count(ctx, tg_sym_add(ctx, padded, after), span, axis->stride);
    if (count != axis->count) {
        axis->count = count;
        axis->after = after;
    }
}

static void read_windows(tg_rule *rule, pool *p)
{
    const tg_sym *kernel = tg_layer_per_axis(rule, "kernel_size", p->spatial, 1);
    const tg_sym *stride = tg_rule_syms(rule, "stride").count
                               ? tg_layer_per_axis(rule, "stride", p->spatial, 1)
                               : kernel;
    const tg_sym *padding = tg_layer_per_axis(rule, "padding", p->spatial, 0);
    const tg_sym *dilation = tg_layer_per_axis(rule, "dilation", p->spatial, 1);
    for (int i = 0; i < p->spatial; i++) {
        p->axes[i] =
            (pooled_axis){p->axes[i].length, NULL, kernel[i], stride[i], dilation[i], padding[i]};
        count_windows(rule->ctx, &p->axes[i], tg_rule_flag(rule, "ceil_mode"));
    }
}

static void read_adaptive_windows(tg_rule *rule, pool *p)
{
    tg_context *ctx = rule->ctx;
    const tg_sym *counts = tg_layer_per_axis(rule, "output_size", p->spatial, 1);
    for (int i = 0; i < p->spatial; i++) {
        pooled_axis *axis = &p->axes[i];
        axis->count = counts[i];
        if (tg_sym_is(axis->count, 0))
            continue;
        if (axis->length == axis->count)
            axis->kernel = tg_sym_int(ctx, 1);
        else if (tg_sym_is(tg_sym_mod(ctx, axis->length, axis->count), 0))
            axis->kernel = tg_sym_floor_div(ctx, axis->length, axis->count);
        axis->stride = axis->kernel;
        axis->dilation = tg_sym_int(ctx, 1);
        axis->before = axis->after = tg_sym_int(ctx, 0);
    }
}

static pool read_pool(tg_rule *rule)
{
    pool p = {.spatial = rule->row->axis_count};
    p.input = tg_layer_type(rule, "self", p.spatial, TG_MAX_RANK);
    p.first_axis = p.input->rank - p.spatial;
    for (int i = 0; i < p.spatial; i++)
        p.axes[i].length = p.input->sizes[p.first_axis + i];
    if (tg_rule_has(rule, "output_size"))
        read_adaptive_windows(rule, &p);
    else
        read_windows(rule, &p);
    return p;
}

static void infer_pool(tg_rule *rule)
{
    pool p = read_pool(rule);
    for (size_t result = 0; result < rule->node->op->return_count; result++) {
        tg_sym *sizes = tg_rule_result_like(rule, p.input)->sizes;
        for (int i = 0; i < p.spatial; i++)
            sizes[p.first_axis + i] = p.axes[i].count;
    }
}

/* ONNX's own pooling operators. */

static bool is_whole_axis(const pooled_axis *axis)
{
    return axis->kernel == axis->length && tg_sym_is(axis->before, 0) &&
           tg_sym_is(axis->dilation, 1) && tg_sym_is(axis->count, 1);
}

static bool is_global(const pool *p)
{
    for (int i = 0; i < p->spatial; i++)
        if (!is_whole_axis(&p->axes[i]))
            return false;
    return true;
}

static bool has_onnx_layout(const pool *p)
{
    return (p->first_axis == 1 || p->first_axis == 2) &&
           tg_layer_wide_dtype(p->input->dtype) == TG_F32;
}

/* ONNX Runtime wants less padding than kernel, whatever the dilation. */
static bool fits_attributes(const pool *p)
{
    for (int i = 0; i < p->spatial; i++) {
        const pooled_axis *axis = &p->axes[i];
        const tg_sym all[] = {axis->kernel, axis->stride, axis->dilation, axis->before,
                              axis->after};
        for (size_t j = 0; j < TG_COUNT(all); j++)
            if (!all[j] || !tg_sym_is_constant(all[j]))
                return false;
        if (axis->before->hint.i >= axis->kernel->hint.i ||
            axis->after->hint.i >= axis->kernel->hint.i)
            return false;
    }
    return has_onnx_layout(p);
}

static tg_value *batched_input(tg_lower *lower, const pool *p)
{
    tg_value *x = tg_onnx_input(lower, "self");
    return p->first_axis == 1 ? tg_onnx_unsqueeze(lower, x, 0) : x;
}

static void set_unbatched(tg_lower *lower, const pool *p, size_t index, tg_value *y)
{
    tg_onnx_set(lower, index, p->first_axis == 1 ? tg_onnx_squeeze(lower, y, 0) : y);
}

static bool needs_indices(const tg_lower *lower)
{
    return lower->node->result_count > 1 && tg_onnx_is_needed(lower, 1);
}

static tg_sym area_of(tg_context *ctx, const pool *p)
{
    return tg_sym_product(ctx, p->input->sizes + p->first_axis, (size_t)p->spatial);
}

static void emit_pool(tg_lower *lower, const pool *p, const char *op, tg_onnx_attr extra)
{
    int64_t kernel[TG_MAX_SPATIAL], strides[TG_MAX_SPATIAL], dilations[TG_MAX_SPATIAL];
    int64_t pads[2 * TG_MAX_SPATIAL];
    tg_onnx_attr dilated = {0};
    for (int i = 0; i < p->spatial; i++) {
        kernel[i] = p->axes[i].kernel->hint.i;
        strides[i] = p->axes[i].stride->hint.i;
        dilations[i] = p->axes[i].dilation->hint.i;
        pads[i] = p->axes[i].before->hint.i;
        pads[p->spatial + i] = p->axes[i].after->hint.i;
        if (dilations[i] != 1)
            dilated = TG_INTS("dilations", dilations, p->spatial);
    }
    tg_onnx_attrs attrs =
        TG_ATTRS(extra, dilated, TG_INTS("kernel_shape", kernel, p->spatial),
                 TG_INTS("pads", pads, 2 * p->spatial), TG_INTS("strides", strides, p->spatial));
    tg_value *outputs[2] = {0};
    tg_onnx_node_with_outputs(lower, op, attrs, TG_VALUES(batched_input(lower, p)),
                              (tg_dtype[]){p->input->dtype, TG_I64}, outputs,
                              1 + needs_indices(lower));
    set_unbatched(lower, p, 0, outputs[0]);
    if (needs_indices(lower)) /* ONNX counts through the batch and the channels too */
        set_unbatched(lower, p, 1,
                      TG_ONNX(lower, "Mod", outputs[1],
                              tg_onnx_number(lower, area_of(lower->ctx, p), TG_I64)));
}

/* Every other case gathers the windows of one axis at a time. */

/* All are i64 or bool; `start`, `first` and `end` are [count, 1], and the others [count, taps]. */
typedef struct taps {
    tg_value *start;                 /* may be in the padding */
    tg_value *first, *end;           /* the part of the window that is in the input */
    tg_value *is_inside, *positions; /* a tap that is not inside repeats the first */
} taps;

static taps find_taps(tg_lower *lower, const pooled_axis *axis)
{
    tg_context *ctx = lower->ctx;
    tg_sym zero = tg_sym_int(ctx, 0), one = tg_sym_int(ctx, 1), width = axis->kernel;
    taps t = {0};
    if (axis->kernel) {
        tg_value *span =
            tg_onnx_number(lower, tg_layer_span(ctx, axis->kernel, axis->dilation), TG_I64);
        t.start = tg_onnx_steps(lower, tg_sym_neg(ctx, axis->before), axis->stride, axis->count);
        t.start = tg_onnx_column(lower, t.start, 1);
        tg_value *phase =
            TG_ONNX(lower, "Mod", t.start, tg_onnx_number(lower, axis->dilation, TG_I64));
        t.first = TG_ONNX(lower, "Max", t.start, phase);
        t.end = TG_ONNX(lower, "Min", TG_ONNX(lower, "Add", t.start, span),
                        tg_onnx_number(lower, axis->length, TG_I64));
    } else {
        tg_value *count = tg_onnx_number(lower, axis->count, TG_I64);
        tg_sym rounded_up = tg_sym_sub(ctx, tg_sym_add(ctx, axis->length, axis->count), one);
        tg_value *low = tg_onnx_steps(lower, zero, axis->length, axis->count);
        tg_value *high = tg_onnx_steps(lower, rounded_up, axis->length, axis->count);
        t.start = t.first = tg_onnx_column(lower, TG_ONNX(lower, "Div", low, count), 1);
        t.end = tg_onnx_column(lower, TG_ONNX(lower, "Div", high, count), 1);
        width = tg_sym_add(ctx, tg_sym_ceil_div(ctx, axis->length, axis->count), one);
    }
    tg_value *at =
        TG_ONNX(lower, "Add", t.first, tg_onnx_steps(lower, zero, axis->dilation, width));
    t.is_inside = TG_ONNX(lower, "Less", at, t.end);
    t.positions = TG_ONNX(lower, "Where", t.is_inside, at, t.first);
    return t;
}

static bool is_untouched(const pooled_axis *axis)
{
    return axis->kernel && tg_sym_is(axis->kernel, 1) && axis->count == axis->length &&
           tg_sym_is(axis->stride, 1);
}

static void decline_if_empty(tg_lower *lower, const pool *p)
{
    for (int i = 0; i < p->spatial; i++)
        if (tg_sym_is(p->axes[i].count, 0))
            tg_onnx_decline(lower, "an output size of 0");
}

static tg_value *all_positions(tg_lower *lower, const pool *p)
{
    tg_value *flat = tg_onnx_iota(lower, area_of(lower->ctx, p));
    tg_value *plane =
        tg_onnx_reshape(lower, flat, p->input->sizes + p->first_axis, (size_t)p->spatial);
    return tg_onnx_expand(lower, plane, p->input->sizes, (size_t)p->input->rank);
}

/* The last axis goes first, so that a tie falls to the earliest element as in PyTorch. */
static void gather_maxima(tg_lower *lower, const pool *p)
{
    tg_value *y = tg_onnx_input(lower, "self");
    tg_value *indices = needs_indices(lower) ? all_positions(lower, p) : NULL;
    for (int i = p->spatial; i-- > 0;) {
        int axis = p->first_axis + i;
        tg_value *positions = find_taps(lower, &p->axes[i]).positions;
        y = tg_onnx_gather(lower, y, axis, positions);
        if (indices) {
            tg_onnx_attrs along = TG_ATTRS(TG_INT("axis", axis + 1));
            tg_value *best = TG_ONNX_WITH(lower, "ArgMax", along, y);
            indices = tg_onnx_gather(lower, indices, axis, positions);
            indices = tg_onnx_squeeze(
                lower, TG_ONNX_WITH(lower, "GatherElements", along, indices, best), axis + 1);
        }
        y = tg_onnx_reduce(lower, "ReduceMax", y, (int64_t[]){axis + 1}, 1, false);
    }
    tg_onnx_return(lower, y);
    if (indices)
        tg_onnx_set(lower, 1, indices);
}

static tg_value *reduce_spatial(tg_lower *lower, const pool *p, const char *op)
{
    int64_t axes[] = {p->first_axis, p->first_axis + 1, p->first_axis + 2};
    return tg_onnx_reduce(lower, op, tg_onnx_input(lower, "self"), axes, (size_t)p->spatial, true);
}

static void onnx_max_pool(tg_lower *lower)
{
    pool p = read_pool(lower->rule);
    decline_if_empty(lower, &p);
    if (is_global(&p) && !needs_indices(lower))
        tg_onnx_return(lower, reduce_spatial(lower, &p, "ReduceMax"));
    else if (fits_attributes(&p))
        emit_pool(lower, &p, "MaxPool", (tg_onnx_attr){0});
    else
        gather_maxima(lower, &p);
}

static bool counts_padding(tg_rule *rule, const pool *p)
{
    bool is_padded = false;
    for (int i = 0; i < p->spatial; i++)
        is_padded |= !tg_sym_is(p->axes[i].before, 0);
    return is_padded && tg_rule_flag(rule, "count_include_pad");
}

/* [count, 1]: what each window's sum is divided by. */
static tg_value *divisors(tg_lower *lower, const pool *p, const pooled_axis *axis, const taps *t)
{
    if (!counts_padding(lower->rule, p))
        return TG_ONNX(lower, "Sub", t->end, t->first);
    tg_sym padded = tg_sym_add(lower->ctx, axis->length, axis->before);
    tg_value *room = TG_ONNX(lower, "Sub", tg_onnx_number(lower, padded, TG_I64), t->start);
    return TG_ONNX(lower, "Min", room, tg_onnx_number(lower, axis->kernel, TG_I64));
}

static tg_value *gather_averages(tg_lower *lower, const pool *p)
{
    tg_dtype dtype = tg_layer_wide_dtype(p->input->dtype);
    bool has_divisor = tg_rule_has(lower->rule, "divisor_override");
    tg_value *y = tg_onnx_input_as(lower, "self", dtype);
    for (int i = 0; i < p->spatial; i++) {
        if (is_untouched(&p->axes[i]))
            continue;
        int axis = p->first_axis + i, trailing = p->spatial - 1 - i;
        taps t = find_taps(lower, &p->axes[i]);
        for (int j = 0; j < trailing; j++)
            t.is_inside = tg_onnx_unsqueeze(lower, t.is_inside, 2);
        y = TG_ONNX(lower, "Where", t.is_inside, tg_onnx_gather(lower, y, axis, t.positions),
                    tg_onnx_scalar(lower, dtype, 0));
        y = tg_onnx_reduce(lower, "ReduceSum", y, (int64_t[]){axis + 1}, 1, false);
        if (has_divisor)
            continue;
        tg_value *by = tg_onnx_squeeze(lower, divisors(lower, p, &p->axes[i], &t), 1);
        y = TG_ONNX(lower, "Div", y,
                    tg_onnx_column(lower, tg_onnx_cast(lower, by, dtype), trailing));
    }
    return has_divisor
               ? TG_ONNX(lower, "Div", y, tg_onnx_input_as(lower, "divisor_override", dtype))
               : y;
}

static void onnx_average_pool(tg_lower *lower)
{
    pool p = read_pool(lower->rule);
    decline_if_empty(lower, &p);
    if (!tg_dtype_is_float(p.input->dtype))
        tg_onnx_decline(lower, "an average of integers");
    bool with_padding = counts_padding(lower->rule, &p);
    bool is_plain = !tg_rule_has(lower->rule, "divisor_override"), is_copy = true;
    for (int i = 0; i < p.spatial; i++) {
        /* What `ceil_mode` adds is never counted, so it cannot be said as padding that is. */
        is_plain &= !with_padding || p.axes[i].after == p.axes[i].before;
        is_copy &= is_untouched(&p.axes[i]);
    }
    if (is_plain && is_global(&p) && has_onnx_layout(&p))
        set_unbatched(lower, &p, 0, TG_ONNX(lower, "GlobalAveragePool", batched_input(lower, &p)));
    else if (is_plain && is_global(&p))
        tg_onnx_return(lower, reduce_spatial(lower, &p, "ReduceMean"));
    else if (is_plain && !is_copy && fits_attributes(&p))
        emit_pool(lower, &p, "AveragePool", TG_INT("count_include_pad", with_padding));
    else
        tg_onnx_return(lower, gather_averages(lower, &p));
}

static void infer_unpool(tg_rule *rule)
{
    int spatial = rule->row->axis_count;
    const tg_type *input = tg_layer_type(rule, "self", spatial, TG_MAX_RANK);
    const tg_sym *lengths = tg_layer_per_axis(rule, "output_size", spatial, 1);
    tg_sym *sizes = tg_rule_result_like(rule, input)->sizes + input->rank - spatial;
    for (int i = 0; i < spatial; i++)
        sizes[i] = lengths[i];
}

static void onnx_unpool(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    const tg_type *input = tg_rule_type(lower->rule, "self"),
                  *result = tg_onnx_result_type(lower, 0);
    size_t spatial = (size_t)lower->row->axis_count, leading = (size_t)input->rank - spatial;
    tg_sym planes = tg_sym_product(ctx, input->sizes, leading);
    tg_sym from[] = {planes, tg_sym_product(ctx, input->sizes + leading, spatial)};
    tg_sym to[] = {planes, tg_sym_product(ctx, result->sizes + leading, spatial)};
    tg_value *y = TG_ONNX_WITH(lower, "ScatterElements", TG_ATTRS(TG_INT("axis", 1)),
                               tg_onnx_full(lower, input->dtype, tg_sym_int(ctx, 0), to, 2),
                               tg_onnx_reshape(lower, tg_onnx_input(lower, "indices"), from, 2),
                               tg_onnx_reshape(lower, tg_onnx_input(lower, "self"), from, 2));
    tg_onnx_return(lower, tg_onnx_reshape(lower, y, result->sizes, (size_t)result->rank));
}

static const tg_op_row rows[] = {
    {"aten::max_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=[0], "
     "int[1] dilation=[1], bool ceil_mode=False) -> Tensor",
     infer_pool, onnx_max_pool, .axis_count = 1},
    {"aten::max_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] "
     "dilation=1, bool ceil_mode=False) -> Tensor",
     infer_pool, onnx_max_pool, .axis_count = 2,
     .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST, tg_require_for_pool}},
    {"aten::max_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] "
     "dilation=1, bool ceil_mode=False) -> Tensor",
     infer_pool, onnx_max_pool, .axis_count = 3},
    {"aten::max_pool1d_with_indices(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] "
     "padding=[0], int[1] dilation=[1], bool ceil_mode=False) -> (Tensor, Tensor)",
     infer_pool, onnx_max_pool, .axis_count = 1},
    {"aten::max_pool2d_with_indices(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] "
     "padding=0, int[2] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
     infer_pool, onnx_max_pool, .axis_count = 2},
    {"aten::max_pool3d_with_indices(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] "
     "padding=0, int[3] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
     infer_pool, onnx_max_pool, .axis_count = 3},
    {"aten::adaptive_max_pool1d(Tensor self, int[1] output_size) -> (Tensor, Tensor)", infer_pool,
     onnx_max_pool, .axis_count = 1},
    {"aten::adaptive_max_pool2d(Tensor self, int[2] output_size) -> (Tensor, Tensor)", infer_pool,
     onnx_max_pool, .axis_count = 2},
    {"aten::adaptive_max_pool3d(Tensor self, int[3] output_size) -> (Tensor, Tensor)", infer_pool,
     onnx_max_pool, .axis_count = 3},
    {"aten::avg_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=[0], bool "
     "ceil_mode=False, bool count_include_pad=True) -> Tensor",
     infer_pool, onnx_average_pool, .axis_count = 1},
    {"aten::avg_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, bool "
     "ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor",
     infer_pool, onnx_average_pool, .axis_count = 2,
     .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST, tg_require_for_pool}},
    {"aten::avg_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, bool "
     "ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor",
     infer_pool, onnx_average_pool, .axis_count = 3},
    {"aten::adaptive_avg_pool1d(Tensor self, int[1] output_size) -> Tensor", infer_pool,
     onnx_average_pool, .axis_count = 1},
    {"aten::adaptive_avg_pool2d(Tensor self, SymInt[2] output_size) -> Tensor", infer_pool,
     onnx_average_pool, .axis_count = 2,
     .signature = {TG_TAKES_FLOATS, TG_GIVES_FIRST, tg_require_for_pool}},
    {"aten::adaptive_avg_pool3d(Tensor self, SymInt[3] output_size) -> Tensor", infer_pool,
     onnx_average_pool, .axis_count = 3},
    {"aten::_adaptive_avg_pool2d(Tensor self, SymInt[2] output_size) -> Tensor", infer_pool,
     onnx_average_pool, .axis_count = 2},
    {"aten::_adaptive_avg_pool3d(Tensor self, SymInt[3] output_size) -> Tensor", infer_pool,
     onnx_average_pool, .axis_count = 3},
    {"aten::max_unpool2d(Tensor self, Tensor indices, SymInt[2] output_size) -> Tensor",
     infer_unpool, onnx_unpool, .axis_count = 2},
    {"aten::max_unpool3d(Tensor self, Tensor indices, SymInt[3] output_size, int[3] stride, int[3] "
     "padding) -> Tensor",
     infer_unpool, onnx_unpool, .axis_count = 3},
};

TG_FAMILY(pooling, "Pooling", rows);
