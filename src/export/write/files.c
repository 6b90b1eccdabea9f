/* Lays a model out in one file or two, and puts those in the place of earlier ones. */
#include <errno.h>
#include <inttypes.h>

#include "base/input.h"
#include "base/paths.h"
#include "export/write/writer.h"
#include "passes/passes.h"

enum {
    LARGEST_MESSAGE = INT32_MAX,
    SMALLEST_EXTERNAL = 1024, /* shape inference reads small constants, and only in the model */
    LARGE = 1 << 20,
    LARGE_ALIGNMENT = 64 << 10, /* at which any system can map a weight */
    SMALL_ALIGNMENT = 64
};

static bool is_external(const tg_value *weight, const char *location)
{
    /* It reads the sizes of a Split too, however many they are. */
    bool may_be_sizes = weight->type.dtype == TG_I64 && weight->type.rank == 1;
    return location && tg_weight_size(weight) >= (may_be_sizes ? LARGE : SMALLEST_EXTERNAL);
}

/* Where `weight` starts in a data file that has reached `end`. */
static uint64_t aligned_offset(const tg_value *weight, uint64_t end)
{
    uint64_t alignment = tg_weight_size(weight) >= LARGE ? LARGE_ALIGNMENT : SMALL_ALIGNMENT;
    return (end + alignment - 1) / alignment * alignment;
}

static void encode_count(tg_buffer *out, const char *key, uint64_t count)
{
    tg_onnx_encode_entry(out, ONNX_TENSOR_EXTERNAL_DATA, key,
                         tg_format(out->arena, "%" PRIu64, count));
}

/* All of a weight's TensorProto but the elements that follow it in the model. */
static tg_buffer encode_preamble(const tg_onnx_writer *writer, const tg_value *weight,
                                 const char *location, uint64_t *data_end)
{
    tg_buffer fields = {.arena = writer->arena};
    tg_onnx_encode_tensor_type(&fields, &weight->type);
    tg_pb_string(&fields, ONNX_TENSOR_NAME, writer->value_names[weight->id]);
    const tg_weight_recipe *recipe = tg_map_get(&writer->model.recipes, weight);
    if (recipe && writer->has_metadata)
        tg_onnx_encode_entry(&fields, ONNX_TENSOR_METADATA, TG_ONNX_STORED_KEY, recipe->note);
    size_t size = tg_weight_size(weight);
    if (is_external(weight, location)) {
        uint64_t offset = aligned_offset(weight, *data_end);
        *data_end = offset + size;
        tg_onnx_encode_entry(&fields, ONNX_TENSOR_EXTERNAL_DATA, "location", location);
        encode_count(&fields, "offset", offset);
        encode_count(&fields, "length", size);
        tg_pb_int(&fields, ONNX_TENSOR_DATA_LOCATION, ONNX_LOCATION_EXTERNAL);
        size = 0;
    } else {
        tg_pb_header(&fields, ONNX_TENSOR_RAW_DATA, size);
    }
    tg_buffer preamble = {.arena = writer->arena};
    tg_pb_header(&preamble, ONNX_GRAPH_INITIALIZER, fields.size + size);
    tg_buffer_add(&preamble, fields.data, fields.size);
    return preamble;
}

/* A model file whose large weights are at `location`, or in itself if that is NULL. */
typedef struct layout {
    const char *location;
    tg_buffer *preambles;
    uint64_t graph_size, size, data_size;
} layout;

static layout lay_out(const tg_onnx_writer *writer, const char *location)
{
    const tg_graph *graph = writer->model.graph;
    layout plan = {location, TG_ARRAY(writer->arena, tg_buffer, graph->weights.count),
                   writer->structure.size};
    for (size_t i = 0; i < graph->weights.count; i++) {
        const tg_value *weight = graph->weights.items[i];
        plan.preambles[i] = encode_preamble(writer, weight, location, &plan.data_size);
        plan.graph_size += plan.preambles[i].size;
        plan.graph_size += is_external(weight, location) ? 0 : tg_weight_size(weight);
    }
    plan.size = writer->header.size + tg_pb_header_size(ONNX_MODEL_GRAPH, plan.graph_size) +
                plan.graph_size;
    return plan;
}

static void write_model(tg_onnx_writer *writer, const layout *plan, tg_sink *sink)
{
    if (plan->size > LARGEST_MESSAGE)
        tg_fail(writer->ctx, TG_UNSUPPORTED,
                "cannot export to ONNX: the model takes %.1f GiB, and one file holds at most 2\n"
                "  Write it to a path, and allow external data.",
                (double)plan->size / (1 << 30));
    tg_buffer opening = {.arena = writer->arena};
    tg_buffer_add(&opening, writer->header.data, writer->header.size);
    tg_pb_header(&opening, ONNX_MODEL_GRAPH, plan->graph_size);
    sink->write(sink, opening.data, opening.size);
    sink->write(sink, writer->structure.data, writer->structure.size);
    const tg_graph *graph = writer->model.graph;
    for (size_t i = 0; i < graph->weights.count; i++) {
        sink->write(sink, plan->preambles[i].data, plan->preambles[i].size);
        if (!is_external(graph->weights.items[i], plan->location))
            tg_onnx_stream_weight(writer, graph->weights.items[i], sink);
    }
}

static void check_at_last(tg_onnx_writer *writer)
{
    void (*check)(void *state) = writer->options.last_check;
    if (!check)
        return;
    writer->options.last_check = NULL;
    check(writer->options.state);
    tg_refuse_if_blocked(writer->source, "export to ONNX");
}

/* All that can fail or take long comes before the first of `files` is committed. */
static void finish(tg_onnx_writer *writer, tg_file *const *files, size_t count)
{
    check_at_last(writer);
    for (size_t i = 0; i < count; i++)
        tg_file_finish(files[i]);
    if (writer->host)
        writer->host->progress(writer->host, writer->total, writer->total);
}

static tg_file *prepare_model(tg_onnx_writer *writer, const layout *plan, const char *path)
{
    tg_file *file = tg_file_create(writer->ctx, path);
    if (!tg_file_is_staged(file))
        check_at_last(writer);
    write_model(writer, plan, tg_file_sink(file));
    return file;
}

static tg_file *prepare_data(tg_onnx_writer *writer, const char *path, const char *like)
{
    const char *padding = TG_ARRAY(writer->arena, char, LARGE_ALIGNMENT);
    tg_file *file = tg_file_create_like(writer->ctx, path, like);
    tg_sink *sink = tg_file_sink(file);
    const tg_graph *graph = writer->model.graph;
    uint64_t end = 0;
    for (size_t i = 0; i < graph->weights.count; i++) {
        const tg_value *weight = graph->weights.items[i];
        if (!is_external(weight, path))
            continue;
        uint64_t offset = aligned_offset(weight, end);
        sink->write(sink, padding, (size_t)(offset - end));
        tg_onnx_stream_weight(writer, weight, sink);
        end = offset + tg_weight_size(weight);
    }
    return file;
}

static void require_success(const tg_onnx_writer *writer, int os_error, const char *path)
{
    if (os_error)
        tg_fail_os(writer->ctx, os_error, "cannot write %s", path);
}

/* A link counts, whether or not it leads anywhere. */
static bool is_taken(tg_arena *arena, const char *path)
{
    tg_os_status status;
    return tg_os_status_of(path, &status) == 0 || tg_os_link_target(arena, path);
}

/* Two files cannot be renamed at once, and an earlier model would read the new data as its own. So
 * the new data first gets another name, and a model that uses that name bridges the gap. */
static void replace_pair(tg_onnx_writer *writer, const layout *plan, const char *path,
                         const char *data_path)
{
    const char *interim_path = tg_format(writer->arena, "%s.new", data_path);
    layout interim = lay_out(writer, tg_file_name(interim_path));
    tg_file *model = prepare_model(writer, plan, path);
    writer->done = writer->reported = 0; /* the bridge has the same small weights */
    tg_file *bridge = prepare_model(writer, &interim, path);
    tg_os_status earlier;
    const char *like = tg_os_status_of(data_path, &earlier) == 0 ? data_path : path;
    tg_file *data = prepare_data(writer, interim_path, like);
    finish(writer, (tg_file *[]){model, bridge, data}, 3);

    tg_lock_directory(writer->ctx, tg_directory_of(writer->arena, data_path));
    tg_file_commit(data);
    tg_file_commit(bridge);
    int os_error = tg_os_remove(data_path);
    require_success(writer, os_error == ENOENT ? 0 : os_error, data_path);
    /* Without hard links, the data is missing for an instant, but never wrong. */
    if (tg_os_hard_link(interim_path, data_path) != 0)
        require_success(writer, tg_os_rename(interim_path, data_path), data_path);
    tg_file_commit(model);
    tg_os_remove(interim_path);
}

static void create_pair(tg_onnx_writer *writer, const layout *plan, const char *path,
                        const char *data_path)
{
    tg_file *model = prepare_model(writer, plan, path);
    tg_file *data = prepare_data(writer, data_path, path); /* the weights of a private model */
    finish(writer, (tg_file *[]){model, data}, 2);

    tg_lock_directory(writer->ctx, tg_directory_of(writer->arena, data_path));
    /* Another export has finished meanwhile, and its model would read our data as its own. */
    if (is_taken(writer->arena, data_path))
        tg_os_remove(tg_follow_links(writer->arena, path));
    tg_file_commit(data);
    tg_file_commit(model);
}

/* A reader looks for the data beside the name by which it opens the model, a link's or not. */
static void require_one_place(const tg_onnx_writer *writer, const char *path, const char *data_path)
{
    tg_arena *arena = writer->arena;
    const char *directory = tg_directory_of(arena, path);
    const char *beside_link = tg_join_path(arena, directory, tg_file_name(data_path));
    bool leads_there =
        tg_os_link_target(arena, beside_link) && tg_is_same_file(beside_link, data_path);
    const char *data_directory = tg_directory_of(arena, data_path);
    if (!tg_equal(directory, data_directory) && !tg_is_same_file(directory, data_directory) &&
        !leads_there)
        tg_fail(writer->ctx, TG_INVALID,
                "%s is a link into another directory, so its external data would be found by only "
                "one of its two names\n  Export to %s instead, or remove the link.",
                tg_printable(arena, path), tg_printable(arena, tg_follow_links(arena, path)));
}

static void write_pair(tg_onnx_writer *writer, const layout *plan, const char *path,
                       const char *data_path)
{
    tg_os_status status;
    if (tg_os_status_of(path, &status) == 0 && status.kind != TG_OS_FILE)
        tg_fail(writer->ctx, TG_INVALID,
                "%s is not a regular file, so it can have no external data",
                tg_printable(writer->arena, path));
    require_one_place(writer, path, data_path);
    if (!is_taken(writer->arena, data_path)) {
        create_pair(writer, plan, path, data_path);
        return;
    }
    if (!tg_os_link_target(writer->arena, data_path)) { /* a link is replaced, not its target */
        int os_error = tg_is_directory(data_path) ? EISDIR : tg_os_check_writable(data_path);
        /* Another export may be replacing it at this instant. */
        require_success(writer, os_error == ENOENT ? 0 : os_error, data_path);
    }
    replace_pair(writer, plan, path, data_path);
}

static tg_onnx_model as_it_was_read(const tg_graph *graph, const tg_lower_options *options)
{
    tg_refuse_if_blocked(graph, "write it as ONNX");
    tg_require_unchanged_inputs(graph->ctx);
    if (options->opset || options->omit_guards || options->guards_as_output ||
        options->state_as_inputs || options->weights_as_inputs || options->input_names.count ||
        options->output_names.count)
        tg_fail(graph->ctx, TG_UNSUPPORTED,
                "a graph from an ONNX file is written as it is: its opset, names, guards and state "
                "cannot be changed");
    return (tg_onnx_model){.graph = (tg_graph *)graph};
}

static tg_onnx_writer *start(const tg_graph *graph, const tg_host *host,
                             const tg_onnx_options *given)
{
    tg_arena *arena = tg_scratch(graph->ctx);
    tg_onnx_writer *writer = TG_NEW(arena, tg_onnx_writer);
    *writer = (tg_onnx_writer){.ctx = graph->ctx, .arena = arena, .host = host, .source = graph};
    if (given)
        writer->options = *given;
    const tg_lower_options *options = &writer->options.lower;
    writer->model = tg_onnx_was_read(graph) ? as_it_was_read(graph, options)
                                            : tg_lower_to_onnx(graph, host, options);
    for (size_t i = 0; i < writer->model.graph->weights.count; i++)
        writer->total += tg_weight_size(writer->model.graph->weights.items[i]);
    tg_onnx_name_all(writer);
    tg_onnx_encode_header(writer);
    tg_onnx_encode_structure(writer);
    return writer;
}

const tg_graph *tg_write_onnx(const tg_graph *graph, const tg_host *host,
                              const tg_onnx_options *options, const char *path)
{
    tg_onnx_writer *writer = start(graph, host, options);
    layout whole = lay_out(writer, NULL);
    tg_external_policy external = writer->options.external;
    if (external == TG_EXTERNAL_ALWAYS ||
        (external == TG_EXTERNAL_IF_NEEDED && whole.size > LARGEST_MESSAGE)) {
        const char *target = tg_follow_links(writer->arena, path);
        const char *data_path = tg_format(writer->arena, "%s.data", target);
        layout split = lay_out(writer, tg_file_name(data_path));
        if (split.data_size) {
            write_pair(writer, &split, path, data_path);
            return writer->model.graph;
        }
    }
    tg_file *file = prepare_model(writer, &whole, path);
    finish(writer, &file, 1);
    tg_file_commit(file);
    return writer->model.graph;
}

const tg_graph *tg_stream_onnx(const tg_graph *graph, const tg_host *host,
                               const tg_onnx_options *options, tg_sink *sink)
{
    tg_onnx_writer *writer = start(graph, host, options);
    layout whole = lay_out(writer, NULL);
    check_at_last(writer);
    write_model(writer, &whole, sink);
    finish(writer, NULL, 0);
    return writer->model.graph;
}
