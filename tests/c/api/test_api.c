/* The public library: wrong calls, and running out of memory or disk at every point. */
#include "support.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define TENSOR(t) {TG_ARGUMENT_TENSOR, .tensor = (t)}
#define INTEGER(i) {TG_ARGUMENT_INTEGER, .integer = (i)}
#define ARGUMENTS(...) (tg_argument[]){__VA_ARGS__}, TG_COUNT(((tg_argument[]){__VA_ARGS__}))
#define LIST(...) {TG_ARGUMENT_LIST, NULL, NULL, 0, 0, NULL, ARGUMENTS(__VA_ARGS__)}

enum { FILE_SIZE = 1 << 13 };

typedef struct fixture {
    tg_context *ctx;
    tg_program *program;
    const tg_tensor *x, *weight, *row; /* f32[batch, 4], f32[4], and `x[2]` */
} fixture;

enum { RECORDING_STEPS = 8, FUNCTIONALIZE = RECORDING_STEPS, ONNX, TENSORBOARD, TEXT, STEPS };

static tg_status take_step(fixture *self, int step)
{
    static const float data[] = {1, 2, 3, 4};
    tg_program *program = self->program;
    switch (step) {
    case 0:
        return tg_program_new(self->ctx, "Test", &self->program);
    case 1:
        return tg_program_input(program, "x", TG_F32, (tg_axis[]){{3, "batch"}, {4}}, 2, &self->x);
    case 2:
        return tg_program_weight(program, "weight", TG_F32, (int64_t[]){4}, 1, data, sizeof data,
                                 &self->weight);
    case 3:
        return tg_program_enter(program, "block", "Block");
    case 4:
        return tg_program_call(program, "select.int",
                               ARGUMENTS(TENSOR(self->x), INTEGER(0), INTEGER(2)), &self->row, 1);
    case 5:
        return tg_program_call(program, "mul_.Tensor",
                               ARGUMENTS(TENSOR(self->row), TENSOR(self->weight)), NULL, 0);
    case 6:
        return tg_program_leave(program);
    case 7:
        return tg_program_output(program, "row", self->row);
    case FUNCTIONALIZE:
        return tg_program_functionalize(program);
    case ONNX:
        return tg_program_write_onnx(program, "model.onnx", 0);
    case TENSORBOARD:
        return tg_program_write_tensorboard(program, ".");
    default:
        return tg_program_write_text(program, "model.tg");
    }
}

static fixture recorded(void)
{
    fixture self = {tg_context_new(NULL)};
    for (int step = 0; step < RECORDING_STEPS; step++)
        assert_int_equal(take_step(&self, step), TG_OK);
    return self;
}

static size_t read_file(const char *path, char *contents)
{
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t size = fread(contents, 1, FILE_SIZE - 1, file);
    contents[size] = '\0';
    assert_int_equal(fclose(file), 0);
    return size;
}

/* The number of files in the working directory, which are removed if asked. */
static size_t count_files(bool removes)
{
    size_t count = 0;
    DIR *directory = opendir(".");
    for (const struct dirent *entry; directory && (entry = readdir(directory)) != NULL;)
        if (strspn(entry->d_name, ".") < strlen(entry->d_name))
            count += !removes || unlink(entry->d_name) == 0;
    assert_true(directory && closedir(directory) == 0);
    return count;
}

static void assert_text(fixture *self, const char *expected)
{
    char text[FILE_SIZE];
    assert_int_equal(take_step(self, TEXT), TG_OK);
    read_file("model.tg", text);
    assert_string_equal(text, expected);
    count_files(true);
}

static const char recorded_text[] = "truegraph 1\n"
                                    "graph Test\n"
                                    "symbol batch = 3\n"
                                    "input %x: f32[batch, 4]\n"
                                    "parameter %weight: f32[4]\n"
                                    "module @block: Block\n"
                                    "guard batch > 2 in @block\n"
                                    "%0: f32[4] view %x = select.int(%x, 0, 2) in @block\n"
                                    "mul_.Tensor(%0, %weight) in @block\n"
                                    "output row = %0\n";

static void expect(const fixture *self, tg_status found, tg_status status, const char *message)
{
    tg_test_contains(tg_context_message(self->ctx), message);
    assert_int_equal(found, status);
}

static void wrong_calls_say_why_and_change_nothing(void **state)
{
    (void)state;
    fixture self = recorded(), other = recorded();
    const tg_tensor *x = self.x, *out = NULL;
    const struct {
        const char *op;
        const tg_argument *arguments;
        size_t count;
        const char *message;
    } cases[] = {
        {"softmax.int", ARGUMENTS(TENSOR(x), INTEGER(2)), "dim is 2, but rank 2 allows -2 to 1"},
        {"softmax.int", ARGUMENTS(TENSOR(x)), "needs its argument `dim`"},
        {"softmax.int", ARGUMENTS(TENSOR(x), TENSOR(x)), "`dim` must be an integer"},
        {"relu", ARGUMENTS(TENSOR(x), INTEGER(1)), "the schema is aten::relu(Tensor self)"},
        {"relu", ARGUMENTS(TENSOR(other.x)), "belongs to another program"},
        {"relu", ARGUMENTS(TENSOR(NULL)), "`tensor` must not be NULL"},
        {"relu", ARGUMENTS({(tg_argument_kind)99}), "99 is not a tg_argument_kind"},
        {"relu", NULL, 1, "`arguments` must not be NULL"},
        {NULL, NULL, 0, "`op` must not be NULL"},
        {"bitwise_not", ARGUMENTS(TENSOR(x)), "element type f32, but needs bool or an integer"},
        {"matmul", ARGUMENTS(TENSOR(x), TENSOR(x)), "is batch (3 in the example), but must be 4"},
        {"view", ARGUMENTS(TENSOR(x), LIST(INTEGER(5))), "new shape is 5, but must be 4 * batch"},
        {"select.int", ARGUMENTS(TENSOR(x), INTEGER(1), INTEGER(4)), "index is outside axis 1"},
        {"copy", ARGUMENTS(TENSOR(self.row), TENSOR(x)), "rank 2 does not broadcast to rank 1"},
        {"zeros", ARGUMENTS(LIST(INTEGER(-2))), "would have the size -2"},
        {"zeros", ARGUMENTS(LIST(LIST(INTEGER(1)))), "cannot be a list"},
        {"zeros", ARGUMENTS({TG_ARGUMENT_SIZE, .tensor = x, .integer = 2}), "has no axis 2"},
        /* This one fails after it has left the guard `batch == 3`. */
        {"unbind.int", ARGUMENTS(TENSOR(x)), "the call has 3 results, but `result_count` is 1"},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++)
        expect(
            &self,
            tg_program_call(self.program, cases[i].op, cases[i].arguments, cases[i].count, &out, 1),
            TG_INVALID, cases[i].message);
    expect(&self, tg_program_call(self.program, "nonzero", ARGUMENTS(TENSOR(x)), &out, 1),
           TG_UNSUPPORTED, "cannot record aten.nonzero.default");
    assert_null(out);
    assert_text(&self, recorded_text);

    /* The failed call's guard must not count as known. */
    const tg_tensor *rows[3];
    assert_int_equal(tg_program_call(self.program, "unbind.int", ARGUMENTS(TENSOR(x)), rows, 3),
                     TG_OK);
    assert_int_equal(tg_program_output(self.program, "first", rows[0]), TG_OK);
    expect(&self, take_step(&self, ONNX), TG_UNSUPPORTED, "batch");
    tg_program_free(other.program);
    tg_context_free(other.ctx);
    tg_context_free(self.ctx);
}

static void wrong_declarations_say_why_and_change_nothing(void **state)
{
    (void)state;
    fixture self = recorded();
    tg_program *program = self.program;
    const tg_tensor *out = NULL;
    expect(&self, tg_program_input(program, "row", TG_F32, NULL, 0, &out), TG_INVALID,
           "an output is already called `row`");
    expect(&self, tg_program_input(program, "", TG_F32, NULL, 0, &out), TG_INVALID, "needs a name");
    expect(&self, tg_program_input(program, "y", TG_C64, NULL, 0, &out), TG_UNSUPPORTED, "TG_F16");
    expect(&self, tg_program_input(program, "y", TG_F32, NULL, 1, &out), TG_INVALID, "`axes`");
    expect(&self, tg_program_input(program, "y", TG_F32, NULL, 65, &out), TG_LIMIT, "rank is 65");
    expect(&self, tg_program_input(program, "y", TG_F32, &(tg_axis){4, "batch"}, 1, &out),
           TG_INVALID, "`batch` stands for both 3 and 4");
    expect(&self, tg_program_input(program, "y", TG_F32, &(tg_axis){0, "n"}, 1, &out), TG_INVALID,
           "has size 0, but needs at least 1");
    expect(&self, tg_program_weight(program, "w", TG_F32, (int64_t[]){2}, 1, "data", 4, &out),
           TG_INVALID, "4 bytes are not the elements of a weight of type f32[2]");
    expect(&self, tg_program_leave(program), TG_INVALID, "no module to leave");
    expect(&self, tg_program_write_text(program, "missing/model.tg"), TG_IO, "missing");
    assert_int_equal(tg_program_leave(NULL), TG_INVALID);
    assert_text(&self, recorded_text);

    assert_int_equal(tg_program_functionalize(program), TG_OK);
    expect(&self, tg_program_output(program, "y", self.x), TG_INVALID, "has been functionalized");
    tg_context_free(self.ctx);
}

static void writes_whose_meaning_needs_strides_are_refused(void **state)
{
    (void)state;
    fixture self = recorded();
    tg_program *program = self.program;
    const tg_tensor *view;
    tg_program_call(program, "expand", ARGUMENTS(TENSOR(self.row), LIST(INTEGER(2), INTEGER(4))),
                    &view, 1);
    expect(&self, tg_program_call(program, "zero_", ARGUMENTS(TENSOR(view)), NULL, 0), TG_INVALID,
           "comes from expand");
    tg_program_call(program, "reshape", ARGUMENTS(TENSOR(self.x), LIST(INTEGER(-1))), &view, 1);
    expect(&self, tg_program_call(program, "zero_", ARGUMENTS(TENSOR(self.row)), NULL, 0),
           TG_UNSUPPORTED, "has been through reshape");
    tg_context_free(self.ctx);
}

/* A step that meets the fault is taken again, and the files must come out the same. */
static bool run_with_fault(size_t fail_at, char *model, char *text)
{
    tg_test_memory memory = {.fail_at = fail_at};
    tg_allocator allocator = tg_test_allocator(&memory);
    fixture self = {tg_context_new(&allocator)};
    if (!self.ctx)
        self.ctx = tg_context_new(&allocator);
    for (int step = 0; step < STEPS; step++) {
        size_t files = step > FUNCTIONALIZE ? (size_t)(step - ONNX) : 0;
        tg_status status = take_step(&self, step);
        if (status == TG_OK)
            continue;
        expect(&self, status, TG_NO_MEMORY, "out of memory");
        assert_int_equal(count_files(false), files);
        if (take_step(&self, step) != TG_OK)
            fail_msg("step %d after fault %zu: %s", step, fail_at, tg_context_message(self.ctx));
    }
    tg_context_free(self.ctx);
    assert_int_equal(memory.live, 0);
    read_file("model.onnx", model);
    read_file("model.tg", text);
    assert_int_equal(count_files(true), 3);
    return memory.requests >= fail_at;
}

static void any_allocation_may_fail(void **state)
{
    static char model[FILE_SIZE], text[FILE_SIZE], model_after[FILE_SIZE], text_after[FILE_SIZE];
    (void)state;
    run_with_fault(0, model, text);
    tg_test_contains(text, "select_scatter");
    for (size_t fail_at = 1; run_with_fault(fail_at, model_after, text_after); fail_at++) {
        assert_memory_equal(model_after, model, FILE_SIZE);
        assert_string_equal(text_after, text);
    }
}

static tg_status write_with_limit(fixture *self, int step, rlim_t bytes)
{
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, usual.rlim_max}), 0);
    tg_status status = take_step(self, step);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    return status;
}

static void the_disk_may_fill_at_any_point(void **state)
{
    static char model[FILE_SIZE], model_after[FILE_SIZE];
    (void)state;
    fixture self = recorded();
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(take_step(&self, ONNX), TG_OK);
    read_file("model.onnx", model);
    for (int step = ONNX; step < STEPS; step++) {
        size_t files = count_files(false);
        rlim_t bytes = 0;
        for (tg_status status; (status = write_with_limit(&self, step, bytes)) != TG_OK;
             bytes += 19) {
            assert_int_equal(status, TG_IO);
            assert_int_equal(count_files(false), files);
            read_file("model.onnx", model_after);
            assert_memory_equal(model_after, model, FILE_SIZE);
        }
        assert_true(bytes > 100);
    }
    count_files(true);
    tg_context_free(self.ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrong_calls_say_why_and_change_nothing),
        cmocka_unit_test(wrong_declarations_say_why_and_change_nothing),
        cmocka_unit_test(writes_whose_meaning_needs_strides_are_refused),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(the_disk_may_fill_at_any_point),
    };
    char folder[] = "/tmp/truegraph-test-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures + (rmdir(folder) != 0);
}
