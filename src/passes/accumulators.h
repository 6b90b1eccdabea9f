/* Carried tensors that a loop only adds to, so that their parts can be joined once, after it. */
#ifndef TG_PASSES_ACCUMULATORS_H
#define TG_PASSES_ACCUMULATORS_H

#include "ir/control.h"

typedef enum tg_accumulation {
    TG_CARRIED,   /* it is no accumulator */
    TG_APPENDS,   /* `acc = cat([acc, part], axis)` */
    TG_FILLS_ROWS /* `acc.select(axis, first_row + index)` gets `part` */
} tg_accumulation;

/* The body reads an accumulator's elements only to make its next value, and never reads that next
 * value. It may use the size along `axis`. */
typedef struct tg_accumulator {
    tg_accumulation kind;
    const tg_node *node; /* that makes the next value */
    const tg_value *part;
    int axis;
    tg_sym first_row; /* the same in each pass */
    bool is_regular;  /* the part has the same sizes in each pass, and they cannot fail */
} tg_accumulator;

/* One for each result of `loop`. */
tg_accumulator *tg_find_accumulators(const tg_node *loop, const tg_map *bindings, tg_arena *arena);

#endif
