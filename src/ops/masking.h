/* The mask of an attention, which is the node's argument `attn_mask`. */
#ifndef TG_OPS_MASKING_H
#define TG_OPS_MASKING_H

#include "ops/layers.h"

/* What is added to the scores, and what the result's rows are then multiplied by. Either may be
 * NULL. A row in which everything is masked gives zeros in scaled_dot_product_attention and NaN
 * after a plain softmax, and runtimes differ on it; so it is unmasked, and set at the end. All this
 * depends on the mask alone, and is computed once for all the layers that share it. */
typedef struct tg_masking {
    tg_value *bias, *row_gain;
} tg_masking;

/* `also_seen` is NULL, or a further mask of bools. */
tg_masking tg_read_masking(tg_lower *lower, tg_dtype dtype, tg_value *also_seen, bool gives_nan);

/* The bias as a single node takes it: with all its queries and keys, and at least this rank. */
tg_value *tg_bias_for_node(tg_lower *lower, tg_value *bias, tg_sym queries, tg_sym keys, int rank);

/* `y` with the gain of each row applied. */
tg_value *tg_apply_row_gain(tg_lower *lower, tg_value *y, tg_value *row_gain);

#endif
