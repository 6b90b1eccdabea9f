/* Findings that a run's measured values and its gradients show. */
#ifndef TG_PASSES_MEASURED_H
#define TG_PASSES_MEASURED_H

#include "ir/graph.h"

/* Adds non-finite for each place where a NaN or an infinity arises that spreads: to an output, to
 * an operator that raised, or, for a NaN, into indices or a Python number. An infinity that the
 * program wrote as such, as in an attention mask, is no fault until it gives a NaN.
 * Needs: a functional graph. */
void tg_lint_non_finite(tg_graph *graph);

/* Adds zero-gradient for each parameter whose measured gradient is all zero, at the node that
 * stops it. Needs: a functional graph. */
void tg_lint_zero_gradients(tg_graph *graph);

typedef TG_VEC(tg_value *) tg_values;

/* Adds no-gradient for each of `parameters`, at the node that cuts it off from `losses`. The graph
 * may write. */
void tg_explain_missing_gradients(tg_graph *graph, tg_values losses, tg_values parameters);

/* "`relu` in `blocks.0.act`" */
const char *tg_node_phrase(tg_arena *arena, const tg_node *node);

#endif
