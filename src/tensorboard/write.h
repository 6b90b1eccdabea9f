/* Writes a graph for TensorBoard. Any graph will do, a foreign or a mutating one too. */
#ifndef TG_TENSORBOARD_WRITE_H
#define TG_TENSORBOARD_WRITE_H

#include "ir/graph.h"

/* Makes `graph` the graph of the run in `logdir`, which is created if it is missing. The run's
 * other data stays as it is. The event file appears whole or not at all, and is on disk when the
 * call returns. A profiled graph brings its times and sizes along. */
void tg_write_tensorboard(const tg_graph *graph, const char *logdir);

/* The same for someone who has an event file of the run open: the Event messages to append to it,
 * in `arena`. `profile` is empty unless the graph is profiled. */
typedef struct tg_graph_events {
    tg_buffer graph, profile;
} tg_graph_events;

tg_graph_events tg_tensorboard_events(const tg_graph *graph, const char *logdir, tg_arena *arena);

/* An event file is a series of records. The header is the length of the event (8 bytes) and the
 * checksum of those (4); the footer is the checksum of the event. All are little-endian. */
enum { TG_RECORD_HEADER_SIZE = 12, TG_RECORD_FOOTER_SIZE = 4 };

/* CRC-32C, masked as records store it. */
uint32_t tg_record_checksum(const void *bytes, size_t size);

/* Whether TensorBoard's page fails on, or hides, a top-level node or scope of this name. */
bool tg_tensorboard_reserves(const char *name);

#endif
