/* What the parts of replay share. */
#ifndef TG_PASSES_REPLAY_INTERNAL_H
#define TG_PASSES_REPLAY_INTERNAL_H

#include "passes/replay.h"

/* frame.c */

/* Checks the object of `value` against its type, and binds the symbols that it binds. A misfit is
 * reported at `node`, which is NULL for an input of the graph or a weight. */
void tg_frame_check(tg_frame *frame, const tg_value *value, const tg_node *node);

const tg_map *tg_frame_bindings(tg_frame *frame);

/* Puts the weights that `arg` uses into the frame. */
void tg_frame_fetch(tg_frame *frame, const tg_arg *arg);

/* Runs a node that is neither a guard, a branch nor a loop, through the host's `run` or `update`.
 */
void tg_frame_call(tg_frame *frame, const tg_node *node,
                   void (*call)(const tg_host *host, tg_frame *frame, const tg_node *node));

/* lists.c: the tensors that a loop only appends to. Their parts are joined after the last pass. */

typedef struct tg_lists tg_lists;

/* Takes them from the slots of the loop's results. They last until the innermost `tg_try` returns.
 */
tg_lists *tg_lists_open(tg_frame *frame, const tg_node *loop);
bool tg_lists_have(const tg_lists *lists, size_t place);

/* Binds the symbols that the body has for their lengths. */
void tg_lists_bind(const tg_lists *lists);

/* Whether `node` appends to one, which is then done. */
bool tg_lists_append(tg_lists *lists, const tg_node *node);

/* Puts them back, joined. */
void tg_lists_close(const tg_lists *lists);

/* schedule.c */

/* Runs the nodes, and releases each of the region's own values after its last use. Its outputs
 * stay, and so do the graph's inputs. `lists` is NULL but for a loop's body. */
void tg_replay_nodes(tg_frame *frame, const tg_region *region, tg_lists *lists);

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
