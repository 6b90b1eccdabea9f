/* The words on a box, in pictures and on the page. None of them is yet safe to show. */
#ifndef TG_VIEW_CAPTION_H
#define TG_VIEW_CAPTION_H

#include "view/diagram.h"

/* What a box is drawn as, unless something is wrong with it. */
typedef enum tg_look {
    TG_LOOK_INPUT,
    TG_LOOK_OUTPUT,
    TG_LOOK_WEIGHT,
    TG_LOOK_OPERATOR,
    TG_LOOK_CONTROL, /* a guard, a branch or a loop */
    TG_LOOK_LAYER,   /* a module of one operator */
    TG_LOOK_BLOCK,
    TG_LOOK_BACKWARD
} tg_look;

tg_look tg_look_of(const tg_box *box);

/* Neither is NULL. */
typedef struct tg_caption {
    const char *title, *detail;
} tg_caption;

/* `name` is the box's own, or that of the folded run that it is a whole repeat of. */
tg_caption tg_caption_of(tg_arena *arena, const tg_box *box, const char *name);

/* The detail of a closed box: for a module, with its parameters. Needs tg_total_up. */
const char *tg_closed_detail(tg_arena *arena, const tg_box *box, const char *detail);

/* What is remarkable about it: a finding's kind, a change, "NaN"; or NULL. Needs tg_total_up. */
const char *tg_remark_on(const tg_box *box);

/* "2×64×7×7". The element type is named unless it is the usual one. */
const char *tg_shape_text(tg_arena *arena, const tg_type *type);

/* "kernel_size=[3, 3], padding=[1, 1]": the settings that are not the defaults, each by its name.
 */
const char *tg_settings_text(tg_arena *arena, const tg_box *box);

/* "[3, 3]" for a convolution of PyTorch, which has it only in its weight's shape; else NULL. */
const char *tg_kernel_size_text(tg_arena *arena, const tg_node *node);

/* "9.4K", for a count. */
const char *tg_count_text(tg_arena *arena, int64_t count);

/* "1.7 kB" */
const char *tg_bytes_text(tg_arena *arena, int64_t bytes);

/* "-0.52 to 2, mean 0.4, deviation 0.9, 25% zeros, 3 NaN, gradient norm 0.03" */
const char *tg_statistics_text(tg_arena *arena, const tg_statistics *statistics);

#endif
