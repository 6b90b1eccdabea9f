/* An ONNX model: what it says of itself, its functions and its graph. */
#include "onnx/read.h"
#include "onnx/read/reader.h"
#include "reading/literals.h"

#include <inttypes.h>
#include <string.h>

/* Functions that call functions can stand for a graph of any size. */
enum { LEAST_EXPANSION = 256 << 10, EXPANSION_FACTOR = 64, MOST_EXPANSION = 64 << 20 };

enum { FIRST_VERSION_WITH_OPSETS = 3 };

typedef struct model {
    tg_onnx_reader *reader;
    tg_pb_field graph;
    tg_messages opsets, functions, metadata;
    tg_bytes producer, producer_version;
    bool has_version;
} model;

tg_onnx_entry tg_onnx_read_entry(tg_onnx_reader *reader, tg_bytes entry)
{
    return (tg_onnx_entry){tg_loader_field(reader->loader, entry, ONNX_ENTRY_KEY).bytes,
                           tg_loader_field(reader->loader, entry, ONNX_ENTRY_VALUE).bytes};
}

static bool is_default_domain(tg_bytes domain)
{
    return domain.size == 0 || tg_bytes_equal(domain, "ai.onnx");
}

const tg_op *tg_onnx_op(tg_onnx_reader *reader, tg_bytes domain, tg_bytes op_type)
{
    tg_loader *loader = reader->loader;
    if (op_type.size == 0)
        tg_loader_report(loader, TG_BLOCKER, "no-operator", "", "A node has no operator type.");
    if (tg_bytes_equal(domain, "onnx"))
        tg_loader_lose(loader, "a domain called 'onnx'");
    return tg_op_foreign(reader->ctx,
                         is_default_domain(domain) ? "onnx" : tg_loader_name(loader, domain),
                         op_type.size > 0 ? tg_loader_name(loader, op_type) : "unknown");
}

static void add_part(model *self, tg_messages *list, tg_bytes message)
{
    tg_loader_count_operands(self->reader->loader, 1);
    TG_PUSH(self->reader->arena, list, message);
}

static void split_model(tg_context *ctx, void *state)
{
    model *self = state;
    tg_loader *loader = self->reader->loader;
    tg_bytes rest = loader->input->bytes;
    for (tg_pb_field field; tg_loader_next(loader, &rest, &field);) {
        switch (field.number) {
        case ONNX_MODEL_IR_VERSION:
            self->has_version = field.type == TG_WIRE_VARINT;
            self->reader->ir_version = (int64_t)field.bits;
            break;
        case ONNX_MODEL_PRODUCER_NAME:
            self->producer = field.bytes;
            break;
        case ONNX_MODEL_PRODUCER_VERSION:
            self->producer_version = field.bytes;
            break;
        case ONNX_MODEL_GRAPH:
            if (self->graph.number != 0)
                tg_fail(ctx, TG_INVALID, "it has two graphs, as if two files had been joined");
            self->graph = field;
            break;
        case ONNX_MODEL_OPSET_IMPORT:
            add_part(self, &self->opsets, field.bytes);
            break;
        case ONNX_MODEL_METADATA:
            add_part(self, &self->metadata, field.bytes);
            break;
        case ONNX_MODEL_FUNCTIONS:
            add_part(self, &self->functions, field.bytes);
            break;
        case ONNX_MODEL_TRAINING_INFO:
        case ONNX_MODEL_CONFIGURATION:
            tg_loader_lose(loader, "information for training or for several devices");
            break;
        default:
            break;
        }
    }
}

/* Protobuf has no signature, so that a file is ONNX shows only as it is read. */
static void recognize(model *self)
{
    enum { PLAUSIBLE_VERSIONS = 64 };
    tg_context *ctx = self->reader->ctx;
    tg_status status = tg_try(ctx, split_model, self);
    int64_t version = self->reader->ir_version;
    bool begins_well = self->has_version && version > 0 && version < PLAUSIBLE_VERSIONS;
    if (status == TG_INVALID && begins_well)
        tg_fail(ctx, status, "it seems to be an ONNX model that is truncated or damaged: %s",
                ctx->message);
    if (status == TG_INVALID)
        tg_fail(ctx, status,
                "it is binary data, but no ONNX model, .tg file or TensorBoard event file");
    if (status != TG_OK)
        tg_fail_again(ctx);
    if (self->graph.type != TG_WIRE_BYTES)
        tg_fail(ctx, TG_INVALID,
                "it is protobuf, but holds no ONNX graph; it may be a truncated model, a single "
                "tensor or a TensorFlow model");
}

static void add_opset(tg_onnx_reader *reader, tg_bytes opset, bool is_of_function)
{
    tg_loader *loader = reader->loader;
    tg_bytes domain = tg_loader_field(loader, opset, ONNX_OPSET_DOMAIN).bytes;
    int64_t number = (int64_t)tg_loader_field(loader, opset, ONNX_OPSET_VERSION).bits;
    const char *version = tg_format(reader->arena, "%" PRId64, number);
    const char *key = TG_ONNX_OPSET_PROPERTY;
    if (!is_default_domain(domain))
        key = tg_format(reader->arena, "%s.%s", key, tg_loader_name(loader, domain));
    if (!is_of_function || !tg_map_find(&loader->properties, tg_intern(reader->ctx, key), 0))
        tg_loader_property(loader, key, version);
}

static void read_properties(const model *self)
{
    tg_onnx_reader *reader = self->reader;
    tg_loader *loader = reader->loader;
    reader->is_own_file = tg_bytes_equal(self->producer, "truegraph");
    if (self->producer.size > 0)
        tg_loader_property(loader, TG_ONNX_PRODUCER_PROPERTY,
                           tg_format(reader->arena, "%s%s%s",
                                     tg_loader_name(loader, self->producer),
                                     self->producer_version.size > 0 ? " " : "",
                                     tg_loader_name(loader, self->producer_version)));
    tg_loader_property(loader, TG_ONNX_VERSION_PROPERTY,
                       tg_format(reader->arena, "%" PRId64, reader->ir_version));
    for (size_t i = 0; i < self->opsets.count; i++)
        add_opset(reader, self->opsets.items[i], false);
    if (self->opsets.count == 0 && reader->ir_version >= FIRST_VERSION_WITH_OPSETS)
        tg_loader_report(loader, TG_BLOCKER, "no-opset", "",
                         "The model does not say which opset it uses; the file may be truncated.");
    else if (self->opsets.count == 0)
        tg_loader_property(loader, TG_ONNX_OPSET_PROPERTY, "1");
    for (size_t i = 0; i < self->metadata.count; i++) {
        tg_onnx_entry entry = tg_onnx_read_entry(reader, self->metadata.items[i]);
        const char *key = tg_loader_name(loader, entry.key);
        if (tg_starts_with(key, TG_ONNX_PROPERTY_PREFIX))
            tg_loader_lose(loader, "a metadata key that begins with '" TG_ONNX_PROPERTY_PREFIX "'");
        else
            tg_loader_property(loader, key, tg_loader_text(loader, entry.value));
    }
}

static void read_functions(const model *self)
{
    for (size_t i = 0; i < self->functions.count; i++) {
        tg_bytes function = self->functions.items[i];
        tg_onnx_add_function(self->reader, function);
        for (tg_pb_field field; tg_loader_next(self->reader->loader, &function, &field);) {
            if (field.number == ONNX_FUNCTION_OPSET_IMPORT)
                add_opset(self->reader, field.bytes, true);
        }
    }
}

static void classify_weights(tg_loader *loader)
{
    tg_graph *graph = loader->graph;
    for (size_t i = 0; i < graph->weights.count; i++) {
        if (tg_could_be_learnt(graph->weights.items[i]))
            graph->weights.items[i]->origin = TG_ORIGIN_PARAMETER;
    }
    tg_node_list nodes = tg_region_flatten(&graph->body, loader->arena);
    for (size_t i = 0; i < nodes.count; i++) {
        const tg_node *node = nodes.items[i];
        for (size_t k = 0; k < node->arg_count; k++) {
            const tg_arg *arg = &node->args[k];
            if (arg->kind == TG_ARG_VALUE && arg->value->origin == TG_ORIGIN_PARAMETER)
                arg->value->origin = tg_origin_by_use(node->op, k);
        }
    }
}

void tg_read_onnx(tg_loader *loader)
{
    size_t size = loader->input->bytes.size;
    tg_onnx_reader reader = {.loader = loader,
                             .ctx = loader->ctx,
                             .arena = loader->arena,
                             .expansion_left = size < MOST_EXPANSION / EXPANSION_FACTOR
                                                   ? LEAST_EXPANSION + size * EXPANSION_FACTOR
                                                   : MOST_EXPANSION,
                             .value_names = {.arena = loader->arena},
                             .spare = {.arena = loader->arena}};
    model self = {&reader};
    recognize(&self);
    read_properties(&self);
    read_functions(&self);
    tg_onnx_read_body(&reader, self.graph.bytes);
    tg_onnx_resolve_uses(&reader);
    tg_onnx_infer_types(loader);
    classify_weights(loader);
}
