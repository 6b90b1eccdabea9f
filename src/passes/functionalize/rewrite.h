/* Adds nodes to the graph that functionalization builds. */
#ifndef TG_PASSES_FUNCTIONALIZE_REWRITE_H
#define TG_PASSES_FUNCTIONALIZE_REWRITE_H

#include "passes/host.h"

typedef struct tg_rewrite {
    tg_graph *graph;
    tg_region *region; /* gets the nodes */
    const tg_host *host;
    tg_arena *arena;      /* for temporaries */
    const tg_node *cause; /* the user's node, whose site synthetic nodes get */
} tg_rewrite;

/* The operator called `name` ("aten.clone.default"), asking the host for one of ATen's that the
 * table lacks. Fails with TG_UNSUPPORTED if there is none. */
const tg_op *tg_rewrite_op(const tg_rewrite *rewrite, const char *name);

/* Appends a synthetic node with one result. */
tg_value *tg_rewrite_emit(tg_rewrite *rewrite, const char *name, tg_type type, const tg_arg *args,
                          size_t count);

#define TG_EMIT(rewrite, name, type, ...)                                                          \
    tg_rewrite_emit(rewrite, name, type, (tg_arg[]){__VA_ARGS__},                                  \
                    sizeof((tg_arg[]){__VA_ARGS__}) / sizeof(tg_arg))

tg_arg tg_rewrite_sizes(tg_rewrite *rewrite, const tg_type *type);

/* Returns `tensor` itself if it has these sizes already. */
tg_value *tg_rewrite_reshape(tg_rewrite *rewrite, tg_value *tensor, const tg_type *like);

/* Returns `tensor` itself if it has this element type already. */
tg_value *tg_rewrite_cast(tg_rewrite *rewrite, tg_value *tensor, tg_dtype dtype);

/* A copy of `tensor` that is contiguous and starts its memory, unless it is such a copy. */
tg_value *tg_rewrite_packed(tg_rewrite *rewrite, tg_value *tensor);

/* Appends a node of `op` that stands for the user's node `like`, and has no results yet. `args` has
 * one for each of `like`'s; `op` gets those that it has a parameter for. */
tg_node *tg_rewrite_call(tg_rewrite *rewrite, const tg_node *like, const tg_op *op,
                         const tg_arg *args);

/* The same for `like`'s own operator, or for a form of it that gives the same result however its
 * operand is laid out and whatever was in memory before. */
tg_node *tg_rewrite_portable(tg_rewrite *rewrite, const tg_node *like, const tg_arg *args);

/* Gives `node` the place, flags and measured time of the user's node `like`. */
void tg_node_stand_for(tg_node *node, const tg_node *like);

#endif
