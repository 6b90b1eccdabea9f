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
 * file keeps its mode. A device or a pipe cannot be replaced, so it is written directly. */
tg_file *tg_file_create(tg_context *ctx, const char *path);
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

/* The part of `path` up to and including its last slash; empty if there is none. */
const char *tg_directory_of(tg_arena *arena, const char *path);

#endif
