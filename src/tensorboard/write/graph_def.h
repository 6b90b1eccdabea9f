/* The protobuf messages that TensorBoard draws. */
#ifndef TG_TENSORBOARD_WRITE_GRAPH_DEF_H
#define TG_TENSORBOARD_WRITE_GRAPH_DEF_H

#include "ir/graph.h"

/* Appends the fields of a GraphDef to `graph_def` and, for a profiled graph, those of a
 * RunMetadata to `run_metadata`. Temporaries go into `arena`. */
void tg_encode_graph_def(const tg_graph *graph, tg_arena *arena, tg_buffer *graph_def,
                         tg_buffer *run_metadata);

#endif
