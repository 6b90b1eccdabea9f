/* What a graph's outputs, guards and effects depend on, through values and through symbols. */
#ifndef TG_PASSES_LIVENESS_H
#define TG_PASSES_LIVENESS_H

#include "passes/passes.h"

typedef enum tg_need { TG_NEED_NOTHING, TG_NEED_TYPE, TG_NEED_CONTENTS } tg_need;

typedef struct tg_liveness {
    tg_need *values; /* by id; an input is not needed merely for binding a symbol */
    tg_need *nodes;  /* by id: the most that is needed of any result */
    tg_map symbols;  /* has an entry for each symbol that is needed */
} tg_liveness;

/* `kept` is NULL, or says by node id which other nodes to count as needed. A branch or loop is
 * needed only for its results or for the nodes inside it. */
tg_liveness tg_find_live(const tg_graph *graph, tg_arena *arena, tg_dead_policy policy,
                         const bool *kept);

/* Whether result number `place` of a branch is needed; or that of a loop, or its value in a pass.
 */
bool tg_place_is_live(const tg_liveness *liveness, const tg_node *node, size_t place);

/* Removes the nodes, results of branches and carried values of which nothing is needed, and turns
 * a branch that is left with only guards into plain ones. Returns whether anything changed. */
bool tg_remove_unneeded(tg_graph *graph, const tg_liveness *liveness);

#endif
