/* What the guards so far say about the symbols. Sound, not complete. */
#ifndef TG_IR_FACTS_H
#define TG_IR_FACTS_H

#include "ir/sym.h"

typedef struct tg_facts tg_facts;

tg_facts *tg_facts_new(tg_arena *arena);

/* Knows the same, and learns on its own: for a region, whose guards say nothing outside it. */
tg_facts *tg_facts_copy(tg_arena *arena, const tg_facts *facts);

void tg_facts_assume(tg_facts *facts, tg_sym condition);

/* True only if `condition` holds whenever all that was assumed does. */
bool tg_facts_imply(tg_facts *facts, tg_sym condition);

/* Bounds on an integer expression. */
tg_range tg_facts_range(tg_facts *facts, tg_sym sym);

/* Whether the facts leave an integer expression one value. */
bool tg_facts_leave_one_value(tg_facts *facts, tg_sym sym);

/* `symbol % modulus == residue` with the largest modulus that is known; true if none is. */
tg_sym tg_facts_remainder(tg_facts *facts, tg_sym symbol);

#endif
