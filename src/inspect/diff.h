/* Compares two graphs by their structure. */
#ifndef TG_INSPECT_DIFF_H
#define TG_INSPECT_DIFF_H

#include "view/diagram.h"

/* One of these is set; none, for the side of a change on which there is nothing. */
typedef struct tg_graph_part {
    const tg_node *node;
    const tg_value *input;
    const tg_output *output;
} tg_graph_part;

typedef enum tg_change_kind {
    TG_ADDED,
    TG_REMOVED,
    TG_CHANGED, /* its operator, settings, small constants or weights' types; an input's type */
    TG_REWIRED  /* it is the same, but takes other operands, or shares other parameters */
} tg_change_kind;

typedef struct tg_operand {
    const tg_value *value;
    const tg_node *other_user; /* of a parameter that is shared in this graph alone */
} tg_operand;

typedef struct tg_change {
    tg_change_kind kind;
    const char *module; /* the path; "" for the model itself */
    tg_graph_part before, after;

    /* Of a rewiring: the first operand that differs, if any is in both graphs, and what the old one
     * is in the second graph. */
    tg_operand old_operand, new_operand;
    const tg_value *old_operand_now;
} tg_change;

typedef TG_VEC(tg_change) tg_changes;

typedef struct tg_comparison {
    const tg_graph *before, *after;
    tg_changes changes;
    tg_map partners;           /* from each paired node, input, output and result to the other's */
    const tg_node *divergence; /* to be drawn: where a replay first gave other results; or NULL */
} tg_comparison;

/* The changes from one graph to the other, grouped by module and else in program order. The graphs
 * may be in different contexts. Takes time linear in them.
 *
 * Names, module paths and source lines only help to pair nodes; they are no changes. Neither are
 * the values of weights, or the types that follow from other changes. A node that only stands for
 * a constant is compared as part of its users. The list is always complete, but after wide changes
 * it need not be the shortest. */
tg_comparison tg_compare(const tg_graph *before, const tg_graph *after, tg_arena *arena);

/* The `mark` of a drawing of the second graph, whose `marks` is a comparison. It marks what has
 * changed, and adds boxes for what was removed. */
void tg_mark_changes(tg_diagram *diagram, const void *comparison);

/* Whether this is a constant that is small enough for its elements to be compared. */
bool tg_is_small_constant(const tg_value *value);

#endif
