#include "exercise.h"

#include <stdio.h>
#include <stdlib.h>

#include "export/write.h"
#include "inspect/check.h"
#include "inspect/describe.h"
#include "ir/verify.h"
#include "tensorboard/write.h"
#include "text/text.h"
#include "view/draw.h"
#include "view/summary.h"

typedef struct trial {
    tg_bytes bytes;
    tg_purpose purpose;
    tg_document document;
} trial;

static void read_file(tg_context *ctx, void *state)
{
    trial *self = state;
    self->document = tg_parse_document(ctx, self->bytes, self->purpose);
}

static void list_and_compare(tg_context *ctx, void *state)
{
    const tg_graph *graph = ((trial *)state)->document.graph;
    tg_arena *arena = tg_scratch(ctx);
    tg_verify(graph);
    tg_buffer out = {.arena = arena};
    tg_print_summary(&out, graph, 0);
    tg_text_print(&out, graph);
    tg_guard_line *guards;
    tg_guard_lines(graph, arena, &guards);
    tg_node_list nodes = tg_region_flatten(&graph->body, arena);
    for (size_t i = 0; i < nodes.count; i++)
        tg_describe_node(arena, nodes.items[i]);
    if (tg_compare(graph, graph, arena).changes.count > 0)
        tg_fail(ctx, TG_INVALID, "the graph differs from itself");
}

static void check_and_draw(tg_context *ctx, void *state)
{
    tg_document document = ((trial *)state)->document;
    tg_arena *arena = tg_scratch(ctx);
    tg_check(document, arena);
    const tg_graph *dataflow = tg_document_dataflow(document);
    tg_buffer out = {.arena = arena};
    tg_verify(dataflow);
    tg_print_dot(&out, &(tg_drawing){dataflow});
    tg_print_page(&out, &(tg_drawing){dataflow});
    tg_comparison comparison = tg_compare(dataflow, document.graph, arena);
    tg_print_dot(&out,
                 &(tg_drawing){document.graph, .mark = tg_mark_changes, .marks = &comparison});
    tg_tensorboard_events(dataflow, "no/such/run", arena);
    tg_compare(document.graph, dataflow, arena);
}

static void discard(tg_sink *sink, const void *bytes, size_t size)
{
    (void)sink;
    (void)tg_hash_bytes(0, bytes, size); /* so that the sanitizer sees them read */
}

static void export_again(tg_context *ctx, void *state)
{
    (void)ctx;
    tg_stream_onnx(((trial *)state)->document.graph, NULL, NULL, &(tg_sink){discard});
}

static void require(tg_context *ctx, void (*step)(tg_context *ctx, void *state), trial *self)
{
    tg_status status = tg_try(ctx, step, self);
    if (status == TG_OK || status == TG_LIMIT)
        return;
    (void)fprintf(stderr, "%s\n", tg_context_message(ctx));
    abort();
}

void exercise(tg_bytes bytes, tg_purpose purpose)
{
    trial self = {bytes, purpose};
    tg_context *ctx = tg_context_new(NULL);
    if (tg_try(ctx, read_file, &self) == TG_OK) {
        require(ctx, list_and_compare, &self);
        require(ctx, check_and_draw, &self);
        /* `Graph.to_onnx` refuses a graph from text. */
        if (purpose == TG_TO_EXPORT && self.document.kind != TG_FILE_TEXT)
            tg_try(ctx, export_again, &self);
    }
    tg_context_free(ctx);
}

tg_purpose purpose_for(size_t size)
{
    static const tg_purpose purposes[] = {TG_TO_SHOW, TG_TO_CHECK, TG_TO_EXPORT};
    return purposes[size % TG_COUNT(purposes)];
}
