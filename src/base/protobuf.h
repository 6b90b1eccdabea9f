/* The protobuf wire format. */
#ifndef TG_BASE_PROTOBUF_H
#define TG_BASE_PROTOBUF_H

#include "base/text.h"

typedef enum tg_wire_type {
    TG_WIRE_VARINT = 0,
    TG_WIRE_FIXED64 = 1,
    TG_WIRE_BYTES = 2,
    TG_WIRE_FIXED32 = 5
} tg_wire_type;

/* Writing. Each call appends one field. */

void tg_pb_int(tg_buffer *out, int field, int64_t value);
void tg_pb_float(tg_buffer *out, int field, float value);
void tg_pb_double(tg_buffer *out, int field, double value);
void tg_pb_bytes(tg_buffer *out, int field, const void *bytes, size_t size);
void tg_pb_string(tg_buffer *out, int field, const char *text);

/* A nested message: pass what `tg_pb_open` returns to `tg_pb_close`. */
size_t tg_pb_open(tg_buffer *out, int field);
void tg_pb_close(tg_buffer *out, size_t mark);

/* Only the tag and length of a field, for `size` bytes that the caller streams itself. */
void tg_pb_header(tg_buffer *out, int field, uint64_t size);
size_t tg_pb_header_size(int field, uint64_t size);

/* Reading. */

typedef struct tg_bytes {
    const uint8_t *data;
    size_t size;
} tg_bytes;

typedef struct tg_pb_field {
    uint32_t number;
    tg_wire_type type;
    uint64_t bits;  /* of a varint or a fixed field */
    tg_bytes bytes; /* of a TG_WIRE_BYTES field, which are not touched; else empty */
} tg_pb_field;

/* Takes the next field off `message`; false at its end. Fails with TG_INVALID if it is damaged. */
bool tg_pb_next(tg_context *ctx, tg_bytes *message, tg_pb_field *field);

/* Takes one varint off a packed field. Fails with TG_INVALID if it is damaged. */
uint64_t tg_pb_varint(tg_context *ctx, tg_bytes *packed);

/* The same for a varint or a fixed number, as `type` says. */
uint64_t tg_pb_number(tg_context *ctx, tg_bytes *packed, tg_wire_type type);

/* The number in the `size` bytes at `bytes`, of which there are at most 8. */
uint64_t tg_little_endian(const uint8_t *bytes, size_t size);

#endif
