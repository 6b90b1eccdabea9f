/* Writes ONNX files. The same graph, weights and options give the same bytes. */
#ifndef TG_EXPORT_WRITE_H
#define TG_EXPORT_WRITE_H

#include "base/output.h"
#include "export/lower.h"

/* Whether the weights go into a second file, named as the model with ".data" added. */
typedef enum tg_external_policy {
    TG_EXTERNAL_IF_NEEDED, /* protobuf ends at 2 GiB */
    TG_EXTERNAL_ALWAYS,
    TG_EXTERNAL_NEVER
} tg_external_policy;

/* All zero is the default. */
typedef struct tg_onnx_options {
    tg_lower_options lower;
    tg_external_policy external;

    /* A check that takes time, and may fail or add a blocker to the graph. It is called once, after
     * lowering and before any byte shows: where it can be, while the disk takes the weights. */
    void (*last_check)(void *state);
    void *state;
} tg_onnx_options;

/* Lowers `graph` as tg_lower_to_onnx does, or takes it as it is if it was read from an ONNX file,
 * and writes it. `host` and `options` may be NULL. Weights are streamed, not copied. Whenever this
 * fails or the process ends, `path` has a whole model with its own data: the earlier or the new.
 *
 * Returns the graph that was written, for its findings, inputs and outputs. It lasts until the
 * innermost `tg_try` returns. */
const tg_graph *tg_write_onnx(const tg_graph *graph, const tg_host *host,
                              const tg_onnx_options *options, const char *path);

/* The same into `sink`, which has no place for external data. */
const tg_graph *tg_stream_onnx(const tg_graph *graph, const tg_host *host,
                               const tg_onnx_options *options, tg_sink *sink);

#endif
