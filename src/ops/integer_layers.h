/* Puts convolutions and products of dequantized tensors in the forms that runtimes compute in
 * integers. Where there is nothing to do, a function gives its operand back. */
#ifndef TG_OPS_INTEGER_LAYERS_H
#define TG_OPS_INTEGER_LAYERS_H

#include "ops/onnx.h"

/* Whether products with these int8 weights can overflow the kernels for x86 without VNNI. */
bool tg_integer_weight_is_large(tg_fixed weight);

/* What a layer with the input `x` is to have as its `weight`. */
tg_value *tg_integer_weight(tg_lower *lower, const tg_value *x, tg_value *weight);

/* Runtimes find the integers of such a weight in a MatMul, but not in every Gemm. */
bool tg_is_dequantized(tg_value *weight);

/* MatMul, where `weight` may be a matrix of integers behind a DequantizeLinear or a Cast. */
tg_value *tg_integer_product(tg_lower *lower, tg_value *x, tg_value *weight);

/* `y + bias`, for a `y` from that function. */
tg_value *tg_integer_add_bias(tg_lower *lower, tg_value *y, tg_value *bias);

/* For a `y` that is about to be quantized. If it comes from a layer of dequantized operands, what
 * scales and shifts its channels goes into that layer, whose bias becomes int32. */
tg_value *tg_integer_layer(tg_lower *lower, tg_value *y);

/* `y` on `grid`, if it is only a Relu or a Clip of integers on that grid. Else NULL. */
tg_value *tg_integer_activation(tg_lower *lower, const tg_value *y, tg_onnx_grid grid);

#endif
