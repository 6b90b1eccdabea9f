/* The shapes of the results of ONNX's common operators. The nodes may be invalid in any way. */
#include <math.h>
#include <string.h>

#include "onnx/infer/rules.h"

static bool mark_axes(tg_sizes axes, int rank, bool *is_marked)
{
    for (int i = 0; i < axes.count; i++) {
        int64_t given;
        int axis = tg_sizes_fixed(axes, i, &given) ? tg_axis_in(given, rank) : -1;
        if (axis < 0 || is_marked[axis])
            return false;
        is_marked[axis] = true;
    }
    return axes.is_known;
}

/* Elementwise operators. */

static tg_sizes same(const tg_inference *self)
{
    return tg_operand_shape(self, 0);
}

/* A name may stand for 1, so only a number outweighs it. */
static tg_sym broadcast_size(const tg_inference *self, tg_sym a, tg_sym b)
{
    if (a == b || (b && tg_sym_is(b, 1)))
        return a;
    if (a && tg_sym_is(a, 1))
        return b;
    if (self->is_conservative)
        return NULL;
    return a && tg_sym_is_constant(a) ? a : b && tg_sym_is_constant(b) ? b : NULL;
}

static tg_sizes broadcast_two(const tg_inference *self, tg_sizes a, tg_sizes b)
{
    tg_sizes longer = a.count >= b.count ? a : b;
    tg_sizes shorter = a.count >= b.count ? b : a;
    for (int i = 1; i <= shorter.count; i++)
        longer.items[longer.count - i] =
            broadcast_size(self, longer.items[longer.count - i], shorter.items[shorter.count - i]);
    return a.is_known && b.is_known ? longer : TG_UNKNOWN_SIZES;
}

static tg_sizes broadcast(const tg_inference *self)
{
    tg_sizes shape = same(self);
    if (tg_node_arg(self->node, "broadcast"))
        return shape; /* before opset 7 */
    for (size_t i = 1, count = tg_input_count(self); i < count; i++)
        shape = broadcast_two(self, shape, tg_operand_shape(self, i));
    return shape;
}

static tg_sizes onto_first(const tg_inference *self)
{
    tg_sizes shape = same(self);
    for (size_t i = 1; self->is_conservative && i < tg_input_count(self); i++) {
        if (self->node->args[i].kind != TG_ARG_NONE)
            shape = broadcast_two(self, shape, tg_operand_shape(self, i));
    }
    return shape;
}

static tg_sizes expand(const tg_inference *self)
{
    return broadcast_two(self, same(self), tg_operand_elements(self, 1));
}

/* Products and windows. */

static tg_sizes matmul(const tg_inference *self)
{
    tg_sizes a = same(self);
    tg_sizes b = tg_operand_shape(self, 1);
    int least_rank = self->is_conservative ? 2 : 1;
    if (a.count < least_rank || b.count < least_rank)
        return TG_UNKNOWN_SIZES;
    tg_sizes shape =
        broadcast_two(self, tg_sizes_part(a, 0, a.count - 2), tg_sizes_part(b, 0, b.count - 2));
    if (a.count > 1)
        shape = tg_sizes_join(self, shape, tg_sizes_part(a, a.count - 2, a.count - 1));
    return b.count > 1 ? tg_sizes_join(self, shape, tg_sizes_part(b, b.count - 1, b.count)) : shape;
}

static tg_sizes gemm(const tg_inference *self)
{
    tg_sizes shape = same(self);
    tg_sizes b = tg_operand_shape(self, 1);
    if (shape.count == 0)
        return TG_UNKNOWN_SIZES;
    tg_sym *last = &shape.items[shape.count - 1];
    if (shape.count > 1 && tg_setting_int(self, "transA", 0))
        last[-1] = *last;
    *last = b.count == 2 ? b.items[tg_setting_int(self, "transB", 0) == 0] : NULL;
    return shape;
}

static bool window_setting(const tg_inference *self, const char *name, int index, int64_t *value)
{
    tg_sizes list;
    return !tg_setting_list(self, name, TG_NO_INPUT, &list) ||
           (tg_sizes_modest(list, index, value) && *value >= 0);
}

/* How many windows fit along spatial axis `index`; or, transposed, how far they reach. */
static tg_sym window_count(const tg_inference *self, tg_sizes image, tg_sizes kernel, int index)
{
    const tg_arg *mode = tg_node_arg(self->node, "auto_pad");
    bool keeps_size = mode && mode->kind == TG_ARG_STRING && tg_starts_with(mode->string, "SAME");
    int64_t size, width, stride = 1, dilation = 1, before = 0, after = 0, extra = 0;
    if (!tg_sizes_modest(image, index, &size) || !tg_sizes_modest(kernel, index, &width) ||
        !window_setting(self, "strides", index, &stride) || stride == 0 ||
        !window_setting(self, "dilations", index, &dilation) ||
        !window_setting(self, "pads", index, &before) ||
        !window_setting(self, "pads", image.count + index, &after) ||
        !window_setting(self, "output_padding", index, &extra) ||
        tg_node_arg(self->node, "output_shape"))
        return NULL;
    int64_t reach = (width - 1) * dilation + 1;
    if (tg_equal(self->node->op->base, "ConvTranspose"))
        return keeps_size ? NULL
                          : tg_size_of(self, (size - 1) * stride + reach + extra - before - after);
    if (keeps_size)
        return tg_size_of(self, (size + stride - 1) / stride);
    int64_t room = size + before + after - reach;
    /* A last, partial window counts only if it begins before the padding at the end. */
    bool has_partial = tg_setting_int(self, "ceil_mode", 0) && room % stride != 0 &&
                       (room / stride + 1) * stride < size + before;
    return room < 0 ? NULL : tg_size_of(self, room / stride + 1 + has_partial);
}

static tg_sizes windows(const tg_inference *self, tg_sizes kernel)
{
    tg_sizes shape = same(self);
    for (int axis = 2; axis < shape.count; axis++)
        shape.items[axis] =
            window_count(self, tg_sizes_part(shape, 2, shape.count), kernel, axis - 2);
    return shape;
}

static tg_sizes pool(const tg_inference *self)
{
    tg_sizes kernel;
    tg_setting_list(self, "kernel_shape", TG_NO_INPUT, &kernel);
    return windows(self, kernel);
}

static tg_sizes convolution(const tg_inference *self)
{
    tg_sizes weight = tg_operand_shape(self, 1);
    tg_sizes shape =
        weight.count > 2 ? windows(self, tg_sizes_part(weight, 2, weight.count)) : TG_UNKNOWN_SIZES;
    if (shape.count < 2)
        return TG_UNKNOWN_SIZES;
    int64_t each, groups = 1;
    shape.items[1] = weight.items[0];
    if (tg_equal(self->node->op->base, "ConvTranspose"))
        shape.items[1] =
            tg_sizes_modest(weight, 1, &each) && window_setting(self, "group", 0, &groups)
                ? tg_size_of(self, each * groups)
                : NULL;
    return shape;
}

static tg_sizes global_pool(const tg_inference *self)
{
    tg_sizes shape = same(self);
    for (int axis = 2; axis < shape.count; axis++)
        shape.items[axis] = tg_size_of(self, 1);
    return shape;
}

/* Axes that come and go. */

static tg_sizes without_axes(const tg_inference *self, tg_sizes axes, bool keeps_ones)
{
    tg_sizes shape = same(self);
    bool is_marked[TG_MAX_RANK] = {false};
    if (!shape.is_known || !mark_axes(axes, shape.count, is_marked))
        return TG_UNKNOWN_SIZES;
    int count = 0;
    for (int axis = 0; axis < shape.count; axis++) {
        if (!is_marked[axis] || keeps_ones)
            shape.items[count++] = is_marked[axis] ? tg_size_of(self, 1) : shape.items[axis];
    }
    return tg_sizes_part(shape, 0, count);
}

static tg_sizes every_axis(const tg_inference *self, int rank)
{
    tg_sizes axes = tg_sizes_new(self, rank);
    for (int axis = 0; axis < axes.count; axis++)
        axes.items[axis] = tg_size_of(self, axis);
    return axes;
}

static tg_sizes reduce(const tg_inference *self)
{
    tg_sizes axes;
    bool has_no_axes =
        !tg_setting_list(self, "axes", 1, &axes) || (axes.is_known && axes.count == 0);
    if (has_no_axes && self->is_conservative)
        return TG_UNKNOWN_SIZES;
    if (has_no_axes)
        axes = every_axis(self,
                          tg_setting_int(self, "noop_with_empty_axes", 0) ? 0 : same(self).count);
    return without_axes(self, axes, tg_setting_int(self, "keepdims", 1) != 0);
}

static tg_sizes arg_reduce(const tg_inference *self)
{
    return without_axes(self, tg_sizes_one(self, tg_size_of(self, tg_setting_int(self, "axis", 0))),
                        tg_setting_int(self, "keepdims", 1) != 0);
}

static tg_sizes squeeze(const tg_inference *self)
{
    tg_sizes axes;
    tg_setting_list(self, "axes", 1, &axes);
    return axes.count > 0 ? without_axes(self, axes, false) : TG_UNKNOWN_SIZES;
}

static tg_sizes unsqueeze(const tg_inference *self)
{
    tg_sizes axes;
    tg_setting_list(self, "axes", 1, &axes);
    tg_sizes input = same(self);
    tg_sizes shape = tg_sizes_join(self, input, axes);
    bool is_marked[TG_MAX_RANK] = {false};
    if (!shape.is_known || !mark_axes(axes, shape.count, is_marked))
        return TG_UNKNOWN_SIZES;
    for (int axis = 0, next = 0; axis < shape.count; axis++)
        shape.items[axis] = is_marked[axis] ? tg_size_of(self, 1) : input.items[next++];
    return shape;
}

static tg_sizes transpose(const tg_inference *self)
{
    tg_sizes order;
    bool is_given = tg_setting_list(self, "perm", TG_NO_INPUT, &order);
    tg_sizes input = same(self);
    tg_sizes shape = same(self);
    for (int axis = 0; axis < shape.count; axis++) {
        int64_t from = shape.count - 1 - axis;
        if (is_given && (!tg_sizes_fixed(order, axis, &from) || from < 0 || from >= shape.count))
            return TG_UNKNOWN_SIZES;
        shape.items[axis] = input.items[from];
    }
    return shape;
}

/* Multiplies `*product` by the numbers among the sizes, and leaves only the names in the list. */
static bool split_factors(tg_sizes *sizes, int64_t *product)
{
    int count = 0;
    for (int i = 0; i < sizes->count; i++) {
        int64_t factor;
        if (sizes->items[i] && !tg_sym_is_constant(sizes->items[i]))
            sizes->items[count++] = sizes->items[i];
        else if (tg_sizes_fixed(*sizes, i, &factor) && factor > 0 && *product <= INT64_MAX / factor)
            *product *= factor;
        else
            return false;
    }
    sizes->count = count;
    return sizes->is_known;
}

/* The product of one list by that of another. Spoils both. */
static tg_sym quotient(const tg_inference *self, tg_sizes above, tg_sizes below)
{
    int64_t dividend = 1, divisor = 1;
    if (!split_factors(&above, &dividend) || !split_factors(&below, &divisor))
        return NULL;
    for (int i = 0; i < below.count; i++) {
        int match = 0;
        while (match < above.count && above.items[match] != below.items[i])
            match++;
        if (match == above.count)
            return NULL;
        above.items[match] = above.items[--above.count];
    }
    if (above.count == 0)
        return tg_size_of(self, dividend / divisor);
    return above.count == 1 && dividend == divisor ? above.items[0] : NULL;
}

static tg_sizes reshape(const tg_inference *self)
{
    tg_sizes input = same(self);
    tg_sizes shape;
    tg_setting_list(self, "shape", 1, &shape);
    int rest = -1;
    for (int axis = 0; axis < shape.count; axis++) {
        tg_sym size = shape.items[axis];
        if (size && tg_sym_is(size, 0) && !tg_setting_int(self, "allowzero", 0))
            shape.items[axis] = axis < input.count ? input.items[axis] : NULL;
        rest = size && tg_sym_is(size, -1) ? axis : rest;
    }
    if (rest >= 0)
        shape.items[rest] = quotient(self, input,
                                     tg_sizes_join(self, tg_sizes_part(shape, 0, rest),
                                                   tg_sizes_part(shape, rest + 1, shape.count)));
    return shape;
}

static tg_sizes flatten(const tg_inference *self)
{
    tg_sizes input = same(self);
    int64_t given = tg_setting_int(self, "axis", 1);
    int axis = given == input.count ? input.count : tg_axis_in(given, input.count);
    tg_sizes shape = tg_sizes_new(self, 2);
    if (axis >= 0) {
        shape.items[0] = quotient(self, tg_sizes_part(input, 0, axis), tg_sizes_new(self, 0));
        shape.items[1] =
            quotient(self, tg_sizes_part(input, axis, input.count), tg_sizes_new(self, 0));
    }
    return shape;
}

/* Joining and picking. */

/* Leaves in `shape` only the sizes that every input has. False if their ranks are not all its. */
static bool keep_common_sizes(const tg_inference *self, tg_sizes shape)
{
    for (size_t i = 1, count = tg_input_count(self); i < count; i++) {
        tg_sizes part = tg_operand_shape(self, i);
        if (part.count != shape.count)
            return false;
        for (int axis = 0; axis < shape.count; axis++) {
            if (part.items[axis] != shape.items[axis])
                shape.items[axis] = NULL;
        }
    }
    return true;
}

static tg_sizes concat(const tg_inference *self)
{
    tg_sizes shape = same(self);
    int axis = tg_axis_in(tg_setting_int(self, "axis", 1), shape.count);
    if (axis < 0 || (self->is_conservative && !keep_common_sizes(self, shape)))
        return TG_UNKNOWN_SIZES;
    int64_t total = 0;
    for (size_t i = 0, count = tg_input_count(self); i < count && total >= 0; i++) {
        int64_t size;
        total = tg_sizes_modest(tg_operand_shape(self, i), axis, &size) ? total + size : -1;
    }
    shape.items[axis] = total >= 0 ? tg_size_of(self, total) : NULL;
    return shape;
}

static tg_sizes gather(const tg_inference *self)
{
    tg_sizes input = same(self);
    int axis = tg_axis_in(tg_setting_int(self, "axis", 0), input.count);
    if (axis < 0)
        return TG_UNKNOWN_SIZES;
    return tg_sizes_join(
        self, tg_sizes_join(self, tg_sizes_part(input, 0, axis), tg_operand_shape(self, 1)),
        tg_sizes_part(input, axis + 1, input.count));
}

static tg_sizes same_as_second(const tg_inference *self)
{
    return tg_operand_shape(self, 1);
}

static tg_sizes slice(const tg_inference *self)
{
    tg_sizes shape = same(self);
    tg_sizes axes;
    if (!tg_setting_list(self, "axes", 3, &axes)) {
        tg_setting_list(self, "starts", 1, &axes);
        axes = axes.is_known ? every_axis(self, axes.count) : TG_UNKNOWN_SIZES;
    }
    if (!shape.is_known || !mark_axes(axes, shape.count, (bool[TG_MAX_RANK]){false}))
        return shape.is_known ? tg_sizes_new(self, shape.count) : TG_UNKNOWN_SIZES;
    for (int i = 0; i < axes.count; i++) {
        int axis = tg_axis_in(axes.items[i]->hint.i, shape.count);
        int64_t size;
        tg_span taken;
        if (!tg_sizes_modest(shape, axis, &size) || !tg_slice_span(self, i, size, &taken))
            shape.items[axis] = NULL;
        else
            shape.items[axis] = tg_size_of(
                self, taken.end > taken.begin ? (taken.end - taken.begin - 1) / taken.step + 1 : 0);
    }
    return shape;
}

static tg_sizes pad(const tg_inference *self)
{
    tg_sizes shape = same(self);
    tg_sizes pads, axes;
    tg_setting_list(self, "pads", 1, &pads);
    bool is_plain = pads.count == 2 * shape.count && !tg_setting_list(self, "axes", 3, &axes);
    for (int axis = 0; axis < shape.count; axis++) {
        int64_t size, before, after;
        if (!is_plain || !tg_sizes_modest(pads, axis, &before) ||
            !tg_sizes_modest(pads, shape.count + axis, &after))
            shape.items[axis] = NULL;
        else if (before + after != 0)
            shape.items[axis] = tg_sizes_modest(shape, axis, &size)
                                    ? tg_size_of(self, size + before + after)
                                    : NULL;
    }
    return shape;
}

/* Where runtimes round in different ways, or crop, only the rank is given. */
static tg_sizes resize(const tg_inference *self)
{
    const tg_node *node = self->node;
    tg_sizes shape = same(self);
    const tg_arg *mode = tg_node_arg(node, "coordinate_transformation_mode");
    bool is_plain = !tg_node_arg(node, "axes") && !tg_node_arg(node, "keep_aspect_ratio_policy") &&
                    !(mode && mode->kind == TG_ARG_STRING && strstr(mode->string, "crop"));
    tg_sizes sizes = tg_operand_elements(self, 3);
    if (is_plain && sizes.count > 0)
        return sizes;
    tg_sizes scales = tg_operand_elements(self, tg_input_count(self) == 2 ? 1 : 2);
    for (int axis = 0; axis < shape.count; axis++) {
        tg_sym given = is_plain && axis < scales.count ? scales.items[axis] : NULL;
        double scale = given && tg_sym_is_constant(given) ? tg_number_as_double(given->hint) : 0;
        int64_t size;
        bool is_whole = scale > 1 && scale < 1 << 30 && scale == floor(scale);
        if (scale != 1)
            shape.items[axis] = is_whole && tg_sizes_modest(shape, axis, &size)
                                    ? tg_size_of(self, size * (int64_t)scale)
                                    : NULL;
    }
    return shape;
}

/* Lists that are made from nothing. */

static tg_sizes shape_of_shape(const tg_inference *self)
{
    tg_sizes elements = tg_shape_elements(self);
    return tg_sizes_one(self, elements.is_known ? tg_size_of(self, elements.count) : NULL);
}

static tg_sizes told_shape(const tg_inference *self)
{
    return tg_operand_elements(self, 0);
}

static tg_sizes constant(const tg_inference *self)
{
    const tg_arg *value = self->node->args;
    if (self->node->arg_count != 1 || !value->name)
        return TG_UNKNOWN_SIZES;
    if (value->kind == TG_ARG_LIST)
        return tg_sizes_one(self, tg_size_of(self, (int64_t)value->count));
    const tg_type *type = value->kind == TG_ARG_VALUE ? &value->value->type : NULL;
    tg_sizes shape = tg_sizes_new(self, type ? type->rank : 0);
    for (int axis = 0; type && axis < shape.count; axis++)
        shape.items[axis] = type->sizes[axis];
    return shape;
}

static tg_sizes range(const tg_inference *self)
{
    tg_sizes limit = tg_operand_elements(self, 1);
    int64_t start, step;
    bool counts_up = tg_sizes_fixed(tg_operand_elements(self, 0), 0, &start) && start == 0 &&
                     tg_sizes_fixed(tg_operand_elements(self, 2), 0, &step) && step == 1;
    return tg_sizes_one(self, counts_up && limit.count == 1 ? limit.items[0] : NULL);
}

tg_sizes tg_infer_onnx_shape(const tg_inference *self)
{
    static tg_size_rule *const rules[] = {
        [TG_SIZES_FIRST] = same,
        [TG_SIZES_SECOND] = same_as_second,
        [TG_SIZES_ONTO_FIRST] = onto_first,
        [TG_SIZES_BROADCAST] = broadcast,
        [TG_SIZES_EXPAND] = expand,
        [TG_SIZES_MATMUL] = matmul,
        [TG_SIZES_GEMM] = gemm,
        [TG_SIZES_CONVOLUTION] = convolution,
        [TG_SIZES_POOL] = pool,
        [TG_SIZES_GLOBAL_POOL] = global_pool,
        [TG_SIZES_REDUCE] = reduce,
        [TG_SIZES_ARG_REDUCE] = arg_reduce,
        [TG_SIZES_SQUEEZE] = squeeze,
        [TG_SIZES_UNSQUEEZE] = unsqueeze,
        [TG_SIZES_RESHAPE] = reshape,
        [TG_SIZES_FLATTEN] = flatten,
        [TG_SIZES_TRANSPOSE] = transpose,
        [TG_SIZES_CONCAT] = concat,
        [TG_SIZES_GATHER] = gather,
        [TG_SIZES_SLICE] = slice,
        [TG_SIZES_PAD] = pad,
        [TG_SIZES_RESIZE] = resize,
        [TG_SIZES_SHAPE] = shape_of_shape,
        [TG_SIZES_CONSTANT] = constant,
        [TG_SIZES_GIVEN] = told_shape,
        [TG_SIZES_RANGE] = range,
    };
    return rules[self->op->sizing](self);
}
