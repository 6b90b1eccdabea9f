/* The tokens of the text form. */
#include <inttypes.h>
#include <string.h>

#include "base/overflow.h"
#include "text/parser.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static size_t left(const tg_parser *self)
{
    return (size_t)(self->end - self->at);
}

char tg_peek(tg_parser *self)
{
    while (left(self) > 0 && (*self->at == ' ' || *self->at == '\t' || *self->at == '\r'))
        self->at++;
    if (left(self) > 0 && *self->at == '#') {
        const char *end = memchr(self->at, '\n', left(self));
        self->at = end ? end : self->end;
    }
    return (char)(left(self) > 0 ? *self->at : '\n');
}

const char *tg_position(tg_parser *self)
{
    tg_peek(self);
    return self->at;
}

static size_t word_length(const tg_parser *self)
{
    size_t length = 0;
    while (length < left(self) && tg_is_name_character(self->at[length]))
        length++;
    return length;
}

void tg_expected(tg_parser *self, const char *what)
{
    enum { SHOWN = 40 };
    if (tg_peek(self) == '\n')
        tg_fail(self->ctx, TG_INVALID, "expected %s, but the %s ends", what,
                left(self) > 0 ? "line" : "file");
    size_t length = word_length(self);
    if (length == 0)
        length = tg_utf8_length(self->at, left(self));
    const char *found = tg_format(self->arena, "%.*s",
                                  length > SHOWN ? SHOWN
                                  : length       ? (int)length
                                                 : 1,
                                  self->at);
    tg_fail(self->ctx, TG_INVALID, "expected %s, but found `%s`", what,
            *found ? tg_printable(self->arena, found) : "\\x00");
}

void tg_check_limit(const tg_parser *self, size_t count, size_t limit, const char *what)
{
    if (count > limit)
        tg_fail(self->ctx, TG_LIMIT, "the file has more than %zu %s", limit, what);
}

bool tg_take(tg_parser *self, const char *punctuation)
{
    if (tg_peek(self) != *punctuation)
        return false;
    size_t length = strlen(punctuation);
    if (length > left(self) || memcmp(self->at, punctuation, length) != 0)
        return false;
    self->at += length;
    return true;
}

bool tg_take_word(tg_parser *self, const char *word)
{
    return tg_peek(self) == *word && word_length(self) == strlen(word) && tg_take(self, word);
}

bool tg_take_one_of(tg_parser *self, const tg_word *words, unsigned *code)
{
    while (words->text && !tg_take_word(self, words->text))
        words++;
    *code = words->code;
    return words->text != NULL;
}

void tg_expect(tg_parser *self, const char *punctuation)
{
    if (!tg_take(self, punctuation))
        tg_expected(self, tg_format(self->arena, "`%s`", punctuation));
}

void tg_skip_empty_lines(tg_parser *self)
{
    while (tg_take(self, "\n"))
        continue;
}

bool tg_has_item(tg_parser *self, const char *closing, size_t index)
{
    if (index > 0 && !tg_take(self, ",")) {
        if (!tg_take(self, closing))
            tg_expected(self, tg_format(self->arena, "`,` or `%s`", closing));
        return false;
    }
    tg_skip_empty_lines(self);
    if (tg_take(self, closing))
        return false;
    tg_check_limit(self, index + 1, TG_MAX_ITEMS, "items in one list");
    return true;
}

int tg_hex_byte(const char *digits)
{
    static const char known[] = "0123456789abcdef0123456789ABCDEF";
    const char *high = digits[0] ? strchr(known, digits[0]) : NULL;
    const char *low = high && digits[1] ? strchr(known, digits[1]) : NULL;
    return low ? (int)((high - known) % 16 * 16 + (low - known) % 16) : -1;
}

static char scan_escape(tg_parser *self)
{
    static const char letters[] = "\"\\nt", meanings[] = "\"\\\n\t";
    const char *letter = left(self) > 1 && self->at[1] ? strchr(letters, self->at[1]) : NULL;
    int byte = left(self) > 3 && self->at[1] == 'x' ? tg_hex_byte(self->at + 2) : -1;
    if (!letter && byte <= 0)
        tg_fail(self->ctx, TG_INVALID,
                "a backslash must begin \\\\, \\\", \\n, \\t, or one of \\x01 to \\xff");
    self->at += letter ? 2 : 4;
    return (char)(letter ? meanings[letter - letters] : byte);
}

const char *tg_scan_string(tg_parser *self)
{
    if (!tg_take(self, "\""))
        tg_expected(self, "a string in double quotes");
    const char *start = self->at - 1;
    self->string.size = 0;
    while (left(self) > 0 && *self->at != '"' && *self->at != '\n' && *self->at != '\0')
        tg_buffer_putc(&self->string, (char)(*self->at == '\\' ? scan_escape(self) : *self->at++));
    if (left(self) == 0 || *self->at != '"') {
        self->at = start;
        tg_fail(self->ctx, TG_INVALID, "this string has no closing quote on its line");
    }
    self->at++;
    return tg_intern_bytes(self->ctx, tg_buffer_text(&self->string), self->string.size);
}

const char *tg_peek_word(tg_parser *self)
{
    char first = tg_peek(self);
    if (is_digit(first) || first == '.' || !tg_is_name_character(first))
        return NULL;
    size_t length = word_length(self);
    tg_check_limit(self, length, TG_MAX_NAME, "bytes in a name");
    return tg_intern_bytes(self->ctx, self->at, length);
}

const char *tg_scan_name(tg_parser *self)
{
    const char *name = tg_peek_word(self);
    if (name) {
        self->at += strlen(name);
        return name;
    }
    if (tg_peek(self) != '"')
        tg_expected(self, "a name");
    name = tg_scan_string(self);
    tg_check_limit(self, strlen(name), TG_MAX_NAME, "bytes in a name");
    return name;
}

tg_label tg_scan_label(tg_parser *self)
{
    if (is_digit(tg_peek(self)))
        return (tg_label){NULL, (uintptr_t)tg_scan_integer(self, 0, INT32_MAX) + 1};
    const char *name = tg_scan_name(self);
    return (tg_label){name,
                      tg_take(self, "~") ? (uintptr_t)tg_scan_integer(self, 1, INT32_MAX) : 1};
}

const char *tg_take_key(tg_parser *self)
{
    char first = tg_peek(self);
    const char *start = self->at, *name = NULL;
    if (first == '"' || tg_peek_word(self))
        name = first == '"' ? tg_scan_string(self) : tg_scan_name(self);
    if (name && !tg_take(self, "==") && tg_take(self, "=")) {
        tg_check_limit(self, strlen(name), TG_MAX_NAME, "bytes in a name");
        return name;
    }
    self->at = start;
    return NULL;
}

static int64_t scan_digits(tg_parser *self, size_t length, bool is_negative)
{
    int64_t value = 0;
    for (size_t i = 0; i < length; i++) {
        int digit = self->at[i] - '0';
        if (tg_multiply_overflows(value, 10, &value) ||
            tg_add_overflows(value, is_negative ? -digit : digit, &value))
            tg_fail(self->ctx, TG_LIMIT, "this integer does not fit 64 bits");
    }
    self->at += length;
    return value;
}

tg_number tg_scan_number(tg_parser *self)
{
    bool is_true = tg_take_word(self, "True");
    if (is_true || tg_take_word(self, "False"))
        return (tg_number){.kind = TG_NUMBER_BOOL, .i = is_true};
    bool is_negative = tg_take(self, "-");
    tg_peek(self);
    size_t digits = 0, length = word_length(self);
    while (digits < length && is_digit(self->at[digits]))
        digits++;
    if (digits > 0 && digits == length)
        return (tg_number){.kind = TG_NUMBER_INT, .i = scan_digits(self, digits, is_negative)};

    tg_number number = {.kind = TG_NUMBER_FLOAT};
    size_t taken = length > 0 ? tg_parse_double(self->at, left(self), &number.f) : 0;
    if (taken == 0 || taken < length)
        tg_expected(self, "a number");
    self->at += taken;
    number.f = is_negative ? -number.f : number.f;
    return number;
}

int64_t tg_scan_integer(tg_parser *self, int64_t low, int64_t high)
{
    const char *start = tg_position(self);
    tg_number number = tg_scan_number(self);
    if (number.kind == TG_NUMBER_INT && number.i >= low && number.i <= high)
        return number.i;
    self->at = start;
    tg_expected(self, tg_format(self->arena, "an integer from %" PRId64 " to %" PRId64, low, high));
}

static _Noreturn void refuse_label(tg_parser *self, const char *start, const char *fault)
{
    const char *end = self->at;
    while (end > start && (end[-1] == ' ' || end[-1] == '\t' || end[-1] == '\r'))
        end--;
    const char *text =
        tg_format(self->arena, "%.*s", end - start > 200 ? 200 : (int)(end - start), start);
    self->at = start;
    tg_fail(self->ctx, TG_INVALID, "`%s` %s", tg_printable(self->arena, text), fault);
}

void tg_define_label(tg_parser *self, tg_map *map, tg_label label, const char *start,
                     const void *thing)
{
    if (tg_map_find(map, label.name, label.number)) {
        /* The label may be some way back, so its end is found again. */
        self->at = start + (*start == '%' || *start == '@' || *start == '$');
        tg_scan_label(self);
        refuse_label(self, start, "is defined twice");
    }
    tg_check_limit(self, map->count + 1, TG_MAX_VALUES, "definitions");
    tg_map_insert(self->arena, map, label.name, label.number)->constant = thing;
}

void *tg_resolve_label(tg_parser *self, const tg_map *map, tg_label label, const char *start)
{
    const tg_map_entry *entry = tg_map_find(map, label.name, label.number);
    if (!entry)
        refuse_label(self, start, "is not defined before this point");
    return entry->pointer;
}
