#include "exercise.h"
#include "tensorboard/run_directory.h"
#include "tensorboard/write.h"

static void add_number(tg_buffer *out, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        tg_buffer_putc(out, (char)(number >> 8 * i));
}

/* A mutation seldom leaves lengths and checksums right, so a GraphDef is given a record here. */
static void exercise_graph_def(tg_context *ctx, void *state)
{
    const tg_bytes *graph = state;
    tg_buffer event = {.arena = ctx->arena};
    tg_buffer file = {.arena = ctx->arena};
    tg_pb_bytes(&event, TG_EVENT_GRAPH, graph->data, graph->size);
    add_number(&file, event.size, sizeof(uint64_t));
    add_number(&file, tg_record_checksum(file.data, file.size), sizeof(uint32_t));
    tg_buffer_add(&file, event.data, event.size);
    add_number(&file, tg_record_checksum(event.data, event.size), sizeof(uint32_t));
    exercise((tg_bytes){tg_copy(ctx->arena, file.data, file.size, 1), file.size},
             purpose_for(graph->size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { NODE_TAG = 1 << 3 | TG_WIRE_BYTES };
    tg_bytes bytes = {data, size};
    if (size == 0 || data[0] != NODE_TAG) {
        exercise(bytes, purpose_for(size));
        return 0;
    }
    tg_context *ctx = tg_context_new(NULL);
    tg_try(ctx, exercise_graph_def, &bytes);
    tg_context_free(ctx);
    return 0;
}
