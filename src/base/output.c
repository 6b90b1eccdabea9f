#if defined(__linux__) && !defined(_GNU_SOURCE)
#define _GNU_SOURCE /* NOLINT: the name is libc's, for sync_file_range */
#endif

#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

enum {
    BUFFER_SIZE = 64 << 10,
    WRITE_BACK_SIZE = 8 << 20,
    MAX_LINKS = 40,
    MAX_LINK_LENGTH = 4096,
    MAX_NAME_ATTEMPTS = 100
};

struct tg_file {
    tg_context *ctx;
    tg_arena *arena;
    tg_sink sink;
    const char *path;      /* as the caller gave it, for messages */
    const char *target;    /* with links followed; NULL when writing directly */
    const char *temporary; /* while it exists */
    int descriptor;        /* -1 once finished */
    off_t written, written_back;
    size_t buffered;
    char *buffer;
};

const char *tg_directory_of(tg_arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return tg_format(arena, "%.*s", slash ? (int)(slash - path + 1) : 0, path);
}

static _Noreturn void fail_to_write(const tg_file *file, int os_error)
{
    tg_fail_os(file->ctx, os_error, "cannot write %s", file->path);
}

/* The disk works while later bytes are still being copied, which leaves little for fsync. */
static void start_write_back(tg_file *file)
{
    off_t pending = file->written - file->written_back;
    if (!file->target || pending < WRITE_BACK_SIZE)
        return;
#ifdef __linux__
    sync_file_range(file->descriptor, file->written_back, pending, SYNC_FILE_RANGE_WRITE);
#endif
    file->written_back = file->written;
}

static void write_through(tg_file *file, const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t done =
            write(file->descriptor, bytes, size < WRITE_BACK_SIZE ? size : WRITE_BACK_SIZE);
        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0)
            fail_to_write(file, done < 0 ? errno : ENOSPC);
        bytes += done;
        size -= (size_t)done;
        file->written += done;
        start_write_back(file);
    }
}

static void flush(tg_file *file)
{
    write_through(file, file->buffer, file->buffered);
    file->buffered = 0;
}

static void write_to_file(tg_sink *sink, const void *bytes, size_t size)
{
    tg_file *file = sink->self;
    if (size > BUFFER_SIZE - file->buffered)
        flush(file);
    if (size >= BUFFER_SIZE) {
        write_through(file, bytes, size);
    } else if (size > 0) {
        memcpy(file->buffer + file->buffered, bytes, size);
        file->buffered += size;
    }
}

static void discard(void *thing)
{
    tg_file *file = thing;
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->temporary)
        unlink(file->temporary);
}

/* These stand for an open descriptor, whose file the shell may have opened for appending. */
static bool names_a_descriptor(const char *path)
{
    return tg_starts_with(path, "/dev/fd/") || tg_starts_with(path, "/proc/self/fd/");
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static const char *follow_links(const tg_file *file)
{
    const char *path = file->path;
    for (int i = 0; i < MAX_LINKS; i++) {
        char link[MAX_LINK_LENGTH];
        ssize_t length = names_a_descriptor(path) ? -1 : readlink(path, link, sizeof link);
        if (length <= 0)
            return path;
        const char *directory = link[0] == '/' ? "" : tg_directory_of(file->arena, path);
        path = tg_format(file->arena, "%s%.*s", directory, (int)length, link);
    }
    fail_to_write(file, ELOOP);
}

/* The name takes nothing from the target's, which may be as long as a name can be, or hold the
 * word by which TensorBoard knows the files that it should read. */
static void open_temporary(tg_file *file, mode_t mode)
{
    const char *directory = tg_directory_of(file->arena, file->target);
    for (int attempt = 0; attempt < MAX_NAME_ATTEMPTS; attempt++) {
        struct timespec now = {0};
        clock_gettime(CLOCK_REALTIME, &now);
        const char *name = tg_format(file->arena, "%s.truegraph-%lx-%lx.tmp", directory,
                                     (unsigned long)getpid(), (unsigned long)now.tv_nsec + attempt);
        file->descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (file->descriptor >= 0) {
            file->temporary = name;
            return;
        }
        if (errno != EEXIST && errno != EINTR)
            break;
    }
    fail_to_write(file, errno);
}

static void open_replacement(tg_file *file, const struct stat *earlier)
{
    /* Renaming would get round a file's write protection. */
    if (faccessat(AT_FDCWD, file->target, W_OK, AT_EACCESS) != 0)
        fail_to_write(file, errno);
    open_temporary(file, 0600);
    /* Some file systems have no modes, and the contents matter more. */
    fchmod(file->descriptor, earlier->st_mode & 0777);
}

static void open_directly(tg_file *file)
{
    do
        file->descriptor = open(file->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    while (file->descriptor < 0 && errno == EINTR);
    if (file->descriptor < 0)
        fail_to_write(file, errno);
}

tg_file *tg_file_create(tg_context *ctx, const char *path)
{
    if (!*path)
        tg_fail_os(ctx, ENOENT, "cannot write a file whose name is empty");
    tg_arena *arena = tg_scratch(ctx);
    tg_file *file = TG_NEW(arena, tg_file);
    *file = (tg_file){.ctx = ctx,
                      .arena = arena,
                      .sink = {write_to_file, file},
                      .path = tg_format(arena, "%s", path),
                      .descriptor = -1,
                      .buffer = TG_ARRAY(arena, char, BUFFER_SIZE)};
    tg_defer(ctx, discard, file);

    const char *target = follow_links(file);
    struct stat earlier;
    bool exists = stat(path, &earlier) == 0;
    if (!exists && errno != ENOENT)
        fail_to_write(file, errno);
    if (names_a_descriptor(target) || (exists && !S_ISREG(earlier.st_mode))) {
        open_directly(file);
        return file;
    }
    file->target = target;
    if (exists)
        open_replacement(file, &earlier);
    else
        open_temporary(file, 0666);
    return file;
}

tg_sink *tg_file_sink(tg_file *file)
{
    return &file->sink;
}

bool tg_file_is_staged(const tg_file *file)
{
    return file->target != NULL;
}

/* Returns 0 or an errno. A file system that cannot sync at all is no failure. */
static int sync_descriptor(int descriptor)
{
    while (fsync(descriptor) != 0) {
        if (errno != EINTR)
            return errno == EINVAL || errno == ENOTSUP ? 0 : errno;
    }
    return 0;
}

void tg_file_finish(tg_file *file)
{
    if (file->descriptor < 0)
        return;
    flush(file);
    int os_error = file->target ? sync_descriptor(file->descriptor) : 0;
    if (os_error)
        fail_to_write(file, os_error);
    int descriptor = file->descriptor;
    file->descriptor = -1;
    if (close(descriptor) != 0 && errno != EINTR)
        fail_to_write(file, errno);
}

/* The name is already in place by now, so a directory that cannot be synced is no failure. */
static void sync_directory(const char *directory)
{
    int descriptor = open(*directory ? directory : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    sync_descriptor(descriptor);
    close(descriptor);
}

void tg_file_commit(tg_file *file)
{
    tg_file_finish(file);
    if (!file->temporary)
        return;
    const char *directory = tg_directory_of(file->arena, file->target);
    if (rename(file->temporary, file->target) != 0)
        fail_to_write(file, errno);
    file->temporary = NULL;
    sync_directory(directory);
}

void tg_write_file(tg_context *ctx, const char *path, const void *bytes, size_t size)
{
    tg_file *file = tg_file_create(ctx, path);
    write_to_file(&file->sink, bytes, size);
    tg_file_commit(file);
}

static void make_directory(tg_arena *arena, const char *path)
{
    const char *parent = tg_directory_of(arena, path);
    if (mkdir(path, 0777) == 0) {
        sync_directory(parent);
        return;
    }
    int os_error = errno == EEXIST ? ENOTDIR : errno;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        tg_fail_os(tg_arena_context(arena), os_error, "cannot make the directory %s", path);
}

void tg_make_directories(tg_context *ctx, const char *path)
{
    tg_arena *arena = tg_scratch(ctx);
    for (size_t end = 1, length = strlen(path); end <= length; end++) {
        if ((end == length || path[end] == '/') && path[end - 1] != '/')
            make_directory(arena, tg_format(arena, "%.*s", (int)end, path));
    }
}
