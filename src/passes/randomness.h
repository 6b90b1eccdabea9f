/* Which values of a functional graph may differ between two runs on the same inputs. */
#ifndef TG_PASSES_RANDOMNESS_H
#define TG_PASSES_RANDOMNESS_H

#include "ir/graph.h"

/* For each output, whether its elements or its sizes depend on a random draw. All the results of a
 * branch or a loop do if anything in it does, or its condition. */
bool *tg_random_outputs(const tg_graph *graph, tg_arena *arena);

#endif
