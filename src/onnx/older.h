/* Opsets before 18. Lowerings write operators as opset 18 has them, and one pass then puts the
 * older forms in their place. */
#ifndef TG_ONNX_OLDER_H
#define TG_ONNX_OLDER_H

#include "onnx/builder.h"

/* The first opset in which an operator can have this attribute; 0 if the pass below can do without
 * it in any. */
int tg_onnx_attribute_since(const char *op, const tg_onnx_attr *attribute);

/* Rewrites `graph`, which `lower` has built and scheduled, for the builder's opset. The builder can
 * make no more nodes afterwards. */
void tg_onnx_use_older_forms(tg_lower *lower, tg_graph *graph);

#endif
