/* Event files and run directories: finds the graph among the records. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/paths.h"
#include "tensorboard/read.h"
#include "tensorboard/read/graph_def.h"
#include "tensorboard/run_directory.h"
#include "tensorboard/write.h"

enum { EVENT_META_GRAPH = 9, META_GRAPH_GRAPH = 2 };
enum { LENGTH_SIZE = 8, FRAME_SIZE = TG_RECORD_HEADER_SIZE + TG_RECORD_FOOTER_SIZE };
enum { MAX_RUN_DEPTH = 4, MAX_RUNS_NAMED = 4, MAX_DIRECTORIES = 10000 };

typedef struct event {
    tg_loader *loader;
    tg_input *input;
    tg_bytes message, graph;
    bool has_graph, has_version;
    double wall_time;
    int64_t step;
} event;

typedef struct scan {
    tg_loader *loader;
    const char *file; /* the name of the one being read */
    event shown;      /* the last graph, which is the one that TensorBoard shows by default */
    size_t graph_count;
    int64_t highest_earlier_step;
} scan;

static bool has_checksum(const uint8_t *bytes, size_t size)
{
    return tg_record_checksum(bytes, size) == tg_little_endian(bytes + size, TG_RECORD_FOOTER_SIZE);
}

static bool is_whole_record(tg_bytes bytes)
{
    return bytes.size >= FRAME_SIZE &&
           tg_little_endian(bytes.data, LENGTH_SIZE) <= bytes.size - FRAME_SIZE;
}

static tg_bytes event_of(tg_bytes record)
{
    return (tg_bytes){record.data + TG_RECORD_HEADER_SIZE,
                      (size_t)tg_little_endian(record.data, LENGTH_SIZE)};
}

/* One good checksum is enough, so that damage to the other can be named. */
bool tg_looks_like_events(tg_bytes bytes)
{
    enum { VERSION_RANGE = 64 };
    if (bytes.size < TG_RECORD_HEADER_SIZE)
        return false;
    if (has_checksum(bytes.data, LENGTH_SIZE) ||
        tg_bytes_contain(bytes, VERSION_RANGE, "brain.Event:"))
        return true;
    return is_whole_record(bytes) && has_checksum(event_of(bytes).data, event_of(bytes).size);
}

static void parse_event(tg_context *ctx, void *state)
{
    (void)ctx;
    event *self = state;
    tg_bytes rest = self->message;
    for (tg_pb_field field; tg_loader_next(self->loader, &rest, &field);) {
        if (field.number == EVENT_META_GRAPH) {
            field = tg_loader_field(self->loader, field.bytes, META_GRAPH_GRAPH);
            field.number = field.number ? TG_EVENT_GRAPH : 0;
        }
        if (field.number == TG_EVENT_WALL_TIME) {
            memcpy(&self->wall_time, &field.bits, sizeof self->wall_time);
        } else if (field.number == TG_EVENT_STEP) {
            self->step = (int64_t)field.bits;
        } else if (field.number == TG_EVENT_VERSION) {
            self->has_version = true;
        } else if (field.number == TG_EVENT_GRAPH) {
            self->has_graph = true;
            self->graph = field.bytes;
        }
    }
}

static void report_record(const scan *self, const char *kind, size_t offset, const char *fault)
{
    tg_loader *loader = self->loader;
    const char *subject = tg_format(loader->arena, "%s, byte %zu", self->file, offset);
    tg_loader_report(loader, TG_BLOCKER, kind, subject, "The record at byte %zu of %s %s.", offset,
                     self->file, fault);
}

static void read_event(scan *self, tg_bytes message, size_t offset)
{
    tg_loader *loader = self->loader;
    event found = {loader, loader->input, message};
    bool is_parsed = tg_try(loader->ctx, parse_event, &found) == TG_OK;
    bool is_checked = loader->purpose == TG_TO_CHECK || found.has_graph || !is_parsed;
    if (is_checked && !has_checksum(message.data, message.size))
        report_record(self, "bad-checksum", offset,
                      "has a wrong checksum for its data; TensorBoard's Python loader drops it and "
                      "all that follows");
    else if (!is_parsed)
        report_record(self, "malformed-event", offset, "is not valid protobuf");
    if (offset == 0 && !found.has_version)
        tg_loader_report(loader, TG_WARNING, "no-version", self->file,
                         "%s does not begin with a file_version event, so TensorBoard's Python "
                         "loader may discard data.",
                         self->file);
    if (!found.has_graph)
        return;
    if (self->graph_count == 1 || self->shown.step > self->highest_earlier_step)
        self->highest_earlier_step = self->shown.step;
    self->graph_count++;
    self->shown = found;
}

static void scan_file(scan *self)
{
    tg_input *input = self->loader->input;
    self->file = input->path ? tg_file_name(input->path) : "the file";
    for (size_t offset = 0; offset < input->bytes.size;) {
        tg_bytes record = {input->bytes.data + offset, input->bytes.size - offset};
        bool is_damaged =
            record.size >= TG_RECORD_HEADER_SIZE && !has_checksum(record.data, LENGTH_SIZE);
        if (is_damaged)
            report_record(self, "bad-checksum", offset,
                          "has a wrong checksum for its length; TensorBoard reads no further");
        else if (!is_whole_record(record))
            report_record(self, "truncated", offset, "is cut off");
        if (!is_whole_record(record))
            return;
        tg_bytes message = event_of(record);
        if (is_damaged && !has_checksum(message.data, message.size))
            return; /* the length itself is wrong, so the next record cannot be found */
        read_event(self, message, offset);
        offset += FRAME_SIZE + message.size;
    }
}

static void report_no_graph(tg_loader *loader)
{
    const tg_graph *graph = loader->graph;
    if (loader->purpose == TG_TO_CHECK) {
        tg_loader_report(loader, TG_BLOCKER, "no-graph", "",
                         "No event holds a graph, so TensorBoard's Graphs page is empty.");
        return;
    }
    for (size_t i = 0; i < graph->findings.count; i++) {
        if (graph->findings.items[i].severity == TG_BLOCKER)
            tg_fail(loader->ctx, TG_INVALID, "no graph can be read from it: %s",
                    graph->findings.items[i].message);
    }
    tg_fail(loader->ctx, TG_INVALID, "it is a TensorBoard log, but no event in it holds a graph");
}

static void read_shown_graph(const scan *self)
{
    tg_loader *loader = self->loader;
    if (self->graph_count == 0) {
        report_no_graph(loader);
        return;
    }
    if (isnan(self->shown.wall_time))
        tg_loader_report(loader, TG_BLOCKER, "bad-wall-time", "",
                         "The graph's wall time is NaN, so TensorBoard drops it.");
    if (self->graph_count > 1 && self->highest_earlier_step >= self->shown.step)
        tg_loader_report(loader, TG_WARNING, "several-graphs", "",
                         "The run has %zu graphs; TensorBoard shows the last, but an earlier one "
                         "with --load_fast=false.",
                         self->graph_count);
    if (loader->purpose == TG_TO_EXPORT)
        tg_loader_report(loader, TG_BLOCKER, "drawing-only", "",
                         "A TensorBoard graph is a drawing, without weights or exact operators.");
    loader->input = self->shown.input;
    tg_read_graph_def(loader, self->shown.graph);
}

void tg_read_events(tg_loader *loader)
{
    scan self = {loader};
    scan_file(&self);
    if (loader->input->is_mapped && !strstr(self.file, "tfevents"))
        tg_loader_report(loader, TG_WARNING, "file-name", self.file,
                         "TensorBoard reads only files that have `tfevents` in their name.");
    read_shown_graph(&self);
}

/* Directories. */

typedef TG_VEC(const char *) path_list;

typedef struct listing {
    tg_arena *arena;
    const char *path;
    path_list event_files, directories;
} listing;

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort_paths(path_list *paths)
{
    if (paths->count > 1)
        qsort(paths->items, paths->count, sizeof *paths->items, compare_paths);
}

static void list_entries(tg_context *ctx, void *state)
{
    listing *self = state;
    tg_os_names names = {0};
    int os_error = tg_os_list(self->arena, self->path, &names);
    if (os_error)
        tg_fail_os(ctx, os_error, "cannot list %s", self->path);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = tg_join_path(self->arena, self->path, names.items[i]);
        tg_os_status status;
        if (tg_os_status_of(path, &status) != 0)
            continue;
        if (status.kind == TG_OS_FILE && strstr(names.items[i], "tfevents"))
            TG_PUSH(self->arena, &self->event_files, path);
        else if (status.kind == TG_OS_DIRECTORY && names.items[i][0] != '.')
            TG_PUSH(self->arena, &self->directories, path);
    }
    sort_paths(&self->event_files);
    sort_paths(&self->directories);
}

typedef struct run_search {
    tg_loader *loader;
    TG_VEC(listing) runs;
    size_t directory_count;
} run_search;

/* Only the directory that the user named must be readable. */
static void find_runs(run_search *search, const char *path, int depth)
{
    tg_loader *loader = search->loader;
    tg_loader_limit(loader, ++search->directory_count, MAX_DIRECTORIES, "directories to search");
    listing found = {loader->arena, path};
    tg_status status = tg_try(loader->ctx, list_entries, &found);
    if (status != TG_OK && (depth == 0 || status != TG_IO))
        tg_fail_again(loader->ctx);
    if (found.event_files.count > 0) {
        TG_PUSH(loader->arena, &search->runs, found);
        return;
    }
    for (size_t i = 0; depth < MAX_RUN_DEPTH && i < found.directories.count; i++)
        find_runs(search, found.directories.items[i], depth + 1);
}

static path_list files_of_only_run(tg_loader *loader, const char *directory)
{
    run_search search = {loader};
    find_runs(&search, directory, 0);
    if (search.runs.count == 1)
        return search.runs.items[0].event_files;
    tg_os_status status;
    const char *configuration = tg_join_path(loader->arena, directory, "config.json");
    if (search.runs.count == 0 && tg_os_status_of(configuration, &status) == 0)
        tg_fail(loader->ctx, TG_INVALID,
                "it is a directory with no event file, and seems to hold a transformers model; "
                "name an ONNX file, which `truegraph export` makes of such a model");
    if (search.runs.count == 0)
        tg_fail(loader->ctx, TG_INVALID,
                "it is a directory, but holds no event file (one with 'tfevents' in its name)");
    tg_buffer names = {.arena = loader->arena};
    for (size_t i = 0; i < search.runs.count && i < MAX_RUNS_NAMED; i++)
        tg_buffer_printf(&names, "%s%s", i > 0 ? ", " : "", search.runs.items[i].path);
    tg_fail(loader->ctx, TG_INVALID, "it holds %zu runs; name one of them: %s%s", search.runs.count,
            tg_buffer_text(&names), search.runs.count > MAX_RUNS_NAMED ? ", ..." : "");
}

void tg_read_run(tg_loader *loader, const char *directory)
{
    path_list files = files_of_only_run(loader, directory);
    scan self = {loader};
    for (size_t i = 0; i < files.count; i++) {
        loader->input = tg_input_open(loader->arena, files.items[i]);
        scan_file(&self);
    }
    read_shown_graph(&self);
}
