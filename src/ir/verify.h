/* Checks the invariants that ir/graph.h states. */
#ifndef TG_IR_VERIFY_H
#define TG_IR_VERIFY_H

#include "ir/graph.h"

/* Fails with TG_INVALID at the first fault, and survives any graph that the builders can make. */
void tg_verify(const tg_graph *graph);

/* What each pass calls on its result: `tg_verify` in builds with TG_CHECKED, else nothing. */
void tg_verify_pass(const tg_graph *graph, const char *pass);

#endif
