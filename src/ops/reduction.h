/* What operators that reduce along `dim` share. */
#ifndef TG_OPS_REDUCTION_H
#define TG_OPS_REDUCTION_H

#include "ops/onnx.h"

typedef struct tg_reduction {
    tg_shape source; /* the node's tensor arguments, broadcast */
    bool is_reduced[TG_MAX_RANK];
    bool keeps_axes;
} tg_reduction;

/* Reads `dim` and `keepdim`. Every axis is reduced if `dim` is absent, None or empty. */
tg_reduction tg_reduction_of(tg_rule *rule);

/* How many elements go into each one of the result. */
tg_sym tg_reduction_count(tg_context *ctx, const tg_reduction *reduction);

/* Every result is the source, reduced. */
void tg_infer_reduced(tg_rule *rule);

/* `op` is "ArgMax", "ArgMin", "ReduceSum" or the like, and `x` has the sizes of the source. */
tg_value *tg_reduce(tg_lower *lower, const tg_reduction *reduction, const char *op, tg_value *x);

#endif
