/* Sorts the nodes of a file, and cuts its cycles. */
#include "reading/loader.h"

enum { MAX_CYCLE_SHOWN = 6 };

typedef enum progress { ELSEWHERE, WAITING, OPEN, PLACED } progress;

/* A node whose operands are being placed. They are the sorter's `uses` from `first_use` on. */
typedef struct visit {
    tg_node *node;
    size_t first_use, next_use;
} visit;

typedef struct sorter {
    tg_loader *loader;
    progress *progress; /* by node id */
    size_t *depth;      /* by node id: where an open node is in `path` */
    TG_VEC(visit) path;
    TG_VEC(tg_arg *) uses;
    tg_buffer steps; /* of a cycle, in words */
    const tg_node *early;
    bool has_cycle;
} sorter;

static void collect_uses(sorter *self, tg_arg *args, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        tg_arg *arg = &args[i];
        if (arg->kind == TG_ARG_VALUE && arg->value->node)
            TG_PUSH(self->loader->arena, &self->uses, arg);
        if (arg->kind == TG_ARG_LIST)
            collect_uses(self, arg->items, arg->count);
        if (arg->kind != TG_ARG_REGION)
            continue;
        const tg_region *region = arg->region;
        for (size_t j = 0; j < region->nodes.count; j++)
            collect_uses(self, region->nodes.items[j]->args, region->nodes.items[j]->arg_count);
        for (size_t j = 0; j < region->outputs.count; j++)
            collect_uses(self, &region->outputs.items[j].arg, 1);
    }
}

static void open_node(sorter *self, tg_node *node)
{
    self->progress[node->id] = OPEN;
    self->depth[node->id] = self->path.count;
    TG_PUSH(self->loader->arena, &self->path, (visit){node, self->uses.count, self->uses.count});
    collect_uses(self, node->args, node->arg_count);
}

static void cut_cycle(sorter *self, tg_arg *use)
{
    tg_loader *loader = self->loader;
    const tg_node *producer = use->value->node;
    const char *label = tg_node_label(producer);
    size_t length = self->path.count - self->depth[producer->id];
    self->steps.size = 0;
    for (size_t i = 1; i <= length && i <= MAX_CYCLE_SHOWN; i++) {
        tg_buffer_puts(&self->steps, " -> ");
        tg_buffer_puts(&self->steps, tg_node_label(self->path.items[self->path.count - i].node));
    }
    tg_loader_report(loader, TG_BLOCKER, "cycle", label, "`%s` depends on its own result: %s%s%s.",
                     label, label, tg_buffer_text(&self->steps),
                     length > MAX_CYCLE_SHOWN ? " -> ..." : "");
    use->value = tg_loader_placeholder(loader, use->value->name ? use->value->name : label);
    self->has_cycle = true;
}

/* Appends `node` to the region, after all that it needs from there. */
static void place(sorter *self, tg_region *region, tg_node *node)
{
    open_node(self, node);
    while (self->path.count > 0) {
        visit *top = &self->path.items[self->path.count - 1];
        if (top->next_use == self->uses.count) {
            self->progress[top->node->id] = PLACED;
            region->nodes.items[region->nodes.count++] = top->node;
            self->uses.count = top->first_use;
            self->path.count--;
            continue;
        }
        tg_arg *use = self->uses.items[top->next_use++];
        tg_node *producer = use->value->node;
        if (self->progress[producer->id] == OPEN) {
            cut_cycle(self, use);
        } else if (self->progress[producer->id] == WAITING) {
            self->early = self->early ? self->early : top->node;
            open_node(self, producer);
        }
    }
}

static void sort_region(sorter *self, tg_region *region);

static void sort_nested(sorter *self, const tg_arg *args, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (args[i].kind == TG_ARG_REGION)
            sort_region(self, args[i].region);
        else if (args[i].kind == TG_ARG_LIST)
            sort_nested(self, args[i].items, args[i].count);
    }
}

static void sort_region(sorter *self, tg_region *region)
{
    tg_node_list nodes = tg_region_take_nodes(region, self->loader->arena);
    for (size_t i = 0; i < nodes.count; i++)
        sort_nested(self, nodes.items[i]->args, nodes.items[i]->arg_count);
    for (size_t i = 0; i < nodes.count; i++)
        self->progress[nodes.items[i]->id] = WAITING;
    for (size_t i = 0; i < nodes.count; i++) {
        if (self->progress[nodes.items[i]->id] == WAITING)
            place(self, region, nodes.items[i]);
    }
}

const tg_node *tg_loader_sort(tg_loader *loader)
{
    tg_graph *graph = loader->graph;
    sorter self = {.loader = loader,
                   .progress = TG_ARRAY(loader->arena, progress, graph->node_count),
                   .depth = TG_ARRAY(loader->arena, size_t, graph->node_count),
                   .steps = {.arena = loader->arena}};
    sort_region(&self, &graph->body);
    return self.has_cycle ? NULL : self.early;
}
