/* What TensorBoard's card says of a node. */
#ifndef TG_TENSORBOARD_WRITE_ATTRIBUTES_H
#define TG_TENSORBOARD_WRITE_ATTRIBUTES_H

#include "view/diagram.h"

/* The buffers need the arena; what follows them starts as zero. */
typedef struct tg_attr_encoder {
    const tg_diagram *diagram;
    tg_arena *arena;
    tg_buffer *out;
    tg_buffer text, key; /* scratch */
    TG_VEC(uint64_t) traits;
    tg_map common_attrs; /* by the hash of their traits */
} tg_attr_encoder;

/* Appends the `attr` fields of the NodeDef for `box`. */
void tg_put_attrs(tg_attr_encoder *e, const tg_box *box);

/* Appends `name` without the characters that mean something in a node's name or input. */
void tg_add_segment(tg_buffer *out, const char *name);

#endif
