#include "inspect/load.h"

#include <string.h>

#include "base/paths.h"
#include "ir/verify.h"
#include "ir/wording.h"
#include "onnx/proto.h"
#include "onnx/read.h"
#include "passes/passes.h"
#include "reading/loader.h"
#include "tensorboard/read.h"
#include "text/text.h"

typedef struct request {
    const char *path; /* NULL for `bytes` */
    tg_bytes bytes;
    tg_purpose purpose;
    tg_document document;
} request;

static tg_file_kind kind_of(tg_context *ctx, tg_bytes bytes)
{
    if (bytes.size == 0)
        tg_fail(ctx, TG_INVALID, "it is empty");
    if (tg_text_recognize((const char *)bytes.data, bytes.size))
        return TG_FILE_TEXT;
    if (tg_looks_like_events(bytes))
        return TG_FILE_EVENTS;
    const char *guess = tg_input_guess(bytes);
    if (guess)
        tg_fail(ctx, TG_INVALID, "it seems to be %s", guess);
    return TG_FILE_ONNX;
}

static void read_request(tg_context *ctx, void *state)
{
    request *self = state;
    tg_document *document = &self->document;
    tg_input memory = {.bytes = self->bytes};
    tg_loader loader = {.ctx = ctx, .arena = tg_scratch(ctx), .purpose = self->purpose};
    if (!self->path || !tg_is_directory(self->path))
        loader.input = self->path ? tg_input_open(ctx->arena, self->path) : &memory;
    document->kind = loader.input ? kind_of(ctx, loader.input->bytes) : TG_FILE_EVENTS;
    if (document->kind == TG_FILE_TEXT) {
        tg_bytes text = loader.input->bytes;
        document->graph = tg_text_parse(ctx, (const char *)text.data, text.size);
        return;
    }
    loader.graph = document->graph = tg_graph_new(ctx, NULL);
    if (document->kind == TG_FILE_ONNX)
        tg_read_onnx(&loader);
    else if (loader.input)
        tg_read_events(&loader);
    else
        tg_read_run(&loader, self->path);
    tg_loader_split_calls(&loader);
    tg_loader_finish(&loader);
    tg_verify_pass(loader.graph, "load");
}

static tg_document serve(tg_context *ctx, request self)
{
    tg_status status = tg_try(ctx, read_request, &self);
    if (status == TG_OK)
        return self.document;
    tg_graph_free(self.document.graph);
    if (!self.path || status == TG_IO || status == TG_NO_MEMORY)
        tg_fail_again(ctx);
    tg_fail(ctx, status, "cannot read %s: %s", tg_printable(tg_scratch(ctx), self.path),
            ctx->message);
}

tg_document tg_read_document(tg_context *ctx, const char *path, tg_purpose purpose)
{
    return serve(ctx, (request){.path = path, .purpose = purpose});
}

tg_document tg_parse_document(tg_context *ctx, tg_bytes bytes, tg_purpose purpose)
{
    return serve(ctx, (request){.bytes = bytes, .purpose = purpose});
}

tg_graph *tg_load(tg_context *ctx, const char *path)
{
    return tg_read_document(ctx, path, TG_TO_EXPORT).graph;
}

static void functionalize(tg_context *ctx, void *state)
{
    (void)ctx;
    tg_graph **graph = state;
    *graph = tg_functionalize(*graph, NULL);
}

tg_graph *tg_document_dataflow(tg_document document)
{
    tg_graph *graph = document.graph;
    tg_context *ctx = graph->ctx;
    tg_status status = document.kind == TG_FILE_TEXT ? tg_try(ctx, functionalize, &graph) : TG_OK;
    if (status == TG_NO_MEMORY)
        tg_fail_again(ctx);
    if (status != TG_OK)
        tg_graph_add_finding(graph,
                             (tg_finding){"cannot-functionalize", "", ctx->message, TG_BLOCKER});
    return graph;
}

/* "condition (model.py:12)" */
static tg_guard_line parse_guard(tg_context *ctx, const char *text, size_t length)
{
    const char *line = tg_intern_bytes(ctx, text, length);
    for (size_t open = length; length > 0 && line[length - 1] == ')' && open-- > 1;) {
        if (line[open] != '(' || line[open - 1] != ' ')
            continue;
        tg_location location =
            tg_parse_location(ctx, tg_intern_bytes(ctx, line + open + 1, length - open - 2));
        if (location.file)
            return (tg_guard_line){tg_intern_bytes(ctx, line, open - 1), location};
        break;
    }
    return (tg_guard_line){line};
}

size_t tg_guard_lines(const tg_graph *graph, tg_arena *arena, tg_guard_line **out)
{
    TG_VEC(tg_guard_line) lines = {0};
    const tg_node **guards;
    tg_map bindings = tg_graph_bindings(graph, arena);
    for (size_t i = 0, count = tg_reported_guards(graph, arena, &guards); i < count; i++)
        TG_PUSH(
            arena, &lines,
            (tg_guard_line){tg_guard_words(arena, &bindings, guards[i]), guards[i]->site.location});
    for (size_t i = 0; i < graph->properties.count; i++) {
        if (!tg_equal(graph->properties.items[i].key, TG_ONNX_GUARDS_KEY))
            continue;
        for (const char *at = graph->properties.items[i].value; *at; at += strspn(at, "\n")) {
            size_t length = strcspn(at, "\n");
            if (length > 0)
                TG_PUSH(arena, &lines, parse_guard(graph->ctx, at, length));
            at += length;
        }
    }
    *out = lines.items;
    return lines.count;
}

const char *tg_file_kind_text(tg_file_kind kind)
{
    static const char *const texts[] = {[TG_FILE_TEXT] = "truegraph text",
                                        [TG_FILE_ONNX] = "ONNX model",
                                        [TG_FILE_EVENTS] = "TensorBoard log"};
    return texts[kind];
}
