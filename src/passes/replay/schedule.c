/* Runs a region's nodes in order, and holds each value no longer than it is needed. */
#include "ops/table.h"
#include "passes/replay/internal.h"

typedef TG_VEC(const tg_value *) value_list;

typedef struct plan {
    value_list *last_used; /* by the position of a node */
    bool *may_update;      /* likewise: its result may take the place of its first operand */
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

typedef struct tally {
    const tg_value *value;
    size_t uses;
} tally;

static void count_use(void *state, tg_value *value)
{
    tally *self = state;
    self->uses += value == self->value;
}

/* So that `x[i] = y`, once functionalized, still takes no time for the rest of `x`. */
static bool may_update(const tg_node *node, const value_list *last_used)
{
    if (!(node->op->traits & TG_TRAIT_CHANGES_PART) || node->args[0].kind != TG_ARG_VALUE)
        return false;
    tally first = {node->args[0].value};
    tg_node_visit(node, &(tg_visitor){count_use, NULL, &first});
    for (size_t i = 0; i < last_used->count; i++)
        if (last_used->items[i] == first.value)
            return first.uses == 1;
    return false;
}

static const plan *plan_of(tg_frame *frame, const tg_region *region)
{
    plan *made = tg_map_get(&frame->plans, region);
    if (made)
        return made;
    made = TG_NEW(frame->arena, plan);
    made->last_used = TG_ARRAY(frame->arena, value_list, region->nodes.count);
    made->may_update = TG_ARRAY(frame->arena, bool, region->nodes.count);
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
        made->may_update[i] = may_update(node, self.claims);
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

void tg_replay_nodes(tg_frame *frame, const tg_region *region, tg_lists *lists)
{
    const plan *steps = plan_of(frame, region);
    for (size_t i = 0; i < region->nodes.count; i++) {
        const tg_node *node = region->nodes.items[i];
        if (steps->may_update[i])
            tg_frame_call(frame, node, frame->host->update);
        else if (!lists || !tg_lists_append(lists, node))
            tg_frame_run(frame, node);
        release_all(frame, &steps->last_used[i]);
    }
}

void tg_replay_leave(tg_frame *frame, const tg_region *region)
{
    release_all(frame, &plan_of(frame, region)->outputs);
    for (size_t i = 0; i < region->inputs.count; i++)
        tg_frame_store(frame, &frame->objects[region->inputs.items[i]->id], NULL);
}
