/* Where a model raised, and the graph of a run that ended there. */
#ifndef TG_PASSES_FAILURE_H
#define TG_PASSES_FAILURE_H

#include "ir/graph.h"

/* The space of the foreign operator that stands for the failure: `raised::linear`. */
#define TG_RAISED_SPACE "raised"

typedef struct tg_failure {
    const tg_op *op;    /* whose kernel raised; NULL if Python code did */
    const tg_arg *args; /* of the operator; else the tensors that the module was called with */
    size_t arg_count;
    tg_site site;
} tg_failure;

/* "in `head` (Linear), from linear(input: f32[2, 8], weight: f32[4, 16])", at the run's sizes. */
const char *tg_failure_text(tg_arena *arena, const tg_failure *failure);

/* Appends a node that takes the failure's operands and has no result, and adds the blocker
 * `raised`. `error` is the exception's class, and `message` its text. */
void tg_graph_end_at_failure(tg_graph *graph, const tg_failure *failure, const char *error,
                             const char *message);

/* Whether the graph ends with such a node. Nothing tells what the rest of the run would use. */
static inline bool tg_graph_is_partial(const tg_graph *graph)
{
    size_t count = graph->body.nodes.count;
    return count > 0 && tg_equal(graph->body.nodes.items[count - 1]->op->space, TG_RAISED_SPACE);
}

#endif
