/* What PyTorch demands of a call, and the element types that it returns.
 *
 * A captured call has run, so a shape rule takes it to be valid, and its types are read off the
 * results. A C program's call has not, so the library offers only operators whose row has a
 * signature. */
#ifndef TG_OPS_SIGNATURE_H
#define TG_OPS_SIGNATURE_H

#include "ir/graph.h"

typedef struct tg_rule tg_rule;   /* ops/rule.h */
typedef struct tg_shape tg_shape; /* ops/rule.h */

/* The categories of element type that an operator's tensors may have, as bits. */
enum {
    TG_TAKES_BOOLS = 1 << TG_CATEGORY_BOOL,
    TG_TAKES_INTEGERS = 1 << TG_CATEGORY_INTEGER,
    TG_TAKES_FLOATS = 1 << TG_CATEGORY_FLOAT,
    TG_TAKES_NUMBERS = TG_TAKES_INTEGERS | TG_TAKES_FLOATS,
    TG_TAKES_ANY = TG_TAKES_BOOLS | TG_TAKES_NUMBERS
};

/* Where the result's element type comes from, if the call has no `dtype`. */
typedef enum tg_gives {
    TG_GIVES_FIRST,    /* the first tensor, which has the type of all the others */
    TG_GIVES_STORED,   /* the first tensor, into whose type the others are converted */
    TG_GIVES_PROMOTED, /* all operands; with none, it is f32 */
    TG_GIVES_FLOATING, /* the same, but f32 in place of an integer or bool */
    TG_GIVES_SUMMED,   /* the first tensor, but i64 in place of an integer or bool */
    TG_GIVES_TRUTH,
    TG_GIVES_INDEX
} tg_gives;

typedef struct tg_signature {
    unsigned takes; /* TG_TAKES_*; 0 in a row without a signature */
    tg_gives gives;
    void (*require)(tg_rule *rule); /* may be NULL */
} tg_signature;

/* Fails with the message unless `condition` holds in the example; guards it for other sizes. */
void tg_require(tg_rule *rule, tg_sym condition, const char *format, ...) TG_PRINTF(3, 4);

/* `from` must broadcast to `to` and leave it as it is. */
void tg_require_broadcast(tg_rule *rule, const tg_type *from, const tg_shape *to);
void tg_require_same_sizes(tg_rule *rule, const tg_type *found, const tg_sym *sizes, int rank);
void tg_require_view_in_bounds(tg_rule *rule, const tg_shape *view);

/* What single operators or small groups need. Each sees the results of the shape rule. */
void tg_require_for_power(tg_rule *rule);
void tg_require_for_clamp(tg_rule *rule);
void tg_require_for_triangle(tg_rule *rule);
void tg_require_for_gelu(tg_rule *rule);
void tg_require_for_lookup(tg_rule *rule);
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
