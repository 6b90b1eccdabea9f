/* Puts the needed nodes in an order that depends on the edges alone. */
#include "onnx/build/state.h"

typedef enum mark { UNSEEN, NEEDED, ENTERED, PLACED } mark;

typedef struct scheduler {
    tg_onnx_builder *builder;
    uint8_t *marks;  /* by node id */
    bool *is_listed; /* by value id */
    TG_VEC(tg_node *) stack;
} scheduler;

static void push_producer(scheduler *walk, const tg_value *value, mark wanted)
{
    if (value->node && walk->marks[value->node->id] == wanted)
        TG_PUSH(walk->builder->arena, &walk->stack, value->node);
}

/* Last first, so that they come off the stack in order. A body's nodes are reached from its
 * outputs, and lead on to what they use from outside it. */
static void push_producers(scheduler *walk, const tg_node *node, mark wanted)
{
    for (size_t i = node->arg_count; i-- > 0;) {
        const tg_arg *arg = &node->args[i];
        if (arg->kind == TG_ARG_VALUE)
            push_producer(walk, arg->value, wanted);
        else if (arg->kind == TG_ARG_REGION)
            for (size_t j = arg->region->outputs.count; j-- > 0;)
                push_producer(walk, arg->region->outputs.items[j].arg.value, wanted);
    }
}

static void mark_needed(scheduler *walk, const tg_value *root)
{
    push_producer(walk, root, UNSEEN);
    while (walk->stack.count) {
        const tg_node *node = walk->stack.items[--walk->stack.count];
        if (walk->marks[node->id] == UNSEEN) {
            walk->marks[node->id] = NEEDED;
            push_producers(walk, node, UNSEEN);
        }
    }
}

static void list_weights(scheduler *walk, const tg_node *node)
{
    tg_graph *graph = walk->builder->graph;
    for (size_t i = 0; i < node->arg_count; i++) {
        tg_value *value = tg_node_input(node, i);
        if (!value || value->node || value->origin == TG_ORIGIN_INPUT || walk->is_listed[value->id])
            continue;
        walk->is_listed[value->id] = true;
        TG_PUSH(graph->arena, &graph->weights, value);
    }
}

static void place(scheduler *walk, const tg_value *root)
{
    push_producer(walk, root, NEEDED);
    while (walk->stack.count) {
        tg_node *node = walk->stack.items[walk->stack.count - 1];
        uint8_t *state = &walk->marks[node->id];
        if (*state == NEEDED) {
            *state = ENTERED;
            push_producers(walk, node, NEEDED);
            continue;
        }
        walk->stack.count--;
        if (*state == ENTERED) {
            *state = PLACED;
            list_weights(walk, node);
            tg_onnx_note *note = &walk->builder->notes.items[node->id];
            note->placed = node;
            tg_region_append(walk->builder->graph, note->body->region, node);
        }
    }
}

void tg_onnx_schedule(tg_lower *lower, tg_onnx_values needed, tg_onnx_values order)
{
    tg_onnx_builder *builder = lower->builder;
    tg_graph *graph = builder->graph;
    graph->weights.count = 0;
    for (size_t i = 0; i < builder->notes.count; i++) {
        builder->notes.items[i].body->region->nodes.count = 0;
        builder->notes.items[i].placed = NULL;
    }
    scheduler walk = {builder, TG_ARRAY(builder->arena, uint8_t, graph->node_count),
                      TG_ARRAY(builder->arena, bool, graph->value_count)};
    for (size_t i = 0; i < graph->body.outputs.count; i++)
        mark_needed(&walk, graph->body.outputs.items[i].arg.value);
    for (size_t i = 0; i < needed.count; i++)
        mark_needed(&walk, needed.items[i]);
    for (size_t i = 0; i < order.count; i++)
        place(&walk, order.items[i]);
    for (size_t i = 0; i < needed.count; i++)
        place(&walk, needed.items[i]);
    for (size_t i = 0; i < graph->body.outputs.count; i++)
        place(&walk, graph->body.outputs.items[i].arg.value);
}

const tg_node *tg_onnx_scheduled(const tg_lower *lower, size_t id)
{
    return lower->builder->notes.items[id].placed;
}
