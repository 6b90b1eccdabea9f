#include "passes/divergence.h"

#include "passes/replay.h"

/* A host that runs each node on another, and then shows it to `watch`. */
typedef struct watcher {
    tg_host host; /* first, so that a callback finds the rest */
    const tg_host *inner;
    void (*watch)(void *state, tg_frame *frame, const tg_node *node);
    void *state;
} watcher;

static void run_watched(const tg_host *host, tg_frame *frame, const tg_node *node)
{
    const watcher *self = (const watcher *)host;
    self->inner->run(self->inner, frame, node);
    self->watch(self->state, frame, node);
}

static void replay_watched(tg_frame *frame, void (*watch)(void *, tg_frame *, const tg_node *),
                           void *state)
{
    watcher *self = TG_NEW(frame->arena, watcher);
    *self = (watcher){*frame->host, frame->host, watch, state};
    self->host.run = run_watched;
    frame->host = &self->host;
    tg_replay(frame);
}

static void keep_value(tg_object **kept, const tg_frame *frame, const tg_value *value)
{
    if (!kept[value->id] && frame->objects[value->id])
        kept[value->id] = frame->host->retain(frame->objects[value->id]);
}

static void keep_results(void *kept, tg_frame *frame, const tg_node *node)
{
    for (size_t i = 0; i < node->result_count; i++)
        keep_value((tg_object **)kept, frame, node->results[i]);
}

void tg_replay_keeping(tg_frame *frame, tg_object **kept)
{
    const tg_region *body = &frame->graph->body;
    for (size_t i = 0; i < body->inputs.count; i++)
        keep_value(kept, frame, body->inputs.items[i]);
    replay_watched(frame, keep_results, (void *)kept);
    for (size_t i = 0; i < body->outputs.count; i++)
        if (body->outputs.items[i].arg.kind == TG_ARG_VALUE)
            keep_value(kept, frame, body->outputs.items[i].arg.value);
}

typedef struct search {
    const tg_reference_run *reference;
    bool *has_run; /* by node id */
    const tg_node *found;
} search;

static bool differs(const search *self, const tg_frame *frame, const tg_value *partner,
                    const tg_value *value)
{
    tg_object *wanted = partner ? self->reference->results[partner->id] : NULL;
    tg_object *actual = frame->objects[value->id];
    return wanted && actual && self->reference->differ(self->reference->state, wanted, actual);
}

static bool args_differ(const search *self, const tg_frame *frame, const tg_arg *partner,
                        const tg_arg *arg)
{
    return partner->kind == TG_ARG_VALUE && arg->kind == TG_ARG_VALUE &&
           differs(self, frame, partner->value, arg->value);
}

/* `node` differs. If an added node changed one of its operands, the difference began there. */
static const tg_node *culprit(const search *self, const tg_frame *frame, const tg_node *node)
{
    const tg_map *partners = self->reference->partners;
    const tg_node *partner = tg_map_get(partners, node);
    for (size_t i = 0; partner && i < node->arg_count && i < partner->arg_count; i++) {
        const tg_arg *arg = &node->args[i];
        const tg_node *maker = arg->kind == TG_ARG_VALUE ? arg->value->node : NULL;
        if (maker && !tg_map_get(partners, maker) &&
            args_differ(self, frame, &partner->args[i], arg))
            return maker;
    }
    return node;
}

static void compare_results(void *state, tg_frame *frame, const tg_node *node)
{
    search *self = state;
    if (self->has_run[node->id])
        return;
    self->has_run[node->id] = true;
    for (size_t i = 0; i < node->result_count && !self->found; i++) {
        const tg_value *result = node->results[i];
        if (differs(self, frame, tg_map_get(self->reference->partners, result), result))
            self->found = culprit(self, frame, node);
    }
}

const tg_node *tg_first_divergence(tg_frame *frame, const tg_reference_run *reference)
{
    search self = {reference, TG_ARRAY(frame->arena, bool, frame->graph->node_count)};
    replay_watched(frame, compare_results, &self);

    /* An added node may come after the last one that has a partner. */
    const tg_region *before = &reference->graph->body, *after = &frame->graph->body;
    for (size_t i = 0; !self.found && i < after->outputs.count && i < before->outputs.count; i++) {
        const tg_output *partner = &before->outputs.items[i], *output = &after->outputs.items[i];
        if (partner->role == output->role && args_differ(&self, frame, &partner->arg, &output->arg))
            self.found = output->arg.value->node;
    }
    return self.found;
}
