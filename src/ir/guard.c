/* Making guard nodes, and putting them into words. */
#include "ir/graph.h"

static void append_guard(tg_graph *graph, const char *name, const char *schema, const tg_arg *args,
                         size_t count, tg_site site)
{
    const tg_op *op = tg_op_interned(graph->ctx, name);
    if (!op)
        op = tg_op_parse(graph->ctx, schema);
    tg_region_append(graph, graph->current, tg_node_new(graph, op, args, count, site));
}

bool tg_graph_guard(tg_graph *graph, tg_sym condition, tg_site site)
{
    if (tg_sym_is(condition, true) || tg_facts_imply(graph->facts, condition))
        return false;
    tg_arg arg = tg_arg_number(condition);
    append_guard(graph, "truegraph.guard.default", TG_GUARD_SCHEMA, &arg, 1, site);
    return true;
}

void tg_graph_guard_strides(tg_graph *graph, tg_value *input, const tg_sym *strides, tg_site site)
{
    tg_arg args[] = {tg_arg_value(input), tg_arg_numbers(graph, strides, (size_t)input->type.rank)};
    append_guard(graph, "truegraph.guard_strides.default", TG_GUARD_STRIDES_SCHEMA, args,
                 TG_COUNT(args), site);
}

tg_number tg_graph_pin(tg_graph *graph, tg_sym sym, tg_site site)
{
    tg_context *ctx = graph->ctx;
    if (tg_sym_is_constant(sym))
        return sym->hint;
    if (!sym->has_hint)
        tg_fail(ctx, TG_UNSUPPORTED, "`%s` must be a constant at %s, and has no example value",
                tg_sym_text(tg_scratch(ctx), sym), tg_site_text(tg_scratch(ctx), site));
    tg_sym condition = NULL;
    if (sym->kind == TG_NUMBER_BOOL)
        condition = sym->hint.i ? sym : tg_sym_not(ctx, sym);
    else if (sym->kind == TG_NUMBER_FLOAT && sym->hint.f != sym->hint.f)
        condition = tg_sym_ne(ctx, sym, sym);
    else
        condition = tg_sym_eq(ctx, sym, tg_sym_constant(ctx, sym->hint));
    tg_graph_guard(graph, condition, site);
    return sym->hint;
}

const char *tg_guard_text(tg_arena *arena, const tg_node *guard)
{
    if (tg_node_condition(guard))
        return tg_sym_text(arena, tg_node_condition(guard));
    const tg_arg *args = guard->args;
    if (guard->arg_count != 2 || args[0].kind != TG_ARG_VALUE || args[1].kind != TG_ARG_LIST)
        return "?";
    tg_buffer out = {.arena = arena};
    tg_buffer_printf(&out, "%s.stride() == (", args[0].value->name ? args[0].value->name : "?");
    for (size_t i = 0; i < args[1].count; i++) {
        tg_buffer_puts(&out, i > 0 ? ", " : "");
        if (args[1].items[i].kind == TG_ARG_NUMBER)
            tg_sym_print(&out, args[1].items[i].number);
    }
    tg_buffer_puts(&out, args[1].count == 1 ? ",)" : ")");
    return tg_buffer_text(&out);
}
