/* For realpath, and for madvise: glibc's posix_madvise ignores POSIX_MADV_DONTNEED. */
#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif
#ifndef _DARWIN_C_SOURCE
#define _DARWIN_C_SOURCE
#endif

#include "base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define MODIFIED st_mtimespec
#else
#define MODIFIED st_mtim
#endif

enum {
    RELEASE_STEP = 4 << 20, /* a multiple of every page size */
    PIPE_CHUNK = 64 << 10,
    MAX_PIPE_SIZE = 1 << 30
};

static void unmap(void *thing)
{
    tg_input *input = thing;
    if (input->is_mapped)
        munmap((void *)input->bytes.data, input->bytes.size);
}

static void map_file(tg_arena *arena, tg_input *input, int descriptor, off_t size)
{
    tg_context *ctx = tg_arena_context(arena);
    if ((uint64_t)size > SIZE_MAX)
        tg_fail_os(ctx, EFBIG, "cannot read %s", input->path);
    tg_arena_defer(arena, unmap, input);
    void *data = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED)
        tg_fail_os(ctx, errno, "cannot read %s", input->path);
    input->bytes = (tg_bytes){data, (size_t)size};
    input->is_mapped = true;
    input->real_path = tg_real_path(arena, input->path);
    if (arena == ctx->arena && input->real_path) {
        input->next = ctx->inputs;
        ctx->inputs = input;
    }
}

static void read_pipe(tg_arena *arena, tg_input *input, int descriptor)
{
    tg_context *ctx = tg_arena_context(arena);
    tg_buffer buffer = {.arena = arena};
    for (ssize_t got = -1; got != 0;) {
        got = read(descriptor, tg_buffer_extend(&buffer, PIPE_CHUNK), PIPE_CHUNK);
        if (got < 0 && errno != EINTR)
            tg_fail_os(ctx, errno, "cannot read %s", input->path);
        buffer.size -= PIPE_CHUNK - (got < 0 ? 0 : (size_t)got);
        if (buffer.size > MAX_PIPE_SIZE)
            tg_fail(ctx, TG_LIMIT, "%s is a pipe of more than 1 GiB; save it to a file first",
                    input->path);
    }
    input->bytes = (tg_bytes){(const uint8_t *)buffer.data, buffer.size};
}

typedef struct opening {
    tg_arena *arena;
    tg_input *input;
    int descriptor;
} opening;

static void open_input(tg_context *ctx, void *state)
{
    opening *self = state;
    const char *path = self->input->path;
    struct stat status;
    self->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (self->descriptor < 0 || fstat(self->descriptor, &status) != 0)
        tg_fail_os(ctx, errno, "cannot read %s", path);
    self->input->status = status;
    if (S_ISFIFO(status.st_mode))
        read_pipe(self->arena, self->input, self->descriptor);
    else if (!S_ISREG(status.st_mode))
        tg_fail(ctx, TG_INVALID, "cannot read %s: it is neither a file nor a pipe", path);
    else if (status.st_size > 0)
        map_file(self->arena, self->input, self->descriptor, status.st_size);
}

/* The descriptor is closed at once, since a model may have a file for each of its weights. */
tg_input *tg_input_open(tg_arena *arena, const char *path)
{
    tg_context *ctx = tg_arena_context(arena);
    opening self = {arena, TG_NEW(arena, tg_input), -1};
    *self.input = (tg_input){tg_format(arena, "%s", path), {(const uint8_t *)"", 0}};
    tg_status status = tg_try(ctx, open_input, &self);
    if (self.descriptor >= 0)
        close(self.descriptor);
    if (status != TG_OK)
        tg_fail_again(ctx);
    return self.input;
}

static bool was_written_to(const struct stat *then, const struct stat *now)
{
    return then->st_dev == now->st_dev && then->st_ino == now->st_ino &&
           (then->st_size != now->st_size || then->MODIFIED.tv_sec != now->MODIFIED.tv_sec ||
            then->MODIFIED.tv_nsec != now->MODIFIED.tv_nsec);
}

void tg_require_unchanged_inputs(tg_context *ctx)
{
    for (const tg_input *input = ctx->inputs; input; input = input->next) {
        struct stat now;
        if (stat(input->real_path, &now) == 0 && was_written_to(&input->status, &now))
            tg_fail(ctx, TG_INVALID,
                    "%s has changed since the graph was loaded from it, so its weights are gone; "
                    "load it again",
                    tg_printable(tg_scratch(ctx), input->path));
    }
}

const char *tg_real_path(tg_arena *arena, const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? tg_format(arena, "%s", resolved) : NULL;
}

void tg_input_reached(tg_input *input, const uint8_t *position)
{
    if (!input->is_mapped)
        return;
    size_t offset = (size_t)(position - input->bytes.data) / RELEASE_STEP * RELEASE_STEP;
#ifdef MADV_DONTNEED
    if (offset > input->resident_from)
        madvise((void *)(input->bytes.data + input->resident_from), offset - input->resident_from,
                MADV_DONTNEED);
#endif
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
#define MAGIC(offset, text) offset, sizeof(text) - 1, text

static const struct signature {
    size_t offset, size;
    const char *magic;
    const char *clue; /* must also be near the start; may be NULL */
    const char *verdict;
} signatures[] = {
    {MAGIC(0, "version https://git-lfs"), NULL,
     "a Git LFS pointer, not the file itself; fetch that with `git lfs pull`"},
    {MAGIC(0, "PK\3\4"), "data.pkl", "a zip archive from torch.save or torch.jit.save" EXPORT_IT},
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
    {MAGIC(5, "\0\0\0{\""), NULL, "a safetensors file, which holds weights but no graph"},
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

enum { CLUE_RANGE = 512 };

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

const char *tg_input_guess(tg_bytes bytes)
{
    for (size_t i = 0; i < TG_COUNT(signatures); i++) {
        const struct signature *known = &signatures[i];
        if (bytes.size >= known->offset + known->size &&
            memcmp(bytes.data + known->offset, known->magic, known->size) == 0 &&
            (!known->clue || tg_bytes_contain(bytes, CLUE_RANGE, known->clue)))
            return known->verdict;
    }
    return is_text(bytes) ? "text, but without the first line of a .tg file" : NULL;
}
