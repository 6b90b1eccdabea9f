/* The nodes of a file that only stand for a constant. They count as part of their users. */
#ifndef TG_READING_LITERALS_H
#define TG_READING_LITERALS_H

#include "ir/graph.h"

/* Whether `node` is an ONNX Constant, or an Identity of a weight. */
bool tg_node_is_literal(const tg_node *node);

/* What an operand stands for: the attribute or the weight of such a node, or else itself. */
const tg_arg *tg_arg_source(const tg_arg *arg);

#endif
