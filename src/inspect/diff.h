/* Compares two graphs by their structure. */
#ifndef TG_INSPECT_DIFF_H
#define TG_INSPECT_DIFF_H

#include "ir/graph.h"

/* One of these is set; none, for the side of a change on which there is nothing. */
typedef struct tg_part {
    const tg_node *node;
    const tg_value *input;
    const tg_output *output;
} tg_part;

typedef enum tg_change_kind {
    TG_ADDED,
    TG_REMOVED,
    TG_CHANGED, /* its operator, settings, small constants or weights' types; an input's type */
    TG_REWIRED  /* it is the same, but takes other operands that both graphs have */
} tg_change_kind;

typedef struct tg_change {
    tg_change_kind kind;
    const char *module; /* the path; "" for the model itself */
    tg_part before, after;
} tg_change;

typedef TG_VEC(tg_change) tg_changes;

/* The changes from one graph to the other, grouped by module and else in program order. The graphs
 * may be in different contexts. Takes time linear in them.
 *
 * Names, module paths and source lines only help to pair nodes; they are no changes. Neither are
 * the values of weights, or the types that follow from other changes. A node that only stands for
 * a constant is compared as part of its users. The list is always complete, but after wide changes
 * it need not be the shortest. */
tg_changes tg_diff(const tg_graph *before, const tg_graph *after, tg_arena *arena);

/* Whether this is a constant that is small enough for its elements to be compared. */
bool tg_is_small_constant(const tg_value *value);

#endif
