/* truegraph show */
#include <string.h>

#include "cli/cli.h"
#include "inspect/describe.h"
#include "onnx/proto.h"
#include "view/summary.h"

enum { WIDEST_PADDING = 32, LONGEST_PROPERTY = 100 };

/* Two columns under a heading. */
typedef struct row {
    const char *name, *text;
} row;

typedef TG_VEC(row) rows;

static rows input_rows(const tg_graph *graph, tg_arena *arena)
{
    rows list = {0};
    for (size_t i = 0; i < graph->body.inputs.count; i++) {
        const tg_value *input = graph->body.inputs.items[i];
        TG_PUSH(arena, &list,
                (row){tg_value_label(arena, input), tg_type_text(arena, &input->type)});
    }
    return list;
}

static rows output_rows(const tg_graph *graph, tg_arena *arena)
{
    rows list = {0};
    for (size_t i = 0; i < graph->body.outputs.count; i++) {
        const tg_output *output = &graph->body.outputs.items[i];
        TG_PUSH(arena, &list,
                (row){output->name ? output->name : "output", tg_output_type_text(arena, output)});
    }
    return list;
}

static rows property_rows(const tg_graph *graph, tg_arena *arena)
{
    rows list = {0};
    for (size_t i = 0; i < graph->properties.count; i++) {
        tg_property property = graph->properties.items[i];
        if (!tg_equal(property.key, TG_ONNX_GUARDS_KEY))
            TG_PUSH(arena, &list, (row){property.key, property.value});
    }
    return list;
}

static rows guard_rows(const tg_graph *graph, tg_arena *arena)
{
    rows list = {0};
    tg_guard_line *guards;
    for (size_t i = 0, count = tg_guard_lines(graph, arena, &guards); i < count; i++)
        TG_PUSH(arena, &list,
                (row){guards[i].condition, tg_location_text(arena, guards[i].location, true)});
    return list;
}

/* Text. */

static void say_heading(invocation *call, const char *heading)
{
    end_line(call);
    say(call, BOLD, "%s", heading);
    end_line(call);
}

static void say_rows(invocation *call, const char *heading, rows list)
{
    if (list.count == 0)
        return;
    size_t width = 0;
    for (size_t i = 0; i < list.count; i++) {
        size_t length = strlen(list.items[i].name);
        width = length > width && length <= WIDEST_PADDING ? length : width;
    }
    say_heading(call, heading);
    for (size_t i = 0; i < list.count; i++) {
        row line = list.items[i];
        if (*line.text)
            say(call, PLAIN, "  %-*s  %s", (int)width, line.name, line.text);
        else
            say(call, PLAIN, "  %s", line.name);
        end_line(call);
    }
}

static rows shortened(tg_arena *arena, rows list)
{
    for (size_t i = 0; i < list.count; i++) {
        const char *text = list.items[i].text;
        int length = LONGEST_PROPERTY;
        if (strlen(text) <= LONGEST_PROPERTY)
            continue;
        while (length > 0 && (text[length] & 0xC0) == 0x80)
            length--;
        list.items[i].text = tg_format(arena, "%.*s...", length, text);
    }
    return list;
}

static void say_region(invocation *call, const tg_region *region, int indent);

static void say_nested(invocation *call, const char *name, const tg_arg *arg, int indent)
{
    for (size_t i = 0; arg->kind == TG_ARG_LIST && i < arg->count; i++)
        say_nested(call, name, &arg->items[i], indent);
    if (arg->kind != TG_ARG_REGION)
        return;
    const tg_region *region = arg->region;
    say(call, PLAIN, "%*s%s(", indent, "", name ? name : "");
    for (size_t i = 0; i < region->inputs.count; i++)
        say(call, PLAIN, "%s%s", i > 0 ? ", " : "",
            tg_value_label(call->arena, region->inputs.items[i]));
    say(call, PLAIN, "):");
    end_line(call);
    say_region(call, region, indent + 2);
    say(call, PLAIN, "%*sreturn", indent + 2, "");
    for (size_t i = 0; i < region->outputs.count; i++)
        say(call, PLAIN, "%s %s", i > 0 ? "," : "",
            tg_describe_arg(call->arena, &region->outputs.items[i].arg));
    end_line(call);
}

static bool says_nothing(const tg_type *type)
{
    return type->kind == TG_TYPE_TENSOR && type->rank < 0 && type->dtype == TG_DTYPE_UNKNOWN;
}

static void say_region(invocation *call, const tg_region *region, int indent)
{
    tg_arena *arena = call->arena;
    for (size_t i = 0; i < region->nodes.count; i++) {
        const tg_node *node = region->nodes.items[i];
        say(call, PLAIN, "%*s%s", indent, "", tg_describe_node(arena, node));
        for (size_t k = 0; k < node->result_count; k++) {
            if (node->result_count > 1 || !says_nothing(&node->results[k]->type))
                say(call, PLAIN, "%s%s", k > 0 ? ", " : " -> ",
                    tg_type_text(arena, &node->results[k]->type));
        }
        const tg_scope *scope = node->site.scope;
        const char *location = tg_location_text(arena, node->site.location, false);
        if (scope || *location)
            say(call, DIM, "  # %s%s%s", scope ? scope->path : "", scope && *location ? ", " : "",
                location);
        end_line(call);
        for (size_t k = 0; k < node->arg_count; k++)
            say_nested(call, node->args[k].name, &node->args[k], indent + 2);
    }
}

static void say_document(invocation *call, tg_document document)
{
    const tg_graph *graph = document.graph;
    tg_arena *arena = call->arena;
    say(call, BOLD, "%s", call->files.items[0]);
    say(call, PLAIN, ": %s, %s", tg_file_kind_text(document.kind),
        counted(call, tg_region_flatten(&graph->body, arena).count, "node"));
    end_line(call);
    say_rows(call, "Properties", shortened(arena, property_rows(graph, arena)));
    say_rows(call, "Inputs", input_rows(graph, arena));
    say_rows(call, "Outputs", output_rows(graph, arena));
    say_rows(call, "Guards", guard_rows(graph, arena));
    if (call->nodes) {
        say_heading(call, "Nodes");
        say_region(call, &graph->body, 2);
    } else {
        end_line(call);
        tg_print_summary_table(&call->out, graph, call->depth);
    }
    if (graph->findings.count > 0)
        say_heading(call, "Findings");
    for (size_t i = 0; i < graph->findings.count; i++) {
        say(call, PLAIN, "  ");
        say_finding(call, &graph->findings.items[i]);
    }
}

/* JSON. */

static void json_rows(tg_buffer *out, const char *key, rows list, const char *name,
                      const char *text)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < list.count; i++) {
        json_open(out, NULL, '{');
        json_text(out, name, list.items[i].name);
        json_text(out, text, *list.items[i].text ? list.items[i].text : NULL);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void json_module(tg_buffer *out, const char *key, const tg_summary_row *module,
                        const char *class_name)
{
    json_open(out, key, '{');
    json_text(out, "path", module->scope ? module->scope->path : "");
    json_text(out, "class", class_name);
    json_int(out, "depth", module->scope ? module->scope->depth : 0);
    json_text(out, "output", module->output);
    json_int(out, "operators", module->operators);
    json_int(out, "parameters", module->parameters);
    json_int(out, "frozen_parameters", module->frozen);
    json_int(out, "result_bytes", module->bytes);
    json_int(out, "multiply_adds", module->multiply_adds);
    json_bool(out, "multiply_adds_complete", !module->lacks_multiply_adds);
    json_close(out, '}');
}

static void json_summary(invocation *call, const tg_graph *graph)
{
    tg_buffer *out = &call->out;
    tg_summary summary = tg_summarize(graph, call->arena);
    json_module(out, "total", &summary.total, graph->name);
    json_bool(out, "dynamic_axes_counted_as_one", summary.takes_ones);
    json_open(out, "modules", '[');
    for (size_t i = 0; i < summary.rows.count; i++) {
        const tg_summary_row *module = &summary.rows.items[i];
        if (module->scope && (call->depth == 0 || module->scope->depth <= call->depth))
            json_module(out, NULL, module, module->scope->class_name);
    }
    json_close(out, ']');
}

static void json_document(invocation *call, tg_document document)
{
    const tg_graph *graph = document.graph;
    tg_buffer *out = &call->out;
    json_open(out, NULL, '{');
    json_text(out, "path", call->files.items[0]);
    json_text(out, "format", format_word(document.kind));
    json_open(out, "properties", '{');
    rows properties = property_rows(graph, call->arena);
    for (size_t i = 0; i < properties.count; i++)
        json_text(out, properties.items[i].name, properties.items[i].text);
    json_close(out, '}');
    json_rows(out, "inputs", input_rows(graph, call->arena), "name", "type");
    json_rows(out, "outputs", output_rows(graph, call->arena), "name", "type");
    json_rows(out, "guards", guard_rows(graph, call->arena), "condition", "location");
    json_summary(call, graph);
    if (call->nodes) {
        tg_node_list nodes = tg_region_flatten(&graph->body, call->arena);
        json_open(out, "nodes", '[');
        for (size_t i = 0; i < nodes.count; i++)
            json_node(out, NULL, nodes.items[i]);
        json_close(out, ']');
    }
    json_findings(out, graph->findings.items, graph->findings.count);
    json_close(out, '}');
    end_line(call);
}

void run_show(invocation *call)
{
    tg_document document = tg_read_checked(call->ctx, call->files.items[0], TG_TO_SHOW);
    tg_number_values(document.graph, call->arena);
    if (call->json)
        json_document(call, document);
    else
        say_document(call, document);
}
