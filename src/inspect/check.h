/* What is wrong with a graph file. */
#ifndef TG_INSPECT_CHECK_H
#define TG_INSPECT_CHECK_H

#include "inspect/load.h"

typedef TG_VEC(tg_finding) tg_problems;

/* The faults (TG_BLOCKER) and then the warnings of a document: those that reading it found, inputs
 * that nothing depends on, and outputs that depend on no input. The last two are not looked for
 * where an edge is lost, since they would only repeat that fault. */
tg_problems tg_check(tg_document document, tg_arena *arena);

/* tg_read_document, with the warnings of `tg_check` among the graph's findings. A `.tg` file keeps
 * just those that it was saved with. */
tg_document tg_read_checked(tg_context *ctx, const char *path, tg_purpose purpose);

#endif
