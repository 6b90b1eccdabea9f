/* Encodes what a model says of itself. */
#include <stdlib.h>
#include <string.h>

#include "export/write/writer.h"

/* The IR version of the file that the graph was read from; NULL if there was none. */
static const tg_property *version_read(const tg_graph *graph)
{
    for (size_t i = 0; i < graph->properties.count; i++)
        if (tg_equal(graph->properties.items[i].key, TG_ONNX_VERSION_PROPERTY))
            return &graph->properties.items[i];
    return NULL;
}

bool tg_onnx_was_read(const tg_graph *graph)
{
    return version_read(graph) != NULL;
}

enum { METADATA_VERSION = 10 };

/* The oldest one that has the opset, so that as many runtimes as possible load the file. From opset
 * 18 on, it is one that has metadata too; an older opset is chosen for an older runtime. */
static int ir_version(int opset)
{
    static const struct {
        int last_opset, version;
    } versions[] = {{14, 7}, {17, 8}, {22, METADATA_VERSION}, {23, 11}, {24, 12}, {27, 13}};
    for (size_t i = 0; i < TG_COUNT(versions); i++)
        if (opset <= versions[i].last_opset)
            return versions[i].version;
    return 14;
}

static void encode_opset(tg_buffer *out, const char *domain, int64_t version)
{
    size_t mark = tg_pb_open(out, ONNX_MODEL_OPSET_IMPORT);
    tg_pb_string(out, ONNX_OPSET_DOMAIN, domain);
    tg_pb_int(out, ONNX_OPSET_VERSION, version);
    tg_pb_close(out, mark);
}

static void encode_property(tg_buffer *out, tg_property property)
{
    if (tg_starts_with(property.key, TG_ONNX_OPSET_PROPERTY)) {
        const char *domain = property.key + strlen(TG_ONNX_OPSET_PROPERTY);
        encode_opset(out, domain + (*domain == '.'), strtoll(property.value, NULL, 10));
    } else if (!tg_starts_with(property.key, TG_ONNX_PROPERTY_PREFIX)) {
        tg_onnx_encode_entry(out, ONNX_MODEL_METADATA, property.key, property.value);
    }
}

void tg_onnx_encode_header(tg_onnx_writer *writer)
{
    enum { OLDEST_VERSION = 4 }; /* before it, each weight had to be an input too */
    const tg_graph *graph = writer->model.graph;
    const tg_property *read = version_read(graph);
    int64_t version = read ? strtoll(read->value, NULL, 10) : ir_version(writer->model.opset);
    writer->has_metadata = version >= METADATA_VERSION;
    tg_buffer *out = &writer->header;
    *out = (tg_buffer){.arena = writer->arena};
    tg_pb_int(out, ONNX_MODEL_IR_VERSION, version < OLDEST_VERSION ? OLDEST_VERSION : version);
    tg_pb_string(out, ONNX_MODEL_PRODUCER_NAME, "truegraph");
    tg_pb_string(out, ONNX_MODEL_PRODUCER_VERSION, TG_VERSION);
    if (!read)
        encode_opset(out, "", writer->model.opset);
    for (size_t i = 0; i < graph->properties.count; i++)
        encode_property(out, graph->properties.items[i]);
}
