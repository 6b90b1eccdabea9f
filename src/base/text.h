/* Byte buffers, interned strings, and users' text made safe to show. */
#ifndef TG_BASE_TEXT_H
#define TG_BASE_TEXT_H

#include <stdarg.h>

#include "base/context.h"

/* Start one as `(tg_buffer){.arena = arena}`. */
typedef struct tg_buffer {
    tg_arena *arena;
    char *data;
    size_t size, capacity;
} tg_buffer;

/* Makes the buffer `size` bytes longer and returns the new part. */
char *tg_buffer_extend(tg_buffer *buffer, size_t size);
void tg_buffer_add(tg_buffer *buffer, const void *bytes, size_t size);
void tg_buffer_puts(tg_buffer *buffer, const char *text);
void tg_buffer_putc(tg_buffer *buffer, char c);
void tg_buffer_int(tg_buffer *buffer, int64_t number);
void tg_buffer_printf(tg_buffer *buffer, const char *format, ...) TG_PRINTF(2, 3);
void tg_buffer_vprintf(tg_buffer *buffer, const char *format, va_list args) TG_PRINTF(2, 0);

/* The shortest text that reads back as `number` ("1.0", "1e-05", "inf"), in any locale. */
void tg_buffer_double(tg_buffer *buffer, double number);

/* Reads such a number off the first `size` bytes. Returns how many it took; 0 if there is none. */
size_t tg_parse_double(const char *text, size_t size, double *out);

/* Appends `text` with control characters (C0, C1, bidirectional) and bad UTF-8 as `\xNN`. */
void tg_buffer_printable(tg_buffer *buffer, const char *text);

/* The contents, NUL-terminated. Valid until the buffer next changes. */
const char *tg_buffer_text(tg_buffer *buffer);

const char *tg_format(tg_arena *arena, const char *format, ...) TG_PRINTF(2, 3);
const char *tg_printable(tg_arena *arena, const char *text);

/* The length of the UTF-8 character at `text`, or 0 if the `size` bytes there begin with none. */
size_t tg_utf8_length(const char *text, size_t size);

/* Equal strings get one address, which lasts as long as the context. NULL gives NULL. */
const char *tg_intern(tg_context *ctx, const char *text);
const char *tg_intern_bytes(tg_context *ctx, const char *text, size_t size);

/* strcmp for equality, where NULL equals only NULL. */
bool tg_equal(const char *a, const char *b);
bool tg_starts_with(const char *text, const char *prefix);

#endif
