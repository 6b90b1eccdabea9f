/* Runs a functional graph on a host's kernels. */
#ifndef TG_PASSES_REPLAY_H
#define TG_PASSES_REPLAY_H

#include "passes/host.h"

/* Checks that the inputs, which the caller has put into `frame`, fit their types, and runs every
 * node. Each intermediate is released after its last use; the inputs, the outputs and their targets
 * are in the frame afterwards. It applies no write of a functional graph, so a
 * failure changes nothing. */
void tg_replay(tg_frame *frame);

/* The value of `sym` in the frame. Fails with TG_GUARD, naming `site`, where it has none. */
tg_number tg_frame_number(tg_frame *frame, tg_sym sym, tg_site site);

#endif
