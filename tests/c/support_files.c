#ifndef _XOPEN_SOURCE
#define _XOPEN_SOURCE 700 /* for nftw */
#endif

#include "support.h"

#include "support_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

typedef struct visit {
    int origin;
    char *path;
} visit;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static void leave_directory(void *thing)
{
    enum { DESCRIPTORS = 8 };
    const visit *self = thing;
    assert_int_equal(fchdir(self->origin), 0);
    close(self->origin);
    assert_int_equal(nftw(self->path, remove_entry, DESCRIPTORS, FTW_DEPTH | FTW_PHYS), 0);
}

void tg_test_enter_directory(tg_context *ctx)
{
    const char *parent = getenv("TMPDIR");
    tg_buffer path = {.arena = tg_scratch(ctx)};
    tg_buffer_printf(&path, "%s/truegraph-test-XXXXXX", parent ? parent : "/tmp");
    tg_buffer_text(&path);
    visit *self = TG_NEW(path.arena, visit);
    *self = (visit){open(".", O_RDONLY | O_CLOEXEC), path.data};
    assert_non_null(mkdtemp(self->path));
    assert_int_equal(chdir(self->path), 0);
    tg_defer(ctx, leave_directory, self);
}

const char *tg_test_listing(tg_arena *arena, const char *directory)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, NULL, alphasort);
    assert_true(count >= 0);
    tg_buffer names = {.arena = arena};
    for (int i = 0; i < count; i++) {
        if (!tg_equal(entries[i]->d_name, ".") && !tg_equal(entries[i]->d_name, ".."))
            tg_buffer_printf(&names, "%s ", entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return tg_buffer_text(&names);
}
