/* The parts of shape rules that several families share. */
#ifndef TG_OPS_SHAPES_H
#define TG_OPS_SHAPES_H

#include "ops/rule.h"

/* The type of the first argument, whatever its name. */
const tg_type *tg_rule_first_type(const tg_rule *rule);

/* The argument `name` as an axis of `type`. Fails if that has rank 0. */
int tg_rule_real_axis(tg_rule *rule, const char *name, const tg_type *type);

/* Adds a result like `type`, in which the `removed` axes from `axis` on give way to `count` axes
 * of the given `sizes`. */
tg_shape *tg_rule_result_spliced(tg_rule *rule, const tg_type *type, int axis, int removed,
                                 const tg_sym *sizes, size_t count);

/* Adds a result that shows a diagonal of the first argument, along two of its axes. */
void tg_rule_result_diagonal(tg_rule *rule, int axis, int other, int64_t offset);

/* One result: a vector whose length depends on the data. */
void tg_infer_vector_from_data(tg_rule *rule);

/* Whether the `index` of a gather or a scatter is empty at every size. PyTorch lets such a one have
 * any rank and type, and no other. */
bool tg_rule_has_empty_index(const tg_rule *rule);

tg_sym tg_type_numel(tg_context *ctx, const tg_type *type);

/* Results that show part of one axis of `self`, for slices and splits alike. */

/* `index` and `start` count from 0, and are within the axis. */
void tg_rule_result_selected(tg_rule *rule, const tg_type *self, int axis, tg_sym index);
tg_shape *tg_rule_result_piece(tg_rule *rule, const tg_type *self, int axis, tg_sym start,
                               tg_sym length);

/* Python's `[start:end]`, where a missing bound is NULL. */
tg_shape *tg_rule_result_bounded(tg_rule *rule, const tg_type *self, int axis, tg_sym start,
                                 tg_sym end);

/* The argument `name`. Fails if it cannot be a positive integer. */
tg_sym tg_rule_positive_sym(const tg_rule *rule, const char *name);

/* No size comes near this, so a bound beyond it is no bound, and sums within it cannot overflow. */
#define TG_NO_BOUND (INT64_C(1) << 62)

/* `negative` where `index` is below 0, and `otherwise` elsewhere. */
tg_sym tg_by_sign(tg_context *ctx, tg_sym index, tg_sym negative, tg_sym otherwise);

#endif
