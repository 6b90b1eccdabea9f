#include "tensorboard/run_directory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/paths.h"
#include "base/protobuf.h"
#include "base/system.h"
#include "tensorboard/write.h"

#define PREFIX "events.out.tfevents."
#define MARK ".truegraph."

/* Adding the time in microseconds leaves it negative for over two hundred years. */
#define FIRST_STEP (-(INT64_C(1) << 53))

enum {
    CHUNK_SIZE = 64 << 10,
    RECORD_START = TG_RECORD_HEADER_SIZE + 24 /* holds an event's time, step and kind */
};

/* Whether a name is "<prefix><seconds>.<this host>.<pid>..." for another process that is alive. */
static bool is_being_written(tg_arena *arena, const char *name)
{
    if (!tg_starts_with(name, PREFIX))
        return false;
    const char *host = tg_format(arena, ".%s.", tg_os_host_name(arena));
    const char *at = strchr(name + strlen(PREFIX), '.');
    if (!at || !tg_starts_with(at, host))
        return false;
    long long process = strtoll(at + strlen(host), NULL, 10);
    return process > 0 && process <= UINT32_MAX && process != tg_os_process_id() &&
           tg_os_is_running((uint32_t)process);
}

typedef struct graphs {
    bool exist;
    int64_t highest_step;
} graphs;

/* Notes the event that begins with these bytes, if it is a graph. Its time and step come first. */
static void note_event(graphs *found, const uint8_t *bytes, size_t size)
{
    size_t at = 0;
    uint64_t step = 0;
    if (at < size && bytes[at] == (TG_EVENT_WALL_TIME << 3 | TG_WIRE_FIXED64))
        at += 1 + sizeof(double);
    if (at < size && bytes[at] == (TG_EVENT_STEP << 3 | TG_WIRE_VARINT)) {
        for (int shift = 0; ++at < size && shift < 64; shift += 7) {
            step |= (uint64_t)(bytes[at] & 0x7F) << shift;
            if (bytes[at] < 0x80)
                break;
        }
        at++;
    }
    if (at >= size || bytes[at] != (TG_EVENT_GRAPH << 3 | TG_WIRE_BYTES))
        return;
    if (!found->exist || (int64_t)step > found->highest_step)
        *found = (graphs){true, (int64_t)step};
}

/* Notes the records that start in a chunk. Returns where the next starts; 0 if there is none. */
static uint64_t note_records(graphs *found, const uint8_t *chunk, size_t size)
{
    size_t needed = size == CHUNK_SIZE ? RECORD_START : TG_RECORD_HEADER_SIZE;
    uint64_t at = 0;
    while (at + needed <= size) {
        uint64_t length = tg_little_endian(chunk + at, sizeof length);
        if (length > INT32_MAX)
            return 0;
        size_t seen = size - (size_t)at - TG_RECORD_HEADER_SIZE;
        note_event(found, chunk + at + TG_RECORD_HEADER_SIZE,
                   length < seen ? (size_t)length : seen);
        at += TG_RECORD_HEADER_SIZE + length + TG_RECORD_FOOTER_SIZE;
    }
    return at;
}

/* The file is read and not mapped, since its writer is free to cut it short. */
static void note_graphs(graphs *found, const char *path, uint8_t *chunk)
{
    tg_os_status status;
    tg_os_file file;
    if (tg_os_status_of(path, &status) != 0 || status.kind != TG_OS_FILE ||
        tg_os_open_to_read(path, &file) != 0)
        return;
    size_t size = 0;
    for (uint64_t offset = 0, taken = 1; taken > 0; offset += taken) {
        bool is_read =
            tg_os_seek(file, offset) == 0 && tg_os_read(file, chunk, CHUNK_SIZE, &size) == 0;
        taken = is_read ? note_records(found, chunk, size) : 0;
    }
    tg_os_close(file);
}

int64_t tg_next_graph_step(tg_arena *arena, const char *logdir, int64_t microseconds)
{
    tg_os_names names = {0};
    tg_os_list(arena, logdir, &names);
    graphs found = {0};
    uint8_t *chunk = TG_ARRAY(arena, uint8_t, CHUNK_SIZE);
    for (size_t i = 0; i < names.count; i++)
        if (strstr(names.items[i], "tfevents"))
            note_graphs(&found, tg_join_path(arena, logdir, names.items[i]), chunk);
    int64_t step = FIRST_STEP + microseconds;
    if (!found.exist || found.highest_step < step)
        return step;
    return found.highest_step < INT64_MAX ? found.highest_step + 1 : INT64_MAX;
}

static bool holds_graph(tg_arena *arena, const char *path)
{
    graphs found = {0};
    note_graphs(&found, path, TG_ARRAY(arena, uint8_t, CHUNK_SIZE));
    return found.exist;
}

/* What the names in a directory say. */
typedef struct survey {
    const char *last; /* the file that ours must follow */
    int64_t seconds;  /* that no file which ours must precede is named after */
    int64_t number;   /* after MARK, in the name of ours */
} survey;

static void consider(tg_arena *arena, survey *found, const char *logdir, const char *name)
{
    const char *mark = strstr(name, MARK);
    if (mark) {
        int64_t number = strtoll(mark + strlen(MARK), NULL, 10);
        if (number >= found->number && number < INT64_MAX)
            found->number = number + 1;
    } else if (is_being_written(arena, name) &&
               !holds_graph(arena, tg_join_path(arena, logdir, name))) {
        int64_t seconds = strtoll(name + strlen(PREFIX), NULL, 10);
        if (seconds > 0 && seconds < found->seconds)
            found->seconds = seconds;
        return;
    }
    if (!found->last || strcmp(name, found->last) > 0)
        found->last = tg_format(arena, "%s", name);
}

/* The name comes straight after that of the last file, and not after the present time, so that
 * it is before the file of any writer that is opened later, even in this second. */
const char *tg_new_event_path(tg_arena *arena, const char *logdir, int64_t microseconds)
{
    tg_os_names names = {0};
    int os_error = tg_os_list(arena, logdir, &names);
    if (os_error)
        tg_fail_os(tg_arena_context(arena), os_error, "cannot list the log directory %s",
                   tg_printable(arena, logdir));

    survey found = {.seconds = microseconds / 1000000, .number = microseconds};
    for (size_t i = 0; i < names.count; i++)
        if (strstr(names.items[i], "tfevents"))
            consider(arena, &found, logdir, names.items[i]);

    const char *stem = found.last;
    if (!stem)
        stem = tg_format(arena, PREFIX "%010" PRId64, found.seconds - 1);
    const char *mark = strstr(stem, MARK);
    int length = (int)(mark ? (size_t)(mark - stem) : strlen(stem));
    return tg_format(arena, "%s/%.*s" MARK "%019" PRId64, logdir, length, stem, found.number);
}
