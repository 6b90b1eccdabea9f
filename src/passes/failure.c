#include "passes/failure.h"

enum { MAX_LISTED_ITEMS = 12 };

static void print_example_type(tg_buffer *out, const tg_type *type)
{
    tg_buffer_printf(out, "%s[", tg_dtype_about(type->dtype)->name);
    for (int axis = 0; axis < type->rank; axis++) {
        tg_buffer_puts(out, axis > 0 ? ", " : "");
        tg_sym_print(out, tg_sym_constant(tg_arena_context(out->arena), type->sizes[axis]->hint));
    }
    tg_buffer_putc(out, ']');
}

static void print_arg(tg_buffer *out, const tg_arg *arg)
{
    if (arg->kind == TG_ARG_VALUE) {
        print_example_type(out, &arg->value->type);
    } else if (arg->kind == TG_ARG_NUMBER) {
        tg_sym_print(out, tg_sym_constant(tg_arena_context(out->arena), arg->number->hint));
    } else if (arg->kind == TG_ARG_STRING) {
        tg_buffer_printf(out, "\"%s\"", arg->string);
    } else if (arg->kind == TG_ARG_DTYPE) {
        tg_buffer_puts(out, tg_dtype_about(arg->dtype)->name);
    } else if (arg->kind == TG_ARG_LIST) {
        tg_buffer_putc(out, '[');
        for (size_t i = 0; i < arg->count && i < MAX_LISTED_ITEMS; i++) {
            tg_buffer_puts(out, i > 0 ? ", " : "");
            print_arg(out, &arg->items[i]);
        }
        tg_buffer_puts(out, arg->count > MAX_LISTED_ITEMS ? ", ...]" : "]");
    } else {
        tg_buffer_puts(out, arg->kind == TG_ARG_NONE ? "None" : "...");
    }
}

/* Operands, and the numbers that can be axes or sizes. */
static bool is_worth_listing(const tg_failure *failure, size_t index)
{
    const tg_arg *arg = &failure->args[index];
    if (!failure->op || arg->kind == TG_ARG_VALUE)
        return true;
    const tg_param *param = &failure->op->params[index];
    return arg->kind != TG_ARG_NONE && (!param->default_text || tg_equal(param->name, "dim"));
}

static void print_args(tg_buffer *out, const tg_failure *failure)
{
    const char *separator = "";
    for (size_t i = 0; i < failure->arg_count; i++) {
        if (!is_worth_listing(failure, i))
            continue;
        const tg_arg *arg = &failure->args[i];
        tg_buffer_puts(out, separator);
        if (arg->name)
            tg_buffer_printf(out, "%s: ", arg->name);
        print_arg(out, arg);
        separator = ", ";
    }
}

const char *tg_failure_text(tg_arena *arena, const tg_failure *failure)
{
    tg_buffer out = {.arena = arena};
    const tg_scope *scope = failure->site.scope;
    if (scope)
        tg_buffer_printf(&out, "in `%s`", scope->path);
    else
        tg_buffer_puts(&out, "in the model itself");
    if (scope && *scope->class_name)
        tg_buffer_printf(&out, " (%s)", scope->class_name);
    if (failure->op) {
        tg_buffer_printf(&out, ", from %s(", failure->op->base);
        print_args(&out, failure);
        tg_buffer_putc(&out, ')');
    } else if (failure->arg_count > 0) {
        tg_buffer_puts(&out, ", which was called with ");
        print_args(&out, failure);
    }
    return tg_printable(arena, tg_buffer_text(&out));
}

typedef struct operands {
    tg_arena *arena;
    TG_VEC(tg_arg) args;
} operands;

static void add_operand(void *state, tg_value *value)
{
    operands *all = state;
    TG_PUSH(all->arena, &all->args, tg_arg_value(value));
}

void tg_graph_end_at_failure(tg_graph *graph, const tg_failure *failure, const char *error,
                             const char *message)
{
    tg_arena *arena = tg_scratch(graph->ctx);
    operands all = {arena};
    for (size_t i = 0; i < failure->arg_count; i++)
        tg_arg_visit(&failure->args[i], &(tg_visitor){add_operand, NULL, &all});
    const tg_op *op =
        tg_op_foreign(graph->ctx, TG_RAISED_SPACE, failure->op ? failure->op->base : error);
    tg_region_append(graph, &graph->body,
                     tg_node_new(graph, op, all.args.items, all.args.count, failure->site));

    const tg_scope *scope = failure->site.scope;
    const char *text = tg_format(arena, "%s %s%s%s", error, tg_failure_text(arena, failure),
                                 *message ? ": " : ".", message);
    tg_graph_add_finding(
        graph, (tg_finding){"raised", scope ? scope->path : "", text, TG_BLOCKER, failure->site});
}
