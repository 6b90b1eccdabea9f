/* Results that show part of one axis of `self`, for slices and splits alike. */
#ifndef TG_OPS_FAMILIES_SLICES_H
#define TG_OPS_FAMILIES_SLICES_H

#include "ops/families/elements.h"

/* `index` and `start` count from 0, and are within the axis. */
void tg_rule_result_selected(tg_rule *rule, const tg_type *self, int axis, tg_sym index);
tg_shape *tg_rule_result_piece(tg_rule *rule, const tg_type *self, int axis, tg_sym start,
                               tg_sym length);

/* Python's `[start:end]`, where a missing bound is NULL. */
tg_shape *tg_rule_result_bounded(tg_rule *rule, const tg_type *self, int axis, tg_sym start,
                                 tg_sym end);

/* The argument `name`. Fails if it cannot be a positive integer. */
tg_sym tg_rule_positive_sym(const tg_rule *rule, const char *name);

#endif
