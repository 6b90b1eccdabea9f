/* A rewrite adds nodes before the one that it is given, and turns that into the last of them. So
 * the node's results, and all their uses, stay as they are. */
#include "onnx/older.h"

#include <string.h>

int tg_onnx_attribute_since(const char *op, const tg_onnx_attr *attribute)
{
    if (tg_starts_with(op, "Scatter") && tg_equal(attribute->name, "reduction"))
        return tg_equal(attribute->s, "max") || tg_equal(attribute->s, "min") ? 18 : 16;
    if (tg_equal(op, "RoiAlign") && tg_equal(attribute->name, "coordinate_transformation_mode"))
        return tg_equal(attribute->s, "half_pixel") ? 16 : 0;
    return tg_equal(attribute->name, "antialias") ? 18 : 0;
}

typedef struct rewriter {
    tg_lower *lower;
    tg_graph *graph;
    tg_region *region;
    tg_node *node;
    tg_map shapes; /* a value to its Shape, in this region */
} rewriter;

typedef struct arg_list {
    const tg_arg *items;
    size_t count;
} arg_list;

#define ARGS(...) ((arg_list){TG_LIST_OF(tg_arg, __VA_ARGS__)})

static tg_arg named(const rewriter *self, const char *name, tg_arg attribute)
{
    attribute.name = tg_intern(self->graph->ctx, name);
    return attribute;
}

static tg_arg int_attribute(const rewriter *self, const char *name, int64_t value)
{
    return named(self, name, tg_arg_number(tg_sym_int(self->graph->ctx, value)));
}

static tg_arg float_attribute(const rewriter *self, const char *name, double value)
{
    return named(self, name, tg_arg_number(tg_sym_float(self->graph->ctx, value)));
}

static tg_arg scalar(const rewriter *self, tg_dtype dtype, double value)
{
    return tg_arg_value(tg_onnx_scalar(self->lower, dtype, value));
}

static tg_arg one_int(const rewriter *self, int64_t value)
{
    return tg_arg_value(TG_ONNX_INTS(self->lower, value));
}

static tg_dtype dtype_of(tg_arg arg)
{
    return arg.value->type.dtype;
}

static int64_t int_or(const tg_node *node, const char *attribute, int64_t absent)
{
    const tg_arg *found = tg_node_arg(node, attribute);
    return found ? found->number->hint.i : absent;
}

static tg_arg add_node(rewriter *self, const char *op, tg_dtype dtype, arg_list args)
{
    tg_graph *graph = self->graph;
    const tg_op *foreign = tg_op_foreign(graph->ctx, "onnx", op);
    tg_node *node = tg_node_new(graph, foreign, args.items, args.count, self->node->site);
    if (self->node->name && tg_starts_with(self->node->name, "truegraph_guard"))
        node->name = tg_format(graph->arena, "truegraph_guard/%s", op);
    TG_PUSH(graph->arena, &self->region->nodes, node);
    tg_type type = tg_tensor_type(dtype, TG_RANK_UNKNOWN, NULL);
    return tg_arg_value(tg_node_add_result(graph, node, type));
}

static void turn_into(const rewriter *self, const char *op, arg_list args)
{
    self->node->op = tg_op_foreign(self->graph->ctx, "onnx", op);
    self->node->args = TG_COPY(self->graph->arena, tg_arg, args.items, args.count);
    self->node->arg_count = args.count;
}

static void remove_attribute(tg_node *node, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < node->arg_count; i++)
        if (!node->args[i].name || !tg_equal(node->args[i].name, name))
            node->args[kept++] = node->args[i];
    node->arg_count = kept;
}

static tg_arg cast_to(const rewriter *self, tg_dtype dtype)
{
    return int_attribute(self, "to", tg_dtype_about(dtype)->onnx);
}

static tg_arg cast(rewriter *self, tg_arg x, tg_dtype dtype)
{
    return dtype_of(x) == dtype ? x : add_node(self, "Cast", dtype, ARGS(x, cast_to(self, dtype)));
}

static tg_arg shape_of(rewriter *self, tg_arg x)
{
    tg_value *shape = tg_map_get(&self->shapes, x.value);
    if (!shape) {
        shape = add_node(self, "Shape", TG_I64, ARGS(x)).value;
        tg_map_put(self->lower->arena, &self->shapes, x.value, shape);
    }
    return tg_arg_value(shape);
}

/* The rewrites. */

static void axes_as_attribute(rewriter *self)
{
    tg_node *node = self->node;
    if (tg_node_input_count(node) < 2)
        return;
    const tg_value *axes = node->args[1].value;
    if (!tg_onnx_is_literal(axes))
        tg_fail_at(self->graph->ctx, node, TG_UNSUPPORTED,
                   "cannot export to ONNX: axes that are computed need opset 18 or later");
    size_t count = axes->data_size / sizeof(int64_t);
    node->args[1] = named(self, "axes", tg_arg_ints(self->graph, axes->data, count));
}

/* Without it, the parts are equal, and as many as the outputs. */
static void split_without_count(rewriter *self)
{
    remove_attribute(self->node, "num_outputs");
}

/* The axes that are resized are the last ones. */
static void resize_all_axes(rewriter *self)
{
    enum { SIZES = 3 };
    tg_node *node = self->node;
    const tg_arg *axes = tg_node_arg(node, "axes");
    if (!axes)
        return;
    tg_arg end = one_int(self, axes->items[0].number->hint.i);
    tg_arg kept =
        add_node(self, "Slice", TG_I64, ARGS(shape_of(self, node->args[0]), one_int(self, 0), end));
    node->args[SIZES] = add_node(self, "Concat", TG_I64,
                                 ARGS(kept, node->args[SIZES], int_attribute(self, "axis", 0)));
    remove_attribute(node, "axes");
}

/* In the form that runtimes recognize and fuse. Its axis counts from the end. */
static void layer_norm_in_steps(rewriter *self)
{
    const tg_node *node = self->node;
    int64_t axes[TG_MAX_RANK];
    size_t count = 0;
    for (int64_t axis = int_or(node, "axis", -1); axis < 0; axis++)
        axes[count++] = axis;
    tg_arg over = named(self, "axes", tg_arg_ints(self->graph, axes, count));
    tg_dtype dtype = dtype_of(node->args[0]), wide = dtype == TG_F16 ? TG_F32 : dtype;
    tg_arg epsilon = scalar(self, wide, tg_node_arg(node, "epsilon")->number->hint.f);

    tg_arg x = cast(self, node->args[0], wide);
    tg_arg mean = add_node(self, "ReduceMean", wide, ARGS(x, over));
    tg_arg centered = add_node(self, "Sub", wide, ARGS(x, mean));
    /* ONNX Runtime would fuse a cast from bfloat16 in too, and then have no kernel. */
    const tg_node *source = x.value->node;
    bool is_fused = !tg_onnx_is(source, "Cast") || dtype_of(source->args[0]) != TG_BF16;
    tg_arg squares = is_fused ? add_node(self, "Pow", wide, ARGS(centered, scalar(self, wide, 2)))
                              : add_node(self, "Mul", wide, ARGS(centered, centered));
    tg_arg variance = add_node(self, "ReduceMean", wide, ARGS(squares, over));
    variance = add_node(self, "Add", wide, ARGS(variance, epsilon));
    tg_arg deviation = add_node(self, "Sqrt", wide, ARGS(variance));
    tg_arg y = cast(self, add_node(self, "Div", wide, ARGS(centered, deviation)), dtype);
    if (tg_node_input_count(node) == 2) {
        turn_into(self, "Mul", ARGS(y, node->args[1]));
        return;
    }
    y = add_node(self, "Mul", dtype, ARGS(y, node->args[1]));
    turn_into(self, "Add", ARGS(y, node->args[2]));
}

/* It then does as "output_half_pixel" says. */
static void roi_align_without_mode(rewriter *self)
{
    remove_attribute(self->node, "coordinate_transformation_mode");
}

static void slice_of_shape(rewriter *self)
{
    const tg_node *node = self->node;
    if (node->arg_count == 1)
        return;
    tg_arg start = one_int(self, int_or(node, "start", 0));
    tg_arg end = one_int(self, int_or(node, "end", INT64_MAX));
    turn_into(self, "Slice", ARGS(shape_of(self, node->args[0]), start, end));
}

static void hard_swish_as_product(rewriter *self)
{
    tg_arg x = self->node->args[0];
    tg_arg gate = add_node(
        self, "HardSigmoid", dtype_of(x),
        ARGS(x, float_attribute(self, "alpha", 1.0 / 6), float_attribute(self, "beta", 0.5)));
    turn_into(self, "Mul", ARGS(x, gate));
}

/* 0, 1, ... along an axis of `x`. */
static tg_arg places_along(rewriter *self, tg_arg x, int axis)
{
    tg_arg count =
        add_node(self, "Gather", TG_I64, ARGS(shape_of(self, x), scalar(self, TG_I64, axis)));
    return add_node(self, "Range", TG_I64,
                    ARGS(scalar(self, TG_I64, 0), count, scalar(self, TG_I64, 1)));
}

static void triangle_by_mask(rewriter *self)
{
    const tg_node *node = self->node;
    tg_arg x = node->args[0];
    tg_arg rows = places_along(self, x, -2);
    if (tg_node_input_count(node) == 2)
        rows = add_node(self, "Add", TG_I64, ARGS(rows, node->args[1]));
    rows = add_node(self, "Unsqueeze", TG_I64, ARGS(rows, one_int(self, 1)));
    const char *test = int_or(node, "upper", 1) ? "GreaterOrEqual" : "LessOrEqual";
    tg_arg is_kept = add_node(self, test, TG_BOOL, ARGS(places_along(self, x, -1), rows));
    if (dtype_of(x) == TG_BOOL)
        turn_into(self, "And", ARGS(is_kept, x));
    else
        turn_into(self, "Where", ARGS(is_kept, x, scalar(self, dtype_of(x), 0)));
}

static bool may_be_zero(tg_sym size)
{
    return !size || size->range.low < 1;
}

/* Before `allowzero`, a 0 in the shape stands for the operand's size on that axis. Where the two
 * may differ, the operand is first made to have a 0 wherever the shape has. */
static void reshape_without_allowzero(rewriter *self)
{
    tg_node *node = self->node;
    const tg_type *from = &node->args[0].value->type, *to = &node->results[0]->type;
    bool is_ambiguous = false;
    for (int axis = 0; axis < to->rank && int_or(node, "allowzero", 0); axis++)
        is_ambiguous |= may_be_zero(to->sizes[axis]) && (axis >= from->rank || !to->sizes[axis] ||
                                                         to->sizes[axis] != from->sizes[axis]);
    remove_attribute(node, "allowzero");
    if (!is_ambiguous)
        return;
    tg_arg x = node->args[0], shape = node->args[1];
    tg_dtype dtype = dtype_of(x);
    int64_t column[TG_MAX_RANK];
    for (int axis = 0; axis < to->rank; axis++)
        column[axis] = axis ? 1 : -1;
    x = add_node(self, "Reshape", dtype,
                 ARGS(x, tg_arg_value(tg_onnx_ints(self->lower, column, (size_t)to->rank))));
    /* [count, 1, ...] is cut to nothing on each axis where the result is empty. */
    tg_arg ends = add_node(self, "Sign", TG_I64, ARGS(shape));
    ends = add_node(self, "Mul", TG_I64, ARGS(ends, one_int(self, INT64_MAX)));
    memset(column, 0, sizeof column);
    tg_arg starts = tg_arg_value(tg_onnx_ints(self->lower, column, (size_t)to->rank));
    turn_into(self, "Reshape", ARGS(add_node(self, "Slice", dtype, ARGS(x, starts, ends)), shape));
}

static void relu_of_integers(rewriter *self)
{
    tg_arg x = self->node->args[0];
    if (!tg_dtype_is_float(dtype_of(x)))
        turn_into(self, "Max", ARGS(x, scalar(self, dtype_of(x), 0)));
}

static void sum_halves_as_floats(rewriter *self)
{
    tg_node *node = self->node;
    if (dtype_of(node->args[0]) != TG_F16)
        return;
    node->args[0] = cast(self, node->args[0], TG_F32);
    tg_arg sums = add_node(self, "CumSum", TG_F32, (arg_list){node->args, node->arg_count});
    turn_into(self, "Cast", ARGS(sums, cast_to(self, TG_F16)));
}

static void refuse_bfloat16(rewriter *self)
{
    for (size_t i = 0; i < self->node->result_count; i++)
        if (self->node->results[i]->type.dtype == TG_BF16)
            tg_fail_at(self->graph->ctx, self->node, TG_UNSUPPORTED,
                       "cannot export to ONNX: %s of bfloat16 needs opset 16 or later",
                       self->node->op->base);
}

static const struct older_form {
    const char *op;
    int before; /* the opset from which it is not needed */
    void (*rewrite)(rewriter *self);
} older_forms[] = {
    {"CumSum", 14, sum_halves_as_floats},
    {"HardSwish", 14, hard_swish_as_product},
    {"If", 16, refuse_bfloat16},
    {"LayerNormalization", 17, layer_norm_in_steps},
    {"Loop", 16, refuse_bfloat16},
    {"ReduceL1", 18, axes_as_attribute},
    {"ReduceL2", 18, axes_as_attribute},
    {"ReduceLogSum", 18, axes_as_attribute},
    {"ReduceLogSumExp", 18, axes_as_attribute},
    {"ReduceMax", 18, axes_as_attribute},
    {"ReduceMean", 18, axes_as_attribute},
    {"ReduceMin", 18, axes_as_attribute},
    {"ReduceProd", 18, axes_as_attribute},
    {"ReduceSumSquare", 18, axes_as_attribute},
    {"Relu", 14, relu_of_integers},
    {"Reshape", 14, reshape_without_allowzero},
    {"Resize", 18, resize_all_axes},
    {"RoiAlign", 16, roi_align_without_mode},
    {"Scan", 16, refuse_bfloat16},
    {"Shape", 15, slice_of_shape},
    {"Split", 18, split_without_count},
    {"Trilu", 14, triangle_by_mask},
};

static void rewrite_region(tg_lower *lower, tg_graph *graph, tg_region *region)
{
    tg_node_list nodes = tg_region_take_nodes(region, lower->arena);
    rewriter self = {lower, graph, region};
    for (size_t i = 0; i < nodes.count; i++) {
        tg_node *node = self.node = nodes.items[i];
        for (size_t j = 0; j < node->arg_count; j++)
            if (node->args[j].kind == TG_ARG_REGION)
                rewrite_region(lower, graph, node->args[j].region);
        for (size_t j = 0; j < TG_COUNT(older_forms); j++)
            if (lower->opset < older_forms[j].before && tg_onnx_is(node, older_forms[j].op))
                older_forms[j].rewrite(&self);
        TG_PUSH(graph->arena, &region->nodes, node);
    }
}

/* Some constants have become attributes, and others are new. */
static void list_weights(tg_graph *graph, tg_arena *arena)
{
    bool *is_listed = TG_ARRAY(arena, bool, graph->value_count);
    tg_node_list nodes = tg_region_flatten(&graph->body, arena);
    graph->weights.count = 0;
    for (size_t i = 0; i < nodes.count; i++) {
        const tg_node *node = nodes.items[i];
        for (size_t j = 0; j < node->arg_count; j++) {
            tg_value *value = tg_node_input(node, j);
            if (!value || !tg_value_is_weight(value) || is_listed[value->id])
                continue;
            is_listed[value->id] = true;
            TG_PUSH(graph->arena, &graph->weights, value);
        }
    }
}

void tg_onnx_use_older_forms(tg_lower *lower, tg_graph *graph)
{
    enum { LOWERINGS_OPSET = 18 };
    if (lower->opset >= LOWERINGS_OPSET)
        return;
    rewrite_region(lower, graph, &graph->body);
    list_weights(graph, lower->arena);
}
