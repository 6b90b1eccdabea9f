/* Encodes a graph's nodes and the types of its values. */
#include "export/write/writer.h"

static void encode_region(tg_onnx_writer *writer, const tg_region *region, const char *name);

void tg_onnx_encode_entry(tg_buffer *out, int field, const char *key, const char *value)
{
    size_t mark = tg_pb_open(out, field);
    tg_pb_string(out, ONNX_ENTRY_KEY, key);
    tg_pb_string(out, ONNX_ENTRY_VALUE, value);
    tg_pb_close(out, mark);
}

void tg_onnx_encode_tensor_type(tg_buffer *out, const tg_type *type)
{
    for (int axis = 0; axis < type->rank; axis++)
        tg_pb_int(out, ONNX_TENSOR_DIMS, type->sizes[axis]->hint.i);
    tg_pb_int(out, ONNX_TENSOR_DATA_TYPE, tg_dtype_about(type->dtype)->onnx);
}

static void encode_shape(tg_onnx_writer *writer, const tg_type *type)
{
    tg_buffer *out = &writer->structure;
    size_t shape = tg_pb_open(out, ONNX_TYPE_SHAPE);
    for (int axis = 0; axis < type->rank; axis++) {
        tg_sym size = type->sizes[axis];
        size_t dimension = tg_pb_open(out, ONNX_SHAPE_DIM);
        if (size && tg_sym_is_constant(size))
            tg_pb_int(out, ONNX_DIM_VALUE, size->hint.i);
        else if (size)
            tg_pb_string(out, ONNX_DIM_PARAM, tg_onnx_axis_name(writer, size));
        tg_pb_close(out, dimension);
    }
    tg_pb_close(out, shape);
}

static void encode_value_info(tg_onnx_writer *writer, int field, const tg_value *value)
{
    tg_buffer *out = &writer->structure;
    size_t info = tg_pb_open(out, field);
    tg_pb_string(out, ONNX_VALUE_INFO_NAME, writer->value_names[value->id]);
    if (value->type.dtype) {
        size_t type = tg_pb_open(out, ONNX_VALUE_INFO_TYPE);
        size_t tensor = tg_pb_open(out, ONNX_TYPE_TENSOR);
        tg_pb_int(out, ONNX_TYPE_ELEMENT, tg_dtype_about(value->type.dtype)->onnx);
        if (value->type.rank != TG_RANK_UNKNOWN)
            encode_shape(writer, &value->type);
        tg_pb_close(out, tensor);
        tg_pb_close(out, type);
    }
    tg_pb_close(out, info);
}

/* Returns the kind of attribute that the item belongs to. */
static int encode_item(tg_buffer *out, const tg_arg *item, bool is_listed)
{
    if (item->kind == TG_ARG_STRING) {
        tg_pb_string(out, is_listed ? ONNX_ATTRIBUTE_STRINGS : ONNX_ATTRIBUTE_STRING, item->string);
        return is_listed ? ONNX_KIND_STRINGS : ONNX_KIND_STRING;
    }
    tg_number number = item->number->hint;
    if (number.kind == TG_NUMBER_FLOAT) {
        tg_pb_float(out, is_listed ? ONNX_ATTRIBUTE_FLOATS : ONNX_ATTRIBUTE_FLOAT, (float)number.f);
        return is_listed ? ONNX_KIND_FLOATS : ONNX_KIND_FLOAT;
    }
    tg_pb_int(out, is_listed ? ONNX_ATTRIBUTE_INTS : ONNX_ATTRIBUTE_INT, number.i);
    return is_listed ? ONNX_KIND_INTS : ONNX_KIND_INT;
}

static int encode_attribute_value(tg_onnx_writer *writer, const tg_arg *attribute)
{
    tg_buffer *out = &writer->structure;
    int kind = ONNX_KIND_INTS;
    if (attribute->kind == TG_ARG_VALUE) {
        const tg_value *tensor = attribute->value;
        const void *data = tg_weight_data(writer->ctx, writer->host, tensor);
        size_t mark = tg_pb_open(out, ONNX_ATTRIBUTE_TENSOR);
        tg_onnx_encode_tensor_type(out, &tensor->type);
        tg_pb_bytes(out, ONNX_TENSOR_RAW_DATA, data, tg_weight_size(tensor));
        tg_pb_close(out, mark);
        kind = ONNX_KIND_TENSOR;
    } else if (attribute->kind == TG_ARG_REGION) {
        size_t mark = tg_pb_open(out, ONNX_ATTRIBUTE_GRAPH);
        encode_region(writer, attribute->region, attribute->name);
        tg_pb_close(out, mark);
        kind = ONNX_KIND_GRAPH;
    } else if (attribute->kind == TG_ARG_LIST) {
        for (size_t i = 0; i < attribute->count; i++)
            kind = encode_item(out, &attribute->items[i], true);
    } else {
        kind = encode_item(out, attribute, false);
    }
    return kind;
}

static void encode_attribute(tg_onnx_writer *writer, const tg_arg *attribute)
{
    tg_buffer *out = &writer->structure;
    size_t mark = tg_pb_open(out, ONNX_NODE_ATTRIBUTE);
    tg_pb_string(out, ONNX_ATTRIBUTE_NAME, attribute->name);
    tg_pb_int(out, ONNX_ATTRIBUTE_KIND, encode_attribute_value(writer, attribute));
    tg_pb_close(out, mark);
}

/* The names, or else the classes, of `scope` and those around it, joined by slashes. */
static void encode_scopes(tg_buffer *out, const char *key, const tg_scope *scope, bool of_classes)
{
    size_t entry = tg_pb_open(out, ONNX_NODE_METADATA);
    tg_pb_string(out, ONNX_ENTRY_KEY, key);
    size_t value = tg_pb_open(out, ONNX_ENTRY_VALUE);
    for (int depth = 1; depth <= scope->depth; depth++) {
        const tg_scope *part = scope;
        while (part->depth > depth)
            part = part->parent;
        if (depth > 1)
            tg_buffer_putc(out, '/');
        for (const char *c = of_classes ? part->class_name : part->name; *c; c++)
            tg_buffer_putc(out, (char)(*c == '/' ? '_' : *c));
    }
    tg_pb_close(out, value);
    tg_pb_close(out, entry);
}

static void encode_site(tg_onnx_writer *writer, tg_site site)
{
    tg_buffer *out = &writer->structure;
    if (site.scope) {
        encode_scopes(out, TG_ONNX_SCOPE_KEY, site.scope, false);
        encode_scopes(out, TG_ONNX_CLASS_KEY, site.scope, true);
    }
    if (site.location.file)
        tg_onnx_encode_entry(out, ONNX_NODE_METADATA, TG_ONNX_SOURCE_KEY,
                             tg_location_text(writer->arena, site.location, false));
}

static void encode_node(tg_onnx_writer *writer, const tg_node *node)
{
    tg_buffer *out = &writer->structure;
    size_t mark = tg_pb_open(out, ONNX_GRAPH_NODE);
    const tg_arg *arg = node->args, *end = node->args + node->arg_count;
    for (; arg < end && !arg->name; arg++)
        tg_pb_string(out, ONNX_NODE_INPUT,
                     arg->kind == TG_ARG_VALUE ? writer->value_names[arg->value->id] : "");
    for (size_t i = 0; i < node->result_count; i++) {
        const char *name = writer->value_names[node->results[i]->id];
        tg_pb_string(out, ONNX_NODE_OUTPUT, name ? name : "");
    }
    tg_pb_string(out, ONNX_NODE_NAME, writer->node_names[node->id]);
    tg_pb_string(out, ONNX_NODE_OP_TYPE, node->op->base);
    for (; arg < end; arg++)
        encode_attribute(writer, arg);
    if (!tg_equal(node->op->space, "onnx") && !tg_equal(node->op->space, TG_ONNX_VERBATIM_SPACE))
        tg_pb_string(out, ONNX_NODE_DOMAIN, node->op->space);
    if (writer->has_metadata)
        encode_site(writer, node->site);
    tg_pb_close(out, mark);
}

static void encode_region(tg_onnx_writer *writer, const tg_region *region, const char *name)
{
    for (size_t i = 0; i < region->nodes.count; i++)
        encode_node(writer, region->nodes.items[i]);
    tg_pb_string(&writer->structure, ONNX_GRAPH_NAME, *name ? name : "graph");
    for (size_t i = 0; i < region->inputs.count; i++)
        encode_value_info(writer, ONNX_GRAPH_INPUT, region->inputs.items[i]);
    tg_map outputs = {0};
    for (size_t i = 0; i < region->outputs.count; i++) {
        encode_value_info(writer, ONNX_GRAPH_OUTPUT, region->outputs.items[i].arg.value);
        tg_map_put(writer->arena, &outputs, region->outputs.items[i].arg.value, region);
    }
    for (size_t i = 0; i < region->nodes.count; i++) {
        const tg_node *node = region->nodes.items[i];
        for (size_t j = 0; j < node->result_count; j++)
            if (node->results[j]->type.dtype && !tg_map_get(&outputs, node->results[j]))
                encode_value_info(writer, ONNX_GRAPH_VALUE_INFO, node->results[j]);
    }
}

void tg_onnx_encode_structure(tg_onnx_writer *writer)
{
    writer->structure = (tg_buffer){.arena = writer->arena};
    const tg_graph *graph = writer->model.graph;
    encode_region(writer, &graph->body, graph->name);
    for (size_t i = 0; i < graph->weights.count && writer->options.lower.weights_as_inputs; i++)
        if (graph->weights.items[i]->origin != TG_ORIGIN_CONSTANT)
            encode_value_info(writer, ONNX_GRAPH_INPUT, graph->weights.items[i]);
}
