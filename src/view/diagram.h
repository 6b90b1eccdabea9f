/* A graph as nested boxes joined by wires: what every viewer shows.
 *
 * The diagram hides what is only bookkeeping (guards on sizes, numbers, lists), and makes visible
 * what the graph leaves implicit: that a number came from a tensor, or that a reader sees a write.
 */
#ifndef TG_VIEW_DIAGRAM_H
#define TG_VIEW_DIAGRAM_H

#include "ir/graph.h"

typedef enum tg_box_kind {
    TG_BOX_GROUP,
    TG_BOX_INPUT,
    TG_BOX_WEIGHT,
    TG_BOX_OPERATOR,
    TG_BOX_OUTPUT,
    TG_BOX_PORT /* where a value enters a group */
} tg_box_kind;

typedef struct tg_box tg_box;
typedef struct tg_totals tg_totals;

/* How a box differs from its counterpart in another graph. Either text may be NULL. */
typedef struct tg_mark {
    const char *word; /* "added", "removed", "changed", "rewired" or "diverges" */
    const char *before, *after;
} tg_mark;

/* Carries `from->values[slot]`. */
typedef struct tg_wire {
    tg_box *from;
    uint32_t slot;
    bool is_size_only; /* the elements are not read */
} tg_wire;

struct tg_box {
    tg_box_kind kind;
    uint32_t id;      /* below the diagram's `box_count` */
    const char *name; /* short, not unique, and not safe to show */
    tg_box *parent;

    /* In program order. An operator's children are drawn beside it: the weights that it uses, one
     * box for each use, and the new values and gradients of weights that it makes. */
    TG_VEC(tg_box *) children;
    TG_VEC(tg_wire) wires;
    tg_value *const *values;
    size_t value_count;

    const tg_scope *scope;   /* of a group that is a module's call */
    const tg_node *owner;    /* of a group that is a loop, a side of a branch, or another region */
    const tg_node *node;     /* of an operator */
    const tg_output *output; /* of an output; NULL if it stands for a call that returns nothing */
    bool is_backward;
    bool is_update;  /* part of an optimizer's step */
    bool is_marker;  /* it shows something that is no part of the graph, such as a removed node */
    bool is_tied;    /* see tg_total_up */
    bool is_focus;   /* see tg_focus */
    bool is_dead;    /* nothing depends on it; known only in a graph with that finding */
    bool is_clutter; /* see tg_gather_clutter */

    size_t first_operator;  /* counted from 1, in program order */
    size_t operator_count;  /* in the box, at any depth */
    size_t begin, end;      /* see tg_diagram_list */
    size_t repeats, stride; /* see tg_fold_repeats */
    tg_box *original;
    const tg_box *hidden_by, *last_repeat;

    const tg_finding *alarm; /* see tg_is_alarm */
    const tg_mark *mark;
    const tg_totals *totals; /* see tg_total_up */
};

typedef TG_VEC(tg_box *) tg_boxes;

typedef struct tg_diagram {
    const tg_graph *graph;
    tg_arena *arena;
    tg_box *root;       /* the inputs, then the model's operators and children, then the outputs */
    tg_boxes operators; /* in program order */
    uint32_t box_count, value_count;
    int top_depth; /* of the module that `root` stands for */
    tg_map findings;
} tg_diagram;

/* Modules that are nested deeper are merged into their parents, so walks may recurse. */
enum { TG_DIAGRAM_MAX_DEPTH = 48 };

tg_diagram *tg_diagram_new(const tg_graph *graph, tg_arena *arena);

/* A box that is appended to the children of `parent`, unless that is NULL. */
tg_box *tg_box_new(tg_diagram *diagram, tg_box_kind kind, const char *name, tg_box *parent);

/* All boxes, parents first. Each is then item `begin`, and what it holds ends before `end`. */
tg_boxes tg_diagram_list(tg_diagram *diagram);

/* Whether `box` is `outer` or is in it. Needs tg_diagram_list. */
static inline bool tg_box_holds(const tg_box *outer, const tg_box *box)
{
    return outer->begin <= box->begin && box->begin < outer->end;
}

static inline const tg_value *tg_wire_value(const tg_wire *wire)
{
    return wire->from->values[wire->slot];
}

#endif
