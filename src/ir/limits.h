/* The simplifier takes an axis to have an element, and an integer to fit 64 bits. Replay checks
 * both, but a file needs a guard where either matters. */
#ifndef TG_IR_LIMITS_H
#define TG_IR_LIMITS_H

#include "ir/sym.h"

/* Whether the integer has no value once one of its symbols is 2^24, the others being as in the
 * example. */
bool tg_sym_may_overflow(tg_context *ctx, tg_sym sym);

/* A comparison, `and` or `or` that is not simplified, and so is right for an empty axis too. */
tg_sym tg_sym_as_written(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b);

/* Whether `condition` is false once one of its axes is empty, or all are, while none of the
 * `guards` on the same symbols is. */
bool tg_sym_fails_when_empty(tg_context *ctx, tg_sym condition, const tg_sym *guards, size_t count);

#endif
