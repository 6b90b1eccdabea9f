/* Streams a weight's elements from where they are, through a small block if they must change. */
#include <string.h>

#include "export/write/writer.h"

enum {
    PIECE_SIZE = 16 << 20,  /* between two calls to the host, which may interrupt */
    STRIP_SIZE = 512 << 10, /* stays in a core's cache from being filled to being written */
    BLOCK_SIZE = 8 * TG_TALLEST_TRANSPOSED,
    TILE = 16
};

typedef struct stream {
    tg_onnx_writer *writer;
    const tg_value *weight;
    tg_sink *sink;
} stream;

static void put(const stream *out, const char *bytes, size_t size)
{
    tg_onnx_writer *writer = out->writer;
    for (size_t at = 0; at < size; at += PIECE_SIZE) {
        size_t piece = size - at < PIECE_SIZE ? size - at : PIECE_SIZE;
        out->sink->write(out->sink, bytes + at, piece);
        writer->done += piece;
        if (writer->host && writer->done - writer->reported >= PIECE_SIZE) {
            writer->reported = writer->done;
            writer->host->progress(writer->host, writer->done, writer->total);
        }
    }
}

/* Columns of a row-major matrix, which become the rows at `to`. */
typedef struct strip {
    char *to;
    const char *from;
    size_t rows, columns, row_size;
    size_t to_length; /* of a row at `to`, in elements */
} strip;

/* Each function below is meant for a constant width, which makes its copies plain moves. */
#if defined(__GNUC__)
#define SPECIALIZED static inline __attribute__((always_inline))
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define SPECIALIZED static inline
#define PREFETCH(address) (void)(address)
#endif

/* A whole tile goes through an array, so that each line of memory is touched once. A strip's rows
 * lie too far apart for the processor to foresee the next ones. */
SPECIALIZED void transpose_tile(const strip *part, size_t row, size_t column, size_t width)
{
    char tile[TILE][TILE * sizeof(uint64_t)];
    size_t rows = part->rows, row_size = part->row_size;
    size_t ahead = row + TILE + TILE <= rows ? TILE * row_size : 0;
    const char *from = part->from + row * row_size + column * width;
    for (size_t i = 0; i < TILE; i++, from += row_size) {
        memcpy(tile[i], from, TILE * width);
        PREFETCH(from + ahead);
    }
    char *to = part->to + (column * part->to_length + row) * width;
    for (size_t j = 0; j < TILE; j++, to += part->to_length * width) {
#pragma GCC unroll 16
        for (size_t i = 0; i < TILE; i++)
            memcpy(to + i * width, tile[i] + j * width, width);
    }
}

SPECIALIZED void transpose_with_width(const strip *part, size_t width)
{
    size_t whole_rows = part->rows / TILE * TILE, whole_columns = part->columns / TILE * TILE;
    for (size_t row = 0; row < whole_rows; row += TILE)
        for (size_t column = 0; column < whole_columns; column += TILE)
            transpose_tile(part, row, column, width);
    for (size_t row = 0; row < part->rows; row++)
        for (size_t column = row < whole_rows ? whole_columns : 0; column < part->columns; column++)
            memcpy(part->to + (column * part->to_length + row) * width,
                   part->from + row * part->row_size + column * width, width);
}

static void transpose_strip(const strip *part, size_t width)
{
    if (width == sizeof(uint32_t))
        transpose_with_width(part, sizeof(uint32_t));
    else if (width == sizeof(uint16_t))
        transpose_with_width(part, sizeof(uint16_t));
    else if (width == sizeof(uint64_t))
        transpose_with_width(part, sizeof(uint64_t));
    else
        transpose_with_width(part, 1);
}

typedef struct matrix {
    const char *data;
    size_t rows;
} matrix;

static matrix read_matrix(tg_context *ctx, const tg_host *host, const tg_value *weight)
{
    return (matrix){tg_weight_data(ctx, host, weight), (size_t)weight->type.sizes[0]->hint.i};
}

/* The transpose of some matrices, one on top of the next, which has this type. */
static void put_transposed(const stream *out, const matrix *parts, size_t count,
                           const tg_type *type)
{
    size_t width = (size_t)tg_dtype_about(type->dtype)->bits / 8;
    size_t columns = (size_t)type->sizes[0]->hint.i, rows = (size_t)type->sizes[1]->hint.i;
    size_t step = STRIP_SIZE / (rows * width) / TILE * TILE;
    if (!step)
        step = rows * width * TILE <= BLOCK_SIZE ? TILE : BLOCK_SIZE / (rows * width);
    for (size_t column = 0; column < columns; column += step) {
        size_t taken = columns - column < step ? columns - column : step;
        char *to = out->writer->block;
        for (size_t i = 0; i < count; to += parts[i++].rows * width)
            transpose_strip(&(strip){to, parts[i].data + column * width, parts[i].rows, taken,
                                     columns * width, rows},
                            width);
        put(out, out->writer->block, taken * rows * width);
    }
}

static void scale_run(float *restrict to, const char *restrict from, size_t count, float scale)
{
    memcpy(to, from, count * sizeof *to);
    size_t i = 0;
    for (; i + TILE <= count; i += TILE)
        for (size_t j = 0; j < TILE; j++)
            to[i + j] *= scale;
    for (; i < count; i++)
        to[i] *= scale;
}

static void put_scaled(const stream *out, const char *data, const tg_weight_recipe *recipe)
{
    enum { CAPACITY = STRIP_SIZE / sizeof(float) };
    float *block = (float *)(void *)out->writer->block;
    size_t count = tg_weight_size(recipe->source) / sizeof *block, filled = 0;
    size_t row_length = count / (size_t)recipe->source->type.sizes[0]->hint.i;
    for (size_t at = 0; at < count;) {
        size_t run = row_length - at % row_length;
        run = run < CAPACITY - filled ? run : CAPACITY - filled;
        scale_run(block + filled, data + at * sizeof *block, run,
                  recipe->row_scales[at / row_length]);
        at += run;
        filled += run;
        if (filled == CAPACITY || at == count) {
            put(out, out->writer->block, filled * sizeof *block);
            filled = 0;
        }
    }
}

static void stream_weight(tg_context *ctx, void *state)
{
    const stream *out = state;
    tg_onnx_writer *writer = out->writer;
    const tg_weight_recipe *recipe = tg_map_get(&writer->model.recipes, out->weight);
    const tg_value *source = recipe ? recipe->source : out->weight;
    const char *data = tg_weight_data(ctx, writer->host, source);
    if (!recipe || (!recipe->is_transposed && !recipe->row_scales)) {
        put(out, data, tg_weight_size(source));
        return;
    }
    if (!writer->block)
        writer->block = tg_alloc_raw(writer->arena, BLOCK_SIZE, 1);
    if (!recipe->is_transposed) {
        put_scaled(out, data, recipe);
        return;
    }
    size_t count = recipe->joined ? recipe->joined->arg_count - 1 : 1; /* the last is the axis */
    matrix *parts = TG_ARRAY(tg_scratch(ctx), matrix, count);
    parts[0] = (matrix){data, (size_t)source->type.sizes[0]->hint.i};
    for (size_t i = 1; i < count; i++)
        parts[i] = read_matrix(ctx, writer->host, recipe->joined->args[i].value);
    put_transposed(out, parts, count, &out->weight->type);
}

void tg_onnx_stream_weight(tg_onnx_writer *writer, const tg_value *weight, tg_sink *sink)
{
    /* An attempt of its own lets go of a copy that the host had to make before the next one. */
    stream out = {writer, weight, sink};
    if (tg_weight_size(weight) && tg_try(writer->ctx, stream_weight, &out) != TG_OK)
        tg_fail_again(writer->ctx);
}
