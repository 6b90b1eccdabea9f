/* Gives each node, value and axis of a file a name of its own. */
#include <string.h>

#include "export/write/writer.h"

typedef struct namer {
    tg_onnx_writer *writer;
    tg_names values, nodes;
} namer;

/* A value that has a name in the file keeps it. */
static void name_value(namer *names, const tg_value *value, const char *wanted,
                       const char *fallback)
{
    const char **name = &names->writer->value_names[value->id];
    if (!*name)
        *name = tg_names_take(&names->values, wanted && *wanted ? wanted : fallback);
}

static void name_region(namer *names, const tg_region *region);

static void name_node(namer *names, const tg_node *node)
{
    tg_onnx_writer *writer = names->writer;
    const char *path = node->op->base;
    if (node->site.scope)
        path = tg_format(writer->arena, "%s/%s", node->site.scope->path, path);
    const char *name = tg_names_take(&names->nodes, node->name ? node->name : path);
    writer->node_names[node->id] = name;
    if (tg_starts_with(name, TG_ONNX_GUARD_PREFIX))
        name = "truegraph_guard/passed";
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_value *result = node->results[i];
        if (result->type.kind != TG_TYPE_NONE)
            name_value(names, result, result->name,
                       i ? tg_format(writer->arena, "%s.%zu", name, i) : name);
    }
    for (size_t i = 0; i < node->arg_count; i++)
        if (node->args[i].kind == TG_ARG_REGION)
            name_region(names, node->args[i].region);
}

static void name_region(namer *names, const tg_region *region)
{
    for (size_t i = 0; i < region->inputs.count; i++)
        name_value(names, region->inputs.items[i], region->inputs.items[i]->name, "body_input");
    for (size_t i = 0; i < region->nodes.count; i++)
        name_node(names, region->nodes.items[i]);
}

void tg_onnx_name_all(tg_onnx_writer *writer)
{
    const tg_graph *graph = writer->model.graph;
    const tg_region *body = &graph->body;
    writer->value_names = TG_ARRAY(writer->arena, const char *, graph->value_count);
    writer->node_names = TG_ARRAY(writer->arena, const char *, graph->node_count);
    writer->axis_names = (tg_names){.arena = writer->arena};
    /* Those that are named first get the names that they want. */
    namer names = {writer, {.arena = writer->arena}, {.arena = writer->arena}};
    for (size_t i = 0; i < body->inputs.count; i++)
        name_value(&names, body->inputs.items[i], body->inputs.items[i]->name, "input");
    for (size_t i = 0; i < body->outputs.count; i++)
        name_value(&names, body->outputs.items[i].arg.value, body->outputs.items[i].name, "output");
    for (size_t i = 0; i < graph->weights.count; i++)
        if (graph->weights.items[i]->name)
            name_value(&names, graph->weights.items[i], graph->weights.items[i]->name, "constant");
    for (size_t i = 0; i < graph->weights.count; i++)
        name_value(&names, graph->weights.items[i], NULL, "constant");
    name_region(&names, body);
}

const char *tg_onnx_axis_name(tg_onnx_writer *writer, tg_sym size)
{
    enum { DEEPEST_SHOWN = 8, LONGEST_SHOWN = 100 };
    const char *name = tg_map_get(&writer->axes, size);
    if (name)
        return name;
    if (size->op == TG_SYM_SYMBOL)
        name = size->name;
    else if (size->depth <= DEEPEST_SHOWN)
        name = tg_sym_text(writer->arena, size);
    if (size->op != TG_SYM_SYMBOL && (!name || strlen(name) > LONGEST_SHOWN))
        name = "size";
    /* tract reads an axis's name as an expression, and takes it that no Slice clamps. It believes
     * only its own inference where the name starts so. */
    if (size->op != TG_SYM_SYMBOL &&
        (strstr(name, "min(") || strstr(name, "max(") || tg_equal(name, "size")))
        name = tg_format(writer->arena, "unk__%s", name);
    name = tg_names_take(&writer->axis_names, name);
    tg_map_put(writer->arena, &writer->axes, size, name);
    return name;
}
