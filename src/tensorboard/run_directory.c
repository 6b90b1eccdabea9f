#include "tensorboard/run_directory.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/protobuf.h"
#include "tensorboard/write.h"

#define PREFIX "events.out.tfevents."
#define MARK ".truegraph."

/* Whether a name is "<prefix><seconds>.<this host>.<pid>..." for another process that is alive. */
static bool is_being_written(const char *name)
{
    char host[256] = "";
    if (!tg_starts_with(name, PREFIX) || gethostname(host, sizeof host - 1) != 0)
        return false;
    const char *at = strchr(name + strlen(PREFIX), '.');
    if (!at || !tg_starts_with(at + 1, host) || at[1 + strlen(host)] != '.')
        return false;
    long pid = strtol(at + 2 + strlen(host), NULL, 10);
    if (pid <= 0 || pid > INT_MAX || pid == getpid())
        return false;
    return kill((pid_t)pid, 0) == 0 || errno == EPERM;
}

/* Whether the event that begins with these bytes is a graph. Its time and step come first. */
static bool is_graph_event(const uint8_t *bytes, size_t size)
{
    size_t at = 0;
    if (at < size && bytes[at] == (TG_EVENT_WALL_TIME << 3 | TG_WIRE_FIXED64))
        at += 1 + sizeof(double);
    if (at < size && bytes[at] == (TG_EVENT_STEP << 3 | TG_WIRE_VARINT)) {
        for (at++; at < size && bytes[at] >= 0x80;)
            at++;
        at++;
    }
    return at < size && bytes[at] == (TG_EVENT_GRAPH << 3 | TG_WIRE_BYTES);
}

static bool holds_graph(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    uint8_t start[TG_RECORD_HEADER_SIZE + 24];
    bool is_found = false;
    while (!is_found && fread(start, sizeof start, 1, file) == 1) {
        uint64_t length = tg_little_endian(start, sizeof length);
        size_t seen = sizeof start - TG_RECORD_HEADER_SIZE;
        is_found = is_graph_event(start + TG_RECORD_HEADER_SIZE, length < seen ? length : seen);
        if (length > INT32_MAX ||
            fseeko(file, (off_t)length + TG_RECORD_FOOTER_SIZE - (off_t)seen, SEEK_CUR) != 0)
            break;
    }
    (void)fclose(file);
    return is_found;
}

/* What the names in a directory say. */
typedef struct survey {
    const char *last; /* the file that ours must follow */
    int64_t seconds;  /* that no file which ours must precede is named after */
    int64_t step;
} survey;

static void consider(tg_arena *arena, survey *found, const char *logdir, const char *name)
{
    const char *mark = strstr(name, MARK);
    if (mark) {
        int64_t step = strtoll(mark + strlen(MARK), NULL, 10);
        if (step >= found->step && step < INT64_MAX)
            found->step = step + 1;
    } else if (is_being_written(name) && !holds_graph(tg_format(arena, "%s/%s", logdir, name))) {
        int64_t seconds = strtoll(name + strlen(PREFIX), NULL, 10);
        if (seconds > 0 && seconds < found->seconds)
            found->seconds = seconds;
        return;
    }
    if (!found->last || strcmp(name, found->last) > 0)
        found->last = tg_format(arena, "%s", name);
}

static void close_directory(void *directory)
{
    closedir(directory);
}

/* The name comes straight after that of the last file, and not after the present time, so that
 * it is before the file of any writer that is opened later, even in this second. */
const char *tg_new_event_path(tg_arena *arena, const char *logdir, int64_t *step)
{
    tg_context *ctx = tg_arena_context(arena);
    DIR *directory = opendir(logdir);
    if (!directory)
        tg_fail_os(ctx, errno, "cannot list the log directory %s", tg_printable(arena, logdir));
    tg_defer(ctx, close_directory, directory);

    survey found = {.seconds = *step / 1000000, .step = *step};
    for (const struct dirent *item = readdir(directory); item; item = readdir(directory))
        if (strstr(item->d_name, "tfevents"))
            consider(arena, &found, logdir, item->d_name);

    const char *stem = found.last;
    if (!stem)
        stem = tg_format(arena, PREFIX "%010" PRId64, found.seconds - 1);
    const char *mark = strstr(stem, MARK);
    int length = (int)(mark ? (size_t)(mark - stem) : strlen(stem));
    *step = found.step;
    return tg_format(arena, "%s/%.*s" MARK "%019" PRId64, logdir, length, stem, *step);
}
