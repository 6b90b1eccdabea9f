/* truegraph: record a tensor program, functionalize it, and write it as ONNX or for TensorBoard.
 *
 * The library keeps no global state, and never prints or exits. */
#ifndef TRUEGRAPH_H
#define TRUEGRAPH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TG_VERSION "0.1.0"

typedef enum tg_status {
    TG_OK,
    TG_INVALID,     /* wrong use, or a malformed graph or file */
    TG_UNSUPPORTED, /* well formed, but truegraph cannot do it */
    TG_GUARD,       /* the graph does not hold for these inputs */
    TG_LIMIT,       /* a file is past a stated limit */
    TG_IO,
    TG_NO_MEMORY,
    TG_HOST /* a callback failed, and holds the details itself */
} tg_status;

typedef enum tg_dtype {
    TG_DTYPE_UNKNOWN,
    TG_BOOL,
    TG_U8,
    TG_I8,
    TG_I16,
    TG_I32,
    TG_I64,
    TG_U16,
    TG_U32,
    TG_U64,
    TG_F16,
    TG_BF16,
    TG_F32,
    TG_F64,
    TG_C32,
    TG_C64,
    TG_C128,
    TG_F8E4M3FN,
    TG_F8E4M3FNUZ,
    TG_F8E5M2,
    TG_F8E5M2FNUZ,
    TG_F8E8M0,
    TG_F4E2M1,
    TG_U4,
    TG_I4,
    TG_U2,
    TG_I2,
    TG_STRING
} tg_dtype;

/* `allocate` returns memory aligned as malloc's is, or NULL. */
typedef struct tg_allocator {
    void *(*allocate)(void *self, size_t size);
    void (*release)(void *self, void *memory);
    void *self;
} tg_allocator;

/* Owns graphs and all that they share. Use it from one thread at a time. */
typedef struct tg_context tg_context;

/* A NULL `allocator` means malloc. Returns NULL when there is no memory. */
tg_context *tg_context_new(const tg_allocator *allocator);

/* Frees the context and every graph in it. NULL is allowed. */
void tg_context_free(tg_context *ctx);

/* Why the last call on `ctx` failed. Valid until the next call on it. */
const char *tg_context_message(const tg_context *ctx);

#ifdef __cplusplus
}
#endif

#endif
