/* What a row's `to_onnx` works with.
 *
 * A lowering reads `lower->node`, one node of a functional graph, through `lower->rule` (arguments
 * and their symbolic types, as in a shape rule; its guards go into the file). It emits ONNX nodes
 * with onnx/builder.h. Take sizes from the node's own arguments and results.
 *
 * A complex tensor is a real one with a last axis of 2, and reaches only rows that have
 * TG_OP_COMPLEX. The builder's steps take types as `tg_onnx_type` gives them. */
#ifndef TG_OPS_ONNX_H
#define TG_OPS_ONNX_H

#include "onnx/builder.h"
#include "ops/shapes.h"

/* The row-major elements of a tensor that is the same in every run of the file. */
typedef struct tg_fixed {
    const void *data; /* NULL if it is not, or they are not known */
    size_t count;
    tg_dtype dtype;
    const char *name; /* of the weight that it comes from; may be NULL */
} tg_fixed;

/* How a node joins the ONNX graph: where its operands come from, and where its results go. */
typedef struct tg_row_operands {
    tg_value *(*find)(void *state, tg_value *source);
    void *state;
    const bool *needed; /* for each result */
    tg_value **results;

    /* For a value of the ONNX graph, and for one of the node's own. */
    tg_fixed (*lowered_elements)(void *state, const tg_value *lowered);
    tg_fixed (*source_elements)(void *state, const tg_value *source);
} tg_row_operands;

/* Runs the `to_onnx` of the node's row, which leaves its guards in `conditions`. Declines unless
 * that sets every needed result. Its temporaries last until the innermost `tg_try` returns. */
void tg_onnx_run_row(const tg_lower *builder, const tg_node *node, tg_graph *conditions,
                     const tg_row_operands *operands);

/* Operands and results. */

/* A tensor or number argument, cast to `dtype` unless that is unknown. NULL for None. */
tg_value *tg_onnx_arg(tg_lower *lower, const tg_arg *arg, tg_dtype dtype);
tg_value *tg_onnx_input(tg_lower *lower, const char *name);
tg_value *tg_onnx_input_as(tg_lower *lower, const char *name, tg_dtype dtype);

/* The declared type of a result. Where the user's operator was in place, its element type is the
 * target's, and may be narrower than the one PyTorch computes in. */
const tg_type *tg_onnx_result_type(const tg_lower *lower, size_t index);

/* The type that stands for `type` in ONNX, where there are no complex or Python numbers. */
tg_type tg_onnx_type(tg_lower *lower, const tg_type *type);

/* Whether anything reads this result. One that is not needed may be left unset. */
bool tg_onnx_is_needed(const tg_lower *lower, size_t index);

/* Sets a result, casting it to the declared element type. It must have the declared sizes. */
void tg_onnx_set(tg_lower *lower, size_t index, tg_value *value);
void tg_onnx_return(tg_lower *lower, tg_value *value); /* result 0 */

/* The elements of an ONNX value, and of the node's first result, computed by the host if need be.
 * Only of types that ir/element.h reads. They last until the node is lowered. */
tg_fixed tg_onnx_fixed(tg_lower *lower, const tg_value *x);
tg_fixed tg_onnx_fixed_result(tg_lower *lower);

/* A lone element stands for every `index`. */
double tg_fixed_element(tg_fixed tensor, size_t index);

/* Steps that several families share. */

/* What the row's shape rule says of the node. */
const tg_shape *tg_onnx_shapes(tg_lower *lower);

/* The tensor argument `name` as a vector. */
tg_value *tg_onnx_flat_input(tg_lower *lower, const char *name);

typedef struct tg_operand {
    tg_value *value;
    tg_type type;
} tg_operand;

/* PyTorch lets `dim` name an axis of a scalar, and ONNX does not. The first gives an argument as a
 * vector if it has rank 0; the second takes that axis from a result whose rank is 0. */
tg_operand tg_onnx_with_axis(tg_lower *lower, const char *name, tg_dtype dtype);
void tg_onnx_set_from_axis(tg_lower *lower, size_t index, tg_value *x);

/* The `index` of a gather or a scatter, with an axis. For a complex `self` it picks both parts. */
tg_value *tg_onnx_element_index(tg_lower *lower);

/* The first `count` elements along `axis` in PyTorch's stable order, and where they were. */
tg_value *tg_onnx_top(tg_lower *lower, tg_value *x, int axis, tg_sym count, bool largest,
                      tg_value **places);

/* The `to_onnx` of any row whose rule describes its results as views. */
void tg_onnx_views(tg_lower *lower);

/* The first operand with `source` scattered to the elements that `view` shows: a slice, a diagonal
 * or a strided view. */
tg_value *tg_onnx_write_view(tg_lower *lower, const tg_shape *view, const tg_arg *source);

#endif
