/* Output that appears whole or not at all. */
#ifndef TG_BASE_OUTPUT_H
#define TG_BASE_OUTPUT_H

#include "base/context.h"

/* Somewhere to write. `write` takes all the bytes or fails. */
typedef struct tg_sink {
    void (*write)(struct tg_sink *sink, const void *bytes, size_t size);
    void *self;
} tg_sink;

typedef struct tg_file tg_file;

/* Starts a temporary file beside `path`. Unless it is committed, it is removed when the innermost
 * `tg_try` returns, and whatever was at `path` stays. A symbolic link stays a link, and an earlier
 * file keeps its permissions. A device or a pipe cannot be replaced, so it is written directly. */
tg_file *tg_file_create(tg_context *ctx, const char *path);

/* The same, but the file gets the permissions of the file `like`, if that exists. */
tg_file *tg_file_create_like(tg_context *ctx, const char *path, const char *like);

tg_sink *tg_file_sink(tg_file *file);

/* Whether what is written shows only once it is committed. */
bool tg_file_is_staged(const tg_file *file);

/* Puts the contents on disk, so that the commit that follows has only to rename. */
void tg_file_finish(tg_file *file);

/* Finishes the file and gives it its name. */
void tg_file_commit(tg_file *file);

void tg_write_file(tg_context *ctx, const char *path, const void *bytes, size_t size);

/* Makes a directory and its parents, where they are missing. */
void tg_make_directories(tg_context *ctx, const char *path);

/* Keeps other callers, in any process, waiting until the innermost `tg_try` returns. */
void tg_lock_directory(tg_context *ctx, const char *directory);

#endif
