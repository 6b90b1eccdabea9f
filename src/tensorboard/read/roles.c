/* What the nodes of a GraphDef stand for, in the dialects of truegraph, PyTorch and TensorFlow. */
#include <string.h>

#include "tensorboard/read/graph_def.h"

enum { LONGEST_FOLDED_LIST = 16, MOST_IMPLIED_OUTPUTS = 4 };

tg_def_role tg_role_of(const tg_node_def *node)
{
    static const struct {
        const char *op;
        tg_def_role without_inputs, with_inputs;
    } roles[] = {{"Input", TG_DEF_INPUT},
                 {"Placeholder", TG_DEF_INPUT},
                 {"IO Node", TG_DEF_INPUT, TG_DEF_OUTPUT},
                 {"Output", TG_DEF_OUTPUT, TG_DEF_OUTPUT},
                 {"Parameter", TG_DEF_PARAMETER},
                 {"Variable", TG_DEF_PARAMETER},
                 {"VariableV2", TG_DEF_PARAMETER},
                 {"VarHandleOp", TG_DEF_PARAMETER},
                 {"prim::GetAttr", TG_DEF_PARAMETER},
                 {"Literal", TG_DEF_CONSTANT},
                 {"Port", TG_DEF_OPERATOR, TG_DEF_PORT},
                 {"prim::Constant", TG_DEF_SETTING},
                 {"prim::ListConstruct", TG_DEF_LIST, TG_DEF_LIST}};
    /* Early releases of tensorboardX tell an input from a weight only by its name. */
    if (tg_equal(node->op, "Parameter") && !node->path && node->inputs.count == 0 &&
        tg_starts_with(node->name, "input/"))
        return TG_DEF_INPUT;
    for (size_t i = 0; i < TG_COUNT(roles); i++) {
        if (tg_equal(node->op, roles[i].op))
            return node->inputs.count > 0 ? roles[i].with_inputs : roles[i].without_inputs;
    }
    return TG_DEF_OPERATOR;
}

typedef struct interpreter {
    const tg_graph_def *def;
    tg_loader *loader;
    tg_graph *graph;
    bool is_from_torch;
    bool *is_used;        /* by node id */
    tg_arg *replacements; /* by node id, for the nodes that have gone */
    tg_map weights;       /* by path */
} interpreter;

/* Modules. */

static size_t without_brackets(const char *segment)
{
    size_t length = strlen(segment);
    const char *open = strrchr(segment, '[');
    return open && open > segment && segment[length - 1] == ']' ? (size_t)(open - segment) : length;
}

/* "Conv2d[conv1]" */
static const tg_scope *torch_scope(tg_loader *loader, const tg_scope *parent, const char *segment)
{
    size_t length = without_brackets(segment);
    if (!segment[length])
        return tg_loader_scope(loader, parent, segment, segment, "");
    const char *name = segment + length + 1;
    return tg_loader_scope(loader, parent, segment,
                           tg_intern_bytes(loader->ctx, name, strlen(name) - 1),
                           tg_intern_bytes(loader->ctx, segment, length));
}

/* The end of the first whole run of dotted parts in `path` that is `name`; or NULL. */
static const char *end_of_parts(const char *path, const char *name, size_t length)
{
    for (const char *at = path; at; at = tg_after_dot(at)) {
        if (strncmp(at, name, length) == 0 && (!at[length] || at[length] == '.'))
            return at + length;
    }
    return NULL;
}

/* "relu[2]" or "0.BasicBlock". A segment that is not in the rest of the module's path, `*module`,
 * is a group that only serves the layout. */
static const tg_scope *own_scope(tg_loader *loader, const tg_scope *parent, const char *segment,
                                 const char **module, const char *leaf_class)
{
    size_t length = without_brackets(segment);
    size_t digits = strspn(segment, "0123456789");
    const char *class_name = "";
    if (digits > 0 && digits + 1 < length && segment[digits] == '.' && segment[digits + 1] >= 'A') {
        class_name = tg_intern_bytes(loader->ctx, segment + digits + 1, length - digits - 1);
        length = digits;
    }
    const char *end = **module ? end_of_parts(*module, segment, length) : NULL;
    if (!end)
        return parent;
    const char *name = tg_intern_bytes(loader->ctx, *module, (size_t)(end - *module));
    *module = end + (*end == '.');
    return tg_loader_scope(loader, parent, segment, name, *end ? class_name : leaf_class);
}

static const char *without_root(const interpreter *self, const char *name)
{
    return name + (tg_starts_with(name, self->def->root) ? strlen(self->def->root) : 0);
}

static const tg_scope *module_of(const interpreter *self, const tg_node_def *def)
{
    tg_loader *loader = self->loader;
    const char *path = without_root(self, def->name);
    const char *module = def->module ? def->module : "";
    const tg_scope *scope = NULL;
    for (const char *part = tg_loader_segment(loader, &path); path;
         part = tg_loader_segment(loader, &path)) {
        if (def->types)
            scope = own_scope(loader, scope, part, &module, def->class_name);
        else if (self->is_from_torch)
            scope = torch_scope(loader, scope, part);
        else
            scope = tg_loader_scope(loader, scope, part, part, "");
    }
    return scope;
}

/* Nodes that are no operators. */

static const char *port_name(const interpreter *self, const tg_node_def *def)
{
    const char *name = def->path ? def->path : without_root(self, def->name);
    if (tg_starts_with(name, "input/") || tg_starts_with(name, "output/"))
        name = strchr(name, '/') + 1;
    return name;
}

static const char *weight_path(const interpreter *self, const tg_node_def *def)
{
    if (def->path)
        return def->path;
    const tg_scope *scope = module_of(self, def);
    const char *slash = strrchr(def->name, '/');
    const char *last = slash ? slash + 1 : def->name;
    if (!scope)
        return tg_intern(self->loader->ctx, last);
    /* torch puts the read of an attribute in a scope of the attribute's name. */
    if (self->is_from_torch && tg_equal(def->op, "prim::GetAttr"))
        return scope->path;
    return tg_intern(self->loader->ctx, tg_format(self->loader->arena, "%s.%s", scope->path, last));
}

/* Of batch normalization; torch's add_graph does not tell them from parameters. */
static bool is_statistic(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && (tg_equal(dot, ".running_mean") || tg_equal(dot, ".running_var"));
}

static tg_value *add_weight(interpreter *self, const tg_node_def *def, tg_origin origin)
{
    tg_type type = def->node->results[0]->type;
    if (origin == TG_ORIGIN_CONSTANT && !def->path)
        return tg_graph_add_weight(self->graph, origin, NULL, type);
    const char *path = weight_path(self, def);
    if (tg_node_arg(def->node, "buffer") || is_statistic(path))
        origin = TG_ORIGIN_BUFFER;
    tg_value *weight = tg_map_get(&self->weights, path);
    if (!weight) {
        weight = tg_graph_add_weight(self->graph, origin, path, type);
        tg_map_put(self->loader->arena, &self->weights, path, weight);
    }
    return weight;
}

static bool add_outputs(const interpreter *self, const tg_node_def *def)
{
    const tg_arg *args = def->node->args;
    for (size_t i = 0; i < def->inputs.count; i++) {
        if (args[i].kind != TG_ARG_VALUE)
            return false;
    }
    const char *name = port_name(self, def);
    /* truegraph names the new value of a buffer after the buffer. */
    tg_value *target = def->path ? tg_map_get(&self->weights, def->path) : NULL;
    for (size_t i = 0; i < def->inputs.count; i++)
        tg_graph_add_output(
            self->graph,
            (tg_output){i == 0 ? name : tg_format(self->loader->arena, "%s.%zu", name, i),
                        target ? TG_ROLE_REBIND : TG_ROLE_RESULT, args[i], target});
    return true;
}

/* "{ value : 1}", or nothing for None. */
static tg_arg setting_of(const interpreter *self, const tg_node_def *def)
{
    static const char opening[] = "{ value :";
    const tg_arg *attribute = tg_node_arg(def->node, "attr");
    if (!attribute || attribute->kind != TG_ARG_STRING ||
        !tg_starts_with(attribute->string, opening))
        return tg_arg_string(self->loader->ctx, "None");
    const char *text = attribute->string + strlen(opening);
    text += strspn(text, " ");
    return tg_arg_string(self->loader->ctx,
                         tg_intern_bytes(self->loader->ctx, text, strcspn(text, "}")));
}

static tg_arg list_of(const tg_node_def *def)
{
    tg_arg list = {TG_ARG_LIST, .items = def->node->args, .count = def->inputs.count};
    for (size_t i = 0; i < list.count; i++) {
        if (i == LONGEST_FOLDED_LIST || list.items[i].kind == TG_ARG_LIST)
            return tg_arg_none();
    }
    return list;
}

/* What takes the node's place in its users' arguments; none if it stays a node. */
static tg_arg replacement_for(interpreter *self, const tg_node_def *def, tg_def_role role)
{
    const tg_node *node = def->node;
    bool is_used = self->is_used[node->id];
    if (node->result_count > 1)
        return tg_arg_none();
    if (role == TG_DEF_INPUT)
        return tg_arg_value(
            tg_graph_add_input(self->graph, port_name(self, def), node->results[0]->type));
    if (role == TG_DEF_PARAMETER && is_used)
        return tg_arg_value(add_weight(self, def, TG_ORIGIN_PARAMETER));
    if (role == TG_DEF_CONSTANT && is_used)
        return tg_arg_value(add_weight(self, def, TG_ORIGIN_CONSTANT));
    if (role == TG_DEF_PORT && def->inputs.count == 1)
        return node->args[0];
    if (role == TG_DEF_SETTING && is_used)
        return setting_of(self, def);
    return role == TG_DEF_LIST && is_used ? list_of(def) : tg_arg_none();
}

static void interpret_node(interpreter *self, const tg_node_def *def)
{
    tg_node *node = def->node;
    for (size_t i = 0; i < def->inputs.count; i++) {
        const tg_node *producer = node->args[i].value->node;
        if (producer && self->replacements[producer->id].kind != TG_ARG_NONE)
            node->args[i] = self->replacements[producer->id];
    }
    if (tg_equal(def->op, "truegraph::Python") && !self->is_used[node->id])
        return; /* it only shows a module's time */
    tg_def_role role = tg_role_of(def);
    if (role == TG_DEF_OUTPUT && !self->is_used[node->id] && add_outputs(self, def))
        return;
    self->replacements[node->id] = replacement_for(self, def, role);
    if (self->replacements[node->id].kind != TG_ARG_NONE)
        return;
    node->site.scope = module_of(self, def);
    if (def->location)
        node->site.location = tg_parse_location(self->loader->ctx, def->location);
    if (def->class_name && !def->module)
        self->graph->name = def->class_name;
    tg_region_append(self->graph, &self->graph->body, node);
}

/* Where no node is marked as an output, the few that nothing uses are taken for the outputs. */
static void imply_outputs(const interpreter *self)
{
    tg_region *body = &self->graph->body;
    for (size_t i = 0; i < body->nodes.count; i++) {
        const tg_node *node = body->nodes.items[i];
        if (self->is_used[node->id])
            continue;
        size_t count = body->outputs.count;
        if (count == MOST_IMPLIED_OUTPUTS) {
            body->outputs.count = 0;
            return;
        }
        const char *name = count ? tg_format(self->loader->arena, "output.%zu", count) : "output";
        tg_graph_add_output(self->graph, (tg_output){name, .arg = tg_arg_value(node->results[0])});
    }
}

static void note_use(void *state, tg_value *value)
{
    if (value->node)
        ((interpreter *)state)->is_used[value->node->id] = true;
}

void tg_interpret_graph_def(const tg_graph_def *def)
{
    tg_loader *loader = def->loader;
    tg_region *body = &loader->graph->body;
    size_t count = def->nodes.count;
    interpreter self = {.def = def,
                        .loader = loader,
                        .graph = loader->graph,
                        .is_used = TG_ARRAY(loader->arena, bool, count),
                        .replacements = TG_ARRAY(loader->arena, tg_arg, count)};
    for (size_t i = 0; i < count; i++) {
        self.is_from_torch |= tg_equal(def->nodes.items[i].op, "IO Node");
        tg_node_visit(def->nodes.items[i].node, &(tg_visitor){.value = note_use, .state = &self});
    }
    const char *root = def->root;
    self.graph->name = tg_loader_segment(loader, &root);
    loader->scopes = (tg_map){0};
    tg_node **sorted = TG_COPY(loader->arena, tg_node *, body->nodes.items, count);
    body->nodes.count = 0;
    for (size_t i = 0; i < count; i++)
        interpret_node(&self, &def->nodes.items[sorted[i]->id]);
    if (body->outputs.count == 0)
        imply_outputs(&self);
}
