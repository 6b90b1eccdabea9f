/* What PyTorch demands of a call, and the element types that it returns.
 *
 * A captured call has run, so the operator table takes it to be valid and reads its types off the
 * results. A C program's call has not, so the library offers only operators that have a signature
 * here. */
#ifndef TG_API_SIGNATURE_H
#define TG_API_SIGNATURE_H

#include "ops/rule.h"

typedef struct tg_signature tg_signature;

/* That of an operator that writes nothing; NULL if there is none. */
const tg_signature *tg_signature_of(tg_arena *arena, const tg_op *op);

/* These take the node of an operator that writes nothing, before and after its shape rule has run.
 * They fail with TG_INVALID, and guard what holds only at some sizes. */
void tg_check_operands(tg_rule *rule, const tg_signature *signature);
void tg_check_results(tg_rule *rule, const tg_signature *signature);

tg_dtype tg_result_dtype(const tg_rule *rule, const tg_signature *signature, size_t index);

/* requirements.c */

/* Fails with the message unless `condition` holds in the example; guards it for other sizes. */
void tg_require(tg_rule *rule, tg_sym condition, const char *format, ...) TG_PRINTF(3, 4);

/* `from` must broadcast to `to` and leave it as it is. */
void tg_require_broadcast(tg_rule *rule, const tg_type *from, const tg_shape *to);
void tg_require_same_sizes(tg_rule *rule, const tg_type *found, const tg_sym *sizes, int rank);
void tg_require_view_in_bounds(tg_rule *rule, const tg_shape *view);

/* What single operators or small groups need. Each sees the results of the shape rule. */
void tg_require_for_copy(tg_rule *rule);
void tg_require_for_expand(tg_rule *rule);
void tg_require_for_unflatten(tg_rule *rule);
void tg_require_for_split(tg_rule *rule);
void tg_require_for_join(tg_rule *rule);
void tg_require_for_extreme(tg_rule *rule);
void tg_require_for_matmul(tg_rule *rule);
void tg_require_for_linear(tg_rule *rule);
void tg_require_for_convolution(tg_rule *rule);
void tg_require_for_pool(tg_rule *rule);
void tg_require_for_layer_norm(tg_rule *rule);
void tg_require_for_batch_norm(tg_rule *rule);

#endif
