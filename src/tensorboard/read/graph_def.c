/* Reads a GraphDef as it stands. */
#include "tensorboard/read/graph_def.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "tensorboard/proto.h"

/* Nothing says how many results a node has, so a citation could ask for any number. */
enum { MAX_UNDECLARED_RESULTS = 1024 };

/* Attributes. */

static tg_type read_shape(tg_loader *loader, tg_bytes shape)
{
    tg_sym sizes[TG_MAX_RANK];
    int rank = 0;
    for (tg_pb_field field; tg_loader_next(loader, &shape, &field);) {
        if (field.number == SHAPE_UNKNOWN_RANK && field.bits)
            return tg_unknown_type();
        if (field.number != SHAPE_DIM)
            continue;
        tg_loader_limit(loader, (size_t)rank + 1, TG_MAX_RANK, "axes in a tensor");
        sizes[rank++] = tg_loader_size(loader, tg_loader_field(loader, field.bytes, DIM_SIZE).bits);
    }
    return tg_tensor_type(TG_DTYPE_UNKNOWN, rank, TG_COPY(loader->arena, tg_sym, sizes, rank));
}

static void read_output_shapes(tg_loader *loader, tg_node_def *node, tg_bytes value)
{
    tg_bytes list = tg_loader_field(loader, value, ATTR_LIST).bytes;
    for (tg_pb_field field; tg_loader_next(loader, &list, &field);) {
        if (field.number == ATTR_SHAPE) {
            tg_loader_count_operands(loader, 1);
            TG_PUSH(loader->arena, &node->shapes, read_shape(loader, field.bytes));
        }
    }
}

typedef TG_VEC(tg_arg) arg_list;

/* An AttrValue and its list have the same fields. Tensors, types and functions are left out. */
static void read_items(tg_loader *loader, tg_pb_field field, arg_list *items)
{
    tg_arena *arena = loader->graph->arena;
    if (field.number == ATTR_STRING) {
        TG_PUSH(arena, items, tg_arg_string(loader->ctx, tg_loader_text(loader, field.bytes)));
        tg_loader_count_operands(loader, 1);
    }
    if (field.number != ATTR_INT && field.number != ATTR_FLOAT && field.number != ATTR_BOOL)
        return;
    tg_wire_type type = field.number == ATTR_FLOAT ? TG_WIRE_FIXED32 : TG_WIRE_VARINT;
    for (uint64_t bits; tg_loader_number(loader, &field, type, &bits);) {
        tg_loader_count_operands(loader, 1);
        TG_PUSH(arena, items,
                field.number == ATTR_FLOAT ? tg_loader_float(loader, bits)
                : field.number == ATTR_INT ? tg_loader_int(loader, bits)
                                           : tg_arg_number(tg_sym_bool(loader->ctx, bits != 0)));
    }
}

static tg_arg read_value(tg_loader *loader, tg_bytes value)
{
    arg_list items = {0};
    for (tg_pb_field field; tg_loader_next(loader, &value, &field);) {
        if (field.number == ATTR_LIST) {
            for (tg_pb_field item; tg_loader_next(loader, &field.bytes, &item);)
                read_items(loader, item, &items);
            return (tg_arg){TG_ARG_LIST, .items = items.items, .count = items.count};
        }
        read_items(loader, field, &items);
    }
    return items.count > 0 ? items.items[0] : tg_arg_none();
}

/* Where the text of one of truegraph's own attributes goes; NULL for any other. */
static const char **place_for(tg_node_def *node, const char *key)
{
    const struct {
        const char *key;
        const char **place;
    } places[] = {{"module", &node->module},
                  {"class", &node->class_name},
                  {"location", &node->location},
                  {"path", &node->path},
                  {"result", &node->types}};
    for (size_t i = 0; i < TG_COUNT(places); i++) {
        if (tg_equal(key, places[i].key))
            return places[i].place;
    }
    return NULL;
}

static void read_attribute(tg_loader *loader, tg_node_def *node, tg_bytes entry)
{
    const char *key = tg_loader_name(loader, tg_loader_field(loader, entry, ENTRY_KEY).bytes);
    tg_bytes value = tg_loader_field(loader, entry, ENTRY_VALUE).bytes;
    if (tg_equal(key, "_output_shapes"))
        read_output_shapes(loader, node, value);
    if (!*key || key[0] == '_' || tg_equal(key, "original") || tg_equal(key, "finding"))
        return;
    tg_arg arg = read_value(loader, value);
    arg.name = key;
    const char **place = place_for(node, key);
    bool is_blank = arg.kind == TG_ARG_STRING && (!*arg.string || tg_equal(arg.string, "{}"));
    if (arg.kind == TG_ARG_NONE || is_blank)
        return;
    if (place && arg.kind == TG_ARG_STRING && strlen(arg.string) <= TG_MAX_NAME)
        *place = arg.string;
    else
        TG_PUSH(loader->arena, &node->attributes, arg);
}

/* Nodes. */

static tg_node_def read_node(tg_loader *loader, tg_bytes message)
{
    const char *empty = tg_intern(loader->ctx, "");
    tg_node_def node = {empty, empty};
    for (tg_pb_field field; tg_loader_next(loader, &message, &field);) {
        if (field.number == NODE_NAME) {
            node.name = tg_loader_name(loader, field.bytes);
        } else if (field.number == NODE_OP) {
            node.op = tg_loader_name(loader, field.bytes);
        } else if (field.number == NODE_INPUT) {
            tg_loader_count_operands(loader, 1);
            TG_PUSH(loader->arena, &node.inputs, tg_loader_name(loader, field.bytes));
        } else if (field.number == NODE_ATTR) {
            read_attribute(loader, &node, field.bytes);
        }
    }
    /* torch's add_graph leaves out the module that an attribute is read from, but cites it. */
    if (tg_equal(node.op, "prim::GetAttr"))
        node.inputs.count = 0;
    return node;
}

typedef struct parse {
    tg_graph_def *def;
    tg_bytes message;
} parse;

static void read_nodes(tg_context *ctx, void *state)
{
    (void)ctx;
    parse *self = state;
    tg_loader *loader = self->def->loader;
    for (tg_pb_field field; tg_loader_next(loader, &self->message, &field);) {
        if (field.number != GRAPH_NODE)
            continue;
        tg_loader_limit(loader, self->def->nodes.count + 1, TG_MAX_NODES, "nodes");
        TG_PUSH(loader->arena, &self->def->nodes, read_node(loader, field.bytes));
    }
}

static const tg_op *operator_for(tg_loader *loader, const char *type)
{
    const char *colons = strstr(type, "::");
    if (!colons || colons == type || !colons[2])
        return tg_op_foreign(loader->ctx, "", *type ? type : "unknown");
    const char *space = tg_intern_bytes(loader->ctx, type, (size_t)(colons - type));
    return tg_op_foreign(loader->ctx, tg_equal(space, "op") ? "" : space, colons + 2);
}

/* The length of the size that begins a text such as "min(n, 2), 3]"; 0 if it does not end. */
static size_t size_length(const char *text)
{
    int depth = 0;
    for (const char *at = text; *at; at++) {
        depth += (*at == '(') - (*at == ')');
        if (depth == 0 && (*at == ',' || *at == ']'))
            return (size_t)(at - text);
    }
    return 0;
}

static void name_axes(tg_loader *loader, const char *sizes, unsigned source, tg_type *type)
{
    tg_sym *named = TG_COPY(loader->arena, tg_sym, type->sizes, type->rank);
    type->sizes = named;
    for (int axis = 0; axis < type->rank; axis++) {
        size_t length = size_length(sizes);
        if (!named[axis] && sizes[0] != '?')
            named[axis] =
                tg_loader_symbol(loader, tg_intern_bytes(loader->ctx, sizes, length), source);
        if (!tg_starts_with(sizes + length, ", "))
            return;
        sizes += length + strlen(", ");
    }
}

/* Completes a shape with the next part of a text such as "f32[batch, 3], int". */
static void take_type(tg_loader *loader, const char **types, tg_def_role role, tg_type *type)
{
    const char *start = *types;
    size_t length = strcspn(start, "[,");
    const char *word = tg_intern_bytes(loader->ctx, start, length);
    type->dtype = tg_equal(word, "int")     ? TG_I64
                  : tg_equal(word, "float") ? TG_F64
                                            : tg_dtype_named(word);
    if (start[length] == '[' && type->rank > 0 && role != TG_DEF_PARAMETER &&
        role != TG_DEF_CONSTANT)
        name_axes(loader, start + length + 1, role == TG_DEF_INPUT ? TG_FROM_INPUT : TG_FROM_RESULT,
                  type);
    const char *end = strstr(start + length, start[length] == '[' ? "], " : ", ");
    *types = end ? strchr(end, ' ') + 1 : NULL;
}

static void add_node(tg_loader *loader, tg_node_def *def)
{
    size_t count = def->inputs.count + def->attributes.count;
    tg_arg *args = TG_ARRAY(loader->arena, tg_arg, count);
    for (size_t i = 0; i < def->attributes.count; i++)
        args[def->inputs.count + i] = def->attributes.items[i];
    tg_node *node = def->node = tg_loader_node(loader, operator_for(loader, def->op), args, count);
    node->name = def->name;
    const char *path = def->name;
    for (const char *part = tg_loader_segment(loader, &path); path;
         part = tg_loader_segment(loader, &path))
        node->site.scope = tg_loader_scope(loader, node->site.scope, part, part, "");
    const char *types = def->types;
    for (size_t i = 0; i == 0 || i < def->shapes.count; i++) {
        tg_type type = i < def->shapes.count ? def->shapes.items[i] : tg_unknown_type();
        if (types)
            take_type(loader, &types, tg_role_of(def), &type);
        tg_loader_result(loader, node, type);
    }
    tg_region_append(loader->graph, &loader->graph->body, node);
}

/* Edges. */

typedef struct linker {
    tg_loader *loader;
    tg_map by_name;
    tg_map by_last_segment; /* NULL where there are several */
} linker;

/* An input, taken apart: "^name", "name:2". */
typedef struct citation {
    const char *name;
    size_t length, index;
} citation;

static bool is_word_character(char c)
{
    return c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static citation parse_citation(const char *input)
{
    input += input[0] == '^';
    const char *colon = strrchr(input, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return (citation){input, strlen(input), 0};
    return (citation){input, (size_t)(colon - input), strtoul(colon + 1, NULL, 10)};
}

/* The page takes "name:word:2" for the output "word:2" of "name". */
static citation as_the_page_reads(citation cited)
{
    size_t end = cited.length;
    while (end > 0 && is_word_character(cited.name[end - 1]))
        end--;
    if (cited.name[cited.length] == ':' && end > 0 && end < cited.length &&
        cited.name[end - 1] == ':')
        cited.length = end - 1;
    return cited;
}

static tg_node *find_cited(const linker *self, const tg_map *nodes, citation cited)
{
    return tg_map_get(nodes, tg_intern_bytes(self->loader->ctx, cited.name, cited.length));
}

static const char *last_segment(tg_loader *loader, const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? tg_intern(loader->ctx, slash + 1) : name;
}

/* For an input that the page cannot follow: reports it, and finds what its writer meant. */
static tg_node *guess_producer(const linker *self, const tg_node *user, const char *input,
                               size_t *index)
{
    tg_loader *loader = self->loader;
    citation cited = parse_citation(input);
    tg_node *meant = find_cited(self, &self->by_name, cited);
    if (!meant && tg_map_get(&self->by_name, input)) {
        meant = tg_map_get(&self->by_name, input);
        *index = 0;
    }
    if (meant) {
        tg_loader_report(loader, TG_BLOCKER, "ambiguous-name", meant->name,
                         "The node `%s` loses its outgoing edges, because TensorBoard gives `:` "
                         "and a leading `^` a meaning in the input `%s`.",
                         meant->name, input);
        return meant;
    }
    meant = find_cited(self, &self->by_last_segment, cited);
    meant = meant == user ? NULL : meant;
    tg_loader_report(loader, TG_BLOCKER, "dangling-edge", input,
                     "Node `%s` has the input `%s`, which names no node%s%s%s; TensorBoard drops "
                     "the edge, and puts unconnected nodes in one row.",
                     user->name, input, meant ? " (it may mean `" : "", meant ? meant->name : "",
                     meant ? "`)" : "");
    return meant;
}

static tg_value *resolve(const linker *self, const tg_node *user, const char *input)
{
    tg_loader *loader = self->loader;
    citation cited = as_the_page_reads(parse_citation(input));
    tg_node *producer = find_cited(self, &self->by_name, cited);
    if (!producer)
        producer = guess_producer(self, user, input, &cited.index);
    if (!producer)
        return tg_loader_placeholder(loader, input);
    while (cited.index < MAX_UNDECLARED_RESULTS && cited.index >= producer->result_count)
        tg_loader_result(loader, producer, tg_unknown_type());
    return producer->results[cited.index < producer->result_count ? cited.index : 0];
}

static void index_name(linker *self, tg_node *node)
{
    tg_loader *loader = self->loader;
    if (tg_map_get(&self->by_name, node->name))
        tg_loader_report(loader, TG_BLOCKER, "duplicate-name", node->name,
                         "More than one node is called `%s`; TensorBoard merges them.", node->name);
    else
        tg_map_put(loader->arena, &self->by_name, node->name, node);
    const char *last = last_segment(loader, node->name);
    bool is_taken = tg_map_find(&self->by_last_segment, last, 0) != NULL;
    tg_map_put(loader->arena, &self->by_last_segment, last, is_taken ? NULL : node);
}

/* Of the nodes that share a name, an input means the latest one before it. */
static void link_nodes(const tg_graph_def *def)
{
    linker self = {def->loader};
    for (size_t i = 0; i < def->nodes.count; i++)
        index_name(&self, def->nodes.items[i].node);
    for (size_t i = 0; i < def->nodes.count; i++) {
        const tg_node_def *user = &def->nodes.items[i];
        for (size_t k = 0; k < user->inputs.count; k++)
            user->node->args[k] = tg_arg_value(resolve(&self, user->node, user->inputs.items[k]));
        tg_map_put(def->loader->arena, &self.by_name, user->name, user->node);
    }
}

/* truegraph's own writer has opened the wrappers that should be. */
static const char *find_root(const tg_graph_def *def)
{
    const char *first = NULL;
    size_t length = 0;
    size_t operator_count = 0;
    for (size_t i = 0; i < def->nodes.count; i++) {
        const tg_node_def *node = &def->nodes.items[i];
        if (node->types)
            return "";
        if (node->inputs.count == 0 || tg_role_of(node) != TG_DEF_OPERATOR ||
            tg_starts_with(node->name, "output"))
            continue;
        if (operator_count++ == 0) {
            first = node->name;
            length = strlen(first);
        }
        size_t shared = 0;
        while (shared < length && node->name[shared] == first[shared])
            shared++;
        length = shared;
    }
    while (length > 0 && first[length - 1] != '/')
        length--;
    bool is_wrapped = operator_count > 1 && length > 1;
    return is_wrapped ? tg_intern_bytes(def->loader->ctx, first, length) : "";
}

void tg_read_graph_def(tg_loader *loader, tg_bytes message)
{
    tg_graph_def def = {loader};
    tg_status status = tg_try(loader->ctx, read_nodes, &(parse){&def, message});
    if (status != TG_OK && status != TG_INVALID)
        tg_fail_again(loader->ctx);
    if (status != TG_OK)
        tg_loader_report(
            loader, TG_BLOCKER, "malformed-graph", "",
            "The graph is damaged after %zu nodes (%s); TensorBoard says 'Malformed GraphDef'.",
            def.nodes.count, loader->ctx->message);
    else if (def.nodes.count == 0)
        tg_loader_report(loader, TG_BLOCKER, "empty-graph", "",
                         "The graph has no nodes, so the page is blank.");
    for (size_t i = 0; i < def.nodes.count; i++)
        add_node(loader, &def.nodes.items[i]);
    link_nodes(&def);
    tg_loader_sort(loader);
    def.root = find_root(&def);
    tg_check_page(&def);
    tg_interpret_graph_def(&def);
}
