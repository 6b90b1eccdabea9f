/* What the parts of replay share. */
#ifndef TG_PASSES_REPLAY_INTERNAL_H
#define TG_PASSES_REPLAY_INTERNAL_H

#include "passes/replay.h"

/* frame.c */

/* Checks the object of `value` against its type, and binds the symbols that it binds. A misfit is
 * reported at `node`, which is NULL for an input of the graph or a weight. */
void tg_frame_check(tg_frame *frame, const tg_value *value, const tg_node *node);

/* Puts the weights that `arg` uses into the frame. */
void tg_frame_fetch(tg_frame *frame, const tg_arg *arg);

/* schedule.c */

/* Runs the nodes, and releases each of the region's own values after its last use. Its outputs
 * stay, and so do the graph's inputs. */
void tg_replay_nodes(tg_frame *frame, const tg_region *region);

/* Releases what is left of the region's own values. */
void tg_replay_leave(tg_frame *frame, const tg_region *region);

/* control.c */

void tg_replay_control(tg_frame *frame, const tg_node *node);

/* Puts `object`, which may be NULL, in the place of what `slot` holds. */
static inline void tg_frame_store(const tg_frame *frame, tg_object **slot, tg_object *object)
{
    if (*slot)
        frame->host->release(*slot);
    *slot = object;
}

#endif
