#include "base/text.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/collections.h"

char *tg_buffer_extend(tg_buffer *buffer, size_t size)
{
    /* One byte always stays free, for tg_buffer_text. */
    if (size >= buffer->capacity - buffer->size) {
        if (size > SIZE_MAX / 4 - buffer->size)
            tg_fail(tg_arena_context(buffer->arena), TG_NO_MEMORY, "out of memory");
        size_t needed = buffer->size + size + 1;
        size_t capacity = buffer->capacity ? buffer->capacity * 2 : 64;
        capacity = capacity < needed ? needed : capacity;
        char *data = tg_alloc_raw(buffer->arena, capacity, 1);
        if (buffer->size > 0)
            memcpy(data, buffer->data, buffer->size);
        buffer->data = data;
        buffer->capacity = capacity;
    }
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

void tg_buffer_add(tg_buffer *buffer, const void *bytes, size_t size)
{
    if (size > 0)
        memcpy(tg_buffer_extend(buffer, size), bytes, size);
}

void tg_buffer_puts(tg_buffer *buffer, const char *text)
{
    tg_buffer_add(buffer, text, strlen(text));
}

void tg_buffer_putc(tg_buffer *buffer, char c)
{
    *tg_buffer_extend(buffer, 1) = c;
}

void tg_buffer_int(tg_buffer *buffer, int64_t number)
{
    char digits[sizeof "-9223372036854775808"];
    size_t at = sizeof digits;
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do {
        digits[--at] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (number < 0)
        digits[--at] = '-';
    tg_buffer_add(buffer, digits + at, sizeof digits - at);
}

void tg_buffer_vprintf(tg_buffer *buffer, const char *format, va_list args)
{
    char small[256];
    va_list first;
    va_copy(first, args);
    int size = vsnprintf(small, sizeof small, format, first);
    va_end(first);
    if (size < 0)
        tg_fail(tg_arena_context(buffer->arena), TG_LIMIT, "a text is too long to format");
    if ((size_t)size < sizeof small)
        tg_buffer_add(buffer, small, (size_t)size);
    else
        (void)vsnprintf(tg_buffer_extend(buffer, (size_t)size), (size_t)size + 1, format, args);
}

void tg_buffer_printf(tg_buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    tg_buffer_vprintf(buffer, format, args);
    va_end(args);
}

void tg_buffer_double(tg_buffer *buffer, double number)
{
    if (!isfinite(number)) {
        tg_buffer_puts(buffer, isnan(number) ? "nan" : number > 0 ? "inf" : "-inf");
        return;
    }
    char text[48];
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    size_t whole = strspn(text, "-0123456789");
    const char *rest = text + whole + strcspn(text + whole, "0123456789e");
    tg_buffer_add(buffer, text, whole);
    if (text[whole] != 'e') /* whatever the locale's decimal point was, or none */
        tg_buffer_puts(buffer, *rest ? "." : ".0");
    tg_buffer_puts(buffer, rest);
}

size_t tg_parse_double(const char *text, size_t size, double *out)
{
    const char *point = localeconv()->decimal_point;
    size_t point_size = strlen(point);
    char local[128];
    size_t length = 0;
    size_t point_at = SIZE_MAX;
    for (size_t i = 0; i < size && length + point_size + 1 < sizeof local; i++) {
        if (text[i] == '.' && point_at == SIZE_MAX) {
            point_at = length;
            memcpy(local + length, point, point_size);
            length += point_size;
        } else if (text[i] && strchr("+-0123456789eEinfa", text[i])) {
            local[length++] = text[i];
        } else {
            break;
        }
    }
    local[length] = '\0';
    char *end = NULL;
    *out = strtod(local, &end);
    size_t taken = (size_t)(end - local);
    return taken > point_at ? taken - (point_size - 1) : taken;
}

size_t tg_utf8_length(const char *text, size_t size)
{
    const unsigned char *at = (const unsigned char *)text;
    if (size == 0 || at[0] < 0x80)
        return size > 0;
    size_t length = at[0] < 0xC2 ? 0 : at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : at[0] < 0xF5 ? 4 : 0;
    if (length == 0 || length > size)
        return 0;
    /* The second byte rules out overlong forms, surrogates and all past U+10FFFF. */
    unsigned low = at[0] == 0xE0 ? 0xA0 : at[0] == 0xF0 ? 0x90 : 0x80;
    unsigned high = at[0] == 0xED ? 0x9F : at[0] == 0xF4 ? 0x8F : 0xBF;
    if (at[1] < low || at[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((at[i] & 0xC0) != 0x80)
            return 0;
    return length;
}

static bool is_control(const unsigned char *at, size_t length)
{
    if (length == 1)
        return at[0] < 0x20 || at[0] == 0x7F;
    if (length == 2)
        return at[0] == 0xC2 && at[1] < 0xA0;
    unsigned code = (at[0] & 0x0FU) << 12 | (at[1] & 0x3FU) << 6 | (at[2] & 0x3FU);
    return length == 3 &&
           ((code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069));
}

void tg_buffer_printable(tg_buffer *buffer, const char *text)
{
    for (size_t left = strlen(text), length; left > 0; text += length, left -= length) {
        length = tg_utf8_length(text, left);
        if (length > 0 && !is_control((const unsigned char *)text, length)) {
            tg_buffer_add(buffer, text, length);
        } else {
            tg_buffer_printf(buffer, "\\x%02x", (unsigned char)*text);
            length = 1; /* the rest of the character is now bad UTF-8, and is escaped too */
        }
    }
}

const char *tg_buffer_text(tg_buffer *buffer)
{
    *tg_buffer_extend(buffer, 0) = '\0';
    return buffer->data;
}

const char *tg_format(tg_arena *arena, const char *format, ...)
{
    tg_buffer buffer = {.arena = arena};
    va_list args;
    va_start(args, format);
    tg_buffer_vprintf(&buffer, format, args);
    va_end(args);
    return tg_buffer_text(&buffer);
}

const char *tg_printable(tg_arena *arena, const char *text)
{
    tg_buffer buffer = {.arena = arena};
    tg_buffer_printable(&buffer, text);
    return tg_buffer_text(&buffer);
}

typedef struct interned {
    struct interned *next; /* with the same hash */
    size_t size;
    char text[];
} interned;

struct tg_string_table {
    tg_map by_hash;
};

const char *tg_intern_bytes(tg_context *ctx, const char *text, size_t size)
{
    if (!ctx->strings)
        ctx->strings = TG_NEW(ctx->arena, struct tg_string_table);
    /* Seeded by an address, so that a file cannot be made to collide. */
    uintptr_t hash = (uintptr_t)tg_hash_bytes((uintptr_t)ctx, text, size) | 1;
    tg_map_entry *entry = tg_map_insert(ctx->arena, &ctx->strings->by_hash, NULL, hash);
    for (const interned *at = entry->pointer; at; at = at->next)
        if (at->size == size && (size == 0 || memcmp(at->text, text, size) == 0))
            return at->text;
    interned *added = tg_alloc(ctx->arena, 1, sizeof *added + size + 1);
    added->next = entry->pointer;
    added->size = size;
    if (size > 0)
        memcpy(added->text, text, size);
    entry->pointer = added;
    return added->text;
}

const char *tg_intern(tg_context *ctx, const char *text)
{
    return text ? tg_intern_bytes(ctx, text, strlen(text)) : NULL;
}

bool tg_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool tg_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
