/* Branches and loops: the two operators whose arguments are regions.
 *
 * A region may read, and in a graph with writes also write, the values around it. Its own values
 * and the symbols that they bind are not visible after it, and its guards say nothing outside it.
 * No symbol is bound twice in a graph. A region's outputs have the role TG_ROLE_RESULT and no name.
 *
 * The node's results and a body's inputs are tensors or numbers. Each has memory of its own: the
 * recorder has checked that no program can tell it from the tensor that it was made from. Its type
 * holds on every path, and may bind new symbols. A number's expression is always a new symbol.
 *
 * The hints of symbols that a region binds need not be those of the example, which may never have
 * entered the region. */
#ifndef TG_IR_CONTROL_H
#define TG_IR_CONTROL_H

#include "ir/graph.h"

/* Runs one side. The sides have no inputs, and one output for each result. */
#define TG_IF_SCHEMA "truegraph::if(SymBool condition, Region then, Region otherwise) -> Any[]"

/* Runs the body while the condition holds, and at most `count` times.
 *
 *   The body's inputs:  the number of passes before this one; then one for each of `initial`.
 *   The body's outputs: the condition for another pass; then the next value of each of those.
 *   The node's results: the number of passes made; then the last value of each of those. */
#define TG_LOOP_SCHEMA                                                                             \
    "truegraph::loop(SymInt? count, SymBool condition, Any[] initial, Region body) -> Any[]"

enum { TG_IF_CONDITION, TG_IF_THEN, TG_IF_OTHERWISE };
enum { TG_LOOP_COUNT, TG_LOOP_CONDITION, TG_LOOP_INITIAL, TG_LOOP_BODY };

static inline bool tg_node_is_if(const tg_node *node)
{
    return node->op->flags & TG_OP_IF;
}

static inline bool tg_node_is_loop(const tg_node *node)
{
    return node->op->flags & TG_OP_LOOP;
}

static inline bool tg_node_is_control(const tg_node *node)
{
    return node->op->flags & (TG_OP_IF | TG_OP_LOOP);
}

/* Where a loop's carried values start among the body's inputs, its outputs and the results. */
enum { TG_FIRST_CARRIED = 1 };

typedef struct tg_regions {
    tg_region *items[2];
    size_t count;
} tg_regions;

/* The sides of an `if`, or the body of a loop; none for any other node. */
static inline tg_regions tg_control_regions(const tg_node *node)
{
    if (tg_node_is_if(node))
        return (tg_regions){{node->args[TG_IF_THEN].region, node->args[TG_IF_OTHERWISE].region}, 2};
    if (tg_node_is_loop(node))
        return (tg_regions){{node->args[TG_LOOP_BODY].region}, 1};
    return (tg_regions){0};
}

/* As tg_region_flatten, but it enters only branches and loops, not a foreign operator's regions. */
tg_node_list tg_control_flatten(const tg_region *region, tg_arena *arena);

bool tg_region_has_control(const tg_region *region);

/* Whether a node inside the region, or the branch or loop, writes; at any depth. */
bool tg_region_writes(const tg_region *region);
bool tg_control_writes(const tg_node *node);

#endif
