/* Finds the choices between a view and a copy that a program can tell apart.
 *
 * Cut memory into parts at each such choice, whichever way it went. The parts form trees. A choice
 * shows only if one side of its cut is written after it, and the other side is read after that. */
#include "ir/control.h"
#include "record/blocks.h"

/* Positions in the program, counted from 1; 0 is never. */
typedef struct activity {
    size_t last_read, last_write;
} activity;

typedef struct part {
    struct part *parent;
    const tg_node *choice; /* that cuts it from its parent */
    size_t position;       /* of the choice */
    size_t first_write;    /* here or below */
    activity own, below, elsewhere;
    activity best_child, second_child; /* field by field, the two latest among its children */
} part;

typedef struct survey {
    tg_arena *arena;
    part **parts; /* by value id */
    TG_VEC(part *) all;
    size_t position;
} survey;

static size_t later(size_t a, size_t b)
{
    return a > b ? a : b;
}

static activity joined(activity a, activity b)
{
    return (activity){later(a.last_read, b.last_read), later(a.last_write, b.last_write)};
}

static void note_read(void *state, tg_value *value)
{
    survey *s = state;
    activity *own = &s->parts[value->id]->own;
    own->last_read = later(own->last_read, s->position);
}

static void note_write(void *state, tg_value *value)
{
    survey *s = state;
    part *written = s->parts[value->id];
    written->own.last_write = s->position;
    if (written->first_write == 0)
        written->first_write = s->position;
}

static part *add_part(survey *s, const tg_value *value)
{
    part *added = TG_NEW(s->arena, part);
    TG_PUSH(s->arena, &s->all, added);
    s->parts[value->id] = added;
    return added;
}

static void note_node(survey *s, const tg_node *node)
{
    if (tg_layout_decides(node)) {
        part *cut = add_part(s, node->results[0]);
        *cut = (part){s->parts[node->args[0].value->id], node, s->position};
        /* Where it copies, it reads. */
        note_read(s, node->args[0].value);
        return;
    }
    bool only_views = node->result_count > 0 && !node->op->is_mutable;
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_value *result = node->results[i];
        only_views &= result->view_of != NULL;
        s->parts[result->id] =
            result->view_of ? s->parts[result->view_of->id] : add_part(s, result);
    }
    for (size_t i = 0; i < node->arg_count && !only_views && !tg_node_is_guard(node); i++) {
        if (!tg_node_reads_type_only(node, i))
            tg_arg_visit(&node->args[i], &(tg_visitor){note_read, NULL, s});
        if (tg_node_writes(node, i))
            tg_arg_visit(&node->args[i], &(tg_visitor){note_write, NULL, s});
    }
}

/* Both sides count as run. A body is walked twice, since a pass reads what the last one wrote. */
static void note_region(survey *s, const tg_region *region)
{
    for (size_t i = 0; i < region->nodes.count; i++) {
        const tg_node *node = region->nodes.items[i];
        s->position++;
        if (!tg_node_is_if(node) && !tg_node_is_loop(node)) {
            note_node(s, node);
            continue;
        }
        if (tg_node_is_loop(node))
            tg_arg_visit(&node->args[TG_LOOP_INITIAL], &(tg_visitor){note_read, NULL, s});
        for (int turn = 0; turn < 2; turn++) {
            const tg_region *inner =
                node->args[tg_node_is_if(node) ? TG_IF_THEN + turn : TG_LOOP_BODY].region;
            for (size_t j = 0; j < inner->inputs.count; j++)
                add_part(s, inner->inputs.items[j]);
            note_region(s, inner);
        }
        for (size_t j = 0; j < node->result_count; j++)
            add_part(s, node->results[j]);
    }
    s->position++;
    for (size_t i = 0; i < region->outputs.count; i++)
        tg_arg_visit(&region->outputs.items[i].arg, &(tg_visitor){note_read, NULL, s});
}

static void rank_child(size_t *best, size_t *second, size_t position)
{
    *second = later(*second, position < *best ? position : *best);
    *best = later(*best, position);
}

static size_t among_siblings(size_t best, size_t second, size_t own)
{
    return own == best ? second : best;
}

/* Children come after their parents, so one walk each way sums up both sides of every cut. */
static void sum_up(survey *s)
{
    for (size_t i = s->all.count; i-- > 0;) {
        part *at = s->all.items[i];
        part *parent = at->parent;
        at->below = joined(at->own, at->best_child);
        if (!parent)
            continue;
        rank_child(&parent->best_child.last_read, &parent->second_child.last_read,
                   at->below.last_read);
        rank_child(&parent->best_child.last_write, &parent->second_child.last_write,
                   at->below.last_write);
        if (at->first_write && (!parent->first_write || at->first_write < parent->first_write))
            parent->first_write = at->first_write;
    }
    for (size_t i = 0; i < s->all.count; i++) {
        part *at = s->all.items[i];
        const part *parent = at->parent;
        if (!parent)
            continue;
        activity best = parent->best_child;
        activity second = parent->second_child;
        activity siblings = {
            among_siblings(best.last_read, second.last_read, at->below.last_read),
            among_siblings(best.last_write, second.last_write, at->below.last_write)};
        at->elsewhere = joined(joined(parent->elsewhere, parent->own), siblings);
    }
}

static bool shows(const part *cut)
{
    return (cut->first_write && cut->elsewhere.last_read > cut->first_write) ||
           (cut->elsewhere.last_write > cut->position && cut->below.last_read > cut->position);
}

/* The guards come at the end of the graph, so they must be about what is visible there. */
static void guard_choice(tg_recorder *recorder, const tg_node *choice)
{
    const tg_region *body = &recorder->graph->body;
    const tg_memory *memory = tg_memory_of(recorder, choice->results[0]);
    size_t first = body->nodes.count;
    tg_layout_guard_choice(recorder, choice);
    for (size_t i = first; i < body->nodes.count && !tg_memory_is_visible(memory); i++) {
        tg_sym condition = tg_node_condition(body->nodes.items[i]);
        if (memory->is_layout_unknown || (condition && !tg_number_is_portable(recorder, condition)))
            tg_record_object(recorder, memory->block->statement, TG_DEPENDS_ON_LAYOUT);
    }
}

void tg_record_finish(tg_recorder *recorder)
{
    const tg_graph *graph = recorder->graph;
    const tg_region *body = &graph->body;
    tg_arena *arena = tg_scratch(recorder->ctx);
    tg_node_list nodes = tg_region_flatten(body, arena);
    bool writes = false;
    for (size_t i = 0; i < nodes.count && !writes; i++)
        writes = tg_node_is_mutating(nodes.items[i]);
    if (!writes)
        return;
    if (recorder->blocks.count > 0 || recorder->holds_items)
        tg_check_merged_memory(recorder);

    survey s = {arena, TG_ARRAY(arena, part *, graph->value_count)};
    /* The caller reads the inputs, the weights and the outputs last of all. */
    for (size_t i = 0; i < body->inputs.count; i++)
        add_part(&s, body->inputs.items[i])->own.last_read = SIZE_MAX;
    for (size_t i = 0; i < graph->weights.count; i++)
        add_part(&s, graph->weights.items[i])->own.last_read = SIZE_MAX;
    note_region(&s, body);

    sum_up(&s);
    for (size_t i = 0; i < s.all.count; i++)
        if (s.all.items[i]->choice && shows(s.all.items[i]))
            guard_choice(recorder, s.all.items[i]->choice);
}
