/* ONNX types and tensors. */
#include "base/limits.h"
#include "onnx/read/reader.h"

enum {
    MAX_COPIED_SIZE = 1024, /* small constants are read long after their file may have changed */
    MAX_DECODED_SIZE = 16 << 10 /* of a list of numbers, unless the weights are wanted */
};

typedef struct axes {
    tg_sym sizes[TG_MAX_RANK];
    int rank;
} axes;

static void add_axis(tg_onnx_reader *reader, axes *shape, tg_sym size)
{
    tg_loader_limit(reader->loader, (size_t)shape->rank + 1, TG_MAX_RANK, "axes in a tensor");
    shape->sizes[shape->rank++] = size;
}

static tg_sym read_dimension(tg_onnx_reader *reader, tg_bytes dimension)
{
    tg_sym size = NULL;
    for (tg_pb_field field; tg_loader_next(reader->loader, &dimension, &field);) {
        if (field.number == ONNX_DIM_VALUE)
            size = tg_loader_size(reader->loader, field.bits);
        else if (field.number == ONNX_DIM_PARAM)
            size = tg_loader_symbol(reader->loader, tg_loader_name(reader->loader, field.bytes),
                                    reader->symbol_source);
    }
    return size;
}

static tg_dtype read_dtype(tg_onnx_reader *reader, uint64_t code)
{
    tg_dtype dtype = tg_dtype_from_onnx((int64_t)code);
    if (dtype == TG_DTYPE_UNKNOWN && code != 0)
        tg_loader_lose(reader->loader, "an element type that truegraph does not know");
    return dtype;
}

static tg_type read_tensor_type(tg_onnx_reader *reader, tg_bytes type)
{
    tg_loader *loader = reader->loader;
    tg_dtype dtype = read_dtype(reader, tg_loader_field(loader, type, ONNX_TYPE_ELEMENT).bits);
    tg_pb_field dimensions = tg_loader_field(loader, type, ONNX_TYPE_SHAPE);
    if (dimensions.number == 0)
        return tg_tensor_type(dtype, TG_RANK_UNKNOWN, NULL);
    axes shape = {.rank = 0};
    for (tg_pb_field field; tg_loader_next(loader, &dimensions.bytes, &field);) {
        if (field.number == ONNX_SHAPE_DIM)
            add_axis(reader, &shape, read_dimension(reader, field.bytes));
    }
    return tg_tensor_type(dtype, shape.rank,
                          TG_COPY(reader->arena, tg_sym, shape.sizes, shape.rank));
}

static tg_type read_type(tg_onnx_reader *reader, tg_bytes type, size_t depth);

static const char *inner_type_text(tg_onnx_reader *reader, tg_bytes outer, uint32_t field,
                                   size_t depth)
{
    tg_type type =
        read_type(reader, tg_loader_field(reader->loader, outer, field).bytes, depth + 1);
    return tg_type_text(reader->arena, &type);
}

/* NULL if the field is no type. */
static const char *other_type_text(tg_onnx_reader *reader, const tg_pb_field *field, size_t depth)
{
    tg_arena *arena = reader->arena;
    switch (field->number) {
    case ONNX_TYPE_SEQUENCE:
    case ONNX_TYPE_OPTIONAL:
        return tg_format(arena, "%s<%s>",
                         field->number == ONNX_TYPE_SEQUENCE ? "sequence" : "optional",
                         inner_type_text(reader, field->bytes, ONNX_TYPE_ELEMENT, depth));
    case ONNX_TYPE_MAP: {
        uint64_t key = tg_loader_field(reader->loader, field->bytes, ONNX_TYPE_ELEMENT).bits;
        return tg_format(arena, "map<%s, %s>", tg_dtype_about(read_dtype(reader, key))->name,
                         inner_type_text(reader, field->bytes, ONNX_TYPE_MAP_VALUE, depth));
    }
    case ONNX_TYPE_SPARSE_TENSOR: {
        tg_type dense = read_tensor_type(reader, field->bytes);
        return tg_format(arena, "sparse<%s>", tg_type_text(arena, &dense));
    }
    case ONNX_TYPE_OPAQUE:
        return "opaque";
    default:
        return NULL;
    }
}

static tg_type read_type(tg_onnx_reader *reader, tg_bytes type, size_t depth)
{
    tg_loader_limit(reader->loader, depth, TG_MAX_NESTING, "levels of nesting");
    for (tg_pb_field field; tg_loader_next(reader->loader, &type, &field);) {
        if (field.number == ONNX_TYPE_TENSOR)
            return read_tensor_type(reader, field.bytes);
        const char *text = other_type_text(reader, &field, depth);
        if (text) {
            tg_loader_lose(reader->loader, "values that are not tensors");
            return (tg_type){.kind = TG_TYPE_OTHER, .text = tg_intern(reader->ctx, text)};
        }
    }
    return tg_unknown_type();
}

tg_type tg_onnx_read_type(tg_onnx_reader *reader, tg_bytes type)
{
    return read_type(reader, type, 0);
}

static void read_sizes(tg_onnx_reader *reader, tg_pb_field *field, axes *shape)
{
    for (uint64_t bits; tg_loader_number(reader->loader, field, TG_WIRE_VARINT, &bits);)
        add_axis(reader, shape, tg_loader_size(reader->loader, bits));
}

/* A TensorProto, but for its elements. */
typedef struct tensor_proto {
    tg_bytes message;
    const char *name;
    tg_dtype dtype;
    axes shape;
    bool is_external, is_segment;
    tg_pb_field raw;
    tg_pb_field list; /* the last field that has elements as numbers */
    size_t list_fields, list_size;
} tensor_proto;

static bool is_number_list(uint32_t field)
{
    return field == ONNX_TENSOR_FLOAT_DATA || field == ONNX_TENSOR_DOUBLE_DATA ||
           field == ONNX_TENSOR_INT32_DATA || field == ONNX_TENSOR_INT64_DATA ||
           field == ONNX_TENSOR_UINT64_DATA;
}

static void read_header(tg_onnx_reader *reader, tensor_proto *tensor)
{
    tg_bytes message = tensor->message;
    for (tg_pb_field field; tg_loader_next(reader->loader, &message, &field);) {
        if (field.number == ONNX_TENSOR_DIMS) {
            read_sizes(reader, &field, &tensor->shape);
        } else if (field.number == ONNX_TENSOR_DATA_TYPE) {
            tensor->dtype = read_dtype(reader, field.bits);
        } else if (field.number == ONNX_TENSOR_NAME) {
            tensor->name = tg_loader_name(reader->loader, field.bytes);
        } else if (field.number == ONNX_TENSOR_RAW_DATA) {
            tensor->raw = field;
        } else if (field.number == ONNX_TENSOR_DATA_LOCATION) {
            tensor->is_external = field.bits == ONNX_LOCATION_EXTERNAL;
        } else if (field.number == ONNX_TENSOR_SEGMENT) {
            tensor->is_segment = true;
        } else if (is_number_list(field.number)) {
            tensor->list = field;
            tensor->list_fields++;
            tensor->list_size += field.bytes.size + 1;
        }
    }
}

static tg_wire_type list_wire_type(uint32_t field)
{
    if (field == ONNX_TENSOR_FLOAT_DATA)
        return TG_WIRE_FIXED32;
    return field == ONNX_TENSOR_DOUBLE_DATA ? TG_WIRE_FIXED64 : TG_WIRE_VARINT;
}

/* Each number is an element, half a complex one, or a byte of elements that are smaller. */
static tg_bytes decode_list(tg_onnx_reader *reader, const tensor_proto *tensor)
{
    int width = (tg_dtype_about(tg_dtype_real(tensor->dtype))->bits + 7) / 8;
    tg_buffer data = {.arena = reader->ctx->arena};
    tg_bytes message = tensor->message;
    for (tg_pb_field field; tg_loader_next(reader->loader, &message, &field);) {
        if (field.number != tensor->list.number)
            continue;
        tg_wire_type type = list_wire_type(field.number);
        for (uint64_t bits; tg_loader_number(reader->loader, &field, type, &bits);) {
            char *bytes = tg_buffer_extend(&data, (size_t)width);
            for (int i = 0; i < width; i++)
                bytes[i] = (char)(bits >> 8 * i);
        }
    }
    return (tg_bytes){(const uint8_t *)tg_buffer_text(&data), data.size};
}

/* NULL data where the elements are not wanted enough to decode them. */
static tg_bytes inline_data(tg_onnx_reader *reader, const tensor_proto *tensor)
{
    if (tensor->raw.number != 0)
        return tensor->raw.bytes;
    if (tensor->list_fields == 0)
        return (tg_bytes){tensor->message.data, 0};
    if (tensor->list_fields == 1 && tensor->list.type == TG_WIRE_BYTES &&
        list_wire_type(tensor->list.number) != TG_WIRE_VARINT)
        return tensor->list.bytes;
    if (tensor->list_size > MAX_DECODED_SIZE && reader->loader->purpose != TG_TO_EXPORT)
        return (tg_bytes){0};
    return decode_list(reader, tensor);
}

/* Sets the value's data if the file has just what its type needs. */
static void read_elements(tg_onnx_reader *reader, const tensor_proto *tensor, tg_value *value)
{
    tg_loader *loader = reader->loader;
    const char *name = *tensor->name ? tensor->name : "(unnamed)";
    int bits = tg_dtype_about(tensor->dtype)->bits;
    int64_t count = tg_type_numel_hint(&value->type);
    if (count < 0 || (bits > 0 && (uint64_t)count > (SIZE_MAX - 7) / (size_t)bits)) {
        tg_loader_report(loader, TG_BLOCKER, "bad-tensor", name,
                         "The tensor `%s` has a negative or impossibly large size.", name);
        return;
    }
    size_t needed = ((size_t)count * (size_t)bits + 7) / 8;
    bool has_layout = bits > 0 && tensor->dtype != TG_STRING && !tensor->is_segment;
    tg_bytes data = {0};
    if (tensor->is_external)
        data = tg_onnx_external_data(reader, name, tensor->message, has_layout ? needed : 0);
    else if (has_layout)
        data = inline_data(reader, tensor);

    if (has_layout && data.data && data.size < needed) {
        tg_loader_report(loader, TG_BLOCKER, "bad-tensor", name,
                         "The tensor `%s` has %zu bytes of data, but %s needs %zu.", name,
                         data.size, tg_type_text(reader->arena, &value->type), needed);
    } else if (!has_layout || (data.data && data.size > needed)) {
        tg_loader_lose(loader, "a tensor of strings, in segments, or with surplus data");
    } else if (data.data) {
        bool is_copied =
            needed <= MAX_COPIED_SIZE && (!tensor->is_external || loader->purpose == TG_TO_EXPORT);
        value->data = is_copied ? tg_copy(reader->ctx->arena, data.data, needed, 1) : data.data;
        value->data_size = needed;
    }
}

static tg_value *new_constant(tg_onnx_reader *reader, tg_dtype dtype, const axes *shape)
{
    return tg_loader_value(reader->loader, TG_ORIGIN_CONSTANT,
                           tg_tensor_type(dtype, shape->rank, shape->sizes));
}

tg_value *tg_onnx_read_tensor(tg_onnx_reader *reader, tg_bytes message, const char **name)
{
    tensor_proto tensor = {.message = message, .name = tg_intern(reader->ctx, "")};
    read_header(reader, &tensor);
    tg_value *value = new_constant(reader, tensor.dtype, &tensor.shape);
    read_elements(reader, &tensor, value);
    *name = tensor.name;
    return value;
}

tg_value *tg_onnx_read_sparse_tensor(tg_onnx_reader *reader, tg_bytes message, const char **name)
{
    tg_loader_lose(reader->loader, "sparse tensors");
    tg_dtype dtype = TG_DTYPE_UNKNOWN;
    axes shape = {.rank = 0};
    const char *indices_name;
    *name = tg_intern(reader->ctx, "");
    for (tg_pb_field field; tg_loader_next(reader->loader, &message, &field);) {
        if (field.number == ONNX_SPARSE_VALUES)
            dtype = tg_onnx_read_tensor(reader, field.bytes, name)->type.dtype;
        else if (field.number == ONNX_SPARSE_INDICES)
            tg_onnx_read_tensor(reader, field.bytes, &indices_name); /* for its faults */
        else if (field.number == ONNX_SPARSE_DIMS)
            read_sizes(reader, &field, &shape);
    }
    return new_constant(reader, dtype, &shape);
}
