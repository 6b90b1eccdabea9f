/* Runs branches and loops. Between two passes the carried values wait in the slots of the loop's
 * results, so that the frame owns every object whenever something fails. */
#include "ir/control.h"

#include "passes/replay/internal.h"

/* One run of a region. */
typedef struct visit {
    tg_frame *frame;
    const tg_node *node;
    const tg_region *region;
    const tg_env *outer;
    tg_lists *lists;     /* of a loop */
    int64_t passes;      /* before this one */
    int64_t limit;       /* on passes */
    bool goes_on;        /* what a body says of another pass */
    bool copies_carried; /* the body writes, so its inputs need memory of their own */
} visit;

static tg_object **slot_of(const tg_frame *frame, const tg_value *value)
{
    return &frame->objects[value->id];
}

static void assign_number(tg_frame *frame, const tg_value *value, tg_number number)
{
    tg_frame_store(frame, slot_of(frame, value), frame->host->number(frame->host, number));
}

static void assign(tg_frame *frame, const tg_node *node, const tg_value *result, const tg_arg *arg)
{
    if (arg->kind == TG_ARG_NUMBER) {
        assign_number(frame, result, tg_frame_number(frame, arg->number, node->site));
        return;
    }
    tg_frame_fetch(frame, arg);
    tg_object *object = *slot_of(frame, arg->value);
    if (!object)
        tg_fail_at(frame->graph->ctx, node, TG_INVALID, "an operand has not been computed");
    tg_frame_store(frame, slot_of(frame, result), frame->host->retain(object));
}

static void give_own_memory(tg_frame *frame, const tg_value *value)
{
    tg_object **slot = slot_of(frame, value);
    if (value->type.kind == TG_TYPE_TENSOR)
        tg_frame_store(frame, slot, frame->host->unshared(frame->host, *slot));
}

static void enter_body(const visit *self)
{
    tg_frame *frame = self->frame;
    tg_value *const *inputs = self->region->inputs.items;
    assign_number(frame, inputs[0], (tg_number){TG_NUMBER_INT, .i = self->passes});
    for (size_t i = TG_FIRST_CARRIED; i < self->region->inputs.count; i++) {
        if (tg_lists_have(self->lists, i))
            continue;
        tg_object **waiting = slot_of(frame, self->node->results[i]);
        tg_frame_store(frame, slot_of(frame, inputs[i]), *waiting);
        *waiting = NULL;
        if (self->copies_carried)
            give_own_memory(frame, inputs[i]);
    }
    tg_lists_bind(self->lists);
    for (size_t i = 0; i < self->region->inputs.count; i++)
        if (!tg_lists_have(self->lists, i))
            tg_frame_check(frame, inputs[i], self->node);
}

static void run_region(tg_context *ctx, void *state)
{
    visit *self = state;
    tg_frame *frame = self->frame;
    const tg_node *node = self->node;
    const tg_output *outputs = self->region->outputs.items;
    bool is_loop = tg_node_is_loop(node);
    frame->env = (tg_env){.arena = tg_scratch(ctx), .outer = self->outer};
    if (is_loop)
        enter_body(self);
    tg_replay_nodes(frame, self->region, self->lists);
    if (is_loop)
        self->goes_on = tg_frame_number(frame, outputs[0].arg.number, node->site).i;
    for (size_t i = is_loop ? TG_FIRST_CARRIED : 0; i < node->result_count; i++)
        if (!is_loop || !tg_lists_have(self->lists, i))
            assign(frame, node, node->results[i], &outputs[i].arg);
    tg_replay_leave(frame, self->region);
}

/* In a try of its own, which takes the region's symbols and scratch memory with it. */
static void run_scoped(visit *self)
{
    tg_context *ctx = self->frame->graph->ctx;
    const tg_env outer = self->frame->env;
    self->outer = &outer;
    tg_status status = tg_try(ctx, run_region, self);
    self->outer = NULL;
    self->frame->env = outer;
    if (status != TG_OK)
        tg_fail_again(ctx);
}

static void note_outcome(tg_frame *frame, const tg_node *node, int64_t outcome)
{
    tg_map_entry *entry = tg_map_insert(frame->arena, &frame->outcomes, node, 0);
    if (!entry->pointer)
        entry->pointer = TG_COPY(frame->arena, tg_outcomes, (&(tg_outcomes){outcome, outcome}), 1);
    tg_outcomes *known = entry->pointer;
    known->least = outcome < known->least ? outcome : known->least;
    known->most = outcome > known->most ? outcome : known->most;
}

static void run_if(tg_frame *frame, const tg_node *node)
{
    bool holds = tg_frame_number(frame, node->args[TG_IF_CONDITION].number, node->site).i;
    note_outcome(frame, node, holds);
    run_scoped(&(visit){frame, node, node->args[holds ? TG_IF_THEN : TG_IF_OTHERWISE].region});
}

static void run_passes(tg_context *ctx, void *state)
{
    visit *pass = state;
    tg_frame *frame = pass->frame;
    pass->lists = tg_lists_open(frame, pass->node);
    for (; pass->goes_on && pass->passes < pass->limit; pass->passes++) {
        frame->host->check_interrupt(frame->host);
        if (++frame->passes > frame->most_passes && frame->most_passes > 0)
            tg_fail_at(ctx, pass->node, TG_GUARD, "the loop makes too many passes");
        run_scoped(pass);
    }
    note_outcome(frame, pass->node, pass->passes);
    tg_lists_close(pass->lists);
}

static void run_loop(tg_frame *frame, const tg_node *node)
{
    const tg_arg *count = &node->args[TG_LOOP_COUNT], *initial = &node->args[TG_LOOP_INITIAL];
    int64_t limit = count->kind == TG_ARG_NONE
                        ? INT64_MAX
                        : tg_frame_number(frame, count->number, node->site).i;
    visit pass = {
        .frame = frame,
        .node = node,
        .region = node->args[TG_LOOP_BODY].region,
        .limit = limit,
        .goes_on = tg_frame_number(frame, node->args[TG_LOOP_CONDITION].number, node->site).i,
        .copies_carried = !frame->is_functional && tg_control_writes(node),
    };
    for (size_t i = 0; i < initial->count; i++)
        assign(frame, node, node->results[TG_FIRST_CARRIED + i], &initial->items[i]);
    if (tg_try(frame->graph->ctx, run_passes, &pass) != TG_OK)
        tg_fail_again(frame->graph->ctx);
    assign_number(frame, node->results[0], (tg_number){TG_NUMBER_INT, .i = pass.passes});
}

void tg_replay_control(tg_frame *frame, const tg_node *node)
{
    if (tg_node_is_if(node))
        run_if(frame, node);
    else
        run_loop(frame, node);
    for (size_t i = 0; i < node->result_count; i++) {
        if (!frame->is_functional)
            give_own_memory(frame, node->results[i]);
        tg_frame_check(frame, node->results[i], node);
    }
}
