/* Uses all that the released truegraph.h declares. It writes its files into the working folder. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <truegraph.h>

#define CHECK(condition) check(condition, #condition)
#define COUNT(array) (sizeof(array) / sizeof *(array))

static void check(int holds, const char *text)
{
    if (holds)
        return;
    (void)fprintf(stderr, "failed: %s\n", text);
    _Exit(1);
}

/* A binding from another language has the constants as numbers. */
static void check_numbering(const int *constants, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CHECK(constants[i] == (int)i);
}

static void check_constants(void)
{
    const int statuses[] = {TG_OK,    TG_INVALID, TG_UNSUPPORTED, TG_GUARD,
                            TG_LIMIT, TG_IO,      TG_NO_MEMORY,   TG_HOST};
    const int dtypes[] = {
        TG_DTYPE_UNKNOWN, TG_BOOL,   TG_U8,   TG_I8,       TG_I16,        TG_I32,    TG_I64,
        TG_U16,           TG_U32,    TG_U64,  TG_F16,      TG_BF16,       TG_F32,    TG_F64,
        TG_C32,           TG_C64,    TG_C128, TG_F8E4M3FN, TG_F8E4M3FNUZ, TG_F8E5M2, TG_F8E5M2FNUZ,
        TG_F8E8M0,        TG_F4E2M1, TG_U4,   TG_I4,       TG_U2,         TG_I2,     TG_STRING};
    const int kinds[] = {TG_ARGUMENT_NONE, TG_ARGUMENT_TENSOR, TG_ARGUMENT_INTEGER,
                         TG_ARGUMENT_BOOL, TG_ARGUMENT_DTYPE,  TG_ARGUMENT_SIZE,
                         TG_ARGUMENT_REAL, TG_ARGUMENT_STRING, TG_ARGUMENT_LIST};
    check_numbering(statuses, COUNT(statuses));
    check_numbering(dtypes, COUNT(dtypes));
    check_numbering(kinds, COUNT(kinds));
}

static void *allocate(void *self, size_t size)
{
    ++*(long *)self;
    return malloc(size);
}

static void release(void *self, void *memory)
{
    *(long *)self -= memory != NULL;
    free(memory);
}

static tg_argument tensor(const tg_tensor *value)
{
    return (tg_argument){.kind = TG_ARGUMENT_TENSOR, .tensor = value};
}

static const tg_tensor *call(tg_program *program, const char *op, const tg_argument *arguments,
                             size_t count)
{
    const tg_tensor *result = NULL;
    check(tg_program_call(program, op, arguments, count, &result, 1) == TG_OK, op);
    return result;
}

/* y = gelu(linear(x, weight), approximate="tanh"); y *= 0.5
 * total = y.reshape(x.size(0), 1, 2).sum([-1], True, dtype=float64) */
static void record(tg_program *program)
{
    static const float elements[] = {1, 2, 3, -4, 5, -6};
    const tg_axis axes[] = {{2, "batch"}, {.size = 3, .name = NULL}};
    const tg_dtype dtype = TG_F32;
    const tg_tensor *x = NULL;
    const tg_tensor *weight = NULL;
    CHECK(tg_program_input(program, "x", dtype, axes, 2, &x) == TG_OK);
    CHECK(tg_program_weight(program, "fc.weight", dtype, (int64_t[]){2, 3}, 2, elements,
                            sizeof elements, &weight) == TG_OK);

    CHECK(tg_program_enter(program, "fc", "Linear") == TG_OK);
    const tg_argument no_bias = {.kind = TG_ARGUMENT_NONE};
    const tg_tensor *y =
        call(program, "linear", (tg_argument[]){tensor(x), tensor(weight), no_bias}, 3);
    CHECK(tg_program_leave(program) == TG_OK);

    const tg_argument form = {.kind = TG_ARGUMENT_STRING, .name = "approximate", .string = "tanh"};
    y = call(program, "gelu", (tg_argument[]){tensor(y), form}, 2);
    const tg_argument halving[] = {tensor(y), {.kind = TG_ARGUMENT_REAL, .real = 0.5}};
    CHECK(tg_program_call(program, "mul_.Tensor", halving, 2, NULL, 0) == TG_OK);
    CHECK(tg_program_output(program, "y", y) == TG_OK);

    const tg_argument_kind integer = TG_ARGUMENT_INTEGER;
    const tg_argument sizes[] = {{.kind = TG_ARGUMENT_SIZE, .tensor = x, .integer = 0},
                                 {.kind = integer, .integer = 1},
                                 {.kind = integer, .integer = 2}};
    const tg_argument shape = {.kind = TG_ARGUMENT_LIST, .items = sizes, .count = 3};
    const tg_tensor *rows = call(program, "reshape", (tg_argument[]){tensor(y), shape}, 2);
    const tg_argument last = {.kind = integer, .integer = -1};
    const tg_argument summing[] = {tensor(rows),
                                   {.kind = TG_ARGUMENT_LIST, .items = &last, .count = 1},
                                   {.kind = TG_ARGUMENT_BOOL, .integer = 1},
                                   {.kind = TG_ARGUMENT_DTYPE, .name = "dtype", .integer = TG_F64}};
    CHECK(tg_program_output(program, "total", call(program, "sum.dim_IntList", summing, 4)) ==
          TG_OK);
}

int main(void)
{
    check_constants();
    long blocks = 0;
    const tg_allocator allocator = {.allocate = allocate, .release = release, .self = &blocks};
    tg_context *ctx = tg_context_new(&allocator);
    tg_program *program = NULL;
    CHECK(tg_program_new(ctx, "Released", &program) == TG_OK);
    CHECK(blocks > 0);
    record(program);

    const tg_status status = tg_program_call(program, "absent", NULL, 0, NULL, 0);
    CHECK(status == TG_UNSUPPORTED);
    CHECK(strstr(tg_context_message(ctx), "absent") != NULL);
    CHECK(tg_program_leave(program) == TG_INVALID);
    CHECK(tg_program_write_text(program, "absent/recorded.tg") == TG_IO);

    CHECK(tg_program_write_text(program, "recorded.tg") == TG_OK);
    CHECK(tg_program_write_onnx(program, "default.onnx", 0) == TG_OK);
    CHECK(tg_program_write_tensorboard(program, "run") == TG_OK);
    CHECK(tg_program_functionalize(program) == TG_OK);
    CHECK(tg_program_write_text(program, "functional.tg") == TG_OK);
    CHECK(tg_program_write_onnx(program, "18.onnx", 18) == TG_OK);
    tg_program_free(program);
    tg_context_free(ctx);
    CHECK(blocks == 0);

    ctx = tg_context_new(NULL);
    CHECK(ctx != NULL);
    tg_context_free(ctx);
    return puts(TG_VERSION) < 0;
}
