/* truegraph draw, and truegraph tensorboard */
#include <string.h>

#include "base/input.h"
#include "cli/cli.h"
#include "tensorboard/write.h"

static tg_graph *graph_to_draw(const invocation *call)
{
    const char *path = call->files.items[0];
    tg_graph *graph = tg_document_dataflow(tg_read_checked(call->ctx, path, TG_TO_SHOW));
    const tg_region *body = &graph->body;
    if (body->inputs.count + body->nodes.count + body->outputs.count == 0)
        tg_fail(call->ctx, TG_INVALID, "the graph in %s has no nodes, so there is nothing to draw",
                path);
    return graph;
}

/* A graph file may name any path, so only Python's source files are read. */
static const char *read_source(tg_arena *arena, const char *file, void *unused)
{
    (void)unused;
    tg_os_status status;
    if (!tg_equal(strrchr(file, '.'), ".py") || tg_os_status_of(file, &status) != 0 ||
        status.kind != TG_OS_FILE)
        return NULL;
    tg_bytes bytes = tg_input_open(arena, file)->bytes;
    tg_buffer text = {.arena = arena};
    tg_buffer_add(&text, bytes.data, bytes.size);
    return tg_buffer_text(&text);
}

tg_drawing drawing_of(const invocation *call, const tg_graph *graph)
{
    return (tg_drawing){graph, call->depth, call->focus, call->source ? read_source : NULL};
}

void run_draw(invocation *call)
{
    tg_drawing drawing = drawing_of(call, graph_to_draw(call));
    tg_draw(&drawing, call->output);
}

/* As one word of a shell's command. Windows's cmd knows only double quotes, so those come first. */
static const char *quoted(tg_arena *arena, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@";
    if (!word[strspn(word, plain)])
        return word;
    bool escapes = strstr(word, "\\\\") || word[strlen(word) - 1] == '\\';
    if (!escapes && !strpbrk(word, "\"$`!%\n"))
        return tg_format(arena, "\"%s\"", word);
    tg_buffer text = {.arena = arena};
    tg_buffer_putc(&text, '\'');
    for (; *word; word++) {
        tg_buffer_putc(&text, *word);
        if (*word == '\'')
            tg_buffer_puts(&text, "\\''");
    }
    tg_buffer_putc(&text, '\'');
    return tg_buffer_text(&text);
}

void run_tensorboard(invocation *call)
{
    const tg_graph *graph = graph_to_draw(call);
    tg_write_tensorboard(graph, call->logdir);
    bool has_faults = false;
    for (size_t i = 0; i < graph->findings.count; i++)
        has_faults |= graph->findings.items[i].severity == TG_BLOCKER;
    if (has_faults) {
        say(call, YELLOW, "The source has faults, which this lists: ");
        say(call, PLAIN, "truegraph check %s", quoted(call->arena, call->files.items[0]));
        end_line(call);
    }
    say(call, PLAIN, "Wrote the graph. To see it: tensorboard --logdir %s",
        quoted(call->arena, call->logdir));
    end_line(call);
}
