#include "ops/reduction.h"

tg_reduction tg_reduction_of(tg_rule *rule)
{
    tg_reduction reduction = {.keeps_axes = tg_rule_flag(rule, "keepdim")};
    for (size_t i = 0; i < rule->node->arg_count; i++)
        if (rule->node->args[i].kind == TG_ARG_VALUE)
            tg_rule_broadcast(rule, &reduction.source, tg_rule_type_of(rule, &rule->node->args[i]));
    tg_ints dims = tg_rule_ints(rule, "dim");
    for (size_t i = 0; i < dims.count; i++)
        reduction.is_reduced[tg_rule_wrap(rule, dims.items[i], reduction.source.rank)] = true;
    for (int axis = 0; dims.count == 0 && axis < reduction.source.rank; axis++)
        reduction.is_reduced[axis] = true;
    return reduction;
}

tg_sym tg_reduction_count(tg_context *ctx, const tg_reduction *reduction)
{
    tg_sym count = tg_sym_int(ctx, 1);
    for (int axis = 0; axis < reduction->source.rank; axis++)
        if (reduction->is_reduced[axis])
            count = tg_sym_mul(ctx, count, reduction->source.sizes[axis]);
    return count;
}

static size_t reduced_sizes(tg_context *ctx, const tg_reduction *reduction, tg_sym *sizes)
{
    size_t rank = 0;
    for (int axis = 0; axis < reduction->source.rank; axis++) {
        if (!reduction->is_reduced[axis])
            sizes[rank++] = reduction->source.sizes[axis];
        else if (reduction->keeps_axes)
            sizes[rank++] = tg_sym_int(ctx, 1);
    }
    return rank;
}

void tg_infer_reduced(tg_rule *rule)
{
    tg_reduction reduction = tg_reduction_of(rule);
    tg_sym sizes[TG_MAX_RANK];
    size_t rank = reduced_sizes(rule->ctx, &reduction, sizes);
    for (size_t i = 0; i < rule->node->op->return_count; i++)
        tg_rule_result_sized(rule, sizes, rank);
}

static tg_value *find_position(tg_lower *lower, const char *op, tg_value *x, int64_t axis,
                               bool keeps)
{
    return TG_ONNX_WITH(lower, op, TG_ATTRS(TG_INT("axis", axis), TG_INT("keepdims", keeps)), x);
}

tg_value *tg_reduce(tg_lower *lower, const tg_reduction *reduction, const char *op, tg_value *x)
{
    int64_t axes[TG_MAX_RANK] = {0};
    size_t count = 0;
    int rank = reduction->source.rank;
    /* From the end, which is how ONNX Runtime recognises a norm whatever it knows of the rank. */
    for (int axis = 0; axis < rank; axis++)
        if (reduction->is_reduced[axis])
            axes[count++] = axis - rank;
    if (!tg_starts_with(op, "Arg")) {
        /* ReduceL2 and its kin change even a lone element. */
        return rank ? tg_onnx_reduce(lower, op, x, axes, count, reduction->keeps_axes)
                    : tg_onnx_reduce(lower, op, tg_onnx_unsqueeze(lower, x, 0), axes, 1, false);
    }
    if (count == 1)
        return find_position(lower, op, x, axes[0] + rank, reduction->keeps_axes);
    tg_sym sizes[TG_MAX_RANK], total = tg_reduction_count(lower->ctx, reduction);
    tg_value *position = find_position(lower, op, tg_onnx_reshape(lower, x, &total, 1), 0, false);
    size_t kept = reduced_sizes(lower->ctx, reduction, sizes);
    return kept ? tg_onnx_reshape(lower, position, sizes, kept) : position;
}
