/* Recovers module scopes from the paths that files have. */
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "reading/literals.h"
#include "reading/loader.h"

const tg_scope *tg_loader_scope(tg_loader *loader, const tg_scope *parent, const char *segment,
                                const char *name, const char *class_name)
{
    if (!*segment || (parent && parent->depth >= TG_MAX_NESTING))
        return parent;
    tg_map_entry *entry = tg_map_insert(loader->arena, &loader->scopes, segment, (uintptr_t)parent);
    if (!entry->constant) {
        tg_loader_limit(loader, loader->scopes.count, TG_MAX_NODES, "scopes");
        entry->constant = tg_scope_new(loader->ctx, parent, name, NULL, class_name);
    }
    return entry->constant;
}

const char *tg_loader_segment(tg_loader *loader, const char **path)
{
    const char *start = *path;
    if (!start)
        return NULL;
    size_t length = strcspn(start, "/");
    *path = start[length] ? start + length + 1 : NULL;
    return tg_loader_name(loader, (tg_bytes){(const uint8_t *)start, length});
}

const char *tg_after_dot(const char *path)
{
    const char *dot = strchr(path, '.');
    return dot ? dot + 1 : NULL;
}

tg_location tg_parse_location(tg_context *ctx, const char *text)
{
    enum { MAX_DIGITS = 9 };
    const char *colon = strrchr(text, ':');
    size_t digits = colon ? strlen(colon + 1) : 0;
    if (digits == 0 || digits > MAX_DIGITS || strspn(colon + 1, "0123456789") != digits)
        return (tg_location){0};
    return (tg_location){tg_intern_bytes(ctx, text, (size_t)(colon - text)),
                         (int)strtol(colon + 1, NULL, 10)};
}

/* The latest call of a module. */
typedef struct call {
    const tg_scope *scope;
    size_t last_step; /* of a node in it that depends on an input; 0 if there is none */
} call;

typedef struct splitter {
    tg_loader *loader;
    tg_map calls;
    size_t *steps; /* by value id: when it was computed from an input, counted from 1; else 0 */
    size_t step;
    size_t latest_operand;
} splitter;

static void note_operand(void *state, tg_value *value)
{
    splitter *self = state;
    size_t step = value->origin == TG_ORIGIN_INPUT ? 1 : self->steps[value->id];
    if (step > self->latest_operand)
        self->latest_operand = step;
}

/* An operand that is newer than the call's last node was computed outside the call. */
static const tg_scope *enter(splitter *self, const tg_scope *module)
{
    if (!module)
        return NULL;
    tg_loader *loader = self->loader;
    const tg_scope *parent = enter(self, module->parent);
    call *latest = tg_map_get(&self->calls, module);
    if (!latest) {
        latest = TG_NEW(loader->arena, call);
        latest->scope = module;
        tg_map_put(loader->arena, &self->calls, module, latest);
    }
    bool has_returned = latest->last_step > 0 && self->latest_operand > latest->last_step;
    if (has_returned || latest->scope->parent != parent)
        *latest = (call){
            tg_scope_new(loader->ctx, parent, module->name, module->path, module->class_name)};
    if (self->latest_operand > 0)
        latest->last_step = self->step;
    return latest->scope;
}

typedef struct literals {
    tg_loader *loader;
    enum place { ELSEWHERE, UNUSED, WAITING, PLACED } * places; /* by node id */
    const tg_node *user;
} literals;

static bool is_loose_literal(const tg_node *node)
{
    if (node->site.scope || node->result_count != 1)
        return false;
    tg_arg result = tg_arg_value(node->results[0]);
    return tg_arg_source(&result) != &result;
}

static void note_literal(void *state, tg_value *value)
{
    literals *self = state;
    if (value->node && self->places[value->node->id] == UNUSED)
        self->places[value->node->id] = WAITING;
}

static void place_literal(void *state, tg_value *value)
{
    literals *self = state;
    if (!value->node || self->places[value->node->id] != WAITING)
        return;
    self->places[value->node->id] = PLACED;
    value->node->site.scope = self->user->site.scope;
    tg_region *body = &self->loader->graph->body;
    body->nodes.items[body->nodes.count++] = value->node;
}

/* Exporters put constants first, and outside all modules. There they would make the modules of
 * their users seem to begin before all others. */
static void move_literals(tg_loader *loader)
{
    tg_region *body = &loader->graph->body;
    size_t count = body->nodes.count;
    tg_node **nodes = TG_COPY(loader->arena, tg_node *, body->nodes.items, count);
    literals self = {loader, TG_ARRAY(loader->arena, enum place, loader->graph->node_count)};
    for (size_t i = 0; i < count; i++) {
        self.places[nodes[i]->id] = is_loose_literal(nodes[i]) ? UNUSED : ELSEWHERE;
        tg_node_visit(nodes[i], &(tg_visitor){.value = note_literal, .state = &self});
    }
    body->nodes.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (self.places[nodes[i]->id] == WAITING)
            continue;
        self.user = nodes[i];
        tg_node_visit(nodes[i], &(tg_visitor){.value = place_literal, .state = &self});
        body->nodes.items[body->nodes.count++] = nodes[i];
    }
}

void tg_loader_split_calls(tg_loader *loader)
{
    tg_graph *graph = loader->graph;
    splitter self = {
        .loader = loader, .steps = TG_ARRAY(loader->arena, size_t, graph->value_count), .step = 1};
    tg_node_list nodes = tg_region_flatten(&graph->body, loader->arena);
    for (size_t i = 0; i < nodes.count; i++) {
        tg_node *node = nodes.items[i];
        self.step++;
        self.latest_operand = 0;
        tg_node_visit(node, &(tg_visitor){.value = note_operand, .state = &self});
        node->site.scope = enter(&self, node->site.scope);
        for (size_t j = 0; self.latest_operand > 0 && j < node->result_count; j++)
            self.steps[node->results[j]->id] = self.step;
    }
    move_literals(loader);
}
