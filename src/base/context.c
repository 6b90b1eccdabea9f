#include "base/context.h"

#include <assert.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"

/* Under AddressSanitizer each allocation is a block of its own, so that an overrun is seen. */
#if defined(__SANITIZE_ADDRESS__)
#define SHARED_BLOCKS 0
#elif defined(__has_feature)
#define SHARED_BLOCKS !__has_feature(address_sanitizer)
#else
#define SHARED_BLOCKS 1
#endif

enum { ALIGNMENT = 8, FIRST_BLOCK = 4096, LARGEST_BLOCK = 1 << 18 };

typedef struct block {
    struct block *next;
    _Alignas(ALIGNMENT) char bytes[];
} block;

typedef struct deferred {
    struct deferred *next;
    void (*clean)(void *thing);
    void *thing;
} deferred;

struct tg_arena {
    tg_context *ctx;
    tg_arena *next, *previous;
    block *blocks;
    deferred *deferred;
    char *free;
    size_t room, next_block;
};

struct tg_attempt {
    jmp_buf exit;
    struct tg_attempt *outer;
    tg_arena *scratch;
    deferred *deferred;
    deferred unlisted; /* held here while there may be no memory for a list entry */
};

static void *default_allocate(void *self, size_t size)
{
    (void)self;
    return malloc(size);
}

static void default_release(void *self, void *memory)
{
    (void)self;
    free(memory);
}

static void *obtain(tg_context *ctx, size_t size)
{
    void *memory = ctx->allocator.allocate(ctx->allocator.self, size);
    if (!memory)
        tg_fail(ctx, TG_NO_MEMORY, "out of memory (asking for %zu bytes)", size);
    return memory;
}

tg_arena *tg_arena_new(tg_context *ctx)
{
    tg_arena *arena = obtain(ctx, sizeof *arena);
    *arena = (tg_arena){.ctx = ctx, .next = ctx->arenas, .next_block = FIRST_BLOCK};
    if (arena->next)
        arena->next->previous = arena;
    ctx->arenas = arena;
    return arena;
}

void tg_arena_free(tg_arena *arena)
{
    tg_context *ctx = arena->ctx;
    for (deferred *at = arena->deferred; at; at = at->next)
        at->clean(at->thing);
    for (block *at = arena->blocks, *next; at; at = next) {
        next = at->next;
        ctx->allocator.release(ctx->allocator.self, at);
    }
    if (arena->next)
        arena->next->previous = arena->previous;
    if (arena->previous)
        arena->previous->next = arena->next;
    else
        ctx->arenas = arena->next;
    ctx->allocator.release(ctx->allocator.self, arena);
}

tg_context *tg_arena_context(const tg_arena *arena)
{
    return arena->ctx;
}

static char *add_block(tg_arena *arena, size_t size)
{
    block *added = obtain(arena->ctx, sizeof *added + size);
    added->next = arena->blocks;
    arena->blocks = added;
    return added->bytes;
}

void *tg_alloc_raw(tg_arena *arena, size_t count, size_t size)
{
    if (size != 0 && count > SIZE_MAX / 2 / size)
        tg_fail(arena->ctx, TG_NO_MEMORY, "out of memory (asking for %zu items)", count);
    size_t bytes = count * size;
    if (!SHARED_BLOCKS)
        return add_block(arena, bytes);
    bytes = (bytes + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (bytes >= arena->room) {
        if (bytes > arena->next_block / 4)
            return add_block(arena, bytes);
        arena->free = add_block(arena, arena->next_block);
        arena->room = arena->next_block;
        if (arena->next_block < LARGEST_BLOCK)
            arena->next_block *= 2;
    }
    char *memory = arena->free;
    arena->free += bytes;
    arena->room -= bytes;
    return memory;
}

void *tg_alloc(tg_arena *arena, size_t count, size_t size)
{
    void *memory = tg_alloc_raw(arena, count, size);
    return memset(memory, 0, count * size);
}

void *tg_copy(tg_arena *arena, const void *items, size_t count, size_t size)
{
    void *memory = tg_alloc_raw(arena, count, size);
    return count == 0 ? memory : memcpy(memory, items, count * size);
}

void tg_arena_defer(tg_arena *arena, void (*clean)(void *thing), void *thing)
{
    arena->deferred = TG_COPY(arena, deferred, (&(deferred){arena->deferred, clean, thing}), 1);
}

static void make_lasting_arena(tg_context *ctx, void *state)
{
    (void)state;
    ctx->arena = tg_arena_new(ctx);
}

tg_context *tg_context_new(const tg_allocator *allocator)
{
    tg_allocator chosen =
        allocator ? *allocator : (tg_allocator){default_allocate, default_release};
    tg_context *ctx = chosen.allocate(chosen.self, sizeof *ctx);
    if (!ctx)
        return NULL;
    *ctx = (tg_context){.allocator = chosen};
    if (tg_try(ctx, make_lasting_arena, NULL) == TG_OK)
        return ctx;
    tg_context_free(ctx);
    return NULL;
}

void tg_context_free(tg_context *ctx)
{
    if (!ctx)
        return;
    for (tg_arena *arena = ctx->arenas, *next; arena; arena = next) {
        next = arena->next;
        tg_arena_free(arena);
    }
    ctx->allocator.release(ctx->allocator.self, ctx);
}

const char *tg_context_message(const tg_context *ctx)
{
    return ctx->message;
}

/* Apart from tg_try, because C leaves the locals of the function that calls setjmp undefined. */
static bool completes(tg_context *ctx, void (*body)(tg_context *ctx, void *state), void *state)
{
    if (setjmp(ctx->attempt->exit))
        return false;
    body(ctx, state);
    return true;
}

tg_status tg_try(tg_context *ctx, void (*body)(tg_context *ctx, void *state), void *state)
{
    struct tg_attempt attempt;
    attempt.outer = ctx->attempt;
    attempt.scratch = NULL;
    attempt.deferred = NULL;
    attempt.unlisted.clean = NULL;
    ctx->attempt = &attempt;
    tg_status status = completes(ctx, body, state) ? TG_OK : ctx->status;
    ctx->attempt = attempt.outer;
    if (attempt.unlisted.clean)
        attempt.unlisted.clean(attempt.unlisted.thing);
    for (deferred *at = attempt.deferred; at; at = at->next)
        at->clean(at->thing);
    if (attempt.scratch)
        tg_arena_free(attempt.scratch);
    return status;
}

tg_arena *tg_scratch(tg_context *ctx)
{
    assert(ctx->attempt);
    if (!ctx->attempt->scratch)
        ctx->attempt->scratch = tg_arena_new(ctx);
    return ctx->attempt->scratch;
}

void tg_defer(tg_context *ctx, void (*clean)(void *thing), void *thing)
{
    struct tg_attempt *attempt = ctx->attempt;
    attempt->unlisted = (deferred){attempt->deferred, clean, thing};
    attempt->deferred = TG_COPY(tg_scratch(ctx), deferred, &attempt->unlisted, 1);
    attempt->unlisted.clean = NULL;
}

void tg_fail_again(tg_context *ctx)
{
    assert(ctx->attempt);
    longjmp(ctx->attempt->exit, 1);
}

static void TG_PRINTF(2, 0) set_message(tg_context *ctx, const char *format, va_list args)
{
    char text[TG_MESSAGE_SIZE]; /* an argument may be the message itself */
    if (vsnprintf(text, sizeof text, format, args) < 0)
        text[0] = '\0';
    memcpy(ctx->message, text, strlen(text) + 1);
}

void tg_fail(tg_context *ctx, tg_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_message(ctx, format, args);
    va_end(args);
    ctx->status = status;
    tg_fail_again(ctx);
}

void tg_fail_os(tg_context *ctx, int os_error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_message(ctx, format, args);
    va_end(args);
    char reason[256];
    tg_os_describe_error(os_error, reason, sizeof reason);
    ctx->os_error = os_error;
    tg_fail(ctx, TG_IO, "%s: %s", ctx->message, reason);
}
