/* A graph reduced to what a comparison needs: hashes and edges. */
#ifndef TG_INSPECT_DIFF_OUTLINE_H
#define TG_INSPECT_DIFF_OUTLINE_H

#include "inspect/diff.h"

typedef struct tg_item tg_item;

typedef struct tg_edge {
    tg_item *from;
    size_t slot; /* which of its results */
} tg_edge;

/* A node, an input of the graph or of a region, or an output of the graph. */
struct tg_item {
    tg_graph_part part;
    size_t index; /* in the outline */
    TG_VEC(tg_edge) operands;
    TG_VEC(const tg_value *) weights; /* but for small constants */
    bool is_used;
    bool is_region_input;

    uint64_t place;   /* the regions that it is in */
    uint64_t module;  /* 0 at the top level */
    uint64_t op;      /* with the place */
    uint64_t label;   /* all but its operands */
    uint64_t history; /* the labels of all that it is computed from */

    tg_item *partner; /* in the other graph */
    size_t pair;      /* the same for both partners, counted from 1 */
    tg_item *next_alike;
};

typedef struct tg_outline {
    const tg_graph *graph;
    tg_arena *arena;
    TG_VEC(tg_item *) items; /* inputs first, outputs last, and each after its operands */
    tg_edge *sources;        /* by value id */
    tg_map bindings;
    tg_map number_hashes;
} tg_outline;

tg_outline tg_outline_of(const tg_graph *graph, tg_arena *arena);

/* Sets labels and histories. A symbol counts as the pair of the item that binds it, so labels get
 * more exact as items are paired. */
void tg_outline_label(tg_outline *outline);

/* match.c: pairs as many items as it can, and leaves them labelled. */
void tg_outline_match(tg_outline *before, tg_outline *after);

#endif
