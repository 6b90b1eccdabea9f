#include "passes/functionalize/rewrite.h"

#include <string.h>

#include "ops/table.h"

const tg_op *tg_rewrite_op(const tg_rewrite *rewrite, const char *name)
{
    tg_context *ctx = rewrite->graph->ctx;
    const tg_op *op = tg_op_find(ctx, name);
    if (op)
        return op;
    if (rewrite->host) {
        const char *base = name + strlen("aten.");
        const tg_op **overloads;
        rewrite->host->overloads(rewrite->host, "aten",
                                 tg_intern_bytes(ctx, base, strcspn(base, ".")), rewrite->arena,
                                 &overloads);
    }
    return tg_op_named(ctx, name);
}

tg_value *tg_rewrite_emit(tg_rewrite *rewrite, const char *name, tg_type type, const tg_arg *args,
                          size_t count)
{
    const tg_op *op = tg_rewrite_op(rewrite, name);
    const tg_node *cause = rewrite->cause;
    tg_node *node =
        tg_node_new(rewrite->graph, op, args, count, cause ? cause->site : (tg_site){0});
    node->flags = TG_NODE_SYNTHETIC | (cause ? cause->flags & TG_NODE_BACKWARD : 0);
    tg_value *result = tg_node_add_result(rewrite->graph, node, type);
    if (op->returns[0].is_aliased)
        result->view_of = args[0].value;
    tg_region_append(rewrite->graph, rewrite->region, node);
    return result;
}

tg_arg tg_rewrite_sizes(tg_rewrite *rewrite, const tg_type *type)
{
    return tg_arg_numbers(rewrite->graph, type->sizes, (size_t)type->rank);
}

tg_value *tg_rewrite_reshape(tg_rewrite *rewrite, tg_value *tensor, const tg_type *like)
{
    if (tg_type_same_sizes(&tensor->type, like))
        return tensor;
    return TG_EMIT(rewrite, "aten.reshape.default",
                   tg_tensor_type(tensor->type.dtype, like->rank, like->sizes),
                   tg_arg_value(tensor), tg_rewrite_sizes(rewrite, like));
}

tg_value *tg_rewrite_cast(tg_rewrite *rewrite, tg_value *tensor, tg_dtype dtype)
{
    if (tensor->type.dtype == dtype)
        return tensor;
    return TG_EMIT(rewrite, "aten._to_copy.default",
                   tg_tensor_type(dtype, tensor->type.rank, tensor->type.sizes),
                   tg_arg_value(tensor), tg_arg_dtype(dtype));
}

tg_value *tg_rewrite_packed(tg_rewrite *rewrite, tg_value *tensor)
{
    const char *clone = "aten.clone.default";
    tg_arg contiguous = tg_arg_string(rewrite->graph->ctx, "contiguous_format");
    if (tensor->node && tg_equal(tensor->node->op->name, clone)) {
        const tg_arg *format = tg_node_arg(tensor->node, "memory_format");
        if (format && format->kind == TG_ARG_STRING && tg_equal(format->string, contiguous.string))
            return tensor;
    }
    return TG_EMIT(rewrite, clone, tensor->type, tg_arg_value(tensor), contiguous);
}

void tg_node_stand_for(tg_node *node, const tg_node *like)
{
    node->site = like->site;
    node->flags = like->flags;
    node->name = like->name;
    node->nanoseconds = like->nanoseconds;
}

/* By name; a required argument that `like` calls something else goes by position. */
static const tg_arg *args_for(tg_rewrite *rewrite, const tg_node *like, const tg_op *op,
                              const tg_arg *args)
{
    tg_arg *chosen = TG_ARRAY(rewrite->arena, tg_arg, op->param_count);
    for (size_t i = 0; i < op->param_count; i++) {
        const tg_param *param = &op->params[i];
        int at = tg_op_param(like->op, param->name);
        if (at < 0 && !param->default_text && i < like->arg_count)
            at = (int)i;
        chosen[i] = at >= 0 ? args[at] : tg_arg_default(rewrite->graph, op, param);
    }
    return chosen;
}

tg_node *tg_rewrite_call(tg_rewrite *rewrite, const tg_node *like, const tg_op *op,
                         const tg_arg *args)
{
    tg_node *node = op == like->op
                        ? tg_node_new(rewrite->graph, op, args, like->arg_count, like->site)
                        : tg_node_new(rewrite->graph, op, args_for(rewrite, like, op, args),
                                      op->param_count, like->site);
    tg_node_stand_for(node, like);
    tg_region_append(rewrite->graph, rewrite->region, node);
    return node;
}

/* Reading the same bits as another type works in any layout. */
static bool keeps_width(const tg_node *node, const tg_value *operand)
{
    return node->op->row->recast == TG_RECAST_BITS && node->result_count == 1 &&
           tg_dtype_about(node->results[0]->type.dtype)->bits ==
               tg_dtype_about(operand->type.dtype)->bits;
}

tg_node *tg_rewrite_portable(tg_rewrite *rewrite, const tg_node *like, const tg_arg *args)
{
    const tg_op_row *row = like->op->row;
    if (row && row->portable_form)
        return tg_rewrite_call(rewrite, like, tg_rewrite_op(rewrite, row->portable_form), args);
    if (!row || !(row->traits & TG_TRAIT_NEEDS_PACKED))
        return tg_rewrite_call(rewrite, like, like->op, args);

    tg_arg *packed = TG_COPY(rewrite->arena, tg_arg, args, like->arg_count);
    if (args[0].kind == TG_ARG_VALUE && !keeps_width(like, args[0].value))
        packed[0].value = tg_rewrite_packed(rewrite, args[0].value);
    return tg_rewrite_call(rewrite, like, like->op, packed);
}
