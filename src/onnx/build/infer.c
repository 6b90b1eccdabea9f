/* The sizes of the values inside a lowering, which no shape rule gives. They let later reshapes
 * take constant shapes, runtimes plan memory, and viewers label every edge. */
#include "onnx/build/state.h"

/* A size is NULL where it is unknown. */
typedef struct inferred {
    tg_sym one;
    int rank;
    tg_sym sizes[2 * TG_MAX_RANK];
} inferred;

/* NULL if there is no such input. */
static const tg_value *input_of(const tg_node *node, size_t index)
{
    bool exists = index < node->arg_count && !node->args[index].name;
    return exists && node->args[index].kind == TG_ARG_VALUE ? node->args[index].value : NULL;
}

static int64_t attribute(const tg_node *node, const char *name, int64_t otherwise)
{
    const tg_arg *given = tg_node_arg(node, name);
    return given ? given->number->hint.i : otherwise;
}

/* -1 if `type` has no such axis. */
static int axis_of(const tg_type *type, int64_t axis)
{
    return axis < -type->rank || axis >= type->rank ? -1 : (int)(axis + type->rank) % type->rank;
}

static void append(inferred *out, const tg_type *type, int start, int end)
{
    for (int axis = start; axis < end; axis++)
        out->sizes[out->rank++] = type->sizes[axis];
}

/* Of all the inputs, each without its `trailing` last axes. */
static bool broadcast(inferred *out, const tg_node *node, int trailing)
{
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_value *input = input_of(node, i);
        if (input && input->type.rank < trailing)
            return false;
        while (input && out->rank < input->type.rank - trailing)
            out->sizes[out->rank++] = out->one;
    }
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_value *input = input_of(node, i);
        int rank = input ? input->type.rank - trailing : 0;
        for (int axis = 0; axis < rank; axis++) {
            tg_sym *size = &out->sizes[out->rank - rank + axis], own = input->type.sizes[axis];
            if (own != out->one && own != *size)
                *size = *size == out->one ? own : NULL;
        }
    }
    return true;
}

static bool multiply(inferred *out, const tg_node *node)
{
    if (!broadcast(out, node, 2))
        return false;
    const tg_type *left = &input_of(node, 0)->type, *right = &input_of(node, 1)->type;
    append(out, left, left->rank - 2, left->rank - 1);
    append(out, right, right->rank - 1, right->rank);
    return true;
}

static bool concatenate(tg_context *ctx, inferred *out, const tg_node *node)
{
    const tg_type *first = &input_of(node, 0)->type;
    int joined = axis_of(first, attribute(node, "axis", 0));
    if (joined < 0)
        return false;
    append(out, first, 0, first->rank);
    for (size_t i = 1; input_of(node, i); i++) {
        const tg_type *part = &input_of(node, i)->type;
        if (part->rank != first->rank)
            return false;
        /* A sum of symbols is for the rule to give: it knows the plainest form. */
        tg_sym total = out->sizes[joined], own = part->sizes[joined];
        bool is_constant = total && own && tg_sym_is_constant(total) && tg_sym_is_constant(own);
        for (int axis = 0; axis < part->rank; axis++)
            if (part->sizes[axis] != first->sizes[axis])
                out->sizes[axis] = NULL;
        out->sizes[joined] = is_constant ? tg_sym_add(ctx, total, own) : NULL;
    }
    return true;
}

static bool gather(inferred *out, const tg_node *node)
{
    const tg_type *data = &input_of(node, 0)->type, *indices = &input_of(node, 1)->type;
    int axis = axis_of(data, attribute(node, "axis", 0));
    if (axis < 0)
        return false;
    append(out, data, 0, axis);
    append(out, indices, 0, indices->rank);
    append(out, data, axis + 1, data->rank);
    return true;
}

static bool reduce(inferred *out, const tg_node *node)
{
    const tg_type *type = &input_of(node, 0)->type;
    const tg_value *axes = input_of(node, 1);
    if (!axes || !tg_onnx_is_literal(axes) || !axes->data_size)
        return false;
    bool is_reduced[TG_MAX_RANK] = {0}, keeps_axes = attribute(node, "keepdims", 1);
    for (size_t i = 0; i < axes->data_size / sizeof(int64_t); i++) {
        int axis = axis_of(type, ((const int64_t *)axes->data)[i]);
        if (axis < 0)
            return false;
        is_reduced[axis] = true;
    }
    for (int axis = 0; axis < type->rank; axis++)
        if (!is_reduced[axis] || keeps_axes)
            out->sizes[out->rank++] = is_reduced[axis] ? out->one : type->sizes[axis];
    return true;
}

static bool infer(tg_context *ctx, inferred *out, tg_onnx_sizing sizing, const tg_node *node)
{
    if (sizing == TG_SIZES_FIRST || sizing == TG_SIZES_SECOND) {
        const tg_type *type = &input_of(node, sizing == TG_SIZES_SECOND)->type;
        append(out, type, 0, type->rank);
        return type->rank != TG_RANK_UNKNOWN;
    }
    for (size_t i = 0; i < node->arg_count; i++)
        if (input_of(node, i) && input_of(node, i)->type.rank == TG_RANK_UNKNOWN)
            return false;
    switch (sizing) {
    case TG_SIZES_MATMUL:
        return multiply(out, node);
    case TG_SIZES_CONCAT:
        return concatenate(ctx, out, node);
    case TG_SIZES_GATHER:
        return gather(out, node);
    case TG_SIZES_REDUCE:
        return reduce(out, node);
    default:
        return broadcast(out, node, 0);
    }
}

void tg_onnx_infer(tg_lower *lower, tg_onnx_sizing sizing, const tg_node *node)
{
    if (sizing == TG_SIZES_UNKNOWN || !input_of(node, 0))
        return;
    inferred out;
    out.one = tg_sym_int(lower->ctx, 1);
    out.rank = 0;
    if (infer(lower->ctx, &out, sizing, node))
        tg_onnx_declare(lower, node->results[0], out.sizes, (size_t)out.rank);
}
