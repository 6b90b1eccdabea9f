/* Where in the user's model an ONNX node comes from, as its exporter has noted it. */
#include <stdlib.h>
#include <string.h>

#include "onnx/read/reader.h"

typedef struct metadata {
    tg_bytes scope, classes, source; /* truegraph's */
    tg_bytes namespace, stack_trace; /* PyTorch's */
} metadata;

static metadata read_metadata(tg_onnx_reader *reader, tg_bytes node)
{
    metadata found = {0};
    for (tg_pb_field field; tg_loader_next(reader->loader, &node, &field);) {
        if (field.number != ONNX_NODE_METADATA)
            continue;
        tg_onnx_entry entry = tg_onnx_read_entry(reader, field.bytes);
        if (tg_bytes_equal(entry.key, TG_ONNX_SCOPE_KEY))
            found.scope = entry.value;
        else if (tg_bytes_equal(entry.key, TG_ONNX_CLASS_KEY))
            found.classes = entry.value;
        else if (tg_bytes_equal(entry.key, TG_ONNX_SOURCE_KEY))
            found.source = entry.value;
        else if (tg_bytes_equal(entry.key, "namespace"))
            found.namespace = entry.value;
        else if (tg_bytes_equal(entry.key, "pkg.torch.onnx.stack_trace"))
            found.stack_trace = entry.value;
    }
    return found;
}

static const tg_scope *own_scope(tg_loader *loader, const tg_scope *scope, const metadata *found)
{
    const char *names = tg_loader_text(loader, found->scope);
    const char *classes = tg_loader_text(loader, found->classes);
    for (const char *name; (name = tg_loader_segment(loader, &names));)
        scope = tg_loader_scope(loader, scope, name, name, tg_loader_segment(loader, &classes));
    return scope;
}

/* PyTorch repeats a part of the parent's path: the child "0" of "net.layer1" is "layer1.0", or
 * "net.layer1.0". */
static const char *name_within(const tg_scope *parent, const char *name)
{
    if (!parent)
        return name;
    for (const char *tail = parent->path; tail; tail = tg_after_dot(tail)) {
        size_t length = strlen(tail);
        if (strncmp(name, tail, length) == 0 && name[length] == '.' && name[length + 1])
            return name + length + 1;
    }
    return name;
}

static const char *after_last(const char *text, char separator)
{
    const char *at = strrchr(text, separator);
    return at ? at + 1 : text;
}

/* ": Net/layer1: torch.nn.Sequential/layer1.0: torch.nn.ReLU/relu_1: aten.relu.default" */
static const tg_scope *torch_scope(tg_onnx_reader *reader, const tg_scope *scope, const char *path)
{
    tg_loader *loader = reader->loader;
    for (const char *part = tg_loader_segment(loader, &path); path;
         part = tg_loader_segment(loader, &path)) {
        const char *colon = strstr(part, ": ");
        const char *class_name = colon ? after_last(colon + 2, '.') : "";
        const char *name =
            colon ? tg_intern_bytes(reader->ctx, part, (size_t)(colon - part)) : part;
        if (*name)
            scope = tg_loader_scope(loader, scope, name, name_within(scope, name), class_name);
        else if (*class_name && !scope)
            loader->graph->name = tg_intern(reader->ctx, class_name);
    }
    return scope;
}

/* "/layer1/layer1.0/conv1/Conv". TensorFlow's converters join fused nodes' names with ";". */
static const tg_scope *scope_from_name(tg_loader *loader, const tg_scope *scope, const char *name)
{
    const char *path = tg_intern_bytes(loader->ctx, name, strcspn(name, ";"));
    for (const char *part = tg_loader_segment(loader, &path); path;
         part = tg_loader_segment(loader, &path))
        scope = tg_loader_scope(loader, scope, part, name_within(scope, part), "");
    return scope;
}

/* The innermost frame of a Python traceback that is not PyTorch's own. */
static tg_location user_frame(tg_onnx_reader *reader, tg_bytes stack_trace)
{
    static const char opening[] = "File \"";
    static const char closing[] = "\", line ";
    tg_buffer *text = &reader->spare;
    text->size = 0;
    tg_buffer_add(text, stack_trace.data, stack_trace.size);
    tg_bytes file = {0};
    long line = 0;
    for (const char *at = tg_buffer_text(text); (at = strstr(at, opening));) {
        at += strlen(opening);
        tg_bytes name = {(const uint8_t *)at, strcspn(at, "\"")};
        at += name.size;
        if (tg_starts_with(at, closing) && !tg_bytes_contain(name, name.size, "/torch/")) {
            file = name;
            line = strtol(at + strlen(closing), NULL, 10);
        }
    }
    if (line <= 0 || line > INT32_MAX)
        return (tg_location){0};
    return (tg_location){tg_loader_name(reader->loader, file), (int)line};
}

tg_site tg_onnx_read_site(tg_onnx_reader *reader, const tg_scope *base, const char *name,
                          tg_bytes node)
{
    tg_loader *loader = reader->loader;
    metadata found = read_metadata(reader, node);
    tg_site site = {base};
    if (found.scope.size > 0)
        site.scope = own_scope(loader, NULL, &found);
    else if (found.namespace.size > 0)
        site.scope = torch_scope(reader, base, tg_loader_text(loader, found.namespace));
    else if (!reader->is_own_file)
        site.scope = scope_from_name(loader, base, name);

    if (found.source.size > 0)
        site.location = tg_parse_location(loader->ctx, tg_loader_name(loader, found.source));
    else if (found.stack_trace.size > 0)
        site.location = user_frame(reader, found.stack_trace);
    return site;
}
