/* Runs a region's nodes in order, and holds each value no longer than it is needed. */
#include "passes/replay/internal.h"

typedef TG_VEC(const tg_value *) value_list;

typedef struct plan {
    value_list *last_used; /* by the position of a node */
    value_list outputs;    /* those that are the region's own */
} plan;

typedef struct planner {
    tg_arena *arena;
    tg_map unclaimed; /* the region's own values of which no later use has been seen */
    value_list *claims;
} planner;

static void claim(void *state, tg_value *value)
{
    planner *self = state;
    tg_map_entry *entry = tg_map_find(&self->unclaimed, value, 0);
    if (!entry || !entry->pointer)
        return;
    entry->pointer = NULL;
    TG_PUSH(self->arena, self->claims, value);
}

static void offer(planner *self, tg_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tg_map_put(self->arena, &self->unclaimed, values[i], values[i]);
}

static const plan *plan_of(tg_frame *frame, const tg_region *region)
{
    plan *made = tg_map_get(&frame->plans, region);
    if (made)
        return made;
    made = TG_NEW(frame->arena, plan);
    made->last_used = TG_ARRAY(frame->arena, value_list, region->nodes.count);
    planner self = {.arena = frame->arena, .claims = &made->outputs};
    const tg_visitor visitor = {claim, NULL, &self};
    if (region != &frame->graph->body)
        offer(&self, region->inputs.items, region->inputs.count);
    for (size_t i = 0; i < region->nodes.count; i++)
        offer(&self, region->nodes.items[i]->results, region->nodes.items[i]->result_count);
    for (size_t i = 0; i < region->outputs.count; i++)
        tg_arg_visit(&region->outputs.items[i].arg, &visitor);
    for (size_t i = region->nodes.count; i-- > 0;) {
        const tg_node *node = region->nodes.items[i];
        self.claims = &made->last_used[i];
        tg_node_visit(node, &visitor);
        for (size_t k = 0; k < node->result_count; k++)
            claim(&self, node->results[k]);
    }
    tg_map_put(frame->arena, &frame->plans, region, made);
    return made;
}

static void release_all(tg_frame *frame, const value_list *values)
{
    for (size_t i = 0; i < values->count; i++)
        tg_frame_store(frame, &frame->objects[values->items[i]->id], NULL);
}

void tg_replay_nodes(tg_frame *frame, const tg_region *region)
{
    const plan *steps = plan_of(frame, region);
    for (size_t i = 0; i < region->nodes.count; i++) {
        tg_frame_run(frame, region->nodes.items[i]);
        release_all(frame, &steps->last_used[i]);
    }
}

void tg_replay_leave(tg_frame *frame, const tg_region *region)
{
    release_all(frame, &plan_of(frame, region)->outputs);
    for (size_t i = 0; i < region->inputs.count; i++)
        tg_frame_store(frame, &frame->objects[region->inputs.items[i]->id], NULL);
}
