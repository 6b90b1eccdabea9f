#include "reading/loader.h"

#include <string.h>

#include "base/limits.h"

enum { MAX_TEXT_SIZE = 1 << 20, MAX_REPORTS_OF_A_KIND = 10 };

struct tg_tally {
    const char *kind;
    tg_severity severity;
    size_t count;
};

bool tg_loader_next(tg_loader *loader, tg_bytes *message, tg_pb_field *field)
{
    if (message->size > 0)
        tg_input_reached(loader->input, message->data);
    return tg_pb_next(loader->ctx, message, field);
}

tg_pb_field tg_loader_field(tg_loader *loader, tg_bytes message, uint32_t number)
{
    tg_pb_field found = {0};
    for (tg_pb_field field; tg_loader_next(loader, &message, &field);) {
        if (field.number == number)
            found = field;
    }
    return found;
}

bool tg_loader_number(tg_loader *loader, tg_pb_field *field, tg_wire_type type, uint64_t *bits)
{
    if (field->type != TG_WIRE_BYTES) {
        *bits = field->bits;
        field->type = TG_WIRE_BYTES; /* now an empty packed field */
        return true;
    }
    if (field->bytes.size == 0)
        return false;
    *bits = tg_pb_number(loader->ctx, &field->bytes, type);
    return true;
}

tg_arg tg_loader_int(tg_loader *loader, uint64_t bits)
{
    return tg_arg_number(tg_sym_int(loader->ctx, (int64_t)bits));
}

tg_arg tg_loader_float(tg_loader *loader, uint64_t bits)
{
    uint32_t narrow = (uint32_t)bits;
    float number;
    memcpy(&number, &narrow, sizeof number);
    return tg_arg_number(tg_sym_float(loader->ctx, number));
}

tg_sym tg_loader_size(tg_loader *loader, uint64_t bits)
{
    return bits <= INT64_MAX ? tg_sym_int(loader->ctx, (int64_t)bits) : NULL;
}

tg_sym tg_loader_symbol(tg_loader *loader, const char *name, unsigned source)
{
    tg_sym symbol = tg_map_get(&loader->symbols, name);
    if (!symbol && *name) {
        symbol =
            tg_sym_symbol(loader->ctx, name, TG_NUMBER_INT, source, (tg_range){0, INT64_MAX}, NULL);
        tg_map_put(loader->arena, &loader->symbols, name, symbol);
    }
    return symbol;
}

const char *tg_loader_text(tg_loader *loader, tg_bytes bytes)
{
    if (bytes.size == 0)
        return tg_intern(loader->ctx, "");
    if (bytes.size > MAX_TEXT_SIZE) {
        tg_loader_lose(loader, "a string of more than 1 MiB");
        bytes.size = MAX_TEXT_SIZE;
    }
    if (!memchr(bytes.data, '\0', bytes.size))
        return tg_intern_bytes(loader->ctx, (const char *)bytes.data, bytes.size);
    tg_loader_lose(loader, "a string with a zero byte");
    tg_buffer text = {.arena = loader->arena};
    for (size_t i = 0; i < bytes.size; i++) {
        if (bytes.data[i])
            tg_buffer_putc(&text, (char)bytes.data[i]);
        else
            tg_buffer_puts(&text, "\\x00");
    }
    return tg_intern(loader->ctx, tg_buffer_text(&text));
}

const char *tg_loader_name(tg_loader *loader, tg_bytes bytes)
{
    tg_loader_limit(loader, bytes.size, TG_MAX_NAME, "bytes in a name");
    return tg_loader_text(loader, bytes);
}

void tg_loader_limit(tg_loader *loader, size_t count, size_t limit, const char *what)
{
    if (count > limit)
        tg_fail(loader->ctx, TG_LIMIT, "it is past the limit of %zu %s", limit, what);
}

tg_type tg_unknown_type(void)
{
    return tg_tensor_type(TG_DTYPE_UNKNOWN, TG_RANK_UNKNOWN, NULL);
}

tg_node *tg_loader_node(tg_loader *loader, const tg_op *op, const tg_arg *args, size_t count)
{
    tg_loader_limit(loader, loader->graph->node_count + 1, TG_MAX_NODES, "nodes");
    if (op->schema)
        tg_fail(loader->ctx, TG_INVALID, "the operator name %s is PyTorch's", op->name);
    return tg_node_new(loader->graph, op, args, count, (tg_site){0});
}

tg_value *tg_loader_result(tg_loader *loader, tg_node *node, tg_type type)
{
    tg_loader_limit(loader, loader->graph->value_count + 1, TG_MAX_VALUES, "values");
    return tg_node_add_result(loader->graph, node, type);
}

tg_value *tg_loader_value(tg_loader *loader, tg_origin origin, tg_type type)
{
    tg_loader_limit(loader, loader->graph->value_count + 1, TG_MAX_VALUES, "values");
    return tg_value_new(loader->graph, origin, NULL, type);
}

void tg_loader_count_operands(tg_loader *loader, size_t count)
{
    loader->operand_count += count;
    tg_loader_limit(loader, loader->operand_count, TG_MAX_ITEMS, "operands and list items");
}

tg_value *tg_loader_placeholder(tg_loader *loader, const char *name)
{
    tg_value *value = tg_map_get(&loader->placeholders, name);
    if (!value) {
        const char *label = tg_format(loader->arena, "%s (missing)", name);
        value = tg_graph_add_weight(loader->graph, TG_ORIGIN_CONSTANT, label, tg_unknown_type());
        tg_map_put(loader->arena, &loader->placeholders, name, value);
    }
    return value;
}

void tg_loader_property(tg_loader *loader, const char *key, const char *value)
{
    tg_graph *graph = loader->graph;
    tg_property property = {tg_intern(loader->ctx, key), tg_intern(loader->ctx, value)};
    tg_map_entry *position = tg_map_insert(loader->arena, &loader->properties, property.key, 0);
    if (position->number > 0) {
        graph->properties.items[position->number - 1] = property;
        return;
    }
    TG_PUSH(graph->arena, &graph->properties, property);
    position->number = graph->properties.count;
}

static size_t count_finding(tg_loader *loader, tg_severity severity, const char *kind)
{
    for (size_t i = 0; i < loader->tallies.count; i++) {
        struct tg_tally *tally = &loader->tallies.items[i];
        if (tally->severity == severity && tg_equal(tally->kind, kind))
            return ++tally->count;
    }
    TG_PUSH(loader->arena, &loader->tallies, (struct tg_tally){kind, severity, 1});
    return 1;
}

void tg_loader_report(tg_loader *loader, tg_severity severity, const char *kind,
                      const char *subject, const char *format, ...)
{
    uintptr_t tag = (uintptr_t)tg_intern(loader->ctx, kind);
    subject = tg_intern(loader->ctx, subject);
    if (tg_map_insert(loader->arena, &loader->reported, subject, tag)->number++ > 0 ||
        count_finding(loader, severity, kind) > MAX_REPORTS_OF_A_KIND)
        return;
    tg_buffer message = {.arena = loader->arena};
    va_list args;
    va_start(args, format);
    tg_buffer_vprintf(&message, format, args);
    va_end(args);
    const char *safe = tg_printable(loader->arena, tg_buffer_text(&message));
    tg_graph_add_finding(loader->graph, (tg_finding){kind, subject, safe, severity});
}

void tg_loader_finish(tg_loader *loader)
{
    for (size_t i = 0; i < loader->tallies.count; i++) {
        struct tg_tally tally = loader->tallies.items[i];
        if (tally.count <= MAX_REPORTS_OF_A_KIND)
            continue;
        const char *message = tg_format(loader->arena, "There are %zu more of this kind.",
                                        tally.count - MAX_REPORTS_OF_A_KIND);
        tg_graph_add_finding(loader->graph,
                             (tg_finding){tally.kind, "...", message, tally.severity});
    }
}

void tg_loader_lose(tg_loader *loader, const char *what)
{
    if (loader->purpose != TG_TO_EXPORT)
        return;
    tg_loader_report(loader, TG_BLOCKER, "partly-read", "",
                     "The file has %s, which the loaded graph does not keep.", what);
}

const char *tg_node_label(const tg_node *node)
{
    return node->name && *node->name ? node->name : node->op->base;
}
