/* The parts of a path, with whichever separators the system has. */
#ifndef TG_BASE_PATHS_H
#define TG_BASE_PATHS_H

#include "base/context.h"

/* The part of `path` after its last separator. */
const char *tg_file_name(const char *path);

/* The same for a path that a graph holds, which may come from any system. */
const char *tg_source_name(const char *path);

/* The part before the file's name, with the separator; empty if there is none. */
const char *tg_directory_of(tg_arena *arena, const char *path);

const char *tg_join_path(tg_arena *arena, const char *directory, const char *name);

/* `path`, or where it leads if it is a symbolic link, also when no file is there yet. */
const char *tg_follow_links(tg_arena *arena, const char *path);

/* Whether both exist, and are one file or directory. An empty path is the working directory. */
bool tg_is_same_file(const char *path, const char *other);

bool tg_is_directory(const char *path);

#endif
