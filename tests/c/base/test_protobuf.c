#include "support.h"

#include <string.h>

#include "base/protobuf.h"

#define BYTES(text) ((tg_bytes){(const uint8_t *)(text), sizeof(text) - 1})

static void assert_bytes(const tg_buffer *out, tg_bytes expected)
{
    assert_int_equal(out->size, expected.size);
    assert_memory_equal(out->data, expected.data, expected.size);
}

TG_TEST(fields_have_the_standard_encoding)
{
    tg_buffer out = {.arena = ctx->arena};
    tg_pb_int(&out, 1, 150);
    tg_pb_int(&out, 16, -1);
    tg_pb_float(&out, 2, 1.0F);
    tg_pb_double(&out, 3, -2.0);
    tg_pb_string(&out, 4, "hi");
    assert_bytes(&out, BYTES("\x08\x96\x01"
                             "\x80\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
                             "\x15\0\0\x80\x3f"
                             "\x19\0\0\0\0\0\0\0\xc0"
                             "\x22\x02hi"));
}

TG_TEST(a_nested_message_reads_back_at_every_width_of_length)
{
    static const size_t sizes[] = {0, 127, 128, 16383, 16384, 1 << 21};
    for (size_t i = 0; i < TG_COUNT(sizes); i++) {
        tg_buffer out = {.arena = ctx->arena};
        size_t mark = tg_pb_open(&out, 20);
        char *contents = TG_ARRAY(ctx->arena, char, sizes[i]);
        for (size_t at = 0; at < sizes[i]; at++)
            contents[at] = (char)(at % 101);
        tg_buffer_add(&out, contents, sizes[i]);
        tg_pb_close(&out, mark);
        assert_int_equal(out.size, tg_pb_header_size(20, sizes[i]) + sizes[i]);

        tg_bytes message = {(const uint8_t *)out.data, out.size};
        tg_pb_field field;
        assert_true(tg_pb_next(ctx, &message, &field));
        assert_int_equal(field.number, 20);
        assert_int_equal(field.bytes.size, sizes[i]);
        assert_int_equal(memcmp(field.bytes.data, contents, sizes[i]), 0);
        assert_false(tg_pb_next(ctx, &message, &field));
    }
}

static void read_all(tg_context *ctx, void *state)
{
    tg_pb_field field;
    while (tg_pb_next(ctx, state, &field))
        continue;
}

static void damage_is_named(void **state)
{
    (void)state;
    struct {
        tg_bytes message;
        const char *complaint;
    } cases[] = {
        {BYTES("\x08\x80"), "cut off"},
        {BYTES("\x08\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"), "longer than 10 bytes"},
        {BYTES("\x0a\x05xy"), "needs 5 bytes, but only 2 remain"},
        {BYTES("\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), "needs 18446744073709551615"},
        {BYTES("\x09\0\0"), "needs 8 bytes"},
        {BYTES("\0\0"), "the number 0"},
        {BYTES("\x0b"), "wire type 3"},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++)
        tg_test_fails(read_all, &cases[i].message, TG_INVALID, cases[i].complaint);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_have_the_standard_encoding),
        cmocka_unit_test(a_nested_message_reads_back_at_every_width_of_length),
        cmocka_unit_test(damage_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
