/* Finds the weights that an ONNX model keeps in other files, and never leaves its folder. */
#include <string.h>

#include "base/paths.h"
#include "onnx/read/reader.h"

typedef struct external_file {
    const char *path; /* with links followed */
    tg_input *input;  /* NULL if it cannot be used */
} external_file;

static bool climbs_out(tg_loader *loader, const char *location)
{
    if (tg_os_root_length(location) > 0)
        return true;
    int depth = 0;
    while (location && depth >= 0) {
        const char *part = tg_loader_segment(loader, &location);
        if (*part && !tg_equal(part, "."))
            depth += tg_equal(part, "..") ? -1 : 1;
    }
    return depth < 0;
}

static bool is_inside(tg_arena *arena, const char *file, const char *directory)
{
    const char *real = tg_os_real_path(arena, tg_format(arena, "%s.", directory));
    return real && tg_starts_with(file, real) &&
           (!*tg_file_name(real) || file[strlen(real)] == '/');
}

/* Where the model is itself a link, as in a download cache, its target's folder is its own too. */
static bool is_beside_model(tg_arena *arena, const char *file, const char *model)
{
    const char *target = tg_os_real_path(arena, model);
    return is_inside(arena, file, tg_directory_of(arena, model)) ||
           (target && is_inside(arena, file, tg_directory_of(arena, target)));
}

static void map_external_file(tg_context *ctx, void *state)
{
    external_file *file = state;
    tg_os_status status;
    if (tg_os_status_of(file->path, &status) == 0 && status.kind != TG_OS_FILE)
        tg_fail(ctx, TG_INVALID, "%s is not a regular file", file->path);
    file->input = tg_input_open(ctx->arena, file->path);
}

static void find_file(tg_loader *loader, external_file *file, const char *location)
{
    tg_arena *arena = loader->arena;
    const char *model = loader->input->path;
    bool is_outside = climbs_out(loader, location);
    if (!is_outside && model && *location)
        file->path = tg_os_real_path(
            arena, tg_format(arena, "%s%s", tg_directory_of(arena, model), location));
    if (is_outside || (file->path && !is_beside_model(arena, file->path, model))) {
        tg_loader_report(
            loader, TG_BLOCKER, "external-data-outside", location,
            "The external data `%s` is outside the model's folder, and was not opened.", location);
        return;
    }
    if (!file->path) {
        tg_loader_report(loader, TG_BLOCKER, "missing-external-data", location,
                         "Weights are in the file `%s`, which is missing from the model's folder.",
                         location);
        return;
    }
    tg_status status = tg_try(loader->ctx, map_external_file, file);
    if (status == TG_NO_MEMORY)
        tg_fail_again(loader->ctx);
    if (status != TG_OK)
        tg_loader_report(loader, TG_BLOCKER, "missing-external-data", location,
                         "The external data cannot be used: %s.", loader->ctx->message);
}

static const tg_input *open_location(tg_onnx_reader *reader, const char *location)
{
    external_file *file = tg_map_get(&reader->external_files, location);
    if (!file) {
        file = TG_NEW(reader->arena, external_file);
        tg_map_put(reader->arena, &reader->external_files, location, file);
        find_file(reader->loader, file, location);
    }
    return file->input;
}

/* UINT64_MAX, which is past the end of any file, if it is not a count. */
static uint64_t read_count(tg_bytes text)
{
    uint64_t count = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = (unsigned)text.data[i] - '0';
        if (digit > 9 || count > (UINT64_MAX - digit) / 10)
            return UINT64_MAX;
        count = count * 10 + digit;
    }
    return count;
}

tg_bytes tg_onnx_external_data(tg_onnx_reader *reader, const char *name, tg_bytes tensor,
                               size_t needed)
{
    tg_bytes location_text = {0};
    uint64_t offset = 0;
    uint64_t length = 0;
    for (tg_pb_field field; tg_loader_next(reader->loader, &tensor, &field);) {
        if (field.number != ONNX_TENSOR_EXTERNAL_DATA)
            continue;
        tg_onnx_entry entry = tg_onnx_read_entry(reader, field.bytes);
        if (tg_bytes_equal(entry.key, "location"))
            location_text = entry.value;
        else if (tg_bytes_equal(entry.key, "offset"))
            offset = read_count(entry.value);
        else if (tg_bytes_equal(entry.key, "length"))
            length = read_count(entry.value);
    }
    const char *location = tg_loader_name(reader->loader, location_text);
    const tg_input *file = open_location(reader, location);
    if (!file)
        return (tg_bytes){0};
    length = length > 0 ? length : needed;
    if (offset <= file->bytes.size && length <= file->bytes.size - offset)
        return (tg_bytes){file->bytes.data + offset, (size_t)length};
    tg_loader_report(reader->loader, TG_BLOCKER, "missing-external-data", name,
                     "The data of `%s` is not within the %zu bytes of `%s`, which may be cut off.",
                     name, file->bytes.size, location);
    return (tg_bytes){0};
}
