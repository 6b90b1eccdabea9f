/* Records this program for any batch size, and writes it as ONNX and for TensorBoard:
 *
 *     y = torch.zeros(x.size(0), 4)
 *     y[:, 1:3] = x * scale
 *
 * Usage: slice_assign MODEL.onnx LOGDIR */
#include <stdio.h>

#include <truegraph.h>

#define TENSOR(t) {TG_ARGUMENT_TENSOR, .tensor = (t)}
#define INTEGER(i) {TG_ARGUMENT_INTEGER, .integer = (i)}

#define TRY(call)                                                                                  \
    do {                                                                                           \
        tg_status status = (call);                                                                 \
        if (status != TG_OK)                                                                       \
            return status;                                                                         \
    } while (0)

static tg_status record(tg_program *program)
{
    static const float factors[] = {10, 100};
    const tg_tensor *x, *scale, *scaled, *y, *middle;
    TRY(tg_program_input(program, "x", TG_F32, (tg_axis[]){{3, "batch"}, {2, NULL}}, 2, &x));
    TRY(tg_program_weight(program, "scale", TG_F32, (int64_t[]){2}, 1, factors, sizeof factors,
                          &scale));

    tg_argument sizes[] = {{TG_ARGUMENT_SIZE, .tensor = x, .integer = 0}, INTEGER(4)};
    tg_argument shape = {TG_ARGUMENT_LIST, .items = sizes, .count = 2};
    TRY(tg_program_call(program, "zeros", &shape, 1, &y, 1));

    TRY(tg_program_enter(program, "assign", NULL));
    tg_argument product[] = {TENSOR(x), TENSOR(scale)};
    TRY(tg_program_call(program, "mul.Tensor", product, 2, &scaled, 1));
    tg_argument slice[] = {TENSOR(y), INTEGER(1), INTEGER(1), INTEGER(3)}; /* dim, start, end */
    TRY(tg_program_call(program, "slice.Tensor", slice, 4, &middle, 1));
    tg_argument copy[] = {TENSOR(middle), TENSOR(scaled)};
    TRY(tg_program_call(program, "copy_", copy, 2, NULL, 0));
    TRY(tg_program_leave(program));

    return tg_program_output(program, "y", y);
}

static tg_status record_and_write(tg_context *ctx, const char *path, const char *logdir)
{
    tg_program *program; /* freed with the context */
    TRY(tg_program_new(ctx, "SliceAssign", &program));
    TRY(record(program));
    TRY(tg_program_functionalize(program));
    TRY(tg_program_write_onnx(program, path, 0));
    return tg_program_write_tensorboard(program, logdir);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: slice_assign MODEL.onnx LOGDIR\n");
        return 2;
    }
    tg_context *ctx = tg_context_new(NULL);
    tg_status status = ctx ? record_and_write(ctx, argv[1], argv[2]) : TG_NO_MEMORY;
    if (status != TG_OK)
        fprintf(stderr, "%s\n", ctx ? tg_context_message(ctx) : "out of memory");
    tg_context_free(ctx);
    return status != TG_OK;
}
