/* What is the same in every run of a functional graph, as long as its weights are. */
#ifndef TG_PASSES_FROM_WEIGHTS_H
#define TG_PASSES_FROM_WEIGHTS_H

#include "ir/graph.h"

/* By value id: whether it is a weight that the call leaves alone, or surely follows from such. */
bool *tg_values_from_weights(const tg_graph *graph, tg_arena *arena);

/* Whether those values give every symbol of `sym`. */
bool tg_is_from_weights(tg_arena *arena, const bool *values, const tg_map *bindings, tg_sym sym);

#endif
