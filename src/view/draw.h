/* Pictures of a graph: laid out by Graphviz, or as a page that lays itself out. Any graph will do,
 * a foreign or a mutating one too. */
#ifndef TG_VIEW_DRAW_H
#define TG_VIEW_DRAW_H

#include "view/diagram.h"

/* As deep as still gives a picture that can be taken in. */
enum { TG_DEPTH_AUTO = 0 };

/* What to draw. All but `graph` may be left out. */
typedef struct tg_drawing {
    const tg_graph *graph;

    /* How many levels of modules are shown: at 1 the model's children are closed boxes, at 2 they
     * are open and their children are closed, and so on down to single operators. */
    int depth;
    const char *focus; /* the path of a module to show in the model's place */

    /* For the page: the text of a source file, or NULL. Without this it has no source lines. */
    const char *(*read_source)(tg_arena *arena, const char *file, void *reader);
    void *reader;

    /* Is given the new diagram, to set marks on it. */
    void (*mark)(tg_diagram *diagram, const void *marks);
    const void *marks;
} tg_drawing;

/* Appends the picture in the DOT language. */
void tg_print_dot(tg_buffer *out, const tg_drawing *drawing);

/* Appends an HTML document that needs nothing else. */
void tg_print_page(tg_buffer *out, const tg_drawing *drawing);

/* Appends the picture as a file of `format`: "html" or "dot", or "svg", "png" or "pdf", for which
 * the program `dot` is run. Fails with TG_INVALID on another format, and with TG_UNSUPPORTED,
 * saying what to install, if there is no `dot`. */
void tg_render(tg_buffer *out, const tg_drawing *drawing, const char *format);

/* Writes the picture, whole or not at all, in the format that the extension of `path` names. */
void tg_draw(const tg_drawing *drawing, const char *path);

#endif
