/* What the families that only move elements about have in common. */
#ifndef TG_OPS_FAMILIES_ELEMENTS_H
#define TG_OPS_FAMILIES_ELEMENTS_H

#include "ops/onnx.h"

/* Shape rules. */

/* The type of the first argument, whatever its name. */
const tg_type *tg_rule_first_type(const tg_rule *rule);

/* NULL for an argument that is no tensor. */
static inline const tg_value *tg_rule_tensor(const tg_arg *arg)
{
    return arg->kind == TG_ARG_VALUE ? arg->value : NULL;
}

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

/* Lowerings. Those that take a type take it as tg_onnx_type gives it. */

/* What the row's shape rule says of the node. */
const tg_shape *tg_onnx_shapes(tg_lower *lower);

/* Reshapes `x`, by Squeeze or Unsqueeze where that spares the computing of sizes. */
tg_value *tg_onnx_regroup(tg_lower *lower, tg_value *x, const tg_type *from, const tg_type *to);

/* A vector `x` with `count` axes of size 1 after its own. */
tg_value *tg_onnx_column(tg_lower *lower, tg_value *x, int count);

/* Gather, and GatherElements. */
tg_value *tg_onnx_gather(tg_lower *lower, tg_value *x, int axis, tg_value *index);
tg_value *tg_onnx_pick(tg_lower *lower, tg_value *x, int axis, tg_value *index);

/* i64: `count` numbers from `start`, `step` apart. The first is given where they stop, too. */
tg_value *tg_onnx_range(tg_lower *lower, tg_sym start, tg_sym end, tg_sym step, tg_sym count);
tg_value *tg_onnx_steps(tg_lower *lower, tg_sym start, tg_sym step, tg_sym count);

/* Slice, with Python's meaning for bounds. A NULL `end` is the end of the axis. */
tg_value *tg_onnx_slice_by(tg_lower *lower, tg_value *x, int axis, tg_sym start, tg_sym end,
                           tg_sym step);

/* i64: for each element of a tensor with these sizes and strides, its place in memory. */
tg_value *tg_onnx_strided_places(tg_lower *lower, const tg_sym *sizes, const tg_sym *strides,
                                 int rank, tg_sym offset);

/* The vector `index`, laid along `axis` and repeated to the sizes of `type`. */
tg_value *tg_onnx_spread_index(tg_lower *lower, tg_value *index, int axis, const tg_type *type);

/* ScatterElements. `reduction` is one of ONNX's ("add"), or NULL to overwrite. */
tg_value *tg_onnx_scatter(tg_lower *lower, tg_value *x, int axis, tg_value *index, tg_value *source,
                          const char *reduction);

/* `x` with the slices of `source` along `axis` put at the places in the vector `index`. */
tg_value *tg_onnx_put_slices(tg_lower *lower, tg_value *x, int axis, tg_value *index,
                             tg_value *source, const tg_type *source_type);

/* `x`, which has this rank, as a vector. */
tg_value *tg_onnx_flat(tg_lower *lower, tg_value *x, int rank);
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

/* Like tg_onnx_full, for a shape that the file computes from data. */
tg_value *tg_onnx_filled(tg_lower *lower, tg_dtype dtype, double fill, tg_value *shape);

/* For each place below `length`, an i64[1], how many of the `marks` are at or before it. They are
 * a vector of places from 0 to `length`. */
tg_value *tg_onnx_count_up(tg_lower *lower, tg_value *marks, tg_value *length);

/* The `to_onnx` of any row whose rule describes its results as views. */
void tg_onnx_views(tg_lower *lower);

/* The first operand with `source` scattered to the elements that `view` shows: a slice, a diagonal
 * or a strided view. */
tg_value *tg_onnx_write_view(tg_lower *lower, const tg_shape *view, const tg_arg *source);

#endif
