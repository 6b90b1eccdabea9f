/* The cost of ONNX's convolutions, matrix products and attention. */
#ifndef TG_ONNX_MULTIPLY_ADDS_H
#define TG_ONNX_MULTIPLY_ADDS_H

#include "ir/graph.h"

/* 0 for any other operator, and -1 where sizes are unknown. A file has no example, so the dynamic
 * axes of its inputs count as 1; `*takes_ones` is then set. */
int64_t tg_onnx_multiply_adds(const tg_node *node, bool *takes_ones);

#endif
