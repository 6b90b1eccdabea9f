/* Checks the invariants that ir/graph.h states. */
#ifndef TG_IR_VERIFY_H
#define TG_IR_VERIFY_H

#include "ir/graph.h"

/* Fails with TG_INVALID at the first fault, and survives any graph that the builders can make. */
void tg_verify(const tg_graph *graph);

/* The same. After a failure, `*culprit` is the node, value or output with the fault. */
void tg_verify_tracking(const tg_graph *graph, const void **culprit);

/* Checks only that the arguments of `node` are of the kinds that its schema asks for. */
void tg_verify_arguments(tg_context *ctx, const tg_node *node);

/* What each pass calls on its result: `tg_verify` in builds with TG_CHECKED, else nothing. */
void tg_verify_pass(const tg_graph *graph, const char *pass);

/* Checks that the arguments, regions and results of an `if` or a loop fit one another. */
void tg_verify_control(tg_context *ctx, const tg_node *node);

#endif
