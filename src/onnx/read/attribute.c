/* The attributes of ONNX nodes. */
#include "base/limits.h"
#include "onnx/read/reader.h"

/* For each kind of attribute, the field that holds it and the kind of one item. */
static const struct layout {
    uint32_t field;
    int item;
} layouts[] = {
    [ONNX_KIND_FLOAT] = {ONNX_ATTRIBUTE_FLOAT, ONNX_KIND_FLOAT},
    [ONNX_KIND_INT] = {ONNX_ATTRIBUTE_INT, ONNX_KIND_INT},
    [ONNX_KIND_STRING] = {ONNX_ATTRIBUTE_STRING, ONNX_KIND_STRING},
    [ONNX_KIND_TENSOR] = {ONNX_ATTRIBUTE_TENSOR, ONNX_KIND_TENSOR},
    [ONNX_KIND_GRAPH] = {ONNX_ATTRIBUTE_GRAPH, ONNX_KIND_GRAPH},
    [ONNX_KIND_FLOATS] = {ONNX_ATTRIBUTE_FLOATS, ONNX_KIND_FLOAT},
    [ONNX_KIND_INTS] = {ONNX_ATTRIBUTE_INTS, ONNX_KIND_INT},
    [ONNX_KIND_STRINGS] = {ONNX_ATTRIBUTE_STRINGS, ONNX_KIND_STRING},
    [ONNX_KIND_TENSORS] = {ONNX_ATTRIBUTE_TENSORS, ONNX_KIND_TENSOR},
    [ONNX_KIND_GRAPHS] = {ONNX_ATTRIBUTE_GRAPHS, ONNX_KIND_GRAPH},
    [ONNX_KIND_SPARSE_TENSOR] = {ONNX_ATTRIBUTE_SPARSE_TENSOR, ONNX_KIND_SPARSE_TENSOR},
    [ONNX_KIND_SPARSE_TENSORS] = {ONNX_ATTRIBUTE_SPARSE_TENSORS, ONNX_KIND_SPARSE_TENSOR},
    [ONNX_KIND_TYPE_PROTO] = {ONNX_ATTRIBUTE_TYPE_PROTO, ONNX_KIND_TYPE_PROTO},
    [ONNX_KIND_TYPE_PROTOS] = {ONNX_ATTRIBUTE_TYPE_PROTOS, ONNX_KIND_TYPE_PROTO},
};

static tg_arg read_item(tg_onnx_reader *reader, const tg_onnx_names *names, int kind,
                        const tg_pb_field *field)
{
    const char *name;
    switch (kind) {
    case ONNX_KIND_FLOAT:
        return tg_loader_float(reader->loader, field->bits);
    case ONNX_KIND_INT:
        return tg_loader_int(reader->loader, field->bits);
    case ONNX_KIND_STRING:
        return tg_arg_string(reader->ctx, tg_loader_text(reader->loader, field->bytes));
    case ONNX_KIND_TENSOR:
        return tg_arg_value(tg_onnx_read_tensor(reader, field->bytes, &name));
    case ONNX_KIND_SPARSE_TENSOR:
        return tg_arg_value(tg_onnx_read_sparse_tensor(reader, field->bytes, &name));
    case ONNX_KIND_GRAPH:
        return (tg_arg){TG_ARG_REGION,
                        .region = tg_onnx_read_subgraph(reader, names, field->bytes)};
    default: {
        tg_loader_lose(reader->loader, "an attribute that is a type");
        tg_type type = tg_onnx_read_type(reader, field->bytes);
        return tg_arg_string(reader->ctx, tg_type_text(reader->arena, &type));
    }
    }
}

static tg_arg read_list(tg_onnx_reader *reader, const tg_onnx_names *names, struct layout layout,
                        tg_bytes attribute)
{
    tg_loader *loader = reader->loader;
    tg_arena *arena = loader->graph->arena;
    bool has_numbers = layout.item == ONNX_KIND_FLOAT || layout.item == ONNX_KIND_INT;
    tg_wire_type type = layout.item == ONNX_KIND_FLOAT ? TG_WIRE_FIXED32 : TG_WIRE_VARINT;
    TG_VEC(tg_arg) items = {0};
    for (tg_pb_field field; tg_loader_next(loader, &attribute, &field);) {
        if (field.number != layout.field)
            continue;
        for (tg_pb_field item = field;
             !has_numbers || tg_loader_number(loader, &field, type, &item.bits);) {
            tg_loader_count_operands(loader, 1);
            TG_PUSH(arena, &items, read_item(reader, names, layout.item, &item));
            if (!has_numbers)
                break;
        }
    }
    if (items.count == 0 && layout.item != ONNX_KIND_INT)
        tg_loader_lose(loader, "an empty list, whose type of item matters");
    if (!has_numbers && layout.item != ONNX_KIND_STRING)
        tg_loader_lose(loader, "an attribute that is a list of tensors or graphs");
    return (tg_arg){TG_ARG_LIST, .items = items.items, .count = items.count};
}

/* The earliest files do not say which kind an attribute is. */
static size_t kind_with_field(uint32_t field)
{
    for (size_t kind = 1; kind < TG_COUNT(layouts); kind++) {
        if (layouts[kind].field == field)
            return kind;
    }
    return 0;
}

static bool follow_reference(tg_onnx_reader *reader, const tg_onnx_names *names, tg_bytes reference,
                             tg_arg *out)
{
    const char *name = tg_loader_name(reader->loader, reference);
    const tg_arg *given = names->call ? tg_map_get(&names->call->attributes, name) : NULL;
    if (!given)
        return false;
    if (given->kind == TG_ARG_LIST)
        tg_loader_count_operands(reader->loader, given->count);
    *out = *given;
    return true;
}

bool tg_onnx_read_attribute(tg_onnx_reader *reader, const tg_onnx_names *names, tg_bytes attribute,
                            tg_arg *out)
{
    tg_loader *loader = reader->loader;
    tg_bytes name = {0};
    tg_bytes reference = {0};
    tg_bytes rest = attribute;
    uint64_t kind = 0;
    for (tg_pb_field field; tg_loader_next(loader, &rest, &field);) {
        if (field.number == ONNX_ATTRIBUTE_NAME)
            name = field.bytes;
        else if (field.number == ONNX_ATTRIBUTE_REFERENCE)
            reference = field.bytes;
        else if (field.number == ONNX_ATTRIBUTE_KIND && field.bits != 0)
            kind = field.bits;
        else if (kind == 0)
            kind = kind_with_field(field.number);
    }
    if (reference.size > 0) {
        if (!follow_reference(reader, names, reference, out))
            return false;
    } else if (kind == 0 || kind >= TG_COUNT(layouts)) {
        tg_loader_lose(loader, "an attribute of an unknown kind");
        *out = tg_arg_none();
    } else if (layouts[kind].item != (int)kind) {
        *out = read_list(reader, names, layouts[kind], attribute);
    } else {
        tg_pb_field field = tg_loader_field(loader, attribute, layouts[kind].field);
        *out = read_item(reader, names, (int)kind, &field);
    }
    out->name = tg_loader_name(loader, name);
    return true;
}
