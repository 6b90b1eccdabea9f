#include "support.h"

#include <stdlib.h>
#include <string.h>

void tg_test_run(tg_test_body *body, void *state)
{
    tg_context *ctx = tg_context_new(NULL);
    assert_non_null(ctx);
    tg_status status = tg_try(ctx, body, state);
    if (status != TG_OK)
        print_error("%s\n", tg_context_message(ctx));
    tg_context_free(ctx);
    assert_int_equal(status, TG_OK);
}

void tg_test_fails(tg_test_body *body, void *state, tg_status status, const char *part)
{
    tg_context *ctx = tg_context_new(NULL);
    assert_non_null(ctx);
    tg_status found = tg_try(ctx, body, state);
    bool is_expected = found == status && strstr(tg_context_message(ctx), part);
    if (!is_expected)
        print_error("expected status %d with \"%s\", but got status %d with \"%s\"\n", status, part,
                    found, found == TG_OK ? "" : tg_context_message(ctx));
    tg_context_free(ctx);
    assert_true(is_expected);
}

void tg_test_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("expected \"%s\" in:\n%s", part, text);
}

static void *allocate(void *self, size_t size)
{
    tg_test_memory *memory = self;
    if (++memory->requests == memory->fail_at)
        return NULL;
    memory->live++;
    return malloc(size);
}

static void release(void *self, void *block)
{
    tg_test_memory *memory = self;
    memory->live -= block != NULL;
    free(block);
}

tg_allocator tg_test_allocator(tg_test_memory *memory)
{
    return (tg_allocator){allocate, release, memory};
}

void tg_test_sweep_allocations(tg_test_body *body, void *state)
{
    for (size_t fail_at = 1;; fail_at++) {
        tg_test_memory memory = {.fail_at = fail_at};
        tg_allocator allocator = tg_test_allocator(&memory);
        tg_context *ctx = tg_context_new(&allocator);
        tg_status status = ctx ? tg_try(ctx, body, state) : TG_NO_MEMORY;
        bool met_fault = memory.requests >= fail_at;
        tg_status expected = met_fault ? TG_NO_MEMORY : TG_OK;
        if (status != expected)
            print_error("with allocation %zu failing: %s\n", fail_at,
                        ctx ? tg_context_message(ctx) : "no context");
        tg_context_free(ctx);
        assert_int_equal(status, expected);
        assert_int_equal(memory.live, 0);
        if (!met_fault)
            return;
    }
}

int64_t tg_test_random(uint64_t *seed, int64_t low, int64_t high)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)((*seed >> 33) % (uint64_t)(high - low + 1));
}
