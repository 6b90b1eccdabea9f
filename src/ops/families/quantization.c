/* Operators between floats and the integers of a grid: `(integer - zero_point) * scale`. */
#include <math.h>

#include "ir/element.h"
#include "ops/integer_layers.h"
#include "ops/layers.h"

/* A row's variant says which elements share a scale. */
enum { BY_AXIS, BY_TOKEN, BY_GROUP, BY_BLOCK }; /* with no `axis`, the first is all of them */

enum { BLOCKS_OPSET = 21, HALF_SCALES_OPSET = 19 };

typedef struct grid {
    const tg_type *type; /* of the operand */
    const tg_arg *scale, *zero_point;
    tg_sym counts[TG_MAX_RANK]; /* of scales along each axis */
    int varying;                /* how many of those are not 1 */
    int axis;                   /* the one with blocks; else the last whose count is not 1 */
    int64_t block;              /* 0 unless more than one element along `axis`, and not all */
    double low, high;
} grid;

static const tg_arg *either(const tg_node *node, const char *name, const char *other_name)
{
    const tg_arg *arg = tg_node_arg(node, name);
    arg = arg ? arg : tg_node_arg(node, other_name);
    return arg && arg->kind != TG_ARG_NONE ? arg : NULL;
}

static void set_block(tg_lower *lower, grid *g, int axis, tg_sym block)
{
    tg_sym size = g->type->sizes[axis];
    if (block == size)
        return;
    int64_t length = tg_rule_pin(lower->rule, block);
    if (length < 1 || (length > 1 && g->block))
        tg_onnx_decline(lower, "blocks along more than one axis");
    if (length > 1 && tg_sym_is_constant(size) && length >= size->hint.i)
        return;
    g->counts[axis] = tg_sym_floor_div(lower->ctx, size, tg_sym_int(lower->ctx, length));
    g->varying += !tg_sym_is(g->counts[axis], 1);
    g->axis = g->block || tg_sym_is(size, 1) ? g->axis : axis;
    g->block = length > 1 ? length : g->block;
}

static void read_blocks(tg_lower *lower, grid *g)
{
    tg_rule *rule = lower->rule;
    int rank = g->type->rank, variant = lower->row->variant;
    tg_sym one = tg_sym_int(lower->ctx, 1);
    tg_syms blocks = variant == BY_BLOCK ? tg_rule_syms(rule, "block_size") : (tg_syms){0};
    if (variant == BY_BLOCK && blocks.count != (size_t)rank)
        tg_onnx_decline(lower, "a block of another rank than the tensor's");
    int chosen = tg_rule_has(rule, "axis") ? tg_rule_axis(rule, "axis", rank) : -1;
    for (int axis = 0; axis < rank; axis++) {
        g->counts[axis] = one;
        if (variant == BY_BLOCK)
            set_block(lower, g, axis, blocks.items[axis]);
        else if (variant == BY_AXIS ? axis == chosen : axis < rank - 1)
            set_block(lower, g, axis, one);
        else if (variant == BY_GROUP)
            set_block(lower, g, axis, tg_rule_sym(rule, "group_size"));
    }
}

static double lowest_of(tg_dtype dtype)
{
    const tg_dtype_info *about = tg_dtype_about(dtype);
    return about->is_signed ? -ldexp(1, about->bits - 1) : 0;
}

static double highest_of(tg_dtype dtype)
{
    return lowest_of(dtype) + ldexp(1, tg_dtype_about(dtype)->bits) - 1;
}

/* `stored` gives the bounds where the node has no numbers for them. */
static grid read_grid(tg_lower *lower, tg_dtype stored)
{
    tg_rule *rule = lower->rule;
    const tg_node *node = lower->node;
    grid g = {tg_rule_type_of(rule, &node->args[0]), either(node, "scale", "scales"),
              either(node, "zero_point", "zero_points")};
    if (!g.scale)
        tg_onnx_decline(lower, "it has no scale");
    read_blocks(lower, &g);
    const tg_arg *low = tg_node_arg(node, "quant_min"), *high = tg_node_arg(node, "quant_max");
    g.low =
        low && low->kind == TG_ARG_NUMBER ? tg_rule_double(rule, "quant_min") : lowest_of(stored);
    g.high = high && high->kind == TG_ARG_NUMBER ? tg_rule_double(rule, "quant_max")
                                                 : highest_of(stored);
    return g;
}

static bool fits(const grid *g, tg_dtype dtype)
{
    return g->low >= lowest_of(dtype) && g->high <= highest_of(dtype);
}

/* Whether all of them are integers from `low` to `high`. */
static bool are_within(tg_fixed elements, double low, double high)
{
    for (size_t i = 0; i < elements.count; i++) {
        double element = tg_fixed_element(elements, i);
        if (!(element >= low && element <= high) || element != floor(element))
            return false;
    }
    return true;
}

static bool are_of(tg_fixed elements, tg_dtype dtype)
{
    return are_within(elements, lowest_of(dtype), highest_of(dtype));
}

/* Constants. */

static tg_value *named(tg_lower *lower, tg_value *constant, const char *source, const char *suffix)
{
    if (source && !constant->name && tg_type_numel_hint(&constant->type) > 1)
        constant->name = tg_intern(lower->ctx, tg_format(lower->arena, "%s%s", source, suffix));
    return constant;
}

/* A constant of `type` with these elements, or with zeros if there are none. */
static tg_value *converted(tg_lower *lower, tg_fixed elements, tg_type type)
{
    size_t count = (size_t)tg_type_numel_hint(&type);
    if (elements.data && elements.count != count)
        tg_onnx_decline(lower, "%zu scales or zero points, where it needs %zu", elements.count,
                        count);
    bool is_packed = tg_dtype_about(type.dtype)->bits == 4;
    tg_dtype dtype = is_packed ? TG_I8 : type.dtype;
    void *data = tg_alloc(lower->arena, count, (size_t)tg_dtype_about(dtype)->bits / 8);
    for (size_t i = 0; elements.data && i < count; i++)
        tg_element_write(dtype, data, i, tg_element_read(elements.dtype, elements.data, i));
    tg_value *constant = is_packed ? tg_onnx_nibbles(lower, type.dtype, type.sizes, type.rank, data)
                                   : tg_onnx_data(lower, dtype, type.sizes, type.rank, data);
    return named(lower, constant, elements.name, "");
}

/* The scales or the zero points, in this type. */
static tg_value *parameter(tg_lower *lower, const tg_arg *arg, tg_type type)
{
    tg_value *given = tg_onnx_arg(lower, arg, TG_DTYPE_UNKNOWN);
    tg_fixed elements = given ? tg_onnx_fixed(lower, given) : (tg_fixed){0};
    if ((elements.data || !given) && tg_type_is_static(&type))
        return converted(lower, elements, type);
    if (!given)
        return tg_onnx_full(lower, type.dtype, tg_sym_int(lower->ctx, 0), type.sizes,
                            (size_t)type.rank);
    given = tg_onnx_reshape(lower, tg_onnx_cast(lower, given, type.dtype), type.sizes,
                            (size_t)type.rank);
    return tg_onnx_declare(lower, given, type.sizes, (size_t)type.rank);
}

/* ONNX's own operators. */

static tg_fixed fixed_zero_points(tg_lower *lower, const grid *g)
{
    return g->zero_point ? tg_onnx_fixed(lower, tg_onnx_arg(lower, g->zero_point, TG_DTYPE_UNKNOWN))
                         : (tg_fixed){0};
}

static bool has_float_zero_point(const tg_lower *lower, const grid *g)
{
    return g->zero_point && tg_dtype_is_float(tg_rule_type_of(lower->rule, g->zero_point)->dtype);
}

static bool has_whole_blocks(const grid *g)
{
    for (int axis = 0; axis < g->type->rank; axis++)
        if (axis != g->axis && g->counts[axis] != g->type->sizes[axis])
            return false;
    return true;
}

/* Whether QuantizeLinear and DequantizeLinear can say it, with integers of the type `stored`. */
static bool is_standard(tg_lower *lower, const grid *g, tg_dtype stored)
{
    if (g->block ? lower->opset < BLOCKS_OPSET || !has_whole_blocks(g) : g->varying > 1)
        return false;
    tg_fixed zero_points = fixed_zero_points(lower, g);
    if (stored == TG_I32) /* which ONNX allows no other zero point */
        return !g->zero_point || (zero_points.data && are_within(zero_points, 0, 0));
    if (stored != TG_U8 && stored != TG_I8)
        return false;
    return zero_points.data ? are_of(zero_points, stored) : !has_float_zero_point(lower, g);
}

static tg_onnx_grid standard_grid(tg_lower *lower, const grid *g, tg_dtype scales, tg_dtype stored)
{
    tg_type type = g->block ? tg_tensor_type(scales, g->type->rank, g->counts)
                            : tg_tensor_type(scales, g->varying, g->counts + g->axis);
    tg_value *scale = parameter(lower, g->scale, type);
    type.dtype = stored;
    return (tg_onnx_grid){scale, parameter(lower, g->zero_point, type), g->axis, g->block};
}

static tg_value *standard_quantize(tg_lower *lower, const grid *g, tg_onnx_grid scales)
{
    tg_dtype stored = scales.zero_point->type.dtype;
    tg_value *x = tg_onnx_arg(lower, &lower->node->args[0], TG_F32);
    tg_value *integers = tg_integer_activation(lower, x, scales);
    if (!integers)
        integers = tg_onnx_quantize(lower, tg_integer_layer(lower, x), scales);
    if (g->low == lowest_of(stored) && g->high == highest_of(stored))
        return integers;
    /* After the rounding, where it does not come between a layer and its QuantizeLinear. */
    return TG_ONNX(lower, "Clip", integers, tg_onnx_scalar(lower, stored, g->low),
                   tg_onnx_scalar(lower, stored, g->high));
}

/* The 4-bit type for a weight of this grid; unknown if it stays in bytes. */
static tg_dtype packed_dtype(tg_lower *lower, const grid *g)
{
    tg_dtype dtype = g->low < 0 ? TG_I4 : TG_U4;
    if (lower->opset < BLOCKS_OPSET || g->type->rank != 2 || !fits(g, dtype))
        return TG_DTYPE_UNKNOWN;
    tg_fixed zero_points = fixed_zero_points(lower, g);
    bool is_known = zero_points.data ? are_of(zero_points, dtype) : !g->zero_point;
    return is_known ? dtype : TG_DTYPE_UNKNOWN;
}

/* Arithmetic, for what those cannot say. An axis with blocks becomes two. */

static tg_type split_type(tg_lower *lower, const grid *g, const tg_sym *sizes, tg_sym block,
                          tg_dtype dtype)
{
    tg_sym *split = TG_ARRAY(lower->arena, tg_sym, g->type->rank + 1);
    int rank = 0;
    for (int axis = 0; axis < g->type->rank; axis++) {
        bool has_blocks = g->block && axis == g->axis;
        split[rank++] = has_blocks ? g->counts[axis] : sizes[axis];
        if (has_blocks)
            split[rank++] = block;
    }
    if (rank > TG_MAX_RANK)
        tg_onnx_decline(lower, "too many axes");
    return tg_tensor_type(dtype, rank, split);
}

typedef struct operands {
    tg_value *x, *scale, *zero_point;
} operands;

static operands broadcast_operands(tg_lower *lower, const grid *g, tg_dtype dtype)
{
    tg_context *ctx = lower->ctx;
    tg_type whole = split_type(lower, g, g->type->sizes, tg_sym_int(ctx, g->block), dtype);
    tg_type shared = split_type(lower, g, g->counts, tg_sym_int(ctx, 1), dtype);
    tg_value *x = tg_onnx_arg(lower, &lower->node->args[0], dtype);
    return (operands){g->block ? tg_onnx_reshape(lower, x, whole.sizes, (size_t)whole.rank) : x,
                      parameter(lower, g->scale, shared), parameter(lower, g->zero_point, shared)};
}

static tg_value *bound(tg_lower *lower, const char *name, double number, tg_dtype dtype)
{
    const tg_arg *arg = tg_node_arg(lower->node, name);
    return arg && arg->kind == TG_ARG_VALUE ? parameter(lower, arg, tg_tensor_type(dtype, 0, NULL))
                                            : tg_onnx_scalar(lower, dtype, number);
}

static tg_value *round_to_grid(tg_lower *lower, const grid *g, operands given)
{
    tg_dtype dtype = given.x->type.dtype;
    tg_value *steps = TG_ONNX(lower, "Mul", given.x, TG_ONNX(lower, "Reciprocal", given.scale));
    bool shifts_first =
        lower->row->variant == BY_TOKEN || lower->row->variant == BY_GROUP ||
        (has_float_zero_point(lower, g) && tg_equal(lower->node->op->space, "aten"));
    steps = shifts_first ? TG_ONNX(lower, "Round", TG_ONNX(lower, "Add", steps, given.zero_point))
                         : TG_ONNX(lower, "Add", TG_ONNX(lower, "Round", steps), given.zero_point);
    return TG_ONNX(lower, "Clip", steps, bound(lower, "quant_min", g->low, dtype),
                   bound(lower, "quant_max", g->high, dtype));
}

static tg_value *leave_grid(tg_lower *lower, operands given)
{
    return TG_ONNX(lower, "Mul", TG_ONNX(lower, "Sub", given.x, given.zero_point), given.scale);
}

static void return_joined(tg_lower *lower, const grid *g, tg_value *y)
{
    tg_onnx_return(lower,
                   g->block ? tg_onnx_reshape(lower, y, g->type->sizes, (size_t)g->type->rank) : y);
}

/* Lowerings. */

/* ONNX scales in float32. With 16-bit operands, torchao rounds after each step. */
static bool scales_in_float32(const tg_lower *lower, const grid *g)
{
    tg_dtype dtype = g->type->dtype;
    return dtype == TG_F32 || (dtype != TG_F64 && lower->row->variant == BY_AXIS);
}

/* A result that comes from weights alone is itself a weight of the file, however large. */
static bool return_if_fixed(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_fixed known = tg_onnx_fixed_result(lower);
    if (!known.data)
        return false;
    tg_value *constant = tg_onnx_data(lower, known.dtype, result->sizes, result->rank, known.data);
    tg_onnx_return(lower, named(lower, constant, known.name, ".quantized"));
    return true;
}

static void infer_unpacked(tg_rule *rule)
{
    tg_sym *sizes = tg_rule_result_like(rule, tg_layer_type(rule, "packed", 2, 2))->sizes;
    sizes[1] = tg_sym_add(rule->ctx, sizes[1], sizes[1]);
}

static void onnx_unpack(tg_lower *lower)
{
    if (!return_if_fixed(lower))
        tg_onnx_decline(lower, "packed weights that the file would take as an input or compute");
}

static void onnx_quantize(tg_lower *lower)
{
    if (return_if_fixed(lower))
        return;
    const tg_type *result = tg_onnx_result_type(lower, 0);
    grid g = read_grid(lower, result->dtype);
    if (lower->row->variant == BY_BLOCK && !tg_dtype_is_integer(result->dtype))
        tg_onnx_decline(lower, "a result that is no integer");
    const tg_arg *low = tg_node_arg(lower->node, "quant_min");
    if (result->dtype != TG_I32 && scales_in_float32(lower, &g) &&
        !(low && low->kind == TG_ARG_VALUE) && is_standard(lower, &g, result->dtype)) {
        tg_onnx_return(
            lower, standard_quantize(lower, &g, standard_grid(lower, &g, TG_F32, result->dtype)));
        return;
    }
    tg_dtype dtype =
        lower->row->variant == BY_AXIS
            ? tg_layer_wide_dtype(g.type->dtype)
            : tg_dtype_promote(g.type->dtype, tg_rule_type_of(lower->rule, g.scale)->dtype);
    return_joined(lower, &g, round_to_grid(lower, &g, broadcast_operands(lower, &g, dtype)));
}

static void onnx_dequantize(tg_lower *lower)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    tg_dtype stored = tg_rule_type_of(lower->rule, &lower->node->args[0])->dtype;
    grid g = read_grid(lower, stored);
    if (dtype == TG_F64 || !is_standard(lower, &g, stored)) {
        operands given = broadcast_operands(lower, &g, tg_layer_wide_dtype(dtype));
        return_joined(lower, &g, leave_grid(lower, given));
        return;
    }
    tg_value *integers = tg_onnx_arg(lower, &lower->node->args[0], TG_DTYPE_UNKNOWN);
    tg_dtype packed = packed_dtype(lower, &g);
    tg_fixed elements = packed ? tg_onnx_fixed(lower, integers) : (tg_fixed){0};
    if (elements.data && stored != TG_I32 && are_of(elements, packed)) {
        integers = named(lower, tg_onnx_nibbles(lower, packed, g.type->sizes, 2, elements.data),
                         elements.name, "");
        stored = packed;
    }
    bool has_half_scales = dtype == TG_F16 && lower->opset >= HALF_SCALES_OPSET &&
                           tg_rule_type_of(lower->rule, g.scale)->dtype == TG_F16;
    tg_onnx_grid scales = standard_grid(lower, &g, has_half_scales ? TG_F16 : TG_F32, stored);
    tg_onnx_return(lower, tg_onnx_dequantize(lower, integers, scales));
}

/* A matrix may have blocks, or four bits. */
static int best_opset(const tg_node *node)
{
    enum { FOUR_BITS = 15 };
    const tg_arg *x = node->args, *scale = either(node, "scale", "scales");
    if (x->kind != TG_ARG_VALUE || x->value->type.rank != 2 || !tg_type_is_static(&x->value->type))
        return 0;
    const tg_arg *low = tg_node_arg(node, "quant_min"), *high = tg_node_arg(node, "quant_max");
    bool is_small = low && high && low->kind == TG_ARG_NUMBER && high->kind == TG_ARG_NUMBER &&
                    tg_number_as_double(high->number->hint) <=
                        tg_number_as_double(low->number->hint) + FOUR_BITS;
    int64_t count =
        scale && scale->kind == TG_ARG_VALUE ? tg_type_numel_hint(&scale->value->type) : 1;
    bool has_blocks = node->op->row->variant != BY_AXIS && count > x->value->type.sizes[0]->hint.i;
    return is_small || has_blocks ? BLOCKS_OPSET : 0;
}

/* The integers behind a weight that PyTorch has rounded to a grid with constant `scales`. */
static tg_value *recover_integers(tg_lower *lower, const grid *g, tg_fixed rounded,
                                  tg_onnx_grid scales)
{
    tg_fixed steps = tg_onnx_fixed(lower, scales.scale);
    tg_fixed zero_points = tg_onnx_fixed(lower, scales.zero_point);
    size_t run = g->varying ? 1 : rounded.count;
    for (int axis = g->axis + 1; g->varying && axis < g->type->rank; axis++)
        run *= (size_t)g->type->sizes[axis]->hint.i;
    uint8_t *bytes = TG_ARRAY(lower->arena, uint8_t, rounded.count);
    for (size_t start = 0; start < rounded.count; start += run) {
        size_t channel = start / run % steps.count;
        double step = tg_fixed_element(steps, channel),
               zero_point = tg_fixed_element(zero_points, channel);
        for (size_t i = start; i < start + run; i++) {
            double integer = nearbyint(tg_fixed_element(rounded, i) / step) + zero_point;
            bytes[i] = (uint8_t)(int)fmin(fmax(integer, g->low), g->high);
        }
    }
    tg_value *integers =
        tg_onnx_data(lower, zero_points.dtype, g->type->sizes, g->type->rank, bytes);
    return named(lower, integers, rounded.name, ".quantized");
}

static void onnx_fake_quantize(tg_lower *lower)
{
    grid g = read_grid(lower, TG_I32);
    tg_dtype stored = fits(&g, TG_U8) ? TG_U8 : TG_I8;
    if (g.type->dtype == TG_F64 || !fits(&g, stored) || !is_standard(lower, &g, stored)) {
        operands given = broadcast_operands(lower, &g, tg_layer_wide_dtype(g.type->dtype));
        given.x = round_to_grid(lower, &g, given);
        tg_onnx_return(lower, leave_grid(lower, given));
        return;
    }
    tg_onnx_grid scales = standard_grid(lower, &g, TG_F32, stored);
    tg_fixed rounded = tg_onnx_fixed_result(lower);
    if (!rounded.data || !scales.scale->data || !scales.zero_point->data) {
        tg_value *integers = standard_quantize(lower, &g, scales);
        tg_onnx_return(lower, tg_onnx_dequantize(lower, integers, scales));
        return;
    }
    tg_value *integers = recover_integers(lower, &g, rounded, scales);
    tg_onnx_return(lower, tg_onnx_dequantize(lower, integers, scales));
}

static void infer_two_scalars(tg_rule *rule)
{
    tg_rule_result(rule, 0);
    tg_rule_result(rule, 0);
}

static void infer_grid_of_tensor(tg_rule *rule)
{
    tg_sym one = tg_sym_int(rule->ctx, 1);
    tg_rule_result_sized(rule, &one, 1);
    tg_rule_result_sized(rule, &one, 1);
}

static void infer_grids_of_tokens(tg_rule *rule)
{
    const tg_type *input = tg_layer_type(rule, "input", 1, TG_MAX_RANK);
    for (int i = 0; i < 2; i++)
        tg_rule_result_like(rule, input)->sizes[input->rank - 1] = tg_sym_int(rule->ctx, 1);
}

/* The argument `name`, or that end of the elements of `input`. */
static tg_value *end_of_span(tg_lower *lower, const char *name, const char *reduction)
{
    if (!tg_rule_has(lower->rule, "input"))
        return tg_onnx_input_as(lower, name, TG_F32);
    return TG_ONNX_WITH(lower, reduction, TG_ATTRS(TG_INT("keepdims", 0)),
                        tg_onnx_input_as(lower, "input", TG_F32));
}

/* The grid that spans `low` to `high` and 0, as PyTorch's quantized kernels choose it. */
static void onnx_choose_qparams(tg_lower *lower)
{
    const double smallest_scale = 6.1e-5F, scale_of_zeros = 0.1;
    int64_t first = tg_rule_int(lower->rule, "quant_min");
    int64_t last = tg_rule_int(lower->rule, "quant_max");
    tg_value *zero = tg_onnx_scalar(lower, TG_F32, 0);
    tg_value *low = TG_ONNX(lower, "Min", end_of_span(lower, "low", "ReduceMin"), zero);
    tg_value *high = TG_ONNX(lower, "Max", end_of_span(lower, "high", "ReduceMax"), zero);
    tg_value *span = TG_ONNX(lower, "Sub", high, low), *is_centred = NULL;
    double steps = (double)(last - first);
    tg_value *scale = TG_ONNX(lower, "Div", span, tg_onnx_scalar(lower, TG_F32, steps));
    if (tg_rule_flag(lower->rule, "symmetric")) {
        double above = floor(steps / 2);
        tg_value *wider = TG_ONNX(
            lower, "Max", TG_ONNX(lower, "Div", low, tg_onnx_scalar(lower, TG_F32, -above - 1)),
            TG_ONNX(lower, "Div", high, tg_onnx_scalar(lower, TG_F32, above)));
        is_centred = TG_ONNX(lower, "And", TG_ONNX(lower, "Less", low, zero),
                             TG_ONNX(lower, "Greater", high, zero));
        tg_value *stretch = tg_onnx_scalar(lower, TG_F32, (2 * above + 1) / steps);
        scale = TG_ONNX(lower, "Where", is_centred, TG_ONNX(lower, "Mul", wider, stretch), scale);
    }
    scale = TG_ONNX(lower, "Where", TG_ONNX(lower, "Equal", scale, zero),
                    tg_onnx_scalar(lower, TG_F32, scale_of_zeros), scale);
    /* Both ends give one zero point, unless all is 0. PyTorch then takes the end nearer to 0. */
    bool is_from_low = fabs((double)first) < fabs((double)last);
    tg_value *end = tg_onnx_scalar(lower, TG_F32, (double)(is_from_low ? first : last));
    tg_value *place =
        TG_ONNX(lower, "Sub", end, TG_ONNX(lower, "Div", is_from_low ? low : high, scale));
    if (is_centred)
        place = TG_ONNX(lower, "Where", is_centred,
                        tg_onnx_scalar(lower, TG_F32, (double)(first + last) / 2), place);
    tg_onnx_set(lower, 0,
                TG_ONNX(lower, "Max", scale, tg_onnx_scalar(lower, TG_F32, smallest_scale)));
    tg_onnx_set(lower, 1, TG_ONNX(lower, "Round", place));
}

/* Products of 8-bit matrices. */

static void infer_by_rows(tg_rule *rule)
{
    tg_sym sizes[] = {tg_layer_size(rule, "self", 0), tg_layer_size(rule, "mat2", 0)};
    tg_rule_result_sized(rule, sizes, 2);
}

static int64_t count_by_rows(const tg_node *node)
{
    return tg_layer_times(tg_layer_result_numel(node), tg_layer_size_hint(node, "self", 1));
}

static void onnx_int8_weight_product(tg_lower *lower)
{
    tg_sym rows = tg_layer_size(lower->rule, "mat2", 0);
    tg_onnx_grid scales = {
        parameter(lower, tg_rule_arg(lower->rule, "scales"), tg_tensor_type(TG_F32, 1, &rows)),
        parameter(lower, NULL, tg_tensor_type(TG_I8, 1, &rows))};
    tg_value *weight = tg_onnx_dequantize(lower, tg_onnx_input(lower, "mat2"), scales);
    tg_onnx_return(
        lower, tg_layer_linear(lower, tg_onnx_input_as(lower, "self", TG_F32), 2, weight, NULL));
}

#define QUANTIZE(sharing) tg_infer_like_first, onnx_quantize, .variant = (sharing)
#define DEQUANTIZE(sharing)                                                                        \
    tg_infer_like_first, onnx_dequantize, .variant = (sharing), .traits = TG_TRAIT_DEQUANTIZES,    \
        .best_opset = best_opset
#define FAKE_QUANTIZE tg_infer_like_first, onnx_fake_quantize, .traits = TG_TRAIT_DEQUANTIZES

static const tg_op_row rows[] = {
    /* What stands for the work on quantized tensors, which no graph holds. */
    {"truegraph::quantize(Tensor input, float scale, int zero_point, ScalarType dtype) -> Tensor",
     QUANTIZE(BY_AXIS)},
    {"truegraph::quantize.tensor(Tensor input, Tensor scale, Tensor zero_point, int? axis, "
     "ScalarType dtype) -> Tensor",
     QUANTIZE(BY_AXIS)},
    {"truegraph::dequantize(Tensor input, float scale, int zero_point) -> Tensor",
     DEQUANTIZE(BY_AXIS)},
    {"truegraph::dequantize.tensor(Tensor input, Tensor scale, Tensor zero_point, int? axis) -> "
     "Tensor",
     DEQUANTIZE(BY_AXIS)},
    {"truegraph::dequantize.groups(Tensor input, Tensor scale, int group_size, int quant_min, int "
     "quant_max) -> Tensor",
     DEQUANTIZE(BY_GROUP)},
    {"truegraph::unpack_int4(Tensor packed) -> Tensor", infer_unpacked, onnx_unpack},
    {"truegraph::choose_qparams(Tensor low, Tensor high, int quant_min, int quant_max, bool "
     "symmetric) -> (Tensor, Tensor)",
     tg_infer_pair_like_first, onnx_choose_qparams},
    {"truegraph::choose_qparams.tensor(Tensor input, int quant_min, int quant_max) -> (Tensor, "
     "Tensor)",
     infer_two_scalars, onnx_choose_qparams},

    {"aten::fake_quantize_per_tensor_affine(Tensor self, float scale, int zero_point, int "
     "quant_min, int quant_max) -> Tensor",
     FAKE_QUANTIZE},
    {"aten::fake_quantize_per_tensor_affine.tensor_qparams(Tensor self, Tensor scale, Tensor "
     "zero_point, int quant_min, int quant_max) -> Tensor",
     FAKE_QUANTIZE},
    {"aten::fake_quantize_per_channel_affine(Tensor self, Tensor scale, Tensor zero_point, int "
     "axis, int quant_min, int quant_max) -> Tensor",
     FAKE_QUANTIZE},
    {"aten::_weight_int8pack_mm(Tensor self, Tensor mat2, Tensor scales) -> Tensor", infer_by_rows,
     onnx_int8_weight_product, .multiply_adds = count_by_rows},

    {"quantized_decomposed::quantize_per_tensor(Tensor input, float scale, int zero_point, int "
     "quant_min, int quant_max, ScalarType dtype) -> Tensor",
     QUANTIZE(BY_AXIS)},
    {"quantized_decomposed::quantize_per_tensor.tensor(Tensor input, Tensor scale, Tensor "
     "zero_point, int quant_min, int quant_max, ScalarType dtype) -> Tensor",
     QUANTIZE(BY_AXIS)},
    {"quantized_decomposed::quantize_per_tensor.tensor2(Tensor input, Tensor scale, Tensor "
     "zero_point, Tensor quant_min, Tensor quant_max, ScalarType dtype) -> Tensor",
     QUANTIZE(BY_AXIS)},
    {"quantized_decomposed::quantize_per_channel(Tensor input, Tensor scales, Tensor zero_points, "
     "int axis, int quant_min, int quant_max, ScalarType dtype) -> Tensor",
     QUANTIZE(BY_AXIS)},
    {"quantized_decomposed::quantize_per_token(Tensor input, Tensor scales, Tensor zero_points, "
     "int quant_min, int quant_max, ScalarType dtype) -> Tensor",
     QUANTIZE(BY_TOKEN)},
    {"quantized_decomposed::quantize_per_channel_group(Tensor input, Tensor scales, Tensor "
     "zero_points, int quant_min, int quant_max, ScalarType dtype, int group_size) -> Tensor",
     QUANTIZE(BY_GROUP)},
    {"quantized_decomposed::dequantize_per_tensor(Tensor input, float scale, int zero_point, int "
     "quant_min, int quant_max, ScalarType dtype, *, ScalarType? out_dtype=None) -> Tensor",
     DEQUANTIZE(BY_AXIS)},
    {"quantized_decomposed::dequantize_per_tensor.tensor(Tensor input, Tensor scale, Tensor "
     "zero_point, int quant_min, int quant_max, ScalarType dtype, *, ScalarType? out_dtype=None) "
     "-> Tensor",
     DEQUANTIZE(BY_AXIS)},
    {"quantized_decomposed::dequantize_per_tensor.tensor2(Tensor input, Tensor scale, Tensor "
     "zero_point, Tensor quant_min, Tensor quant_max, ScalarType dtype, *, ScalarType? "
     "out_dtype=None) -> Tensor",
     DEQUANTIZE(BY_AXIS)},
    {"quantized_decomposed::dequantize_per_channel(Tensor input, Tensor scales, Tensor? "
     "zero_points, int axis, int quant_min, int quant_max, ScalarType dtype, *, ScalarType? "
     "out_dtype=None) -> Tensor",
     DEQUANTIZE(BY_AXIS)},
    {"quantized_decomposed::dequantize_per_token(Tensor input, Tensor scales, Tensor zero_points, "
     "int quant_min, int quant_max, ScalarType dtype, ScalarType output_dtype) -> Tensor",
     DEQUANTIZE(BY_TOKEN)},
    {"quantized_decomposed::dequantize_per_channel_group(Tensor input, Tensor scales, Tensor? "
     "zero_points, int quant_min, int quant_max, ScalarType dtype, int group_size, ScalarType "
     "output_dtype) -> Tensor",
     DEQUANTIZE(BY_GROUP)},
    {"quantized_decomposed::fake_quant_per_channel(Tensor input, Tensor scales, Tensor "
     "zero_points, int axis, int quant_min, int quant_max) -> Tensor",
     FAKE_QUANTIZE},

    /* These are decomposed. */
    {"aten::_fake_quantize_learnable_per_tensor_affine(Tensor self, Tensor scale, Tensor "
     "zero_point, int quant_min, int quant_max, float grad_factor=1.) -> Tensor",
     tg_infer_like_first},
    {"aten::_fake_quantize_learnable_per_channel_affine(Tensor self, Tensor scale, Tensor "
     "zero_point, int axis, int quant_min, int quant_max, float grad_factor=1.) -> Tensor",
     tg_infer_like_first},
    {"quantized_decomposed::choose_qparams.tensor(Tensor input, int quant_min, int quant_max, "
     "float eps, ScalarType dtype) -> (Tensor, Tensor)",
     infer_grid_of_tensor},
    {"quantized_decomposed::choose_qparams_symmetric.tensor(Tensor input, int quant_min, int "
     "quant_max, float eps, ScalarType dtype) -> (Tensor, Tensor)",
     infer_grid_of_tensor},
    {"quantized_decomposed::choose_qparams_per_token(Tensor input, ScalarType dtype) -> (Tensor, "
     "Tensor)",
     infer_grids_of_tokens},
    {"quantized_decomposed::choose_qparams_per_token_asymmetric(Tensor input, ScalarType dtype) -> "
     "(Tensor, Tensor)",
     infer_grids_of_tokens},

    {"torchao::quantize_affine(Tensor input, SymInt[] block_size, Tensor scale, Tensor? "
     "zero_point, ScalarType output_dtype, Scalar? quant_min=None, Scalar? quant_max=None) -> "
     "Tensor",
     QUANTIZE(BY_BLOCK)},
    {"torchao::dequantize_affine(Tensor input, SymInt[] block_size, Tensor scale, Tensor? "
     "zero_point, ScalarType input_dtype, Scalar? quant_min=None, Scalar? quant_max=None, "
     "ScalarType output_dtype=6) -> Tensor",
     DEQUANTIZE(BY_BLOCK)},
};

TG_FAMILY(quantization, "Quantization", rows);
