/* Values in the text form: their types, and the elements of constants. */
#include <inttypes.h>
#include <string.h>

#include "ir/element.h"
#include "text/parser.h"

tg_value *tg_parse_use(tg_parser *self)
{
    const char *start = tg_position(self);
    tg_expect(self, "%");
    return tg_resolve_label(self, &self->values, tg_scan_label(self), start);
}

static tg_type parse_sizes(tg_parser *self, tg_dtype dtype, tg_sym *sizes)
{
    tg_expect(self, "[");
    if (tg_take(self, "*")) {
        tg_expect(self, "]");
        return tg_tensor_type(dtype, TG_RANK_UNKNOWN, NULL);
    }
    size_t rank = 0;
    for (; tg_has_item(self, "]", rank); rank++) {
        tg_check_limit(self, rank + 1, TG_MAX_RANK, "axes in a tensor");
        sizes[rank] = tg_take(self, "?") ? NULL : tg_parse_sym(self);
    }
    return tg_tensor_type(dtype, (int)rank, sizes);
}

static tg_type parse_number_type(tg_parser *self, unsigned kind)
{
    const char *start = tg_position(self);
    tg_sym number = tg_parse_sym(self);
    if (number->kind != kind) {
        self->at = start;
        tg_fail(self->ctx, TG_INVALID, "this number is declared as %s, but it is %s",
                tg_word_for(tg_kind_words, kind), tg_word_for(tg_kind_words, number->kind));
    }
    tg_expect(self, ")");
    return tg_number_type(number);
}

/* `sizes` has room for TG_MAX_RANK, and the type borrows it. */
static tg_type parse_type(tg_parser *self, tg_sym *sizes)
{
    if (tg_take_word(self, "none"))
        return (tg_type){.kind = TG_TYPE_NONE};
    if (tg_peek(self) == '"')
        return (tg_type){.kind = TG_TYPE_OTHER, .text = tg_scan_string(self)};
    if (tg_take(self, "?"))
        return parse_sizes(self, TG_DTYPE_UNKNOWN, sizes);
    const char *start = self->at;
    unsigned kind;
    if (tg_take_one_of(self, tg_kind_words, &kind) && tg_take(self, "("))
        return parse_number_type(self, kind);
    self->at = start;
    const char *word = tg_peek_word(self);
    if (!word || tg_dtype_named(word) == TG_DTYPE_UNKNOWN)
        tg_expected(self, "a type, such as `f32[2, 3]` or `int(n)`");
    return parse_sizes(self, tg_dtype_named(tg_scan_name(self)), sizes);
}

tg_value *tg_parse_definition(tg_parser *self, tg_origin origin, tg_label *label)
{
    const char *start = tg_position(self);
    tg_sym sizes[TG_MAX_RANK];
    tg_expect(self, "%");
    *label = tg_scan_label(self);
    tg_expect(self, ":");
    tg_value *value = tg_value_new(self->graph, origin, label->name, parse_type(self, sizes));
    tg_map_put(self->arena, &self->places, value, start);
    TG_PUSH(self->arena, &self->defined, value);
    if (origin == TG_ORIGIN_RESULT && tg_take_word(self, "view"))
        value->view_of = tg_parse_use(self);
    value->is_frozen = origin == TG_ORIGIN_PARAMETER && tg_take_word(self, "frozen");
    if (tg_take_word(self, "overlap"))
        value->overlap_group = (uint32_t)tg_scan_integer(self, 1, UINT32_MAX);
    if (tg_take_word(self, "measured"))
        value->statistics = tg_parse_statistics(self);
    if (tg_take_word(self, "placed"))
        value->placement = tg_scan_string(self);
    return value;
}

static void parse_element(tg_parser *self, tg_dtype dtype, tg_buffer *data)
{
    const char *start = tg_position(self);
    tg_number number = tg_scan_number(self);
    char *element = tg_buffer_extend(data, (size_t)tg_dtype_about(dtype)->bits / 8);
    tg_element_write(dtype, element, 0, number);
    if (!tg_dtype_is_float(dtype) &&
        (number.kind == TG_NUMBER_FLOAT || tg_element_read(dtype, element, 0).i != number.i)) {
        self->at = start;
        tg_expected(self,
                    tg_format(self->arena, "an element of type %s", tg_dtype_about(dtype)->name));
    }
}

static void parse_bytes(tg_parser *self, tg_buffer *data)
{
    const char *start = tg_position(self);
    for (const char *digits = tg_scan_string(self); *digits; digits += 2) {
        if (tg_hex_byte(digits) < 0) {
            self->at = start;
            tg_fail(self->ctx, TG_INVALID, "bytes are written as pairs of hexadecimal digits");
        }
        tg_buffer_putc(data, (char)tg_hex_byte(digits));
    }
}

/* The verifier checks that there are as many as the type asks for. */
static void parse_data(tg_parser *self, tg_value *value)
{
    tg_dtype dtype = value->type.dtype;
    tg_buffer data = {.arena = self->arena};
    if (value->type.kind != TG_TYPE_TENSOR || tg_dtype_about(dtype)->bits == 0)
        tg_fail(self->ctx, TG_INVALID, "only a tensor of numbers can be given elements");
    if (tg_take_word(self, "bytes"))
        parse_bytes(self, &data);
    else if (!tg_element_is_plain(dtype))
        tg_expected(self, "`bytes`, as this element type has no other form");
    else if (!tg_take(self, "["))
        parse_element(self, dtype, &data);
    else
        for (size_t i = 0; tg_has_item(self, "]", i); i++)
            parse_element(self, dtype, &data);
    value->data = tg_copy(self->ctx->arena, data.data, data.size, 1);
    value->data_size = data.size;
}

tg_value *tg_parse_source(tg_parser *self, tg_origin origin)
{
    const char *start = tg_position(self);
    tg_label label;
    tg_value *value = tg_parse_definition(self, origin, &label);
    tg_define_label(self, &self->values, label, start, value);
    if (origin != TG_ORIGIN_INPUT && tg_take(self, "="))
        parse_data(self, value);
    return value;
}
