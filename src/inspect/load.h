/* Reads graph files, which are untrusted: ONNX, the text form, and TensorBoard's event files.
 *
 * A file that can be parsed gives a valid graph, with its nodes in an order in which they can run.
 * What is wrong with it is among the graph's findings, where TG_BLOCKER marks a fault. An edge that
 * leads nowhere, or that closes a cycle, comes from a constant that has only a name.
 *
 * Weights are borrowed from the mapped files, which stay mapped as long as the context lives. */
#ifndef TG_INSPECT_LOAD_H
#define TG_INSPECT_LOAD_H

#include "base/protobuf.h"
#include "ir/graph.h"
#include "reading/purpose.h"

typedef enum tg_file_kind { TG_FILE_TEXT, TG_FILE_ONNX, TG_FILE_EVENTS } tg_file_kind;

typedef struct tg_document {
    tg_file_kind kind;
    tg_graph *graph;
} tg_document;

/* Reads a file, whose kind is told from its contents, or the directory of a TensorBoard run. Fails
 * with TG_IO, TG_LIMIT, or TG_INVALID and what the file seems to be. */
tg_document tg_read_document(tg_context *ctx, const char *path, tg_purpose purpose);

/* The same for `bytes`, which the graph borrows. They have no folder, so no external data. */
tg_document tg_parse_document(tg_context *ctx, tg_bytes bytes, tg_purpose purpose);

/* The graph of a file, read with TG_TO_EXPORT. */
tg_graph *tg_load(tg_context *ctx, const char *path);

/* The graph to draw: a `.tg` graph is functionalized, so that each write is an edge. Where that
 * fails, the document's own graph is returned, with a finding that says why. */
tg_graph *tg_document_dataflow(tg_document document);

typedef struct tg_guard_line {
    const char *condition;
    tg_location location;
} tg_guard_line;

/* The guards to show a user, be they nodes or the metadata of an ONNX file. Returns how many. */
size_t tg_guard_lines(const tg_graph *graph, tg_arena *arena, tg_guard_line **out);

/* "ONNX model", and so on. */
const char *tg_file_kind_text(tg_file_kind kind);

#endif
