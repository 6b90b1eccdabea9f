/* truegraph draw, and truegraph tensorboard */
#include <string.h>

#include "cli/cli.h"
#include "tensorboard/write.h"
#include "view/draw.h"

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

void run_draw(invocation *call)
{
    tg_draw(graph_to_draw(call), call->output, call->depth);
}

/* As one word of a shell's command. */
static const char *quoted(tg_arena *arena, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@";
    if (!word[strspn(word, plain)])
        return word;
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
