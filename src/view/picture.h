/* Which boxes and arrows a picture of some depth shows. */
#ifndef TG_VIEW_PICTURE_H
#define TG_VIEW_PICTURE_H

#include "view/draw.h"

enum { TG_ARROW_TYPES = 2 };

typedef enum tg_flow {
    TG_FLOW_FORWARD,
    TG_FLOW_SAVED, /* from the forward pass to the backward one */
    TG_FLOW_BACKWARD
} tg_flow;

/* All the wires from one shown box to another. */
typedef struct tg_arrow {
    const tg_box *from, *to;
    tg_flow flow;
    size_t value_count;
    const tg_type *types[TG_ARROW_TYPES]; /* of the first values */
    bool is_size_only;
    bool is_main; /* it continues the path that is best drawn straight */
} tg_arrow;

typedef struct tg_picture {
    tg_diagram *diagram;
    bool *is_open;  /* by the id of a group: whether its children are shown */
    tg_boxes boxes; /* as tg_fold_repeats returns them */
    TG_VEC(tg_arrow) arrows;
} tg_picture;

/* Where an arrow that enters a group forks. A region's port, by contrast, has no wire. */
static inline bool tg_box_is_junction(const tg_box *box)
{
    return box->kind == TG_BOX_PORT && box->wires.count > 0;
}

/* A picture with no arrows yet. Without a depth, modules open while about `room` boxes show. */
tg_picture tg_picture_new(const tg_drawing *drawing, size_t room, tg_arena *arena);

void tg_picture_add_arrows(tg_picture *picture);

/* Whether there is more to see in the group than its closed box says. */
bool tg_can_open(const tg_box *group);

#endif
