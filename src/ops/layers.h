/* Steps that the families of neural-network layers share. */
#ifndef TG_OPS_LAYERS_H
#define TG_OPS_LAYERS_H

#include "ops/onnx.h"

enum { TG_MAX_SPATIAL = 3 };

/* Size `dim` of the tensor argument `name`; `dim` may count from the end. */
tg_sym tg_layer_size(const tg_rule *rule, const char *name, int dim);

/* The type of the tensor argument `name`. Fails unless its rank is from `low` to `high`. */
const tg_type *tg_layer_type(const tg_rule *rule, const char *name, int low, int high);

/* A list argument with an item for each of `count` axes. A lone item stands for all of them, and
 * so does `absent` if the list is empty or the schema has none. */
tg_sym *tg_layer_per_axis(const tg_rule *rule, const char *name, int count, int64_t absent);

/* The axes before the last two of the tensor arguments `first` and `second`, broadcast. */
tg_shape tg_layer_batch(const tg_rule *rule, const char *first, const char *second);

/* Whether the tensor argument `name` has no elements at any size. */
bool tg_layer_is_empty(const tg_rule *rule, const char *name);

/* Whether the guards so far prove `condition`. Leaves no guard. */
bool tg_layer_knows(const tg_rule *rule, tg_sym condition);

/* The input span of a window of `kernel` taps that are `dilation` apart. */
tg_sym tg_layer_span(tg_context *ctx, tg_sym kernel, tg_sym dilation);

/* How many windows of `span`, `stride` apart, fit in `length`. */
tg_sym tg_layer_window_count(tg_context *ctx, tg_sym length, tg_sym span, tg_sym stride);

/* For counting multiply-adds in the example: what is unknown is 0, and products saturate. */
int64_t tg_layer_result_numel(const tg_node *node);
int64_t tg_layer_axis_hint(const tg_arg *tensor, int dim);
int64_t tg_layer_size_hint(const tg_node *node, const char *name, int dim);
int64_t tg_layer_times(int64_t a, int64_t b);

/* The type that PyTorch accumulates `dtype` in: f32 for the 16-bit floats. */
tg_dtype tg_layer_wide_dtype(tg_dtype dtype);

/* Zeros in the type of the first result. */
tg_value *tg_layer_zero_result(tg_lower *lower);

/* `count` parts along `axis`: of the given `sizes`, or equal ones for NULL. */
tg_value **tg_layer_split(tg_lower *lower, tg_value *x, int axis, tg_value *sizes, size_t count);

/* `x * factor`, for `x` of type `dtype`. */
tg_value *tg_layer_scale(tg_lower *lower, tg_value *x, tg_sym factor, tg_dtype dtype);

/* `x @ weight.T + bias` for `x` of `rank` and a matrix `weight`; `bias` may be NULL. */
tg_value *tg_layer_linear(tg_lower *lower, tg_value *x, int rank, tg_value *weight, tg_value *bias);

/* Zeroes each element with `probability`, and scales the others up. */
tg_value *tg_layer_dropout(tg_lower *lower, tg_value *x, double probability, tg_dtype dtype);

#endif
