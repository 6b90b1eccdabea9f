/* Works out the type of an ONNX node's first result, for the reader and for the builder.
 *
 * It is no checker: a node may be invalid in any way, and its result is then unknown or what a
 * valid one would give. It makes no expressions: a size is a number, an operand's, or unknown. */
#ifndef TG_ONNX_INFER_H
#define TG_ONNX_INFER_H

#include "onnx/operators.h"

/* A shape, or the elements of a short list, as models compute shapes with. Zeroed, it is unknown;
 * so is an item that is NULL. */
typedef struct tg_sizes {
    bool is_known;
    int count; /* at most TG_MAX_RANK */
    tg_sym *items;
} tg_sizes;

#define TG_UNKNOWN_SIZES ((tg_sizes){0})

typedef struct tg_inference {
    tg_context *ctx;
    tg_arena *arena; /* for the lists that come back, which are the caller's to change */
    const tg_node *node;
    const tg_onnx_operator *op;
    const tg_sizes *elements; /* by value id, as `tg_infer_onnx_elements` gave them; may be NULL */

    /* The caller will declare more, and the first word on a size stands. So only what the operands
     * state outright is inferred: not, say, which of `3` and `n` to call a size that is both. */
    bool is_conservative;
} tg_inference;

/* Reads only the node's arguments. */
tg_dtype tg_infer_onnx_dtype(const tg_inference *self);

/* Needs an operator that has a `sizing`. */
tg_sizes tg_infer_onnx_shape(const tg_inference *self);

/* Needs an operator that has an `elements` rule, and the result's type. */
tg_sizes tg_infer_onnx_elements(const tg_inference *self);

#endif
