/* Finds the first node at which two functional graphs compute something else. The first graph is
 * replayed and all its results are kept; the second is then replayed beside those. */
#ifndef TG_PASSES_DIVERGENCE_H
#define TG_PASSES_DIVERGENCE_H

#include "passes/host.h"

/* Replays the frame, and stores an owned reference to each result in `kept`, by value id. Of a node
 * in a loop, that is the result of its first pass. */
void tg_replay_keeping(tg_frame *frame, tg_object **kept);

typedef struct tg_reference_run {
    const tg_graph *graph;
    tg_object *const *results; /* from tg_replay_keeping */
    const tg_map *partners;    /* from the second graph's nodes and values to this one's */
    bool (*differ)(void *state, tg_object *reference, tg_object *other);
    void *state;
} tg_reference_run;

/* Replays the frame. Returns its first node with a result that differs from its partner's, or the
 * node without a partner that made that one's operand differ; NULL if there is none. */
const tg_node *tg_first_divergence(tg_frame *frame, const tg_reference_run *reference);

#endif
