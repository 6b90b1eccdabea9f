/* The `.tg` text form of a graph; docs/text-format.md describes it. */
#ifndef TG_TEXT_TEXT_H
#define TG_TEXT_TEXT_H

#include "ir/graph.h"

/* Appends the graph, without its weights. The text is UTF-8, with no control characters but the
 * ends of its lines. */
void tg_text_print(tg_buffer *out, const tg_graph *graph);

/* Writes that text to a file, which appears whole or not at all. */
void tg_text_save(const tg_graph *graph, const char *path);

/* Whether the text begins as a `.tg` file of any version does. */
bool tg_text_recognize(const char *text, size_t size);

/* A verified graph that keeps no pointer into `text`. Fails with TG_INVALID or TG_LIMIT, naming
 * the line and column, and with TG_UNSUPPORTED for a newer version. Symbols keep their names,
 * unless the context has different ones that are called the same. */
tg_graph *tg_text_parse(tg_context *ctx, const char *text, size_t size);

#endif
