/* Where in a run's directory a new graph goes, so that it replaces the run's earlier ones.
 *
 * TensorBoard reads a run's files in the order of their names. Its Rust loader shows the graph
 * that it read last, and its Python loader the one with the highest step. The Python loader also
 * never returns to a file once it has seen a later one, though a writer may still append to it. */
#ifndef TG_TENSORBOARD_RUN_DIRECTORY_H
#define TG_TENSORBOARD_RUN_DIRECTORY_H

#include "base/context.h"

enum { TG_EVENT_WALL_TIME = 1, TG_EVENT_STEP = 2, TG_EVENT_VERSION = 3, TG_EVENT_GRAPH = 4 };

/* The path of a new event file in `logdir`, which exists. `microseconds` is the time. */
const char *tg_new_event_path(tg_arena *arena, const char *logdir, int64_t microseconds);

/* A step above that of every graph in `logdir`, as far as that can be read from here.
 * A writer that resumes a run with `purge_step` drops all events from that step on, so the step is
 * negative, unless the run has someone else's graph to get past. */
int64_t tg_next_graph_step(tg_arena *arena, const char *logdir, int64_t microseconds);

#endif
