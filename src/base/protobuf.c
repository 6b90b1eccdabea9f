#include "base/protobuf.h"

#include <string.h>

enum { MAX_VARINT_SIZE = 10, MAX_FIELD_NUMBER = (1 << 29) - 1 };

static size_t encode_varint(uint8_t *bytes, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    return size;
}

static size_t encode_tag(uint8_t *bytes, int field, tg_wire_type type)
{
    return encode_varint(bytes, (uint64_t)field << 3 | type);
}

static void add_tag_and_varint(tg_buffer *out, int field, tg_wire_type type, uint64_t value)
{
    enum { ROOM = 2 * MAX_VARINT_SIZE };
    uint8_t *bytes = (uint8_t *)tg_buffer_extend(out, ROOM);
    size_t size = encode_tag(bytes, field, type);
    out->size -= ROOM - size - encode_varint(bytes + size, value);
}

static size_t fixed_size(tg_wire_type type)
{
    return type == TG_WIRE_FIXED32 ? 4 : 8;
}

static void add_fixed(tg_buffer *out, int field, tg_wire_type type, uint64_t bits)
{
    uint8_t bytes[2 * MAX_VARINT_SIZE];
    size_t size = encode_tag(bytes, field, type);
    for (size_t i = 0; i < fixed_size(type); i++)
        bytes[size++] = (uint8_t)(bits >> 8 * i);
    tg_buffer_add(out, bytes, size);
}

void tg_pb_int(tg_buffer *out, int field, int64_t value)
{
    add_tag_and_varint(out, field, TG_WIRE_VARINT, (uint64_t)value);
}

void tg_pb_float(tg_buffer *out, int field, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    add_fixed(out, field, TG_WIRE_FIXED32, bits);
}

void tg_pb_double(tg_buffer *out, int field, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    add_fixed(out, field, TG_WIRE_FIXED64, bits);
}

void tg_pb_header(tg_buffer *out, int field, uint64_t size)
{
    add_tag_and_varint(out, field, TG_WIRE_BYTES, size);
}

size_t tg_pb_header_size(int field, uint64_t size)
{
    uint8_t bytes[MAX_VARINT_SIZE];
    size_t tag_size = encode_tag(bytes, field, TG_WIRE_BYTES);
    return tag_size + encode_varint(bytes, size);
}

void tg_pb_bytes(tg_buffer *out, int field, const void *bytes, size_t size)
{
    tg_pb_header(out, field, size);
    if (size > 0)
        tg_buffer_add(out, bytes, size);
}

void tg_pb_string(tg_buffer *out, int field, const char *text)
{
    tg_pb_bytes(out, field, text, strlen(text));
}

/* One byte is kept for the length, which is enough for most messages. */
size_t tg_pb_open(tg_buffer *out, int field)
{
    tg_pb_header(out, field, 0);
    return out->size;
}

void tg_pb_close(tg_buffer *out, size_t mark)
{
    size_t size = out->size - mark;
    if (size < 0x80) {
        out->data[mark - 1] = (char)size;
        return;
    }
    uint8_t length[MAX_VARINT_SIZE];
    size_t extra = encode_varint(length, size) - 1;
    tg_buffer_extend(out, extra);
    memmove(out->data + mark + extra, out->data + mark, size);
    memcpy(out->data + mark - 1, length, extra + 1);
}

static tg_bytes take(tg_context *ctx, tg_bytes *message, uint64_t size)
{
    if (size > message->size)
        tg_fail(ctx, TG_INVALID, "a protobuf field needs %llu bytes, but only %zu remain",
                (unsigned long long)size, message->size);
    tg_bytes taken = {message->data, (size_t)size};
    message->data += size;
    message->size -= (size_t)size;
    return taken;
}

uint64_t tg_pb_varint(tg_context *ctx, tg_bytes *packed)
{
    uint64_t value = 0;
    for (size_t i = 0; i < MAX_VARINT_SIZE; i++) {
        if (i == packed->size)
            tg_fail(ctx, TG_INVALID, "a protobuf number is cut off");
        value |= (uint64_t)(packed->data[i] & 0x7F) << 7 * i;
        if (packed->data[i] < 0x80) {
            take(ctx, packed, i + 1);
            return value;
        }
    }
    tg_fail(ctx, TG_INVALID, "a protobuf number is longer than %d bytes", MAX_VARINT_SIZE);
}

uint64_t tg_little_endian(const uint8_t *bytes, size_t size)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++)
        bits |= (uint64_t)bytes[i] << 8 * i;
    return bits;
}

uint64_t tg_pb_number(tg_context *ctx, tg_bytes *packed, tg_wire_type type)
{
    if (type == TG_WIRE_VARINT)
        return tg_pb_varint(ctx, packed);
    tg_bytes fixed = take(ctx, packed, fixed_size(type));
    return tg_little_endian(fixed.data, fixed.size);
}

bool tg_pb_next(tg_context *ctx, tg_bytes *message, tg_pb_field *field)
{
    if (message->size == 0)
        return false;
    uint64_t tag = tg_pb_varint(ctx, message);
    if (tag >> 3 == 0 || tag >> 3 > MAX_FIELD_NUMBER)
        tg_fail(ctx, TG_INVALID, "a protobuf field has the number %llu, outside 1 to %d",
                (unsigned long long)(tag >> 3), MAX_FIELD_NUMBER);
    *field = (tg_pb_field){.number = (uint32_t)(tag >> 3), .bytes = {message->data, 0}};
    switch (tag & 7) {
    case TG_WIRE_BYTES:
        field->type = TG_WIRE_BYTES;
        field->bytes = take(ctx, message, tg_pb_varint(ctx, message));
        return true;
    case TG_WIRE_VARINT:
    case TG_WIRE_FIXED32:
    case TG_WIRE_FIXED64:
        field->type = (tg_wire_type)(tag & 7);
        field->bits = tg_pb_number(ctx, message, field->type);
        return true;
    default:
        tg_fail(ctx, TG_INVALID, "a protobuf field has the unknown wire type %d", (int)(tag & 7));
    }
}
