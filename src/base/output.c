#include "base/output.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/paths.h"
#include "base/system.h"
#include "base/text.h"

enum { BUFFER_SIZE = 64 << 10, WRITE_BACK_SIZE = 8 << 20, MAX_NAME_ATTEMPTS = 100 };

struct tg_file {
    tg_context *ctx;
    tg_arena *arena;
    tg_sink sink;
    const char *path;      /* as the caller gave it, for messages */
    const char *target;    /* with links followed; NULL when writing directly */
    const char *temporary; /* while it exists */
    tg_os_file open;       /* TG_OS_NO_FILE once finished */
    uint64_t written, written_back;
    size_t buffered;
    char *buffer;
};

static void require_success(const tg_file *file, int os_error)
{
    if (os_error)
        tg_fail_os(file->ctx, os_error, "cannot write %s", file->path);
}

/* The disk works while later bytes are still being copied, which leaves little to wait for. */
static void start_write_back(tg_file *file)
{
    uint64_t pending = file->written - file->written_back;
    if (!file->target || pending < WRITE_BACK_SIZE)
        return;
    tg_os_start_sync(file->open, file->written_back, pending);
    file->written_back = file->written;
}

static void write_through(tg_file *file, const char *bytes, size_t size)
{
    while (size > 0) {
        size_t part = size < WRITE_BACK_SIZE ? size : WRITE_BACK_SIZE;
        require_success(file, tg_os_write(file->open, bytes, part));
        bytes += part;
        size -= part;
        file->written += part;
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
    if (file->open != TG_OS_NO_FILE)
        tg_os_close(file->open);
    if (file->temporary)
        tg_os_remove(file->temporary);
}

/* The name takes nothing from the target's, which may be as long as a name can be, or hold the
 * word by which TensorBoard knows the files that it should read. */
static void open_temporary(tg_file *file, const char *like)
{
    const char *directory = tg_directory_of(file->arena, file->target);
    const char *name = NULL;
    int os_error = EEXIST;
    for (int attempt = 0; attempt < MAX_NAME_ATTEMPTS && os_error == EEXIST; attempt++) {
        name = tg_format(file->arena, "%s.truegraph-%" PRIx32 "-%" PRIx64 ".tmp", directory,
                         tg_os_process_id(), (uint64_t)(tg_os_nanoseconds() + attempt));
        os_error = tg_os_create(name, like, &file->open);
    }
    require_success(file, os_error);
    file->temporary = name;
}

tg_file *tg_file_create_like(tg_context *ctx, const char *path, const char *like)
{
    if (!*path)
        tg_fail_os(ctx, ENOENT, "cannot write a file whose name is empty");
    tg_arena *arena = tg_scratch(ctx);
    tg_file *file = TG_NEW(arena, tg_file);
    *file = (tg_file){.ctx = ctx,
                      .arena = arena,
                      .sink = {write_to_file, file},
                      .path = tg_format(arena, "%s", path),
                      .open = TG_OS_NO_FILE,
                      .buffer = TG_ARRAY(arena, char, BUFFER_SIZE)};
    tg_defer(ctx, discard, file);

    const char *target = tg_follow_links(arena, file->path);
    tg_os_status earlier;
    int os_error = tg_os_status_of(path, &earlier);
    bool exists = os_error == 0;
    require_success(file, os_error == ENOENT ? 0 : os_error);
    /* Behind a stream there may be a file that the shell has opened for appending. */
    if (tg_os_names_a_stream(target) || (exists && earlier.kind != TG_OS_FILE)) {
        require_success(file, tg_os_open_to_append(path, &file->open));
        return file;
    }
    file->target = target;
    if (exists) /* renaming would get round a file's write protection */
        require_success(file, tg_os_check_writable(target));
    open_temporary(file, like);
    return file;
}

tg_file *tg_file_create(tg_context *ctx, const char *path)
{
    return tg_file_create_like(ctx, path, path);
}

tg_sink *tg_file_sink(tg_file *file)
{
    return &file->sink;
}

bool tg_file_is_staged(const tg_file *file)
{
    return file->target != NULL;
}

void tg_file_finish(tg_file *file)
{
    if (file->open == TG_OS_NO_FILE)
        return;
    flush(file);
    if (file->target)
        require_success(file, tg_os_sync(file->open));
    tg_os_file open = file->open;
    file->open = TG_OS_NO_FILE;
    require_success(file, tg_os_close(open));
}

void tg_file_commit(tg_file *file)
{
    tg_file_finish(file);
    if (!file->temporary)
        return;
    const char *directory = tg_directory_of(file->arena, file->target);
    require_success(file, tg_os_rename(file->temporary, file->target));
    file->temporary = NULL;
    tg_os_sync_directory(directory);
}

void tg_write_file(tg_context *ctx, const char *path, const void *bytes, size_t size)
{
    tg_file *file = tg_file_create(ctx, path);
    write_to_file(&file->sink, bytes, size);
    tg_file_commit(file);
}

static void unlock(void *lock)
{
    tg_os_unlock(*(intptr_t *)lock);
}

void tg_lock_directory(tg_context *ctx, const char *directory)
{
    intptr_t *lock = TG_NEW(tg_scratch(ctx), intptr_t);
    *lock = tg_os_lock(directory);
    tg_defer(ctx, unlock, lock);
}

static void make_directory(tg_arena *arena, const char *path)
{
    const char *parent = tg_directory_of(arena, path);
    int os_error = tg_os_make_directory(path);
    if (!os_error)
        tg_os_sync_directory(parent);
    else if (!tg_is_directory(path))
        tg_fail_os(tg_arena_context(arena), os_error == EEXIST ? ENOTDIR : os_error,
                   "cannot make the directory %s", path);
}

static bool ends_a_name(const char *path, size_t end)
{
    return (!path[end] || tg_os_is_separator(path[end])) && !tg_os_is_separator(path[end - 1]);
}

void tg_make_directories(tg_context *ctx, const char *path)
{
    tg_arena *arena = tg_scratch(ctx);
    size_t length = strlen(path), root = tg_os_root_length(path);
    /* Back to the last that exists: the first parts of a network path are no directories. */
    size_t end = length;
    while (end > root &&
           !(ends_a_name(path, end) && tg_is_directory(tg_format(arena, "%.*s", (int)end, path))))
        end--;
    for (end++; end <= length; end++)
        if (ends_a_name(path, end))
            make_directory(arena, tg_format(arena, "%.*s", (int)end, path));
}
