#include "base/json.h"

#include <inttypes.h>
#include <string.h>

enum { REPLACEMENT_CHARACTER = 0xFFFD, FIRST_SUPPLEMENTARY = 0x10000 };

static uint32_t decode_character(const unsigned char *bytes, size_t length)
{
    if (length <= 1)
        return length == 1 ? bytes[0] : REPLACEMENT_CHARACTER;
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (bytes[i] & 0x3FU);
    return code;
}

static void put_character(tg_buffer *out, uint32_t code)
{
    if (code >= FIRST_SUPPLEMENTARY) {
        put_character(out, 0xD800 + ((code - FIRST_SUPPLEMENTARY) >> 10));
        put_character(out, 0xDC00 + (code & 0x3FF));
    } else if (code < ' ' || code > '~') {
        tg_buffer_printf(out, "\\u%04" PRIx32, code);
    } else {
        if (code == '"' || code == '\\')
            tg_buffer_putc(out, '\\');
        tg_buffer_putc(out, (char)code);
    }
}

void tg_json_string(tg_buffer *out, const char *text)
{
    tg_buffer_putc(out, '"');
    for (size_t size = strlen(text), at = 0; at < size;) {
        size_t length = tg_utf8_length(text + at, size - at);
        put_character(out, decode_character((const unsigned char *)text + at, length));
        at += length > 0 ? length : 1;
    }
    tg_buffer_putc(out, '"');
}
