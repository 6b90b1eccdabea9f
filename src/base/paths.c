#include "base/paths.h"

#include <errno.h>
#include <string.h>

#include "base/system.h"
#include "base/text.h"

enum { MAX_LINKS = 40 };

const char *tg_file_name(const char *path)
{
    const char *start = path + tg_os_root_length(path);
    const char *name = path + strlen(path);
    while (name > start && !tg_os_is_separator(name[-1]))
        name--;
    return name;
}

const char *tg_source_name(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && name[-1] != '/' && name[-1] != '\\')
        name--;
    return name;
}

const char *tg_directory_of(tg_arena *arena, const char *path)
{
    return tg_format(arena, "%.*s", (int)(tg_file_name(path) - path), path);
}

const char *tg_join_path(tg_arena *arena, const char *directory, const char *name)
{
    return tg_format(arena, "%s%s%s", directory, *tg_file_name(directory) ? "/" : "", name);
}

const char *tg_follow_links(tg_arena *arena, const char *path)
{
    const char *reached = path;
    for (int i = 0; i < MAX_LINKS; i++) {
        const char *next = tg_os_names_a_stream(reached) ? NULL : tg_os_link_target(arena, reached);
        if (!next)
            return reached;
        const char *directory = tg_os_root_length(next) ? "" : tg_directory_of(arena, reached);
        reached = tg_join_path(arena, directory, next);
    }
    tg_fail_os(tg_arena_context(arena), ELOOP, "cannot write %s", path);
}

bool tg_is_same_file(const char *path, const char *other)
{
    tg_os_status a, b;
    return tg_os_status_of(*path ? path : ".", &a) == 0 &&
           tg_os_status_of(*other ? other : ".", &b) == 0 && a.device == b.device &&
           a.number == b.number;
}

bool tg_is_directory(const char *path)
{
    tg_os_status status;
    return tg_os_status_of(path, &status) == 0 && status.kind == TG_OS_DIRECTORY;
}
