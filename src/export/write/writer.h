/* What the files of the ONNX writer share. */
#ifndef TG_EXPORT_WRITE_WRITER_H
#define TG_EXPORT_WRITE_WRITER_H

#include "base/names.h"
#include "base/protobuf.h"
#include "export/write.h"
#include "onnx/proto.h"

typedef struct tg_onnx_writer {
    tg_context *ctx;
    tg_arena *arena;
    const tg_host *host;
    const tg_graph *source;
    tg_onnx_options options;
    tg_onnx_model model;

    const char **value_names, **node_names; /* by id */
    tg_names axis_names;
    tg_map axes; /* expression to its name */

    bool has_metadata;   /* whether the IR version has it for nodes and weights */
    tg_buffer header;    /* the model's fields, but for its graph */
    tg_buffer structure; /* the graph's fields, but for its weights */

    uint64_t done, total, reported; /* bytes of weights */
    char *block;                    /* where a recipe is carried out */
} tg_onnx_writer;

/* naming.c */

void tg_onnx_name_all(tg_onnx_writer *writer);
const char *tg_onnx_axis_name(tg_onnx_writer *writer, tg_sym size);

/* header.c */

/* Whether `graph` was read from an ONNX file. */
bool tg_onnx_was_read(const tg_graph *graph);
void tg_onnx_encode_header(tg_onnx_writer *writer);

/* structure.c */

void tg_onnx_encode_structure(tg_onnx_writer *writer);
void tg_onnx_encode_entry(tg_buffer *out, int field, const char *key, const char *value);

/* The fields of a TensorProto that give its type. */
void tg_onnx_encode_tensor_type(tg_buffer *out, const tg_type *type);

/* weights.c */

void tg_onnx_stream_weight(tg_onnx_writer *writer, const tg_value *weight, tg_sink *sink);

#endif
