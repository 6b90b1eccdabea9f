/* truegraph diff */
#include "inspect/diff.h"

#include "cli/cli.h"
#include "inspect/describe.h"

static const char *const change_words[] = {[TG_ADDED] = "added",
                                           [TG_REMOVED] = "removed",
                                           [TG_CHANGED] = "changed",
                                           [TG_REWIRED] = "rewired"};

static void say_change(invocation *call, const tg_change *change)
{
    const char *before = tg_describe_part(call->arena, change->before);
    const char *after = tg_describe_part(call->arena, change->after);
    const char *word = change_words[change->kind];
    if (before) {
        say(call, PLAIN, "  %-8s", word);
        say(call, RED, "- %s", before);
        end_line(call);
    }
    if (after) {
        say(call, PLAIN, "  %-8s", before ? "" : word);
        say(call, GREEN, "+ %s", after);
        end_line(call);
    }
}

static void say_changes(invocation *call, tg_changes changes)
{
    size_t counts[TG_COUNT(change_words)] = {0};
    for (size_t i = 0; i < changes.count; i++) {
        const tg_change *change = &changes.items[i];
        if (i == 0 || !tg_equal(change->module, change[-1].module)) {
            say(call, BOLD, "%s", *change->module ? change->module : "(top level)");
            end_line(call);
        }
        say_change(call, change);
        counts[change->kind]++;
    }
    const char *separator = "";
    for (size_t kind = 0; kind < TG_COUNT(counts); kind++) {
        if (counts[kind] > 0) {
            say(call, DIM, "%s%zu %s", separator, counts[kind], change_words[kind]);
            separator = ", ";
        }
    }
    if (changes.count > 0)
        end_line(call);
}

static void json_part(tg_buffer *out, const char *key, tg_part part)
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
        tg_part part = change->kind == TG_REMOVED ? change->before : change->after;
        json_open(out, NULL, '{');
        json_text(out, "change", change_words[change->kind]);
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

void run_diff(invocation *call)
{
    tg_document before = read_apart(call, call->files.items[0]);
    tg_document after = read_apart(call, call->files.items[1]);
    tg_changes changes = tg_diff(before.graph, after.graph, call->arena);
    if (call->json)
        json_changes(&call->out, changes);
    else
        say_changes(call, changes);
    call->status = changes.count > 0 ? EXIT_FOUND : EXIT_FINE;
}
