/* What makes TensorBoard's Graphs page blank, broken or hard to read. */
#include <string.h>

#include "tensorboard/read/graph_def.h"
#include "tensorboard/write.h"

/* A chain of 1,500 nodes in one scope is drawn; one of 3,000 overflows the page's stack. */
enum { LONGEST_CHAIN = 2000 };

static bool is_utf8(const char *text)
{
    for (size_t size = strlen(text), length; size > 0; text += length, size -= length) {
        length = tg_utf8_length(text, size);
        if (length == 0)
            return false;
    }
    return true;
}

static bool is_drawn_as_constant(const tg_node_def *node)
{
    return strstr(node->op, "Const") != NULL;
}

static void check_encoding(tg_loader *loader, const tg_node_def *node)
{
    bool is_valid = is_utf8(node->name) && is_utf8(node->op);
    for (size_t i = 0; i < node->inputs.count; i++)
        is_valid = is_valid && is_utf8(node->inputs.items[i]);
    if (!is_valid)
        tg_loader_report(loader, TG_BLOCKER, "bad-utf8", node->name,
                         "Node `%s` has invalid UTF-8 in its name, type or inputs; the page is "
                         "blank, with 'Malformed GraphDef'.",
                         node->name);
}

static void check_name(tg_loader *loader, const char *name)
{
    if (!*name || name[0] == '/')
        tg_loader_report(
            loader, TG_BLOCKER, "empty-name", name,
            "%s; the page is blank but for two empty rectangles, with 'Cannot read properties of "
            "null'.",
            *name
                ? tg_format(loader->arena,
                            "The name `%s` starts with a slash, which makes a nameless scope", name)
                : "A node has an empty name");
    else if (strstr(name, "//") || name[strlen(name) - 1] == '/')
        tg_loader_report(loader, TG_BLOCKER, "empty-name", name,
                         "The name `%s` has an empty segment, which is drawn as a nameless box.",
                         name);
    const char *rest = name;
    const char *top = tg_loader_segment(loader, &rest);
    if (tg_tensorboard_reserves(top))
        tg_loader_report(loader, TG_BLOCKER, "reserved-name", top,
                         "The top-level name `%s` is reserved by the page's own code, which fails "
                         "on it or hides it.",
                         top);
    if (strpbrk(name, "\"'\\\n"))
        tg_loader_report(
            loader, TG_WARNING, "escaped-name", name,
            "The name `%s` has a quote, backslash or newline, and is shown with escapes.", name);
}

static void check_type(tg_loader *loader, const tg_node_def *node)
{
    if (tg_tensorboard_reserves(node->op) && !tg_equal(node->op, "length"))
        tg_loader_report(loader, TG_BLOCKER, "reserved-type", node->op,
                         "Node `%s` has the type `%s`, which is reserved by the page's own code; "
                         "the page is blank.",
                         node->name, node->op);
    if (!is_drawn_as_constant(node))
        return;
    if (node->inputs.count > 0 && tg_role_of(node) == TG_DEF_OPERATOR &&
        !tg_equal(node->op, "Const"))
        tg_loader_report(loader, TG_WARNING, "drawn-as-constant", node->op,
                         "Node `%s` is shrunk to a dot, because its type `%s` contains `Const`.",
                         node->name, node->op);
    const char *slash = strrchr(node->name, '/');
    const char *last = tg_intern(loader->ctx, slash ? slash + 1 : node->name);
    if (tg_map_find(&loader->scopes, last, (uintptr_t)node->node->site.scope))
        tg_loader_report(loader, TG_WARNING, "constant-and-scope", node->name,
                         "`%s` names both a constant and a scope, which can make the page blank.",
                         node->name);
}

/* Layout. */

/* A node or a scope, as one box in the scope around it. */
typedef struct box {
    const void *key;
    const tg_scope *parent;
} box;

typedef struct layout {
    const tg_graph_def *def;
    tg_map chain_lengths; /* by box: of the longest chain of its siblings that leads to it */
    tg_map linked_counts; /* by scope: how many of its boxes a sibling leads to */
    size_t edge_count;
} layout;

static int depth_of(const tg_scope *scope)
{
    return scope ? scope->depth : 0;
}

static box box_around(box inner)
{
    return (box){inner.parent, inner.parent->parent};
}

static void extend_chain(layout *self, box from, box to)
{
    tg_loader *loader = self->def->loader;
    const tg_map_entry *before = tg_map_find(&self->chain_lengths, from.key, 0);
    size_t length = (before ? before->number : 1) + 1;
    tg_map_entry *known = tg_map_insert(loader->arena, &self->chain_lengths, to.key, 0);
    tg_map_entry *linked = tg_map_insert(loader->arena, &self->linked_counts, to.parent, 1);
    linked->number += known->number == 0;
    known->number = length > known->number ? length : known->number;
    /* A loop between a few scopes makes the length grow too, but not the count. */
    if (length <= LONGEST_CHAIN || linked->number < LONGEST_CHAIN ||
        tg_map_insert(loader->arena, &self->linked_counts, to.parent, 2)->number++ > 0)
        return;
    const char *path = to.parent ? to.parent->path : "";
    tg_loader_report(loader, TG_BLOCKER, "long-chain", path,
                     "%s%s%s has a chain of more than %d nodes; the page is blank, with 'Maximum "
                     "call stack size exceeded'.",
                     *path ? "The scope `" : "The top level", path, *path ? "`" : "",
                     LONGEST_CHAIN);
}

static void check_edge(layout *self, const tg_node *producer, const tg_node *user)
{
    box from = {producer, producer->site.scope};
    box to = {user, user->site.scope};
    while (from.parent != to.parent) {
        if (depth_of(from.parent) > depth_of(to.parent))
            from = box_around(from);
        else
            to = box_around(to);
    }
    self->edge_count++;
    extend_chain(self, from, to);
    const tg_node_def *source = &self->def->nodes.items[producer->id];
    bool is_parameter =
        tg_role_of(source) == TG_DEF_PARAMETER && !tg_starts_with(source->op, "prim::");
    if (is_parameter && !to.parent && (to.key != user || from.key != producer) && !source->types)
        tg_loader_report(self->def->loader, TG_WARNING, "loose-parameter", producer->name,
                         "The parameter `%s` is not in the scope of its user `%s`, which makes the "
                         "graph wide, with long side edges.",
                         producer->name, user->name);
}

static size_t check_edges(const tg_graph_def *def)
{
    layout self = {def};
    const tg_region *body = &def->loader->graph->body;
    for (size_t i = 0; i < body->nodes.count; i++) {
        const tg_node *user = body->nodes.items[i];
        for (size_t k = 0; k < user->arg_count; k++) {
            if (user->args[k].kind == TG_ARG_VALUE && user->args[k].value->node)
                check_edge(&self, user->args[k].value->node, user);
        }
    }
    return self.edge_count;
}

void tg_check_page(const tg_graph_def *def)
{
    tg_loader *loader = def->loader;
    size_t constant_count = 0;
    size_t source_count = 0;
    for (size_t i = 0; i < def->nodes.count; i++) {
        const tg_node_def *node = &def->nodes.items[i];
        check_encoding(loader, node);
        check_name(loader, node->name);
        check_type(loader, node);
        constant_count += is_drawn_as_constant(node);
        source_count += tg_role_of(node) != TG_DEF_OPERATOR || node->types;
    }
    size_t edge_count = check_edges(def);
    if (constant_count > 0 && constant_count == def->nodes.count)
        tg_loader_report(loader, TG_BLOCKER, "only-constants", "",
                         "Every node's type contains `Const`; TensorBoard draws such a node only "
                         "beside its user, so the page is blank.");
    else if (edge_count == 0 && def->nodes.count - source_count > 1)
        tg_loader_report(loader, TG_BLOCKER, "no-edges", "",
                         "No edge joins the %zu nodes, so they are drawn as one horizontal row.",
                         def->nodes.count);
    if (*def->root)
        tg_loader_report(
            loader, TG_WARNING, "root-scope", def->root,
            "The scope `%s` wraps the whole model, so the page opens on only a few closed boxes.",
            def->root);
}
