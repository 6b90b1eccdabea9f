/* Which boxes and arrows a picture of some depth shows. */
#ifndef TG_FORMATS_SHOW_PICTURE_H
#define TG_FORMATS_SHOW_PICTURE_H

#include "formats/show/diagram.h"

enum { TG_ARROW_TYPES = 2 };

/* All the wires from one shown box to another. */
typedef struct tg_arrow {
    const tg_box *from, *to;
    size_t value_count;
    const tg_type *types[TG_ARROW_TYPES]; /* of the first values */
    bool is_size_only;
} tg_arrow;

typedef struct tg_picture {
    tg_diagram *diagram;
    bool *is_open;     /* by box id: whether its children are shown */
    bool *has_finding; /* by box id: in it or in anything that it holds */
    TG_VEC(tg_arrow) arrows;
} tg_picture;

/* `depth` is as formats/draw.h describes it. */
tg_picture tg_picture_new(const tg_graph *graph, int depth, tg_arena *arena);

#endif
