/* truegraph diff */
#include "inspect/diff.h"

#include "cli/cli.h"
#include "inspect/describe.h"

static void json_part(tg_buffer *out, const char *key, tg_graph_part part)
{
    tg_arena *arena = out->arena;
    if (part.node)
        json_node(out, key, part.node);
    else if (part.input)
        json_typed_name(out, key, part.input->name, tg_type_text(arena, &part.input->type));
    else if (part.output)
        json_typed_name(out, key, part.output->name, tg_output_type_text(arena, part.output));
    else
        json_text(out, key, NULL);
}

static void json_changes(tg_buffer *out, tg_changes changes)
{
    json_open(out, NULL, '{');
    json_open(out, "changes", '[');
    for (size_t i = 0; i < changes.count; i++) {
        const tg_change *change = &changes.items[i];
        tg_graph_part part = change->kind == TG_REMOVED ? change->before : change->after;
        json_open(out, NULL, '{');
        json_text(out, "change", tg_change_word(change->kind));
        json_text(out, "of", part.node ? "node" : part.input ? "input" : "output");
        json_text(out, "module", change->module);
        json_part(out, "before", change->before);
        json_part(out, "after", change->after);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
    tg_buffer_putc(out, '\n');
}

typedef struct side {
    const char *path;
    tg_document document;
} side;

static void read_side(tg_context *ctx, void *state)
{
    side *self = state;
    self->document = tg_read_document(ctx, self->path, TG_TO_SHOW);
    tg_number_values(self->document.graph, tg_scratch(ctx));
}

/* In one context, the second file's symbols would be renamed to differ from the first's. */
static tg_document read_apart(const invocation *call, const char *path)
{
    tg_context *own = temporary_context(call->ctx);
    side self = {path};
    tg_status status = tg_try(own, read_side, &self);
    if (status != TG_OK)
        tg_fail(call->ctx, status, "%s", tg_context_message(own));
    return self.document;
}

typedef struct request {
    const invocation *call;
    const tg_comparison *comparison;
} request;

static void draw_changes(tg_context *ctx, void *state)
{
    (void)ctx;
    const request *job = state;
    tg_drawing drawing = drawing_of(job->call, job->comparison->after);
    drawing.mark = tg_mark_changes;
    drawing.marks = job->comparison;
    tg_draw(&drawing, job->call->output);
}

void run_diff(invocation *call)
{
    tg_document before = read_apart(call, call->files.items[0]);
    tg_document after = read_apart(call, call->files.items[1]);
    tg_comparison comparison = tg_compare(before.graph, after.graph, call->arena);
    tg_changes changes = comparison.changes;
    if (call->output) {
        request job = {call, &comparison};
        tg_context *own = after.graph->ctx;
        tg_status status = tg_try(own, draw_changes, &job);
        if (status != TG_OK)
            tg_fail(call->ctx, status, "%s", tg_context_message(own));
    }
    if (call->json)
        json_changes(&call->out, changes);
    else
        tg_print_changes(&call->out, changes, call->has_colour);
    call->status = changes.count > 0 ? EXIT_FOUND : EXIT_FINE;
}
