/* Checks a C program's call against the signature in its operator's row. */
#ifndef TG_API_SIGNATURE_H
#define TG_API_SIGNATURE_H

#include "ops/rule.h"

/* These take the node of an operator that writes nothing, before and after its shape rule has run.
 * They fail with TG_INVALID, and guard what holds only at some sizes. */
void tg_check_operands(tg_rule *rule, const tg_signature *signature);
void tg_check_results(tg_rule *rule, const tg_signature *signature);

tg_dtype tg_result_dtype(const tg_rule *rule, const tg_signature *signature, size_t index);

#endif
