/* Gathers what a loop appends to a tensor, so that no pass copies the earlier parts. */
#include "passes/accumulators.h"
#include "passes/replay/internal.h"

typedef struct list {
    const tg_accumulator *found; /* NULL if the place is carried as usual */
    TG_VEC(tg_object *) parts;
    int64_t length;
} list;

struct tg_lists {
    tg_frame *frame;
    tg_arena *arena;
    const tg_node *loop;
    list *places;
};

static void release_parts(void *state)
{
    const tg_lists *lists = state;
    for (size_t i = 0; i < lists->loop->result_count; i++)
        for (size_t k = 0; k < lists->places[i].parts.count; k++)
            tg_frame_store(lists->frame, &lists->places[i].parts.items[k], NULL);
}

/* A copy, since a part may be a view of something large, or be written to later. */
static void add_part(const tg_lists *lists, list *self, const tg_value *value)
{
    const tg_host *host = lists->frame->host;
    tg_object *object = lists->frame->objects[value->id];
    tg_concrete part;
    host->describe(host, object, &part);
    self->length += part.sizes[self->found->axis];
    TG_PUSH(lists->arena, &self->parts, NULL);
    self->parts.items[self->parts.count - 1] = host->retain(object);
    tg_object **slot = &self->parts.items[self->parts.count - 1];
    tg_frame_store(lists->frame, slot, host->unshared(host, *slot));
}

static const tg_accumulator *accumulators_of(tg_frame *frame, const tg_node *loop)
{
    const tg_accumulator *found = tg_map_get(&frame->plans, loop);
    if (found)
        return found;
    const tg_map *bindings = tg_frame_bindings(frame);
    /* A loop that is being recorded may be in no region of the graph yet. */
    tg_sym index = loop->args[TG_LOOP_BODY].region->inputs.items[0]->type.number;
    found = tg_map_get(bindings, index)
                ? tg_find_accumulators(loop, bindings, frame->arena)
                : TG_ARRAY(frame->arena, tg_accumulator, loop->result_count);
    tg_map_put(frame->arena, &frame->plans, loop, found);
    return found;
}

tg_lists *tg_lists_open(tg_frame *frame, const tg_node *loop)
{
    tg_arena *arena = tg_scratch(frame->graph->ctx);
    const tg_accumulator *found = accumulators_of(frame, loop);
    tg_lists *lists = TG_NEW(arena, tg_lists);
    *lists = (tg_lists){frame, arena, loop, TG_ARRAY(arena, list, loop->result_count)};
    tg_defer(frame->graph->ctx, release_parts, lists);
    for (size_t i = TG_FIRST_CARRIED; i < loop->result_count; i++) {
        if (found[i].kind != TG_APPENDS)
            continue;
        lists->places[i].found = &found[i];
        add_part(lists, &lists->places[i], loop->results[i]);
    }
    return lists;
}

bool tg_lists_have(const tg_lists *lists, size_t place)
{
    return lists->places[place].found != NULL;
}

void tg_lists_bind(const tg_lists *lists)
{
    const tg_region *body = lists->loop->args[TG_LOOP_BODY].region;
    tg_env *env = &lists->frame->env;
    for (size_t i = TG_FIRST_CARRIED; i < body->inputs.count; i++) {
        const list *self = &lists->places[i];
        tg_sym length = self->found ? body->inputs.items[i]->type.sizes[self->found->axis] : NULL;
        if (length && length->op == TG_SYM_SYMBOL && !tg_env_is_bound(env, length))
            tg_env_bind(env, length, (tg_number){TG_NUMBER_INT, .i = self->length});
    }
}

bool tg_lists_append(tg_lists *lists, const tg_node *node)
{
    for (size_t i = TG_FIRST_CARRIED; i < lists->loop->result_count; i++) {
        list *self = &lists->places[i];
        if (self->found && self->found->node == node) {
            tg_frame_fetch(lists->frame, &node->args[0]);
            add_part(lists, self, self->found->part);
            return true;
        }
    }
    return false;
}

void tg_lists_close(const tg_lists *lists)
{
    tg_frame *frame = lists->frame;
    for (size_t i = TG_FIRST_CARRIED; i < lists->loop->result_count; i++) {
        const list *self = &lists->places[i];
        if (self->found)
            tg_frame_store(frame, &frame->objects[lists->loop->results[i]->id],
                           frame->host->join(frame->host, self->parts.items, self->parts.count,
                                             self->found->axis));
    }
}
