#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/input.h"
#include "base/output.h"
#include "support_files.h"

static const char *contents_of(tg_context *ctx, const char *path)
{
    tg_bytes bytes = tg_input_open(ctx->arena, path)->bytes;
    return tg_intern_bytes(ctx, (const char *)bytes.data, bytes.size);
}

static void write_text(tg_context *ctx, const char *path, const char *text)
{
    tg_write_file(ctx, path, text, strlen(text));
}

static void write_new(tg_context *ctx, void *path)
{
    write_text(ctx, path, "new");
}

static struct stat status_of(const char *path)
{
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    return status;
}

/* Pieces on both sides of the buffer's size, each of its own letter. */
static const size_t piece_sizes[] = {1, 0, 40000, 40000, 70000, 3, 65536, 5};

static void write_pieces(tg_context *ctx, void *expected)
{
    tg_file *file = tg_file_create(ctx, "file");
    for (size_t i = 0; i < TG_COUNT(piece_sizes); i++) {
        char *piece = TG_ARRAY(tg_scratch(ctx), char, piece_sizes[i]);
        memset(piece, 'a' + (int)i, piece_sizes[i]);
        tg_file_sink(file)->write(tg_file_sink(file), piece, piece_sizes[i]);
        if (expected)
            tg_buffer_add(expected, piece, piece_sizes[i]);
    }
    tg_file_commit(file);
}

TG_TEST(small_and_large_writes_keep_their_order)
{
    tg_test_enter_directory(ctx);
    tg_buffer expected = {.arena = ctx->arena};
    write_pieces(ctx, &expected);
    assert_true(tg_equal(contents_of(ctx, "file"), tg_buffer_text(&expected)));
    assert_string_equal(tg_test_listing(ctx->arena, "."), "file ");
}

static void write_without_commit(tg_context *ctx, void *state)
{
    (void)state;
    tg_file *file = tg_file_create(ctx, "my.tfevents");
    tg_file_sink(file)->write(tg_file_sink(file), "new", 3);
    tg_file_finish(file);
    const char *listing = tg_test_listing(ctx->arena, ".");
    tg_test_contains(listing, ".tmp my.tfevents ");
    assert_ptr_equal(strstr(listing, "tfevents"), strrchr(listing, '.') + 1);
}

TG_TEST(a_file_that_is_not_committed_leaves_nothing)
{
    tg_test_enter_directory(ctx);
    write_text(ctx, "my.tfevents", "old");
    assert_int_equal(tg_try(ctx, write_without_commit, NULL), TG_OK);
    assert_string_equal(tg_test_listing(ctx->arena, "."), "my.tfevents ");
    assert_string_equal(contents_of(ctx, "my.tfevents"), "old");
}

TG_TEST(a_write_that_fails_anywhere_leaves_the_earlier_file)
{
    enum { STEP = 9973 };
    tg_test_enter_directory(ctx);
    write_text(ctx, "file", "old");
    (void)signal(SIGXFSZ, SIG_IGN);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    size_t failures = 0;
    for (rlim_t room = 0;; room += STEP, failures++) {
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max}), 0);
        tg_status status = tg_try(ctx, write_pieces, NULL);
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
        assert_string_equal(tg_test_listing(ctx->arena, "."), "file ");
        if (status == TG_OK)
            break;
        assert_int_equal(status, TG_IO);
        assert_int_equal(ctx->os_error, EFBIG);
        assert_string_equal(contents_of(ctx, "file"), "old");
    }
    assert_int_equal(failures, status_of("file").st_size / STEP + 1);
}

static void write_in_new_directory(tg_context *ctx, void *state)
{
    (void)state;
    tg_make_directories(ctx, "a//b/");
    write_text(ctx, "a/b/file", "new");
}

TG_TEST(running_out_of_memory_leaves_no_temporary_file)
{
    tg_test_enter_directory(ctx);
    tg_test_sweep_allocations(write_in_new_directory, NULL);
    assert_string_equal(tg_test_listing(ctx->arena, "a/b"), "file ");
}

TG_TEST(the_mode_is_the_earlier_files_or_the_usual_one)
{
    tg_test_enter_directory(ctx);
    mode_t usual = umask(027);
    write_text(ctx, "file", "old");
    assert_int_equal(status_of("file").st_mode & 0777, 0640);
    assert_int_equal(chmod("file", 0604), 0);
    write_text(ctx, "file", "new");
    assert_int_equal(status_of("file").st_mode & 0777, 0604);
    umask(usual);
}

TG_TEST(a_link_stays_a_link)
{
    tg_test_enter_directory(ctx);
    tg_make_directories(ctx, "links");
    assert_int_equal(symlink("../target", "links/first"), 0);
    assert_int_equal(symlink("links/first", "second"), 0);
    write_text(ctx, "second", "old");
    write_text(ctx, "second", "new");
    assert_true(S_ISLNK(status_of("second").st_mode) && S_ISLNK(status_of("links/first").st_mode));
    assert_string_equal(contents_of(ctx, "target"), "new");
}

TG_TEST(a_pipe_or_a_descriptor_is_written_directly)
{
    tg_test_enter_directory(ctx);
    assert_int_equal(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    write_text(ctx, "pipe", "new");
    char received[8] = "";
    assert_int_equal(read(reader, received, sizeof received), 3);
    assert_string_equal(received, "new");
    close(reader);

    write_text(ctx, "log", "old, ");
    int appender = open("log", O_WRONLY | O_APPEND);
    write_text(ctx, tg_format(ctx->arena, "/dev/fd/%d", appender), "new");
    close(appender);
    assert_string_equal(contents_of(ctx, "log"), "old, new");
}

TG_TEST(the_longest_name_can_be_written)
{
    tg_test_enter_directory(ctx);
    const char *name = tg_format(ctx->arena, "%0255d", 0);
    write_text(ctx, name, "new");
    assert_string_equal(contents_of(ctx, name), "new");
}

static void make_directories(tg_context *ctx, void *path)
{
    tg_make_directories(ctx, path);
}

TG_TEST(a_path_that_cannot_be_written_is_named)
{
    tg_test_enter_directory(ctx);
    write_text(ctx, "file", "old");
    assert_int_equal(symlink("loop", "loop"), 0);
    tg_test_fails(write_new, "", TG_IO, "name is empty");
    tg_test_fails(write_new, ".", TG_IO, "cannot write .: Is a directory");
    tg_test_fails(write_new, "gone/file", TG_IO, "cannot write gone/file: No such file");
    tg_test_fails(write_new, "loop", TG_IO, "cannot write loop");
    tg_test_fails(make_directories, "file/run", TG_IO, "the directory file: Not a directory");
    assert_string_equal(tg_test_listing(ctx->arena, "."), "file loop ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_and_large_writes_keep_their_order),
        cmocka_unit_test(a_file_that_is_not_committed_leaves_nothing),
        cmocka_unit_test(a_write_that_fails_anywhere_leaves_the_earlier_file),
        cmocka_unit_test(running_out_of_memory_leaves_no_temporary_file),
        cmocka_unit_test(the_mode_is_the_earlier_files_or_the_usual_one),
        cmocka_unit_test(a_link_stays_a_link),
        cmocka_unit_test(a_pipe_or_a_descriptor_is_written_directly),
        cmocka_unit_test(the_longest_name_can_be_written),
        cmocka_unit_test(a_path_that_cannot_be_written_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
