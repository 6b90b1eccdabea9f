/* Where in a run's directory a new graph goes, so that it replaces the run's earlier ones.
 *
 * TensorBoard reads a run's files in the order of their names. Its Rust loader shows the graph
 * that it read last, and its Python loader the one with the highest step. The Python loader also
 * never returns to a file once it has seen a later one, though a writer may still append to it. */
#ifndef TG_TENSORBOARD_RUN_DIRECTORY_H
#define TG_TENSORBOARD_RUN_DIRECTORY_H

#include "base/context.h"

enum { TG_EVENT_WALL_TIME = 1, TG_EVENT_STEP = 2, TG_EVENT_VERSION = 3, TG_EVENT_GRAPH = 4 };

/* The path of a new event file in `logdir`, which exists. `*step` is the time in microseconds, and
 * is raised if an earlier graph of ours has that step or a higher one. */
const char *tg_new_event_path(tg_arena *arena, const char *logdir, int64_t *step);

#endif
