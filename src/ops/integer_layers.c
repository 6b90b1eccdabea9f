#include "ops/integer_layers.h"

#include <math.h>

static double setting(const tg_node *node, const char *name, double absent)
{
    const tg_arg *given = tg_node_arg(node, name);
    return given ? tg_number_as_double(given->number->hint) : absent;
}

static bool is_any_of(const tg_node *node, const char *const *ops, size_t count)
{
    for (size_t i = 0; node && i < count; i++)
        if (tg_onnx_is(node, ops[i]))
            return true;
    return false;
}

#define IS_ANY_OF(node, ...) is_any_of(node, TG_LIST_OF(const char *, __VA_ARGS__))

static bool is_byte(const tg_value *x)
{
    return x && (x->type.dtype == TG_U8 || x->type.dtype == TG_I8);
}

static tg_value *vector(tg_lower *lower, tg_dtype dtype, const double *elements, size_t count)
{
    return tg_onnx_constant(lower, dtype, (int64_t[]){(int64_t)count}, 1, elements);
}

/* Operands. */

/* The 8-bit integers with one scale that all elements of `x` come from; NULL if there are none. */
static tg_value *activation_integers(const tg_value *x, tg_onnx_grid *grid)
{
    while (IS_ANY_OF(x->node, "MaxPool", "Relu", "Reshape", "Flatten", "Squeeze", "Unsqueeze",
                     "Transpose", "Slice", "Split") &&
           x->type.dtype == TG_F32)
        x = tg_node_input(x->node, 0);
    tg_value *integers = tg_onnx_integers_of(x, grid);
    return is_byte(integers) && grid->scale->type.rank == 0 && x->type.dtype == TG_F32 ? integers
                                                                                       : NULL;
}

/* Those of a weight that has one scale, or one for each index of `axis`. */
static tg_value *weight_integers(const tg_value *weight, int axis, tg_onnx_grid *grid)
{
    tg_value *integers = tg_onnx_integers_of(weight, grid);
    bool fits = is_byte(integers) && !grid->block && weight->type.dtype == TG_F32 &&
                (grid->scale->type.rank == 0 || grid->axis == axis);
    return fits ? integers : NULL;
}

/* Saturation. On x86 without VNNI, kernels add two products of a uint8 and an int8 in 16 bits.
 * That is exact if either factor has only seven bits. Two unsigned ones take another kernel. */

enum { SEVEN_BITS = 127, LARGEST_SAFE_WEIGHT = 64, SIGN_BIT = 128 };

static bool has_seven_bits(const tg_value *integers)
{
    const tg_value *high =
        tg_onnx_is(integers->node, "Clip") ? tg_node_input(integers->node, 2) : NULL;
    return high && high->data && *(const uint8_t *)high->data <= SEVEN_BITS;
}

bool tg_integer_weight_is_large(tg_fixed weight)
{
    const int8_t *elements = weight.data;
    for (size_t i = 0; i < weight.count; i++)
        if (elements[i] > LARGEST_SAFE_WEIGHT || elements[i] < -LARGEST_SAFE_WEIGHT)
            return true;
    return false;
}

static tg_value *as_unsigned(tg_lower *lower, const tg_value *integers, tg_fixed elements)
{
    uint8_t *shifted = TG_COPY(lower->arena, uint8_t, elements.data, elements.count);
    for (size_t i = 0; i < elements.count; i++)
        shifted[i] ^= SIGN_BIT;
    tg_value *result =
        tg_onnx_data(lower, TG_U8, integers->type.sizes, integers->type.rank, shifted);
    result->name = integers->name;
    return result;
}

/* The weights of a converted layer were recorded in the type that suits its kernel's range. */
static bool is_converted_layer(const tg_lower *lower)
{
    const tg_arg *weight = tg_node_arg(lower->node, "weight");
    const tg_node *maker = weight && weight->kind == TG_ARG_VALUE ? weight->value->node : NULL;
    return maker && tg_equal(maker->op->space, "truegraph");
}

tg_value *tg_integer_weight(tg_lower *lower, const tg_value *x, tg_value *weight)
{
    tg_onnx_grid given, grid;
    const tg_value *activations = activation_integers(x, &given);
    const tg_value *integers = tg_onnx_integers_of(weight, &grid);
    bool is_turned =
        integers && tg_onnx_is(integers->node, "Transpose") && integers->type.rank == 2;
    if (is_turned)
        integers = tg_node_input(integers->node, 0);
    if (!activations || activations->type.dtype != TG_U8 || has_seven_bits(activations) ||
        !integers || integers->type.dtype != TG_I8 || grid.block || is_converted_layer(lower))
        return weight;
    tg_fixed elements = tg_onnx_fixed(lower, integers);
    tg_fixed zero_points = tg_onnx_fixed(lower, grid.zero_point);
    if (!elements.data || !zero_points.data || !tg_integer_weight_is_large(elements))
        return weight;
    grid.zero_point = as_unsigned(lower, grid.zero_point, zero_points);
    tg_value *shifted = as_unsigned(lower, integers, elements);
    return tg_onnx_dequantize(
        lower, is_turned ? tg_onnx_move_axis(lower, shifted, 2, 0, 1) : shifted, grid);
}

/* Products. */

/* What was dequantized in float32 and then rounded to bfloat16, which runtimes do not compute in.
 */
static tg_value *before_rounding(tg_value *weight)
{
    tg_value *wide = tg_onnx_is(weight->node, "Cast") ? tg_node_input(weight->node, 0) : NULL;
    bool is_rounded =
        wide && weight->type.dtype == TG_BF16 && tg_onnx_is(wide->node, "DequantizeLinear");
    return is_rounded ? wide : weight;
}

bool tg_is_dequantized(tg_value *weight)
{
    return tg_onnx_is(before_rounding(weight)->node, "DequantizeLinear");
}

/* A parameter of eight bits is a quantized weight. If it were only cast, a runtime would make
 * floats of it once, and keep those. */
static tg_value *in_place_of_cast(tg_lower *lower, tg_value *weight)
{
    tg_value *integers = tg_onnx_is(weight->node, "Cast") ? tg_node_input(weight->node, 0) : NULL;
    tg_dtype dtype = weight->type.dtype;
    if (!is_byte(integers) || integers->type.rank != 2 || !tg_dtype_is_float(dtype) ||
        dtype == TG_F64 || !tg_type_is_static(&integers->type))
        return weight;
    const tg_value *stored =
        tg_onnx_is(integers->node, "Transpose") ? tg_node_input(integers->node, 0) : integers;
    if (stored->origin != TG_ORIGIN_PARAMETER)
        return weight;
    size_t count = (size_t)integers->type.sizes[1]->hint.i;
    double *zeros = TG_ARRAY(lower->arena, double, 2 * count), *ones = zeros + count;
    for (size_t i = 0; i < count; i++)
        ones[i] = 1;
    tg_onnx_grid unit = {vector(lower, TG_F32, ones, count),
                         vector(lower, integers->type.dtype, zeros, count), 1};
    return tg_onnx_dequantize(lower, integers, unit);
}

tg_value *tg_integer_product(tg_lower *lower, tg_value *x, tg_value *weight)
{
    tg_dtype dtype = x->type.dtype;
    weight = tg_integer_weight(lower, x, in_place_of_cast(lower, before_rounding(weight)));
    tg_onnx_grid left, right;
    tg_value *activations = tg_onnx_integers_of(x, &left);
    tg_value *integers = weight_integers(weight, 1, &right);
    bool is_dynamic = is_byte(activations) && left.scale->node && left.scale->type.rank == 0;
    if (!is_dynamic || !integers || integers->type.rank != 2 || dtype != TG_F32) {
        tg_value *y = TG_ONNX(lower, "MatMul", tg_onnx_cast(lower, x, weight->type.dtype), weight);
        return tg_onnx_cast(lower, y, dtype);
    }
    tg_value *sums =
        TG_ONNX(lower, "MatMulInteger", activations, integers, left.zero_point, right.zero_point);
    return TG_ONNX(lower, "Mul", tg_onnx_cast(lower, sums, TG_F32),
                   TG_ONNX(lower, "Mul", left.scale, right.scale));
}

/* ONNX Runtime would make a Gemm in floats of a MatMul and an Add, before it looks for integers. */
tg_value *tg_integer_add_bias(tg_lower *lower, tg_value *y, tg_value *bias)
{
    bool has_integers =
        tg_onnx_is(y->node, "MatMul") && tg_is_dequantized(tg_node_input(y->node, 1));
    return TG_ONNX(lower, has_integers ? "Sum" : "Add", y, bias);
}

/* Layers whose result is quantized. */

/* What follows a layer makes `gain * y + shift` of each channel `y`. */
typedef struct channel_map {
    size_t count;
    int rank; /* of the layer's result, whose axis 1 has the channels */
    double *gain, *shift;
} channel_map;

/* The elements of an operand that has one for each channel, or one for all. */
static tg_fixed per_channel(tg_lower *lower, const channel_map *map, const tg_value *x, int axis)
{
    tg_fixed elements = x && x->type.rank <= map->rank ? tg_onnx_fixed(lower, x) : (tg_fixed){0};
    bool fits =
        elements.data &&
        (elements.count == 1 || (elements.count == map->count && axis >= 0 && axis < x->type.rank &&
                                 tg_sym_is(x->type.sizes[axis], (int64_t)map->count)));
    return fits ? elements : (tg_fixed){0};
}

static bool follow_norm(tg_lower *lower, channel_map *map, const tg_node *norm)
{
    enum { GAIN = 1, OFFSET, MEAN, VARIANCE, COUNT };
    tg_fixed given[COUNT];
    for (size_t i = GAIN; i < COUNT; i++) {
        given[i] = per_channel(lower, map, tg_node_input(norm, i), 0);
        if (!given[i].data)
            return false;
    }
    double epsilon = setting(norm, "epsilon", 1e-5);
    for (size_t i = 0; i < map->count; i++) {
        double factor =
            tg_fixed_element(given[GAIN], i) / sqrt(tg_fixed_element(given[VARIANCE], i) + epsilon);
        map->gain[i] *= factor;
        map->shift[i] = (map->shift[i] - tg_fixed_element(given[MEAN], i)) * factor +
                        tg_fixed_element(given[OFFSET], i);
    }
    return setting(norm, "training_mode", 0) == 0;
}

static bool follow_step(tg_lower *lower, channel_map *map, const tg_node *step)
{
    if (tg_onnx_is(step, "BatchNormalization"))
        return follow_norm(lower, map, step);
    const tg_value *other = tg_node_input(step, 1);
    tg_fixed given = per_channel(lower, map, other, 1 - (map->rank - other->type.rank));
    for (size_t i = 0; given.data && i < map->count; i++) {
        double number = tg_fixed_element(given, i);
        if (IS_ANY_OF(step, "Add", "Sum")) {
            map->shift[i] += number;
            continue;
        }
        double factor = tg_onnx_is(step, "Div") ? 1 / number : number;
        map->gain[i] *= factor;
        map->shift[i] *= factor;
    }
    return given.data != NULL;
}

static const tg_node *layer_before(const tg_value *y)
{
    enum { MOST_STEPS = 8 };
    for (int i = 0;
         i < MOST_STEPS && IS_ANY_OF(y->node, "BatchNormalization", "Div", "Mul", "Add", "Sum");
         i++)
        y = tg_node_input(y->node, 0);
    bool is_product = tg_onnx_is(y->node, "MatMul") && tg_node_input(y->node, 0)->type.rank == 2 &&
                      tg_node_input(y->node, 1)->type.rank == 2;
    return is_product || IS_ANY_OF(y->node, "Conv", "Gemm") ? y->node : NULL;
}

/* Fills in the map from the layer without its bias to `y`. False if the file would not know it. */
static bool follow(tg_lower *lower, channel_map *map, const tg_node *layer, const tg_value *y)
{
    if (y->node != layer)
        return follow(lower, map, layer, tg_node_input(y->node, 0)) &&
               follow_step(lower, map, y->node);
    const tg_value *bias = tg_node_input(layer, 2);
    tg_fixed given =
        bias && bias->type.rank == 1 ? per_channel(lower, map, bias, 0) : (tg_fixed){0};
    for (size_t i = 0; i < map->count; i++) {
        map->gain[i] = 1;
        map->shift[i] = given.data ? tg_fixed_element(given, i) : 0;
    }
    return given.data || !bias;
}

/* Training divides by a norm's factor and then applies the norm, which leaves only rounding. */
static bool has_unit_gain(const channel_map *map)
{
    for (size_t i = 0; i < map->count; i++)
        if (!(fabs(map->gain[i] - 1) < 1e-6))
            return false;
    return true;
}

/* The grid of the weight that has the gains in it. Its scale is NULL if no positive one will do. */
static tg_onnx_grid with_gains(tg_lower *lower, const channel_map *map, tg_onnx_grid grid, int axis)
{
    if (has_unit_gain(map))
        return grid;
    tg_fixed scales = tg_onnx_fixed(lower, grid.scale);
    tg_fixed zero_points = tg_onnx_fixed(lower, grid.zero_point);
    double *scaled = TG_ARRAY(lower->arena, double, 2 * map->count), *zeros = scaled + map->count;
    for (size_t i = 0; i < map->count; i++) {
        scaled[i] = (float)(tg_fixed_element(scales, i) * map->gain[i]);
        zeros[i] = tg_fixed_element(zero_points, i);
        if (!isfinite(scaled[i]) || scaled[i] <= 0)
            return (tg_onnx_grid){0};
    }
    return (tg_onnx_grid){vector(lower, TG_F32, scaled, map->count),
                          vector(lower, zero_points.dtype, zeros, map->count), axis};
}

/* The shifts in units of the products that they are added to. NULL if one is too large. */
static tg_value *integer_bias(tg_lower *lower, const channel_map *map, const tg_value *input_scale,
                              const tg_value *weight_scale)
{
    const double largest = 1 << 30; /* leaves room for the products */
    tg_fixed outer = tg_onnx_fixed(lower, input_scale), own = tg_onnx_fixed(lower, weight_scale);
    size_t count = map->count;
    double *units = TG_ARRAY(lower->arena, double, 3 * count);
    double *integers = units + count, *zeros = integers + count;
    for (size_t i = 0; i < count; i++) {
        units[i] = (float)(tg_fixed_element(outer, 0) * tg_fixed_element(own, i));
        integers[i] = nearbyint(map->shift[i] / units[i]);
        if (!(fabs(integers[i]) < largest))
            return NULL;
    }
    int64_t size = (int64_t)count;
    int rank = weight_scale->type.rank;
    tg_onnx_grid grid = {tg_onnx_constant(lower, TG_F32, &size, rank, units),
                         tg_onnx_constant(lower, TG_I32, &size, rank, zeros)};
    return tg_onnx_dequantize(lower, vector(lower, TG_I32, integers, count), grid);
}

static bool is_constant(tg_onnx_grid grid)
{
    return grid.scale->data && grid.zero_point->data;
}

/* Has a DequantizeLinear make `x` itself, if its elements are on a grid. That changes none. */
static tg_value *dequantized_last(tg_lower *lower, tg_value *x)
{
    tg_onnx_grid grid;
    if (tg_onnx_is(x->node, "DequantizeLinear") || !activation_integers(x, &grid))
        return x;
    return tg_onnx_dequantize(lower, tg_onnx_quantize(lower, x, grid), grid);
}

/* A sum or a product of two tensors, as where a skipped path joins. */
static tg_value *rebuild_join(tg_lower *lower, const tg_node *join)
{
    return tg_onnx_again(lower, join,
                         TG_VALUES(dequantized_last(lower, tg_node_input(join, 0)),
                                   dequantized_last(lower, tg_node_input(join, 1))));
}

static tg_value *rebuild_layer(tg_lower *lower, const tg_node *layer, tg_value *y)
{
    int axis = !tg_onnx_is(layer, "Conv") && setting(layer, "transB", 0) == 0;
    tg_value *x = tg_node_input(layer, 0);
    tg_onnx_grid given, grid;
    tg_value *integers = weight_integers(tg_node_input(layer, 1), axis, &grid);
    if (!integers || !activation_integers(x, &given) || !is_constant(given) || !is_constant(grid) ||
        integers->type.rank < 2 || !tg_type_is_static(&integers->type) ||
        setting(layer, "alpha", 1) != 1 || setting(layer, "beta", 1) != 1)
        return y;
    size_t count = (size_t)integers->type.sizes[axis]->hint.i;
    channel_map map = {count, integers->type.rank, TG_ARRAY(lower->arena, double, count),
                       TG_ARRAY(lower->arena, double, count)};
    if (!follow(lower, &map, layer, y))
        return y;
    grid = with_gains(lower, &map, grid, axis);
    if (!grid.scale)
        return y;
    x = dequantized_last(lower, x);
    bool has_bias = y->node != layer || tg_node_input(layer, 2);
    tg_value *bias = has_bias ? integer_bias(lower, &map, given.scale, grid.scale) : NULL;
    tg_value *weight = tg_onnx_dequantize(lower, integers, grid);
    tg_value *result = bias && tg_onnx_is(layer, "MatMul")
                           ? TG_ONNX(lower, "Gemm", x, weight, bias)
                           : tg_onnx_again(lower, layer, TG_VALUES(x, weight, bias));
    if (bias || !has_bias)
        return result;
    /* Apart from the layer, or ONNX Runtime would itself round it to int32, and overflow. */
    tg_value *shifts = vector(lower, TG_F32, map.shift, count);
    tg_sym *sizes = TG_ARRAY(lower->arena, tg_sym, map.rank);
    for (int i = 0; i < map.rank; i++)
        sizes[i] = tg_sym_int(lower->ctx, i == 1 ? (int64_t)count : 1);
    return TG_ONNX(lower, "Sum", result, tg_onnx_reshape(lower, shifts, sizes, (size_t)map.rank));
}

tg_value *tg_integer_layer(tg_lower *lower, tg_value *y)
{
    const tg_node *activation = IS_ANY_OF(y->node, "Relu", "Clip") ? y->node : NULL;
    tg_value *sums = activation ? tg_node_input(activation, 0) : y;
    if (!sums->node)
        return y;
    const tg_node *layer = layer_before(sums);
    if (!layer && !IS_ANY_OF(sums->node, "Add", "Mul"))
        return y;
    tg_site site = tg_onnx_site(lower);
    tg_onnx_set_site(lower, (layer ? layer : sums->node)->site);
    tg_value *result = layer ? rebuild_layer(lower, layer, sums) : rebuild_join(lower, sums->node);
    if (result != sums && sums->type.rank != TG_RANK_UNKNOWN)
        tg_onnx_declare(lower, result, sums->type.sizes, (size_t)sums->type.rank);
    if (activation) {
        tg_onnx_set_site(lower, activation->site);
        result = tg_onnx_again(
            lower, activation,
            TG_VALUES(result, tg_node_input(activation, 1), tg_node_input(activation, 2)));
    }
    tg_onnx_set_site(lower, site);
    return result;
}

static tg_value *integer_bound(tg_lower *lower, const tg_value *bound, tg_onnx_grid grid)
{
    if (!bound)
        return NULL;
    tg_dtype dtype = grid.zero_point->type.dtype;
    double lowest = dtype == TG_I8 ? INT8_MIN : 0;
    double steps = tg_fixed_element(tg_onnx_fixed(lower, bound), 0) /
                   tg_fixed_element(tg_onnx_fixed(lower, grid.scale), 0);
    double integer = nearbyint(steps) + tg_fixed_element(tg_onnx_fixed(lower, grid.zero_point), 0);
    return tg_onnx_scalar(lower, dtype, fmin(fmax(integer, lowest), lowest + UINT8_MAX));
}

tg_value *tg_integer_activation(tg_lower *lower, const tg_value *y, tg_onnx_grid grid)
{
    if (!IS_ANY_OF(y->node, "Relu", "Clip"))
        return NULL;
    tg_onnx_grid own;
    tg_value *integers = tg_onnx_integers_of(tg_node_input(y->node, 0), &own);
    const tg_value *low = tg_node_input(y->node, 1), *high = tg_node_input(y->node, 2);
    if (!integers || own.scale != grid.scale || own.zero_point != grid.zero_point ||
        grid.scale->type.rank || !is_constant(grid) || (low && !low->data) || (high && !high->data))
        return NULL;
    if (tg_onnx_is(y->node, "Relu"))
        return TG_ONNX(lower, "Clip", integers, grid.zero_point);
    return TG_ONNX(lower, "Clip", integers, integer_bound(lower, low, grid),
                   integer_bound(lower, high, grid));
}
