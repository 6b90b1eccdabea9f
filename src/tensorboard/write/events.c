#include "tensorboard/write.h"

#include <time.h>

#include "base/output.h"
#include "base/protobuf.h"
#include "tensorboard/run_directory.h"
#include "tensorboard/write/graph_def.h"

enum { EVENT_TAGGED_RUN_METADATA = 8, TAGGED_TAG = 1, TAGGED_RUN_METADATA = 2 };

/* Checksums. */

static uint32_t crc_of_byte(uint32_t crc)
{
    for (int bit = 0; bit < 8; bit++)
        crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78U : 0);
    return crc;
}

/* Eight bytes a step. The tables take a few microseconds to fill, so short inputs do without. */
static uint32_t crc_of_words(uint32_t crc, const uint8_t *bytes, size_t word_count)
{
    uint32_t table[8][256];
    for (uint32_t byte = 0; byte < 256; byte++)
        table[0][byte] = crc_of_byte(byte);
    for (int k = 1; k < 8; k++)
        for (int byte = 0; byte < 256; byte++)
            table[k][byte] = table[k - 1][byte] >> 8 ^ table[0][table[k - 1][byte] & 0xFF];
    for (; word_count > 0; word_count--, bytes += 8)
        crc = table[7][(crc ^ bytes[0]) & 0xFF] ^ table[6][(crc >> 8 ^ bytes[1]) & 0xFF] ^
              table[5][(crc >> 16 ^ bytes[2]) & 0xFF] ^ table[4][crc >> 24 ^ bytes[3]] ^
              table[3][bytes[4]] ^ table[2][bytes[5]] ^ table[1][bytes[6]] ^ table[0][bytes[7]];
    return crc;
}

uint32_t tg_record_checksum(const void *bytes, size_t size)
{
    enum { WORTH_TABLES = 512 };
    uint32_t crc = UINT32_MAX;
    size_t at = 0;
    if (size >= WORTH_TABLES) {
        crc = crc_of_words(crc, bytes, size / 8);
        at = size - size % 8;
    }
    for (; at < size; at++)
        crc = crc_of_byte(crc ^ ((const uint8_t *)bytes)[at]);
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xA282EAD8U;
}

/* Records. */

static void store_little_endian(uint8_t *out, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        out[i] = (uint8_t)(number >> 8 * i);
}

static void write_record(tg_sink *sink, const tg_buffer *event)
{
    uint8_t header[TG_RECORD_HEADER_SIZE], footer[TG_RECORD_FOOTER_SIZE];
    store_little_endian(header, event->size, 8);
    store_little_endian(header + 8, tg_record_checksum(header, 8), 4);
    store_little_endian(footer, tg_record_checksum(event->data, event->size), 4);
    sink->write(sink, header, sizeof header);
    sink->write(sink, event->data, event->size);
    sink->write(sink, footer, sizeof footer);
}

/* Events. */

static int64_t microseconds_now(void)
{
    struct timespec now = {0};
    (void)timespec_get(&now, TIME_UTC);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static tg_buffer new_event(tg_arena *arena, int64_t step)
{
    tg_buffer event = {.arena = arena};
    tg_pb_double(&event, TG_EVENT_WALL_TIME, (double)microseconds_now() / 1e6);
    if (step != 0)
        tg_pb_int(&event, TG_EVENT_STEP, step);
    return event;
}

static tg_graph_events encode_events(const tg_graph *graph, tg_arena *arena, int64_t step)
{
    tg_graph_events events = {new_event(arena, step), {.arena = arena}};
    tg_buffer run_metadata = {.arena = arena};
    size_t graph_def = tg_pb_open(&events.graph, TG_EVENT_GRAPH);
    tg_encode_graph_def(graph, arena, &events.graph, &run_metadata);
    tg_pb_close(&events.graph, graph_def);
    if (events.graph.size > INT32_MAX)
        tg_fail(graph->ctx, TG_LIMIT, "the graph takes %zu bytes, but TensorBoard reads 2 GiB",
                events.graph.size);
    if (graph->is_profiled) {
        events.profile = new_event(arena, step);
        size_t tagged = tg_pb_open(&events.profile, EVENT_TAGGED_RUN_METADATA);
        tg_pb_string(&events.profile, TAGGED_TAG, "profile");
        tg_pb_bytes(&events.profile, TAGGED_RUN_METADATA, run_metadata.data, run_metadata.size);
        tg_pb_close(&events.profile, tagged);
    }
    return events;
}

tg_graph_events tg_tensorboard_events(const tg_graph *graph, const char *logdir, tg_arena *arena)
{
    return encode_events(graph, arena, tg_next_graph_step(arena, logdir, microseconds_now()));
}

void tg_write_tensorboard(const tg_graph *graph, const char *logdir)
{
    tg_context *ctx = graph->ctx;
    if (!logdir[0])
        tg_fail(ctx, TG_INVALID, "the log directory is an empty path; use \".\" for this one");
    tg_arena *arena = tg_scratch(ctx);
    tg_make_directories(ctx, logdir);
    const char *path = tg_new_event_path(arena, logdir, microseconds_now());

    /* Without a version, the Python loader takes a falling step for a restart and drops data. */
    tg_buffer version = new_event(arena, 0);
    tg_pb_string(&version, TG_EVENT_VERSION, "brain.Event:2");
    tg_graph_events events = tg_tensorboard_events(graph, logdir, arena);

    tg_file *file = tg_file_create(ctx, path);
    write_record(tg_file_sink(file), &version);
    write_record(tg_file_sink(file), &events.graph);
    if (graph->is_profiled)
        write_record(tg_file_sink(file), &events.profile);
    tg_file_commit(file);
}
