/* The nodes of a file that only stand for a constant. They count as part of their users. */
#ifndef TG_READING_LITERALS_H
#define TG_READING_LITERALS_H

#include "ir/graph.h"

/* Whether `node` is an ONNX Constant, or an Identity of a weight. */
bool tg_node_is_literal(const tg_node *node);

/* What an operand stands for: the attribute or the weight of such a node, or else itself. */
const tg_arg *tg_arg_source(const tg_arg *arg);

/* ONNX has no parameters. A weight is taken for one if it could have been learnt, unless its use
 * as operand number `index` of some operator gives it another origin. */
bool tg_could_be_learnt(const tg_value *weight);
tg_origin tg_origin_by_use(const tg_op *op, size_t index);

/* The tensor of the Constant node that is this operand, if it is taken for a parameter; or NULL. */
const tg_value *tg_parameter_in_node(const tg_node *user, size_t index);

#endif
