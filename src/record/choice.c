#include "record/choice.h"

#include "ops/table.h"

const char *tg_memory_format_of(const tg_node *node)
{
    const tg_arg *format = tg_node_arg(node, "memory_format");
    return format && format->kind == TG_ARG_STRING ? format->string : NULL;
}

bool tg_layout_is_asked_for(const tg_node *node)
{
    return tg_memory_format_of(node) && !tg_equal(tg_memory_format_of(node), "preserve_format");
}

bool tg_layout_decides(const tg_node *node)
{
    if (!(node->op->flags & TG_OP_MAY_COPY) || node->result_count != 1 ||
        node->args[0].kind != TG_ARG_VALUE)
        return false;
    tg_sym copy = tg_arg_as_number(tg_node_arg(node, "copy"));
    if (node->results[0]->type.dtype != node->args[0].value->type.dtype ||
        (copy && tg_sym_is(copy, true)))
        return false;
    if (tg_node_arg(node, "memory_format"))
        return tg_layout_is_asked_for(node);
    return !(node->op->traits & TG_TRAIT_VANISHES);
}
