/* Memory and failure.
 *
 * All memory lives in arenas that the context owns, so a failure needs no clean-up along the way:
 * `tg_fail` jumps to the innermost `tg_try`, which returns the status. Allocation therefore never
 * returns NULL, and every internal function that takes a context, graph or arena may fail in this
 * way. Whatever is not arena memory (a file, a mapping, a host object) is handed to `tg_defer`. */
#ifndef TG_BASE_CONTEXT_H
#define TG_BASE_CONTEXT_H

#include <stdbool.h>

#include "truegraph.h"

#if defined(__MINGW32__) && !defined(__clang__) /* where `printf` means one without %zu */
#define TG_PRINTF(format_at, first_at) __attribute__((format(gnu_printf, format_at, first_at)))
#elif defined(__GNUC__)
#define TG_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#else
#define TG_PRINTF(format_at, first_at)
#endif

#define TG_COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef struct tg_arena tg_arena;

enum { TG_MESSAGE_SIZE = 8192 };

struct tg_context {
    tg_allocator allocator;
    tg_arena *arena;            /* lives as long as the context */
    tg_arena *arenas;           /* every live arena */
    struct tg_attempt *attempt; /* the innermost tg_try */
    tg_status status;
    int os_error; /* errno, when the status is TG_IO */
    char message[TG_MESSAGE_SIZE];

    /* Tables of interned things. Each is made in `arena` by its own module, on first use. */
    struct tg_string_table *strings;
    struct tg_sym_table *syms;
    struct tg_op_table *ops;

    uint32_t scope_count;    /* of the module calls made so far */
    struct tg_input *inputs; /* the mapped files that its graphs borrow weights from */
};

/* Calls `body(ctx, state)`, then what it deferred, last first. Returns TG_OK or the status of the
 * failure, whose text is then in `ctx->message`. Calls may nest. */
tg_status tg_try(tg_context *ctx, void (*body)(tg_context *ctx, void *state), void *state);

/* The message says what was found and what would be right. It may quote `ctx->message`. */
_Noreturn void tg_fail(tg_context *ctx, tg_status status, const char *format, ...) TG_PRINTF(3, 4);

/* Fails with TG_IO; the text for `os_error` is appended to the message. */
_Noreturn void tg_fail_os(tg_context *ctx, int os_error, const char *format, ...) TG_PRINTF(3, 4);

/* Passes on the failure that an inner `tg_try` has just returned. */
_Noreturn void tg_fail_again(tg_context *ctx);

/* Has the innermost `tg_try` call `clean(thing)` as it returns, with or without a failure. `clean`
 * must not fail, and `thing` must not be on the stack of the body, which is gone by then. If there
 * is no memory to note this, the call fails, and `clean` is still called. */
void tg_defer(tg_context *ctx, void (*clean)(void *thing), void *thing);

/* An arena that is freed when the innermost `tg_try` returns, after what that deferred. */
tg_arena *tg_scratch(tg_context *ctx);

/* An arena that lasts until `tg_arena_free`, or else as long as the context. */
tg_arena *tg_arena_new(tg_context *ctx);
void tg_arena_free(tg_arena *arena);
tg_context *tg_arena_context(const tg_arena *arena);

/* Has `clean(thing)` called just before the arena is freed. If this call fails it never is, so make
 * it before acquiring what is to be cleaned up. */
void tg_arena_defer(tg_arena *arena, void (*clean)(void *thing), void *thing);

/* Zeroed memory for `count` items. Never NULL, also for no items. */
void *tg_alloc(tg_arena *arena, size_t count, size_t size);
void *tg_alloc_raw(tg_arena *arena, size_t count, size_t size); /* not zeroed */
void *tg_copy(tg_arena *arena, const void *items, size_t count, size_t size);

#define TG_NEW(arena, type) ((type *)tg_alloc(arena, 1, sizeof(type)))
#define TG_ARRAY(arena, type, count) ((type *)tg_alloc(arena, (size_t)(count), sizeof(type)))
#define TG_COPY(arena, type, items, count)                                                         \
    ((type *)tg_copy(arena, (const void *)(items), (size_t)(count), sizeof(type)))

#endif
