#include "base/input.h"

#include <errno.h>
#include <string.h>

enum {
    RELEASE_STEP = 4 << 20, /* a multiple of every page size */
    PIPE_CHUNK = 64 << 10,
    MAX_PIPE_SIZE = 1 << 30
};

static void unmap(void *thing)
{
    tg_input *input = thing;
    if (input->is_mapped)
        tg_os_unmap(input->bytes.data, input->bytes.size);
}

static void require_read(tg_context *ctx, const tg_input *input, int os_error)
{
    if (os_error)
        tg_fail_os(ctx, os_error, "cannot read %s", input->path);
}

static void map_file(tg_arena *arena, tg_input *input, tg_os_file file)
{
    tg_context *ctx = tg_arena_context(arena);
    size_t size = (size_t)input->status.size;
    require_read(ctx, input, size == input->status.size ? 0 : EFBIG);
    tg_arena_defer(arena, unmap, input);
    const uint8_t *data = NULL;
    require_read(ctx, input, tg_os_map(file, size, &data));
    input->bytes = (tg_bytes){data, size};
    input->is_mapped = true;
    input->real_path = tg_os_real_path(arena, input->path);
    if (arena == ctx->arena && input->real_path) {
        input->next = ctx->inputs;
        ctx->inputs = input;
    }
}

static void read_pipe(tg_arena *arena, tg_input *input, tg_os_file file)
{
    tg_context *ctx = tg_arena_context(arena);
    tg_buffer buffer = {.arena = arena};
    for (size_t got = 1; got != 0;) {
        char *room = tg_buffer_extend(&buffer, PIPE_CHUNK);
        require_read(ctx, input, tg_os_read(file, room, PIPE_CHUNK, &got));
        buffer.size -= PIPE_CHUNK - got;
        if (buffer.size > MAX_PIPE_SIZE)
            tg_fail(ctx, TG_LIMIT, "%s is a pipe of more than 1 GiB; save it to a file first",
                    input->path);
    }
    input->bytes = (tg_bytes){(const uint8_t *)buffer.data, buffer.size};
}

typedef struct opening {
    tg_arena *arena;
    tg_input *input;
    tg_os_file file;
} opening;

static void open_input(tg_context *ctx, void *state)
{
    opening *self = state;
    tg_input *input = self->input;
    require_read(ctx, input, tg_os_open_to_read(input->path, &self->file));
    require_read(ctx, input, tg_os_status_of_open(self->file, &input->status));
    if (input->status.kind == TG_OS_PIPE)
        read_pipe(self->arena, input, self->file);
    else if (input->status.kind != TG_OS_FILE)
        tg_fail(ctx, TG_INVALID, "cannot read %s: it is neither a file nor a pipe", input->path);
    else if (input->status.size > 0)
        map_file(self->arena, input, self->file);
}

/* The file is closed at once, since a model may have one for each of its weights. */
tg_input *tg_input_open(tg_arena *arena, const char *path)
{
    tg_context *ctx = tg_arena_context(arena);
    opening self = {arena, TG_NEW(arena, tg_input), TG_OS_NO_FILE};
    *self.input = (tg_input){tg_format(arena, "%s", path), {(const uint8_t *)"", 0}};
    tg_status status = tg_try(ctx, open_input, &self);
    if (self.file != TG_OS_NO_FILE)
        tg_os_close(self.file);
    if (status != TG_OK)
        tg_fail_again(ctx);
    return self.input;
}

static bool was_written_to(const tg_os_status *then, const tg_os_status *now)
{
    return then->device == now->device && then->number == now->number &&
           (then->size != now->size || then->modified != now->modified);
}

void tg_require_unchanged_inputs(tg_context *ctx)
{
    for (const tg_input *input = ctx->inputs; input; input = input->next) {
        tg_os_status now;
        if (tg_os_status_of(input->real_path, &now) == 0 && was_written_to(&input->status, &now))
            tg_fail(ctx, TG_INVALID,
                    "%s has changed since the graph was loaded from it, so its weights are gone; "
                    "load it again",
                    tg_printable(tg_scratch(ctx), input->path));
    }
}

void tg_input_reached(tg_input *input, const uint8_t *position)
{
    if (!input->is_mapped)
        return;
    size_t offset = (size_t)(position - input->bytes.data) / RELEASE_STEP * RELEASE_STEP;
    if (offset > input->resident_from)
        tg_os_release_pages(input->bytes.data + input->resident_from,
                            offset - input->resident_from);
    input->resident_from = offset;
}

bool tg_bytes_equal(tg_bytes bytes, const char *text)
{
    return bytes.size == strlen(text) && (bytes.size == 0 || !memcmp(bytes.data, text, bytes.size));
}

bool tg_bytes_contain(tg_bytes bytes, size_t within, const char *text)
{
    size_t length = strlen(text);
    for (size_t at = 0; at + length <= bytes.size && at + length <= within; at++) {
        if (memcmp(bytes.data + at, text, length) == 0)
            return true;
    }
    return false;
}

#define EXPORT_IT "; load it in Python, and export it with truegraph.export_onnx"
#define CONVERT_IT "; `truegraph export` makes an ONNX file of it"
#define MAGIC(offset, text) offset, sizeof(text) - 1, text

static const struct signature {
    size_t offset, size;
    const char *magic;
    const char *clue; /* must also be near the start or the end; may be NULL */
    const char *verdict;
} signatures[] = {
    {MAGIC(0, "version https://git-lfs"), NULL,
     "a Git LFS pointer, not the file itself; fetch that with `git lfs pull`"},
    {MAGIC(0, "PK\3\4"), "/archive_format", "a program from torch.export.save" CONVERT_IT},
    {MAGIC(0, "PK\3\4"), "/constants.pkl", "TorchScript" CONVERT_IT},
    {MAGIC(0, "PK\3\4"), "data.pkl", "a zip archive from torch.save" EXPORT_IT},
    {MAGIC(0, "PK\3\4"), NULL, "a zip archive; unpack it first"},
    {MAGIC(0, "PK\5\6"), NULL, "an empty zip archive"},
    {MAGIC(0, "\x80\2"), NULL, "a Python pickle" EXPORT_IT},
    {MAGIC(0, "\x80\3"), NULL, "a Python pickle" EXPORT_IT},
    {MAGIC(0, "\x80\4"), NULL, "a Python pickle" EXPORT_IT},
    {MAGIC(0, "\x80\5"), NULL, "a Python pickle" EXPORT_IT},
    {MAGIC(0, "\x1f\x8b"), NULL, "compressed with gzip; unpack it first"},
    {MAGIC(0, "\xfd"
              "7zXZ"),
     NULL, "compressed with xz; unpack it first"},
    {MAGIC(0, "\x28\xb5\x2f\xfd"), NULL, "compressed with zstd; unpack it first"},
    {MAGIC(0, "BZh"), NULL, "compressed with bzip2; unpack it first"},
    {MAGIC(257, "ustar"), NULL, "a tar archive; unpack it first"},
    {MAGIC(5, "\0\0\0{\""), NULL,
     "a safetensors file, which holds weights but no graph; `truegraph export` takes the folder of "
     "a transformers model"},
    {MAGIC(0, "GGUF"), NULL, "a GGUF file, which holds weights but no graph"},
    {MAGIC(0, "\x93NUMPY"), NULL, "a NumPy array, which holds no graph"},
    {MAGIC(0, "\x89HDF"), NULL, "an HDF5 file, perhaps from Keras; convert it to ONNX first"},
    {MAGIC(4, "TFL3"), NULL, "a TensorFlow Lite model; convert it to ONNX first"},
    {MAGIC(4, "ORTM"), NULL, "in ONNX Runtime's own format; use the .onnx file that it came from"},
    {MAGIC(0, "\x89PNG"), NULL, "a PNG picture"},
    {MAGIC(0, "%PDF"), NULL, "a PDF document"},
    {MAGIC(0, "\177ELF"), NULL, "a compiled program"},
    {MAGIC(0, "<"), NULL, "HTML or XML, perhaps the error page of a failed download"},
    {MAGIC(0, "{"), "\"", "JSON text"},
    {MAGIC(0, "\xff\xfe"), NULL, "text in UTF-16; a .tg file must be UTF-8"},
    {MAGIC(0, "\xfe\xff"), NULL, "text in UTF-16; a .tg file must be UTF-8"},
    {MAGIC(0, "ir_version:"), NULL, "ONNX as text; save it in binary with onnx.save"},
};

enum { CLUE_RANGE = 512, TAIL_RANGE = 1 << 16 };

static bool is_text(tg_bytes bytes)
{
    for (size_t at = 0, length; at < bytes.size && at < CLUE_RANGE; at += length) {
        uint8_t byte = bytes.data[at];
        length = tg_utf8_length((const char *)bytes.data + at, bytes.size - at);
        if (length == 0 || (byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t'))
            return false;
    }
    return true;
}

/* A zip archive lists its members at its end. */
static bool has_clue(tg_bytes bytes, const char *clue)
{
    size_t tail = bytes.size < TAIL_RANGE ? bytes.size : TAIL_RANGE;
    return tg_bytes_contain(bytes, CLUE_RANGE, clue) ||
           tg_bytes_contain((tg_bytes){bytes.data + bytes.size - tail, tail}, tail, clue);
}

const char *tg_input_guess(tg_bytes bytes)
{
    for (size_t i = 0; i < TG_COUNT(signatures); i++) {
        const struct signature *known = &signatures[i];
        if (bytes.size >= known->offset + known->size &&
            memcmp(bytes.data + known->offset, known->magic, known->size) == 0 &&
            (!known->clue || has_clue(bytes, known->clue)))
            return known->verdict;
    }
    return is_text(bytes) ? "text, but without the first line of a .tg file" : NULL;
}
