/* Runs one node, and checks what it gives against the graph. */

#include <inttypes.h>

#include "ir/control.h"
#include "ir/wording.h"
#include "passes/replay/internal.h"

static void release_objects(void *state)
{
    tg_frame *frame = state;
    for (uint32_t id = 0; id < frame->object_count; id++)
        if (frame->objects[id])
            frame->host->release(frame->objects[id]);
}

tg_frame *tg_frame_new(const tg_graph *graph, const tg_host *host)
{
    tg_arena *arena = tg_scratch(graph->ctx);
    tg_frame *frame = TG_NEW(arena, tg_frame);
    *frame = (tg_frame){.graph = graph,
                        .host = host,
                        .objects = TG_ARRAY(arena, tg_object *, graph->value_count),
                        .env = {.arena = arena},
                        .object_count = graph->value_count,
                        .arena = arena};
    tg_defer(graph->ctx, release_objects, frame);
    return frame;
}

tg_number tg_frame_number(tg_frame *frame, tg_sym sym, tg_site site)
{
    tg_number number = sym->hint;
    if (!tg_sym_is_constant(sym) && !tg_env_eval(&frame->env, sym, &number))
        tg_fail(frame->graph->ctx, TG_GUARD, "`%s` has no value for these inputs\n  at %s",
                tg_sym_text(frame->env.arena, sym), tg_site_text(frame->env.arena, site));
    return number;
}

static const char *concrete_text(tg_arena *arena, const tg_concrete *actual)
{
    if (actual->kind != TG_TYPE_TENSOR)
        return actual->kind == TG_TYPE_NUMBER ? "a number" : "not a tensor";
    tg_buffer out = {.arena = arena};
    tg_buffer_printf(&out, "%s[", tg_dtype_about(actual->dtype)->name);
    for (int axis = 0; axis < actual->rank; axis++)
        tg_buffer_printf(&out, "%s%" PRId64, axis > 0 ? ", " : "", actual->sizes[axis]);
    tg_buffer_putc(&out, ']');
    return tg_buffer_text(&out);
}

const tg_map *tg_frame_bindings(tg_frame *frame)
{
    if (frame->bindings.count == 0)
        frame->bindings = tg_graph_bindings(frame->graph, frame->arena);
    return &frame->bindings;
}

/* "batch = 3, length = 7" */
static const char *symbol_values(tg_frame *frame, tg_sym sym)
{
    tg_arena *arena = frame->env.arena;
    tg_buffer text = {.arena = arena};
    tg_sym_list symbols = tg_sym_symbols(arena, sym);
    for (size_t i = 0; i < symbols.count; i++) {
        tg_number number;
        if (!tg_env_eval(&frame->env, symbols.items[i], &number))
            continue;
        tg_buffer_printf(&text, "%s%s = ", text.size ? ", " : "",
                         tg_sym_words(arena, tg_frame_bindings(frame), symbols.items[i]));
        tg_sym_print(&text, tg_sym_constant(frame->graph->ctx, number));
    }
    return tg_printable(arena, tg_buffer_text(&text));
}

/* Binds `sym` to `number`, or compares the two. Returns why they do not fit, or NULL. */
static const char *match_number(tg_frame *frame, tg_sym sym, tg_number number)
{
    tg_arena *arena = frame->env.arena;
    if (sym->op == TG_SYM_SYMBOL && !tg_env_is_bound(&frame->env, sym)) {
        if (number.kind == TG_NUMBER_INT && number.i < sym->range.low)
            return tg_format(arena,
                             "`%s` must be at least %" PRId64 ". To allow 0, capture with an "
                             "example in which it is 0",
                             tg_printable(arena, sym->name), sym->range.low);
        tg_env_bind(&frame->env, sym, number);
        return NULL;
    }
    tg_number wanted = sym->hint;
    bool is_known = tg_sym_is_constant(sym) || tg_env_eval(&frame->env, sym, &wanted);
    if (!is_known || wanted.kind == TG_NUMBER_FLOAT || wanted.i == number.i)
        return NULL;
    return tg_sym_is_constant(sym) ? "" : tg_format(arena, "Here %s", symbol_values(frame, sym));
}

/* Returns NULL if the object has the value's type; else a remark, which may be empty. */
static const char *match(tg_frame *frame, const tg_type *type, const tg_concrete *actual)
{
    if (type->kind == TG_TYPE_NONE)
        return NULL; /* nothing reads it */
    if (actual->kind != type->kind)
        return "";
    if (type->kind == TG_TYPE_NUMBER)
        return actual->number.kind == type->number->kind
                   ? match_number(frame, type->number, actual->number)
                   : "";
    if (actual->dtype != type->dtype || actual->rank != type->rank)
        return "";
    const char *misfit = NULL;
    for (int axis = 0; axis < type->rank && !misfit; axis++)
        misfit = match_number(frame, type->sizes[axis],
                              (tg_number){TG_NUMBER_INT, .i = actual->sizes[axis]});
    return misfit;
}

void tg_frame_check(tg_frame *frame, const tg_value *value, const tg_node *node)
{
    tg_context *ctx = frame->graph->ctx;
    tg_arena *arena = frame->env.arena;
    tg_concrete actual;
    frame->host->describe(frame->host, frame->objects[value->id], &actual);
    const char *remark = match(frame, &value->type, &actual);
    if (!remark)
        return;
    const char *found = concrete_text(arena, &actual);
    const char *wanted = tg_printable(arena, tg_type_text(arena, &value->type));
    if (node)
        tg_fail_at(ctx, node, TG_GUARD, "%s is %s, but the graph holds for %s. %s",
                   value->node ? "a result" : "a carried value", found, wanted, remark);
    bool is_input = value->origin == TG_ORIGIN_INPUT;
    if (!*remark)
        remark = is_input ? "Only the axes that `dynamic` named at capture may differ"
                          : "It has changed since the capture; capture again";
    tg_fail(ctx, TG_GUARD, "the %s `%s` is %s, but the graph takes %s. %s.",
            is_input ? "input" : "weight", tg_printable(arena, value->name ? value->name : "?"),
            found, wanted, remark);
}

static void fetch(void *state, tg_value *value)
{
    tg_frame *frame = state;
    if (frame->objects[value->id] || value->node || value->origin == TG_ORIGIN_INPUT)
        return;
    frame->objects[value->id] = frame->host->weight(frame->host, value);
    tg_frame_check(frame, value, NULL);
}

void tg_frame_fetch(tg_frame *frame, const tg_arg *arg)
{
    tg_arg_visit(arg, &(tg_visitor){fetch, NULL, frame});
}

static void check_condition(tg_frame *frame, const tg_node *guard)
{
    tg_sym condition = tg_node_condition(guard);
    if (tg_frame_number(frame, condition, guard->site).i)
        return;
    tg_arena *arena = frame->env.arena;
    tg_fail(frame->graph->ctx, TG_GUARD,
            "the graph holds only where `%s`, but here %s\n  at %s\nThe model may take another "
            "path for these inputs; capture it again with them.",
            tg_printable(arena, tg_guard_words(arena, tg_frame_bindings(frame), guard)),
            symbol_values(frame, condition), tg_site_text(arena, guard->site));
}

static void check_strides(tg_frame *frame, const tg_node *guard)
{
    tg_object *input = frame->objects[guard->args[0].value->id];
    const tg_arg *wanted = &guard->args[1];
    tg_concrete actual;
    int64_t strides[TG_MAX_RANK];
    frame->host->describe(frame->host, input, &actual);
    frame->host->strides(frame->host, input, strides);
    for (int axis = 0; axis < actual.rank; axis++)
        if (actual.sizes[axis] == 0)
            return;
    tg_arena *arena = frame->env.arena;
    for (int axis = 0; axis < actual.rank && (size_t)axis < wanted->count; axis++)
        if (actual.sizes[axis] > 1 &&
            strides[axis] != tg_frame_number(frame, wanted->items[axis].number, guard->site).i)
            tg_fail(frame->graph->ctx, TG_GUARD,
                    "the graph holds only where `%s`, but axis %d has stride %" PRId64
                    "\n  at %s\nThat line depends on the layout in memory; pass the input laid "
                    "out as in the example.",
                    tg_printable(arena, tg_guard_text(arena, guard)), axis, strides[axis],
                    tg_site_text(arena, guard->site));
}

void tg_frame_call(tg_frame *frame, const tg_node *node,
                   void (*call)(const tg_host *host, tg_frame *frame, const tg_node *node))
{
    tg_node_visit(node, &(tg_visitor){fetch, NULL, frame});
    call(frame->host, frame, node);
    for (size_t i = 0; i < node->result_count; i++)
        tg_frame_check(frame, node->results[i], node);
}

void tg_frame_run(tg_frame *frame, const tg_node *node)
{
    if (tg_node_is_control(node)) {
        tg_replay_control(frame, node);
    } else if (tg_node_condition(node)) {
        check_condition(frame, node);
    } else if (tg_node_is_guard(node)) {
        tg_frame_fetch(frame, &node->args[0]);
        check_strides(frame, node);
    } else {
        tg_frame_call(frame, node, frame->host->run);
    }
}

void tg_replay(tg_frame *frame)
{
    const tg_region *body = &frame->graph->body;
    frame->is_functional = !tg_region_writes(body);
    for (size_t i = 0; i < body->inputs.count; i++)
        tg_frame_check(frame, body->inputs.items[i], NULL);
    for (size_t i = 0; i < body->outputs.count; i++) {
        const tg_output *output = &body->outputs.items[i];
        tg_frame_fetch(frame, &output->arg);
        if (output->target)
            fetch(frame, output->target);
    }
    tg_replay_nodes(frame, body, NULL);
}
