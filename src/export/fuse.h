/* Recognises layers that a model writes out as steps, and puts one operator in their place. */
#ifndef TG_EXPORT_FUSE_H
#define TG_EXPORT_FUSE_H

#include "export/lower.h"

/* Rewrites a functional graph that has no dead code and whose guards are tidy. The result is only
 * for lowering to `opset`: no host can run the operators of ops/families/fused.c.
 *
 * Returns a map with an entry for each input that has become a shared cache: a buffer of any
 * sufficient length, whose sizes the one node that reads it checks. */
tg_map tg_fuse(tg_graph *graph, const tg_host *host, const tg_lower_options *options, int opset);

#endif
