/* Pictures of a graph, laid out by Graphviz. Any graph will do, a foreign or a mutating one too.
 *
 * `depth` is how many levels of modules are shown: at 1 the model's children are closed boxes, at
 * 2 they are open and their children are closed, and so on down to single operators. */
#ifndef TG_VIEW_DRAW_H
#define TG_VIEW_DRAW_H

#include "ir/graph.h"

/* As deep as still gives a picture that can be taken in. */
enum { TG_DEPTH_AUTO = 0 };

/* Appends the picture in the DOT language. */
void tg_print_dot(tg_buffer *out, const tg_graph *graph, int depth);

/* Appends the picture as a file of `format`: "dot", or "svg", "png" or "pdf", for which the
 * program `dot` is run. Fails with TG_INVALID on another format, and with TG_UNSUPPORTED, saying
 * what to install, if there is no `dot`. */
void tg_render(tg_buffer *out, const tg_graph *graph, const char *format, int depth);

/* Writes the picture, whole or not at all, in the format that the extension of `path` names. */
void tg_draw(const tg_graph *graph, const char *path, int depth);

#endif
