/* ONNX graphs, their nodes, and the functions that take the place of calls. */
#include <string.h>

#include "base/limits.h"
#include "onnx/read/reader.h"

typedef TG_VEC(const char *) name_list;

typedef struct function {
    tg_bytes message;
    bool is_active;
} function;

/* A NodeProto, with its attributes read. */
typedef struct draft {
    const tg_op *op;
    const char *name, *overload;
    tg_site site;
    name_list inputs, outputs;
    TG_VEC(tg_arg) args; /* a place for each input, then the attributes */
} draft;

static void read_node(tg_onnx_reader *reader, tg_onnx_names *names, tg_bytes message);

static void add_name(tg_onnx_reader *reader, name_list *list, tg_bytes name)
{
    tg_loader_count_operands(reader->loader, 1);
    TG_PUSH(reader->arena, list, tg_loader_name(reader->loader, name));
}

static const char *field_name(tg_onnx_reader *reader, tg_bytes message, uint32_t number)
{
    return tg_loader_name(reader->loader, tg_loader_field(reader->loader, message, number).bytes);
}

static tg_type declared_type(const tg_onnx_names *names, const char *name)
{
    const tg_type *type = tg_map_get(&names->types, name);
    return type ? *type : tg_unknown_type();
}

/* Notes the type of a ValueInfoProto, and returns its name. */
static const char *declare(tg_onnx_reader *reader, tg_onnx_names *names, tg_bytes info)
{
    const char *name = field_name(reader, info, ONNX_VALUE_INFO_NAME);
    tg_pb_field field = tg_loader_field(reader->loader, info, ONNX_VALUE_INFO_TYPE);
    if (field.number != 0) {
        tg_type type = tg_onnx_read_type(reader, field.bytes);
        tg_map_put(reader->arena, &names->types, name, TG_COPY(reader->arena, tg_type, &type, 1));
    }
    return name;
}

static tg_onnx_names *nested_names(tg_onnx_reader *reader, const tg_onnx_names *outer)
{
    tg_loader_limit(reader->loader, (size_t)outer->depth + 1, TG_MAX_NESTING, "levels of nesting");
    tg_onnx_names names = {.outer = outer,
                           .call = outer->call,
                           .depth = outer->depth + 1,
                           .region = outer->region,
                           .scope = outer->scope};
    return TG_COPY(reader->arena, tg_onnx_names, &names, 1);
}

/* Nodes. */

static void read_draft(tg_onnx_reader *reader, const tg_onnx_names *names, tg_bytes message,
                       draft *node)
{
    tg_loader *loader = reader->loader;
    tg_bytes texts[ONNX_NODE_OVERLOAD + 1] = {{0}};
    tg_bytes rest = message;
    for (tg_pb_field field; tg_loader_next(loader, &rest, &field);) {
        if (field.number == ONNX_NODE_INPUT) {
            add_name(reader, &node->inputs, field.bytes);
            TG_PUSH(reader->arena, &node->args, tg_arg_none());
        } else if (field.number == ONNX_NODE_OUTPUT) {
            add_name(reader, &node->outputs, field.bytes);
        } else if (field.number < TG_COUNT(texts)) {
            texts[field.number] = field.bytes;
        }
    }
    node->op = tg_onnx_op(reader, texts[ONNX_NODE_DOMAIN], texts[ONNX_NODE_OP_TYPE]);
    node->name = tg_loader_name(loader, texts[ONNX_NODE_NAME]);
    node->overload = tg_loader_name(loader, texts[ONNX_NODE_OVERLOAD]);
    node->site = tg_onnx_read_site(reader, names->scope, node->name, message);
    for (tg_pb_field field; tg_loader_next(loader, &message, &field);) {
        tg_arg attribute;
        if (field.number == ONNX_NODE_ATTRIBUTE &&
            tg_onnx_read_attribute(reader, names, field.bytes, &attribute)) {
            tg_loader_count_operands(loader, 1);
            TG_PUSH(reader->arena, &node->args, attribute);
        }
    }
}

/* ONNX's checker allows two nodes one name, but ONNX Runtime does not. */
static void name_node(tg_onnx_reader *reader, const tg_onnx_names *names, tg_node *node,
                      const char *name)
{
    if (!*name || names->call)
        return;
    node->name = name;
    if (tg_map_insert(reader->arena, &reader->node_names, name, (uintptr_t)names)->number++ == 1)
        tg_loader_report(reader->loader, TG_WARNING, "duplicate-node-name", name,
                         "More than one node is called `%s`, which ONNX Runtime refuses.", name);
}

static tg_value *add_result(tg_onnx_reader *reader, tg_onnx_names *names, tg_node *node,
                            const char *name)
{
    if (!*name)
        return tg_loader_result(reader->loader, node, (tg_type){.kind = TG_TYPE_NONE});
    tg_value *result = tg_loader_result(reader->loader, node, declared_type(names, name));
    tg_onnx_define(reader, names, name, result);
    return result;
}

/* Its inputs are looked up in `from`, and its outputs are defined in `to`. */
static void add_node(tg_onnx_reader *reader, const tg_onnx_names *from, tg_onnx_names *to,
                     const draft *parts)
{
    tg_loader *loader = reader->loader;
    tg_node *node = tg_loader_node(loader, parts->op, parts->args.items, parts->args.count);
    node->site = parts->site;
    name_node(reader, from, node, parts->name);
    for (size_t i = 0; i < parts->inputs.count; i++)
        tg_onnx_use(reader, from, parts->inputs.items[i], &node->args[i], node);
    for (size_t i = 0; i < parts->outputs.count; i++)
        add_result(reader, to, node, parts->outputs.items[i]);
    tg_region_append(loader->graph, to->region, node);
}

/* Functions. */

void tg_onnx_add_function(tg_onnx_reader *reader, tg_bytes message)
{
    tg_loader *loader = reader->loader;
    const tg_op *op =
        tg_onnx_op(reader, tg_loader_field(loader, message, ONNX_FUNCTION_DOMAIN).bytes,
                   tg_loader_field(loader, message, ONNX_FUNCTION_NAME).bytes);
    const char *overload = field_name(reader, message, ONNX_FUNCTION_OVERLOAD);
    function *added = TG_NEW(reader->arena, function);
    added->message = message;
    tg_map_insert(reader->arena, &reader->functions, op, (uintptr_t)overload)->pointer = added;
}

static bool holds_region(const tg_arg *arg)
{
    if (arg->kind == TG_ARG_LIST && arg->count > 0)
        arg = &arg->items[0];
    return arg->kind == TG_ARG_REGION;
}

/* A region has one place in a graph, but a function may refer to an attribute many times. */
static bool can_expand(tg_onnx_reader *reader, const function *callee, const draft *call)
{
    if (callee->is_active) {
        tg_loader_report(reader->loader, TG_BLOCKER, "cycle", call->op->base,
                         "The function `%s` calls itself.", call->op->base);
        return false;
    }
    bool passes_region = false;
    for (size_t i = 0; i < call->args.count; i++)
        passes_region |= holds_region(&call->args.items[i]);
    if (passes_region || callee->message.size > reader->expansion_left) {
        tg_loader_lose(reader->loader, "a function that cannot take the place of its call");
        return false;
    }
    reader->expansion_left -= callee->message.size;
    return true;
}

static void pass_attribute(tg_onnx_reader *reader, tg_onnx_call *call, tg_arg attribute)
{
    if (holds_region(&attribute))
        tg_loader_lose(reader->loader, "a graph as the default of a function's attribute");
    else if (!tg_map_get(&call->attributes, attribute.name))
        tg_map_put(reader->arena, &call->attributes, attribute.name,
                   TG_COPY(reader->arena, tg_arg, &attribute, 1));
}

/* Binds the inputs and attributes, and returns the function's names for its outputs. */
static name_list bind_call(tg_onnx_reader *reader, tg_onnx_names *body, tg_bytes callee,
                           const draft *node)
{
    tg_onnx_call *call = TG_NEW(reader->arena, tg_onnx_call);
    body->call = call;
    for (size_t i = node->inputs.count; i < node->args.count; i++)
        pass_attribute(reader, call, node->args.items[i]);
    name_list outputs = {0};
    size_t position = 0;
    for (tg_pb_field field; tg_loader_next(reader->loader, &callee, &field);) {
        tg_arg fallback;
        if (field.number == ONNX_FUNCTION_INPUT) {
            const char *given = position < node->inputs.count ? node->inputs.items[position++] : "";
            tg_map_put(reader->arena, &call->inputs, tg_loader_name(reader->loader, field.bytes),
                       given);
        } else if (field.number == ONNX_FUNCTION_OUTPUT) {
            add_name(reader, &outputs, field.bytes);
        } else if (field.number == ONNX_FUNCTION_VALUE_INFO) {
            declare(reader, body, field.bytes);
        } else if (field.number == ONNX_FUNCTION_DEFAULT &&
                   tg_onnx_read_attribute(reader, body, field.bytes, &fallback)) {
            pass_attribute(reader, call, fallback);
        }
    }
    return outputs;
}

/* Gives what the function calls `inner` the caller's name `outer`. */
static void return_value(tg_onnx_reader *reader, tg_onnx_names *body, const char *inner,
                         tg_onnx_names *caller, const char *outer)
{
    tg_value *value = tg_map_get(&body->values, inner);
    if (value && value->node &&
        tg_map_insert(reader->arena, &body->values, value, 1)->number++ == 0) {
        if (tg_map_get(&caller->types, outer))
            tg_value_set_type(reader->loader->graph, value, declared_type(caller, outer));
        tg_onnx_define(reader, caller, outer, value);
        return;
    }
    /* An input, or a value that is returned twice, cannot take one more name. */
    tg_arg input = tg_arg_none();
    draft copy = {.op = tg_op_foreign(reader->ctx, "onnx", "Identity"),
                  .name = "",
                  .site = {body->scope},
                  .inputs = {&inner, 1},
                  .outputs = {&outer, 1},
                  .args = {&input, 1}};
    add_node(reader, body, caller, &copy);
}

/* ONNX's checker does not compare a function's outputs with its body or its calls. */
static void return_nothing(tg_loader *loader, const draft *call, tg_onnx_names *caller,
                           const char *outer)
{
    tg_loader_report(loader, TG_WARNING, "missing-function-output", outer,
                     "The function `%s` does not compute `%s`, which ONNX Runtime refuses.",
                     call->op->base, outer);
    tg_loader_lose(loader, "a function that does not compute one of its outputs");
    tg_map_put(loader->arena, &caller->values, outer, tg_loader_placeholder(loader, outer));
}

static const tg_scope *scope_of_call(tg_onnx_reader *reader, const draft *call)
{
    const tg_scope *parent = call->site.scope;
    if (parent && parent->depth >= TG_MAX_NESTING)
        return parent;
    const char *slash = strrchr(call->name, '/');
    const char *name = slash ? slash + 1 : call->name;
    return tg_scope_new(reader->ctx, parent, *name ? name : call->op->base, NULL, call->op->base);
}

static void expand_call(tg_onnx_reader *reader, tg_onnx_names *caller, function *callee,
                        const draft *call)
{
    tg_onnx_names *body = nested_names(reader, caller);
    body->is_function = true;
    body->scope = scope_of_call(reader, call);
    callee->is_active = true;
    name_list outputs = bind_call(reader, body, callee->message, call);
    tg_bytes message = callee->message;
    for (tg_pb_field field; tg_loader_next(reader->loader, &message, &field);) {
        if (field.number == ONNX_FUNCTION_NODE)
            read_node(reader, body, field.bytes);
    }
    callee->is_active = false;
    for (size_t i = 0; i < call->outputs.count; i++) {
        const char *inner = i < outputs.count ? outputs.items[i] : NULL;
        const char *outer = call->outputs.items[i];
        bool is_provided =
            inner && (tg_map_get(&body->values, inner) || tg_map_get(&body->call->inputs, inner));
        if (*outer && is_provided)
            return_value(reader, body, inner, caller, outer);
        else if (*outer)
            return_nothing(reader->loader, call, caller, outer);
    }
}

static void read_node(tg_onnx_reader *reader, tg_onnx_names *names, tg_bytes message)
{
    draft node = {0};
    read_draft(reader, names, message, &node);
    tg_map_entry *entry = tg_map_find(&reader->functions, node.op, (uintptr_t)node.overload);
    if (entry && can_expand(reader, entry->pointer, &node))
        expand_call(reader, names, entry->pointer, &node);
    else
        add_node(reader, names, names, &node);
}

/* Graphs. */

typedef struct graph_parts {
    tg_messages inputs, outputs, value_infos, nodes;
} graph_parts;

static void add_initializer(tg_onnx_reader *reader, tg_onnx_names *names, const tg_pb_field *field)
{
    tg_graph *graph = reader->loader->graph;
    const char *name;
    tg_value *weight = field->number == ONNX_GRAPH_INITIALIZER
                           ? tg_onnx_read_tensor(reader, field->bytes, &name)
                           : tg_onnx_read_sparse_tensor(reader, field->bytes, &name);
    tg_onnx_define(reader, names, name, weight);
    TG_PUSH(graph->arena, &graph->weights, weight);
}

/* Initializers are read on the way, so that the pages among the weights are visited only once. */
static graph_parts split_graph(tg_onnx_reader *reader, tg_onnx_names *names, tg_bytes graph)
{
    tg_loader *loader = reader->loader;
    graph_parts parts = {0};
    for (tg_pb_field field; tg_loader_next(loader, &graph, &field);) {
        tg_messages *list = NULL;
        /* Protobuf takes a field of the wrong wire type for an unknown one. */
        switch (field.type == TG_WIRE_BYTES ? field.number : 0) {
        case ONNX_GRAPH_NODE:
            list = &parts.nodes;
            break;
        case ONNX_GRAPH_INPUT:
            list = &parts.inputs;
            break;
        case ONNX_GRAPH_OUTPUT:
            list = &parts.outputs;
            break;
        case ONNX_GRAPH_VALUE_INFO:
            list = &parts.value_infos;
            break;
        case ONNX_GRAPH_INITIALIZER:
        case ONNX_GRAPH_SPARSE_INITIALIZER:
            add_initializer(reader, names, &field);
            break;
        case ONNX_GRAPH_NAME:
            if (!names->outer)
                loader->graph->name = tg_loader_name(loader, field.bytes);
            break;
        case ONNX_GRAPH_QUANTIZATION:
            tg_loader_lose(loader, "quantization annotations");
            break;
        default:
            break;
        }
        if (list) {
            TG_PUSH(reader->arena, list, field.bytes);
            tg_loader_limit(loader, parts.nodes.count, TG_MAX_NODES, "nodes");
            tg_loader_limit(loader, list->count, TG_MAX_VALUES, "values");
        }
    }
    return parts;
}

static void add_input(tg_onnx_reader *reader, tg_onnx_names *names, tg_bytes info)
{
    enum { FIRST_VERSION_WITH_OPTIONAL_INPUTS = 4 };
    tg_loader *loader = reader->loader;
    const char *name = declare(reader, names, info);
    const tg_value *earlier = tg_map_get(&names->values, name);
    if (earlier && earlier->origin != TG_ORIGIN_INPUT) {
        if (reader->ir_version >= FIRST_VERSION_WITH_OPTIONAL_INPUTS)
            tg_loader_lose(loader, "an input with a default value");
        return;
    }
    tg_value *input = tg_loader_value(loader, TG_ORIGIN_INPUT, declared_type(names, name));
    tg_onnx_define(reader, names, name, input);
    TG_PUSH(loader->graph->arena, &names->region->inputs, input);
}

static void read_graph(tg_onnx_reader *reader, tg_onnx_names *names, tg_bytes message)
{
    tg_region *region = names->region;
    graph_parts parts = split_graph(reader, names, message);
    for (size_t i = 0; i < parts.inputs.count; i++)
        add_input(reader, names, parts.inputs.items[i]);
    reader->symbol_source = TG_FROM_RESULT;
    for (size_t i = 0; i < parts.value_infos.count; i++)
        declare(reader, names, parts.value_infos.items[i]);
    for (size_t i = 0; i < parts.outputs.count; i++) {
        tg_output output = {.name = declare(reader, names, parts.outputs.items[i])};
        TG_PUSH(reader->loader->graph->arena, &region->outputs, output);
    }
    for (size_t i = 0; i < parts.nodes.count; i++)
        read_node(reader, names, parts.nodes.items[i]);
    for (size_t i = 0; i < region->outputs.count; i++) {
        tg_output *output = &region->outputs.items[i];
        tg_onnx_use(reader, names, output->name, &output->arg, NULL);
        if (names->outer && output->arg.value && tg_value_is_weight(output->arg.value))
            tg_loader_lose(reader->loader, "a subgraph that returns an initializer");
    }
}

void tg_onnx_read_body(tg_onnx_reader *reader, tg_bytes graph)
{
    tg_onnx_names *names = TG_NEW(reader->arena, tg_onnx_names);
    names->region = &reader->loader->graph->body;
    reader->symbol_source = TG_FROM_INPUT;
    read_graph(reader, names, graph);
}

tg_region *tg_onnx_read_subgraph(tg_onnx_reader *reader, const tg_onnx_names *outer, tg_bytes graph)
{
    tg_onnx_names *names = nested_names(reader, outer);
    names->region = TG_NEW(reader->loader->graph->arena, tg_region);
    read_graph(reader, names, graph);
    return names->region;
}
