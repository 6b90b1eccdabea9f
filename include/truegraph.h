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

/* A tensor program, recorded call by call. Nothing is computed, so only weights have elements.
 *
 * When a call on a program fails, the program and the files that it would have written are as they
 * were, and the context that the program was made in has the message. Strings are copied. */
typedef struct tg_program tg_program;

/* A tensor of one program, which owns it. */
typedef struct tg_tensor tg_tensor;

/* An axis with a name is dynamic, and `size` is then an example, at least 1. Axes with one name
 * have one size. */
typedef struct tg_axis {
    int64_t size;
    const char *name;
} tg_axis;

typedef enum tg_argument_kind {
    TG_ARGUMENT_NONE,
    TG_ARGUMENT_TENSOR,  /* `tensor` */
    TG_ARGUMENT_INTEGER, /* `integer` */
    TG_ARGUMENT_BOOL,    /* whether `integer` is not 0 */
    TG_ARGUMENT_DTYPE,   /* `integer`, a tg_dtype */
    TG_ARGUMENT_SIZE,    /* of `tensor` along axis `integer`, which may count from the end */
    TG_ARGUMENT_REAL,    /* `real` */
    TG_ARGUMENT_STRING,  /* `string` */
    TG_ARGUMENT_LIST     /* `count` of `items`, none of which is a list */
} tg_argument_kind;

/* As in Python, arguments go by position until one has a `name`, and may have defaults. */
typedef struct tg_argument {
    tg_argument_kind kind;
    const char *name;
    const tg_tensor *tensor;
    int64_t integer;
    double real;
    const char *string;
    const struct tg_argument *items;
    size_t count;
} tg_argument;

tg_status tg_program_new(tg_context *ctx, const char *name, tg_program **out);

/* Frees the program and its tensors, as freeing its context also does. NULL is allowed. */
void tg_program_free(tg_program *program);

tg_status tg_program_input(tg_program *program, const char *name, tg_dtype dtype,
                           const tg_axis *axes, size_t rank, const tg_tensor **out);

/* A weight whose row-major elements are the `size` bytes at `data`. They are borrowed: keep them
 * alive until the program is freed. */
tg_status tg_program_weight(tg_program *program, const char *name, tg_dtype dtype,
                            const int64_t *sizes, size_t rank, const void *data, size_t size,
                            const tg_tensor **out);

/* Records a call of one of PyTorch's operators: "relu", "slice.Tensor", "add_.Tensor". A view
 * shares its operand's memory. An in-place operator has no result: it changes its first operand.
 *
 * Fails with TG_INVALID where PyTorch would refuse the call at the example's sizes. What the call
 * needs of other sizes becomes a guard. docs/c-library.md lists the operators; any other fails
 * with TG_UNSUPPORTED. */
tg_status tg_program_call(tg_program *program, const char *op, const tg_argument *arguments,
                          size_t count, const tg_tensor **results, size_t result_count);

/* Calls between these two belong to a module, inside any that is already entered. `class_name` may
 * be NULL. */
tg_status tg_program_enter(tg_program *program, const char *name, const char *class_name);
tg_status tg_program_leave(tg_program *program);

/* The output has the tensor's contents at the end of the program. */
tg_status tg_program_output(tg_program *program, const char *name, const tg_tensor *tensor);

/* Replaces the program by one that writes to no tensor, and has an output for each input or weight
 * that it changed. Nothing more can be recorded afterwards. */
tg_status tg_program_functionalize(tg_program *program);

/* A file appears whole or not at all. The program need not be functionalized first. An `opset` of
 * 0 is the default one. */
tg_status tg_program_write_onnx(tg_program *program, const char *path, int opset);
tg_status tg_program_write_tensorboard(tg_program *program, const char *logdir);
tg_status tg_program_write_text(tg_program *program, const char *path);

#ifdef __cplusplus
}
#endif

#endif
