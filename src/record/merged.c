/* In the graph, what a branch or a loop gives has memory of its own. In Python it is one of the
 * tensors that it was made from. The difference shows if one of the two is written to and the
 * other is read afterwards, which this file looks for on every path. */
#include "ir/control.h"
#include "record/choice.h"
#include "record/record.h"

/* A tensor with all its views, and with what is a view of it in some layouts. */
typedef struct group {
    TG_VEC(struct group *) aliases; /* those that are the same memory on some path */
    size_t age;                     /* how many groups were made before it */
    tg_statement merged_by;
    bool holds_list, is_read_unseen;
    tg_statement stale_by; /* if set, it has missed a write */
    const tg_node *writer;
} group;

typedef struct walk {
    tg_recorder *recorder;
    tg_arena *arena;
    group **groups; /* by value id */
    size_t group_count;
    tg_map pairs;
    const tg_node *node;
} walk;

static void walk_region(walk *w, const tg_region *region);

static group *new_group(walk *w, const tg_value *value)
{
    group *made = w->groups[value->id] = TG_NEW(w->arena, group);
    made->age = w->group_count++;
    made->merged_by = tg_memory_of(w->recorder, value)->merged_by;
    made->is_read_unseen = tg_memory_of(w->recorder, value)->is_read_unseen;
    return made;
}

static bool may_be_same(const walk *w, const group *a, const group *b)
{
    return a == b || tg_map_find(&w->pairs, a, (uintptr_t)b);
}

/* Returns whether they were not connected before. */
static bool connect(walk *w, group *a, group *b)
{
    if (may_be_same(w, a, b))
        return false;
    tg_map_insert(w->arena, &w->pairs, a, (uintptr_t)b);
    tg_map_insert(w->arena, &w->pairs, b, (uintptr_t)a);
    TG_PUSH(w->arena, &a->aliases, b);
    TG_PUSH(w->arena, &b->aliases, a);
    return true;
}

/* Connects `made` with `source` and its aliases, as far as they are older than `age`. */
static bool inherit(walk *w, group *made, group *source, size_t age)
{
    bool has_changed = source->holds_list && !made->holds_list;
    made->holds_list |= source->holds_list;
    for (size_t i = 0, count = source->aliases.count; i < count; i++)
        if (source->aliases.items[i]->age < age)
            has_changed |= connect(w, made, source->aliases.items[i]);
    return (source->age < age && connect(w, made, source)) || has_changed;
}

static _Noreturn void object(walk *w, tg_statement statement, const tg_node *writer)
{
    tg_record_object(
        w->recorder, statement,
        tg_format(w->arena,
                  "on some paths, the tensor that %s writes to is also known by another name",
                  tg_location_text(w->arena, writer->site.location, false)));
}

static void note_read(void *state, tg_value *value)
{
    walk *w = state;
    const group *read = w->groups[value->id];
    if (read->stale_by)
        object(w, read->stale_by, read->writer);
}

static void note_write(void *state, tg_value *value)
{
    walk *w = state;
    const group *written = w->groups[value->id];
    if (written->holds_list)
        object(w, written->merged_by, w->node);
    for (size_t i = 0; i < written->aliases.count; i++) {
        group *other = written->aliases.items[i];
        other->stale_by = (other->age > written->age ? other : written)->merged_by;
        other->writer = w->node;
        if (other->is_read_unseen)
            object(w, other->stale_by, w->node);
    }
}

/* `targets` become `sources`, all at once. Only groups older than `age` outlast that. */
static bool assign(walk *w, tg_value *const *targets, const tg_arg *sources, size_t count,
                   size_t age)
{
    group **from = TG_ARRAY(w->arena, group *, count);
    for (size_t i = 0; i < count; i++) {
        tg_arg_visit(&sources[i], &(tg_visitor){note_read, NULL, w});
        from[i] = sources[i].kind == TG_ARG_VALUE ? w->groups[sources[i].value->id] : NULL;
    }
    bool has_changed = false;
    for (size_t i = 0; i < count; i++) {
        if (!from[i])
            continue;
        group *target = w->groups[targets[i]->id];
        has_changed |= inherit(w, target, from[i], age);
        for (size_t j = 0; j < i; j++)
            if (from[j] && may_be_same(w, from[i], from[j]))
                has_changed |= connect(w, target, w->groups[targets[j]->id]);
    }
    for (size_t i = 0; i < count; i++)
        w->groups[targets[i]->id]->stale_by = 0;
    return has_changed;
}

static const tg_arg *outputs_of(walk *w, const tg_region *region)
{
    tg_arg *args = TG_ARRAY(w->arena, tg_arg, region->outputs.count);
    for (size_t i = 0; i < region->outputs.count; i++)
        args[i] = region->outputs.items[i].arg;
    return args;
}

static void walk_if(walk *w, const tg_node *node)
{
    size_t age = w->group_count;
    for (size_t i = 0; i < node->result_count; i++)
        new_group(w, node->results[i]);
    /* The results exist only after both sides, so neither side's writes make them stale. */
    for (int side = TG_IF_THEN; side <= TG_IF_OTHERWISE; side++) {
        walk_region(w, node->args[side].region);
        assign(w, node->results, outputs_of(w, node->args[side].region), node->result_count, age);
    }
}

static void walk_loop(walk *w, const tg_node *node)
{
    const tg_region *body = node->args[TG_LOOP_BODY].region;
    const tg_arg *initial = &node->args[TG_LOOP_INITIAL];
    size_t age = w->group_count;
    for (size_t i = 0; i < body->inputs.count; i++)
        w->groups[node->results[i]->id] = new_group(w, body->inputs.items[i]);
    assign(w, body->inputs.items + TG_FIRST_CARRIED, initial->items, initial->count, age);
    /* A pass that finds no new alias is followed by one more, which reads what it made stale. */
    for (int unchanged_passes = 0; unchanged_passes < 2;) {
        walk_region(w, body);
        bool has_changed = assign(w, body->inputs.items + TG_FIRST_CARRIED,
                                  outputs_of(w, body) + TG_FIRST_CARRIED, initial->count, age);
        unchanged_passes = has_changed ? 0 : unchanged_passes + 1;
    }
    if (node->results[0]->type.number->range.low < 1)
        return;
    /* After a pass, the results are the initial values only if the body hands those on. */
    for (size_t i = 0; i < node->result_count; i++)
        new_group(w, node->results[i]);
    assign(w, node->results + TG_FIRST_CARRIED, outputs_of(w, body) + TG_FIRST_CARRIED,
           initial->count, age);
}

static void walk_operator(walk *w, const tg_node *node)
{
    w->node = node;
    if (!tg_node_is_guard(node))
        tg_node_visit_contents(node, &(tg_visitor){note_read, NULL, w});
    for (size_t i = 0; i < node->arg_count; i++)
        if (tg_node_writes(node, i))
            tg_arg_visit(&node->args[i], &(tg_visitor){note_write, NULL, w});
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_value *result = node->results[i];
        const tg_value *base = tg_layout_decides(node) ? node->args[0].value : result->view_of;
        if (base) {
            w->groups[result->id] = w->groups[base->id];
            continue;
        }
        group *made = new_group(w, result);
        const tg_memory *memory = tg_memory_of(w->recorder, result);
        for (size_t h = 0; h < TG_COUNT(memory->held) && memory->held[h]; h++) {
            inherit(w, made, w->groups[memory->held[h]->id], made->age);
            made->holds_list = true;
        }
    }
}

static void walk_region(walk *w, const tg_region *region)
{
    for (size_t i = 0; i < region->nodes.count; i++) {
        const tg_node *node = region->nodes.items[i];
        if (tg_node_is_if(node))
            walk_if(w, node);
        else if (tg_node_is_loop(node))
            walk_loop(w, node);
        else
            walk_operator(w, node);
    }
}

/* Inputs and weights that shared memory in the run count as one. */
static void add_sources(walk *w, tg_map *overlapping, tg_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        group *made = new_group(w, values[i]);
        if (values[i]->overlap_group == 0)
            continue;
        tg_map_entry *first = tg_map_insert(w->arena, overlapping, NULL, values[i]->overlap_group);
        w->groups[values[i]->id] = first->pointer = first->pointer ? first->pointer : made;
    }
}

void tg_check_merged_memory(tg_recorder *recorder)
{
    const tg_graph *graph = recorder->graph;
    const tg_region *body = &graph->body;
    tg_arena *arena = tg_scratch(recorder->ctx);
    walk w = {recorder, arena, TG_ARRAY(arena, group *, graph->value_count)};
    tg_map overlapping = {0};
    add_sources(&w, &overlapping, body->inputs.items, body->inputs.count);
    add_sources(&w, &overlapping, graph->weights.items, graph->weights.count);
    walk_region(&w, body);

    /* The caller reads the inputs, the weights and the outputs last of all. */
    for (size_t i = 0; i < body->inputs.count; i++)
        note_read(&w, body->inputs.items[i]);
    for (size_t i = 0; i < graph->weights.count; i++)
        note_read(&w, graph->weights.items[i]);
    for (size_t i = 0; i < body->outputs.count; i++)
        tg_arg_visit(&body->outputs.items[i].arg, &(tg_visitor){note_read, NULL, &w});
}
