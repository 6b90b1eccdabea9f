/* What the C tests share. Include this first: it brings in cmocka. */
#ifndef TG_TESTS_SUPPORT_H
#define TG_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/context.h"

/* cmocka does not tell the analyzer that a failed assertion never returns. */
#ifdef __clang_analyzer__
#undef assert_non_null
#define assert_non_null(pointer) ((pointer) ? (void)0 : __builtin_trap())
#endif

typedef void tg_test_body(tg_context *ctx, void *state);

/* Runs `body` in a fresh context. If it fails, so does the test, with its message. */
void tg_test_run(tg_test_body *body, void *state);

/* Runs `body` in a fresh context. It must fail with `status` and a message that has `part`. */
void tg_test_fails(tg_test_body *body, void *state, tg_status status, const char *part);

/* Defines a cmocka test whose body has a fresh `ctx`: `TG_TEST(adds) { ... }`. */
#define TG_TEST(name)                                                                              \
    static void name##_in(tg_context *ctx);                                                        \
    static void name##_body(tg_context *ctx, void *state)                                          \
    {                                                                                              \
        (void)state;                                                                               \
        name##_in(ctx);                                                                            \
    }                                                                                              \
    static void name(void **state)                                                                 \
    {                                                                                              \
        tg_test_run(name##_body, *state);                                                          \
    }                                                                                              \
    static void name##_in(tg_context *ctx)

void tg_test_contains(const char *text, const char *part);

/* Counts what is allocated through it, and refuses allocation number `fail_at`, counted from 1. */
typedef struct tg_test_memory {
    size_t fail_at; /* 0 for none */
    size_t requests, live;
} tg_test_memory;

tg_allocator tg_test_allocator(tg_test_memory *memory);

/* Runs `body` with its first allocation failing, then its second, and so on until a run meets no
 * fault and succeeds. Each earlier run must end in TG_NO_MEMORY, and none may leak. */
void tg_test_sweep_allocations(tg_test_body *body, void *state);

/* A seeded number from `low` to `high`, the same on every platform. */
int64_t tg_test_random(uint64_t *seed, int64_t low, int64_t high);

#endif
