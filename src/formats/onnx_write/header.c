/* Encodes what a model says of itself. */
#include "formats/onnx_write/writer.h"

bool tg_onnx_was_read(const tg_graph *graph)
{
    for (size_t i = 0; i < graph->properties.count; i++)
        if (tg_equal(graph->properties.items[i].key, "opset"))
            return true;
    return false;
}

/* The oldest one that has the opset, so that as many runtimes as possible load the file. */
static int ir_version(int opset)
{
    return opset <= 18 ? 8 : opset <= 20 ? 9 : opset <= 22 ? 10 : 11;
}

static void encode_opset(tg_buffer *out, const char *domain, int64_t version)
{
    size_t mark = tg_pb_open(out, ONNX_MODEL_OPSET_IMPORT);
    tg_pb_string(out, ONNX_OPSET_DOMAIN, domain);
    tg_pb_int(out, ONNX_OPSET_VERSION, version);
    tg_pb_close(out, mark);
}

void tg_onnx_encode_header(tg_onnx_writer *writer)
{
    const tg_graph *graph = writer->model.graph;
    tg_buffer *out = &writer->header;
    *out = (tg_buffer){.arena = writer->arena};
    tg_pb_int(out, ONNX_MODEL_IR_VERSION, ir_version(writer->model.opset));
    tg_pb_string(out, ONNX_MODEL_PRODUCER_NAME, "truegraph");
    tg_pb_string(out, ONNX_MODEL_PRODUCER_VERSION, TG_VERSION);
    encode_opset(out, "", writer->model.opset);
    for (size_t i = 0; i < graph->properties.count; i++)
        tg_onnx_encode_entry(out, ONNX_MODEL_METADATA, graph->properties.items[i].key,
                             graph->properties.items[i].value);
}
