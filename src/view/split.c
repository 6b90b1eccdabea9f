/* Divides groups that a viewer would not show well whole. */
#include <stdlib.h>
#include <string.h>

#include "view/arrange.h"

enum {
    MOST_PARTS = 20, /* whose labels can be read at once */

    /* TensorBoard moves no box aside that has at most this many neighbours on each side, nor any
     * from a group of at most this many. */
    SAFE_DEGREE = 4,
    SAFE_GROUP = 14
};

/* Parts. */

typedef struct span {
    size_t begin, end;
} span;

/* The children that may move into parts: all but the inputs before and the outputs after them. */
static span movable(const tg_box *group)
{
    span range = {0, group->children.count};
    while (range.begin < range.end && group->children.items[range.begin]->operator_count == 0)
        range.begin++;
    while (range.begin < range.end && group->children.items[range.end - 1]->operator_count == 0)
        range.end--;
    return range;
}

/* `parts` is at most half the length of `range`. */
static void divide(tg_diagram *diagram, tg_box *group, span range, size_t parts)
{
    tg_box **boxes = group->children.items;
    size_t count = range.end - range.begin, after = group->children.count - range.end;
    for (size_t i = 0; i < parts; i++) {
        size_t begin = i * count / parts, end = (i + 1) * count / parts;
        boxes[range.begin + i] = tg_wrap_range(diagram, boxes + range.begin + begin, end - begin);
    }
    memmove((void *)(boxes + range.begin + parts), (const void *)(boxes + range.end),
            after * sizeof *boxes);
    group->children.count = range.begin + parts + after;
}

static void split_if_long(tg_diagram *diagram, tg_box *group, size_t longest)
{
    size_t part_size = longest / 2;
    for (span range = movable(group); range.end - range.begin > longest; range = movable(group)) {
        divide(diagram, group, range, (range.end - range.begin + part_size - 1) / part_size);
        longest = MOST_PARTS;
        part_size = MOST_PARTS / 2;
    }
}

void tg_split_long_groups(tg_diagram *diagram, size_t longest)
{
    tg_walk_groups(diagram, diagram->root, split_if_long, longest);
}

/* Busy groups. */

/* A child of the group under study, or a box outside it that feeds one. */
typedef struct neighbour {
    const tg_box *box;
    size_t producers, consumers;
    const struct neighbour *last_consumer;
    bool is_aside;
} neighbour;

typedef struct tie {
    const neighbour *producer, *consumer;
} tie;

typedef struct traffic {
    tg_arena *arena;
    const tg_box *group;
    tg_map by_box;
    TG_VEC(neighbour *) neighbours;
    TG_VEC(tie) ties; /* those that carry activations, not masks or positions */
    bool has_busy_box;
} traffic;

static neighbour *neighbour_for(traffic *t, const tg_box *box)
{
    bool is_weight_beside =
        box->kind == TG_BOX_WEIGHT && box->parent->node && box->parent->parent == t->group;
    if (tg_box_holds(t->group, box) && !is_weight_beside)
        while (box->parent != t->group)
            box = box->parent;
    tg_map_entry *entry = tg_map_insert(t->arena, &t->by_box, box, 0);
    if (entry->pointer)
        return entry->pointer;
    neighbour *added = entry->pointer = TG_COPY(t->arena, neighbour, &(neighbour){.box = box}, 1);
    TG_PUSH(t->arena, &t->neighbours, added);
    return added;
}

static bool is_activation(const tg_wire *wire)
{
    tg_dtype dtype = tg_wire_value(wire)->type.dtype;
    return wire->from->kind != TG_BOX_WEIGHT &&
           (dtype == TG_DTYPE_UNKNOWN || tg_dtype_about(dtype)->category >= TG_CATEGORY_FLOAT);
}

static void count_ties(traffic *t, neighbour *consumer, const tg_box *box)
{
    for (size_t i = 0; i < box->wires.count; i++) {
        const tg_wire *wire = &box->wires.items[i];
        if (wire->is_size_only)
            continue;
        neighbour *producer = neighbour_for(t, wire->from);
        if (producer == consumer || producer->last_consumer == consumer)
            continue;
        producer->last_consumer = consumer;
        producer->consumers++;
        consumer->producers++;
        if (producer->consumers > SAFE_DEGREE || consumer->producers > SAFE_DEGREE)
            t->has_busy_box = true;
        if (is_activation(wire))
            TG_PUSH(t->arena, &t->ties, (tie){producer, consumer});
    }
    for (size_t i = 0; i < box->children.count; i++)
        count_ties(t, consumer, box->children.items[i]);
}

static int compare_degrees(const void *a, const void *b)
{
    size_t left = *(const size_t *)a, right = *(const size_t *)b;
    return (left > right) - (left < right);
}

/* The highest degree that is no outlier to TensorBoard: `spread` times the interquartile range
 * above the third quartile. */
static size_t usual_degree(size_t *degrees, size_t count, size_t spread)
{
    qsort(degrees, count, sizeof *degrees, compare_degrees);
    size_t low = degrees[(count + 2) / 4], high = degrees[(3 * count + 2) / 4];
    size_t bound = high + spread * (high - low);
    return bound > SAFE_DEGREE ? bound : SAFE_DEGREE;
}

static void find_aside(const traffic *t)
{
    size_t count = t->neighbours.count;
    size_t *in = TG_ARRAY(t->arena, size_t, count), *out = TG_ARRAY(t->arena, size_t, count);
    for (size_t i = 0; i < count; i++) {
        in[i] = t->neighbours.items[i]->producers;
        out[i] = t->neighbours.items[i]->consumers;
    }
    size_t usual_in = usual_degree(in, count, 1), usual_out = usual_degree(out, count, 4);
    for (size_t i = 0; i < count; i++) {
        neighbour *one = t->neighbours.items[i];
        one->is_aside = one->producers > usual_in || one->consumers > usual_out;
    }
}

/* Whether one end of the tie is moved aside, and leaves the other hanging. A mask that feeds every
 * layer is better off aside; a concatenation of five branches is not. */
static bool is_at_risk(const traffic *t, tie l)
{
    const tg_box *from = l.producer->box, *to = l.consumer->box;
    if (from->is_backward != to->is_backward || to->operator_count == 0 ||
        l.producer->is_aside == l.consumer->is_aside)
        return false;
    if (l.producer->is_aside)
        return l.consumer->producers == 1;
    return l.producer->consumers == 1 && from->kind != TG_BOX_INPUT && tg_box_holds(t->group, from);
}

static bool is_main_path_at_risk(tg_arena *arena, const tg_box *group)
{
    traffic t = {.arena = arena, .group = group};
    for (size_t i = 0; i < group->children.count; i++)
        count_ties(&t, neighbour_for(&t, group->children.items[i]), group->children.items[i]);
    if (!t.has_busy_box)
        return false;
    find_aside(&t);
    for (size_t i = 0; i < t.ties.count; i++)
        if (is_at_risk(&t, t.ties.items[i]))
            return true;
    return false;
}

static void split_if_busy(tg_diagram *diagram, tg_box *group, size_t safe_size)
{
    enum { PART_SIZE = 4, ROOM_FOR_PORTS = 1 };
    span range = movable(group);
    size_t count = range.end - range.begin;
    size_t fixed = group->children.count - count + (group->parent ? ROOM_FOR_PORTS : 0);
    size_t size = fixed + count;
    for (size_t i = range.begin; i < range.end; i++)
        if (group->children.items[i]->kind == TG_BOX_OPERATOR)
            size += group->children.items[i]->children.count;
    if (size <= safe_size || count < PART_SIZE || fixed + 2 > safe_size ||
        !is_main_path_at_risk(diagram->arena, group))
        return;
    size_t parts = (count + PART_SIZE) / PART_SIZE;
    divide(diagram, group, range, parts < safe_size - fixed ? parts : safe_size - fixed);
}

void tg_split_busy_groups(tg_diagram *diagram)
{
    tg_diagram_list(diagram);
    tg_walk_groups(diagram, diagram->root, split_if_busy, SAFE_GROUP);
}
