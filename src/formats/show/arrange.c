#include "formats/show/arrange.h"

#include <string.h>

enum {
    LARGE_MODEL = 40,     /* operators; a smaller model is shown as it was written */
    WRAPPER_PERCENT = 85, /* of a large model's operators */
    FULL_FIRST_VIEW = 10, /* boxes */
    LOOSE_RUN = 5,        /* operators */
    OUTPUT_CROWD = 4,

    /* TensorBoard moves a box with this many neighbours aside, in a group of more than this. */
    BUSY_DEGREE = 5,
    SAFE_GROUP = 14
};

bool tg_is_index(const char *name)
{
    return name[0] != '\0' && name[strspn(name, "0123456789")] == '\0';
}

const char *tg_range_name(tg_arena *arena, const tg_box *first, const tg_box *last)
{
    if (!first->scope || !last->scope)
        return tg_format(arena, "ops %zu-%zu", first->first_operator,
                         last->first_operator + last->operator_count - 1);
    if (strcmp(first->name, last->name) == 0)
        return first->name;
    size_t shared = 0;
    for (size_t i = 0; first->name[i] && first->name[i] == last->name[i]; i++)
        if (first->name[i] == '.')
            shared = i + 1;
    return tg_format(arena, "%s..%s", first->name, last->name + shared);
}

tg_box *tg_wrap_boxes(tg_diagram *diagram, tg_box *const *boxes, size_t count, const char *name)
{
    tg_box *group = tg_box_new(diagram, TG_BOX_GROUP, name, NULL);
    group->parent = boxes[0]->parent;
    group->is_backward = boxes[0]->is_backward;
    group->first_operator = boxes[0]->first_operator;
    group->begin = boxes[0]->begin;
    group->end = boxes[count - 1]->end;
    for (size_t i = 0; i < count; i++) {
        TG_PUSH(diagram->arena, &group->children, boxes[i]);
        group->operator_count += boxes[i]->operator_count;
        boxes[i]->parent = group;
    }
    return group;
}

static tg_box *wrap_range(tg_diagram *diagram, tg_box *const *boxes, size_t count)
{
    const char *name = tg_range_name(diagram->arena, boxes[0], boxes[count - 1]);
    return tg_wrap_boxes(diagram, boxes, count, name);
}

/* Calls `step` on each group, and then on the groups that it has by then. */
static void walk_groups(tg_diagram *diagram, tg_box *group,
                        void (*step)(tg_diagram *diagram, tg_box *group, size_t limit),
                        size_t limit)
{
    step(diagram, group, limit);
    for (size_t i = 0; i < group->children.count; i++)
        if (group->children.items[i]->kind == TG_BOX_GROUP)
            walk_groups(diagram, group->children.items[i], step, limit);
}

/* Clutter. */

static size_t operators_in_modules(const tg_box *group)
{
    size_t count = 0;
    for (size_t i = 0; i < group->children.count; i++)
        if (group->children.items[i]->scope &&
            group->children.items[i]->is_backward == group->is_backward)
            count += group->children.items[i]->operator_count;
    return count;
}

static size_t forward_operators(const tg_box *group)
{
    size_t count = 0;
    for (size_t i = 0; i < group->children.count; i++)
        if (group->children.items[i]->is_backward == group->is_backward)
            count += group->children.items[i]->operator_count;
    return count;
}

static bool is_large_and_modular(const tg_box *group)
{
    size_t total = forward_operators(group);
    return total >= LARGE_MODEL && 2 * operators_in_modules(group) >= total;
}

/* The length of the first part of a path: the `cache` of "cache.layers.0.keys". */
static size_t structure_length(const char *path)
{
    return strcspn(path, ".");
}

static bool in_one_structure(const tg_box *a, const tg_box *b)
{
    size_t length = structure_length(a->name);
    return b->kind == TG_BOX_OUTPUT && a->name[length] == '.' &&
           strncmp(a->name, b->name, length + 1) == 0;
}

/* How many children, from number `at` on, are to be shown as one box. */
static size_t clutter_length(const tg_box *group, size_t at)
{
    tg_box *const *boxes = group->children.items + at;
    size_t left = group->children.count - at, count = 0;
    if (boxes[0]->kind == TG_BOX_OUTPUT) {
        while (count < left && in_one_structure(boxes[0], boxes[count]))
            count++;
        return count >= OUTPUT_CROWD ? count : 1;
    }
    while (count < left && boxes[count]->kind == TG_BOX_OPERATOR)
        count++;
    return count >= LOOSE_RUN ? count : 1;
}

static tg_box *wrap_outputs(tg_diagram *diagram, tg_box *const *outputs, size_t count)
{
    size_t length = structure_length(outputs[0]->name);
    const char *name = tg_format(diagram->arena, "%.*s", (int)length, outputs[0]->name);
    for (size_t i = 0; i < count; i++)
        outputs[i]->name += length + 1;
    return tg_wrap_boxes(diagram, outputs, count, name);
}

static void gather_in(tg_diagram *diagram, tg_box *group, size_t unused)
{
    (void)unused;
    if (!is_large_and_modular(group))
        return;
    tg_box **boxes = group->children.items;
    size_t kept = 0;
    for (size_t at = 0, count; at < group->children.count; at += count) {
        count = clutter_length(group, at);
        tg_box *box = boxes[at];
        if (count > 1)
            box = (box->kind == TG_BOX_OUTPUT ? wrap_outputs : wrap_range)(diagram, boxes + at,
                                                                           count);
        boxes[kept++] = box;
    }
    group->children.count = kept;
}

void tg_gather_clutter(tg_diagram *diagram)
{
    walk_groups(diagram, diagram->root, gather_in, 0);
}

/* Wrappers. */

static size_t first_view_size(const tg_box *root)
{
    bool is_gathered = is_large_and_modular(root);
    size_t size = 0;
    for (size_t at = 0; at < root->children.count; size++)
        at += is_gathered ? clutter_length(root, at) : 1;
    return size;
}

static bool is_wrapper(const tg_box *box, size_t total)
{
    if (!box->scope || box->is_backward || operators_in_modules(box) == 0)
        return false;
    return 100 * box->operator_count >= (total >= LARGE_MODEL ? WRAPPER_PERCENT : 100) * total;
}

/* Whether a module does nothing but call several blocks of one class. */
static bool is_stack(const tg_box *box, size_t total)
{
    if (!box->scope || box->is_backward || total < LARGE_MODEL || box->children.count < 2)
        return false;
    const tg_box *first = box->children.items[0];
    for (size_t i = 0; i < box->children.count; i++) {
        const tg_box *block = box->children.items[i];
        if (!block->scope || block->operator_count < 2 ||
            !tg_equal(block->scope->class_name, first->scope->class_name))
            return false;
    }
    return true;
}

/* Notes that `owner` has a module of this name. One that several owners have is ambiguous. */
static void note_name(tg_diagram *diagram, tg_map *owners, const tg_box *box, const tg_box *owner)
{
    if (!box->scope)
        return;
    const char *name = tg_intern(diagram->graph->ctx, box->name);
    tg_map_entry *entry = tg_map_insert(diagram->arena, owners, name, 0);
    entry->constant = entry->constant && entry->constant != owner ? (const void *)owners : owner;
}

/* Labels have little room, so a module that moves up keeps its own name where that says enough. */
static void lift(tg_diagram *diagram, const tg_map *owners, tg_box *box)
{
    const tg_box *wrapper = box->parent;
    box->parent = diagram->root;
    if (box->scope && (tg_is_index(box->name) ||
                       tg_map_get(owners, tg_intern(diagram->graph->ctx, box->name)) != wrapper))
        box->name = tg_format(diagram->arena, "%s.%s", wrapper->name, box->name);
    TG_PUSH(diagram->arena, &diagram->root->children, box);
}

/* Dissolves the top-level groups that `test` picks. Returns whether there were any. */
static bool dissolve(tg_diagram *diagram, bool (*test)(const tg_box *box, size_t total))
{
    tg_box *root = diagram->root;
    size_t total = forward_operators(root), count = root->children.count;
    tg_box **boxes = TG_COPY(diagram->arena, tg_box *, root->children.items, count);
    tg_map owners = {0};
    for (size_t i = 0; i < count; i++) {
        if (!test(boxes[i], total))
            note_name(diagram, &owners, boxes[i], root);
        else
            for (size_t k = 0; k < boxes[i]->children.count; k++)
                note_name(diagram, &owners, boxes[i]->children.items[k], boxes[i]);
    }
    bool has_dissolved = false;
    root->children.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!test(boxes[i], total)) {
            TG_PUSH(diagram->arena, &root->children, boxes[i]);
            continue;
        }
        for (size_t k = 0; k < boxes[i]->children.count; k++)
            lift(diagram, &owners, boxes[i]->children.items[k]);
        has_dissolved = true;
    }
    return has_dissolved;
}

void tg_open_wrappers(tg_diagram *diagram)
{
    while (dissolve(diagram, is_wrapper) ||
           (first_view_size(diagram->root) < FULL_FIRST_VIEW && dissolve(diagram, is_stack))) {
    }
}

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
        boxes[range.begin + i] = wrap_range(diagram, boxes + range.begin + begin, end - begin);
    }
    memmove((void *)(boxes + range.begin + parts), (const void *)(boxes + range.end),
            after * sizeof *boxes);
    group->children.count = range.begin + parts + after;
}

static void split_if_long(tg_diagram *diagram, tg_box *group, size_t longest)
{
    size_t part_size = longest / 2;
    for (span range = movable(group); range.end - range.begin > longest; range = movable(group))
        divide(diagram, group, range, (range.end - range.begin + part_size - 1) / part_size);
}

void tg_split_long_groups(tg_diagram *diagram, size_t longest)
{
    walk_groups(diagram, diagram->root, split_if_long, longest);
}

/* Busy groups. */

/* A child of the group under study, or a box outside it that feeds one. */
typedef struct neighbour {
    const tg_box *box;
    size_t producers, consumers;
    const struct neighbour *last_consumer;
} neighbour;

typedef struct tie {
    const neighbour *producer, *consumer;
} tie;

typedef struct traffic {
    tg_arena *arena;
    const tg_box *group;
    tg_map neighbours;
    TG_VEC(tie) ties;
} traffic;

static neighbour *neighbour_for(traffic *t, const tg_box *box)
{
    if (tg_box_holds(t->group, box))
        while (box->parent != t->group)
            box = box->parent;
    tg_map_entry *entry = tg_map_insert(t->arena, &t->neighbours, box, 0);
    if (!entry->pointer)
        entry->pointer = TG_COPY(t->arena, neighbour, &(neighbour){.box = box}, 1);
    return entry->pointer;
}

static void count_ties(traffic *t, neighbour *consumer, const tg_box *box)
{
    for (size_t i = 0; i < box->wires.count; i++) {
        const tg_wire *wire = &box->wires.items[i];
        if (wire->is_size_only || tg_box_holds(consumer->box, wire->from))
            continue;
        neighbour *producer = neighbour_for(t, wire->from);
        if (producer->last_consumer == consumer)
            continue;
        producer->last_consumer = consumer;
        producer->consumers++;
        consumer->producers++;
        TG_PUSH(t->arena, &t->ties, (tie){producer, consumer});
    }
    for (size_t i = 0; i < box->children.count; i++)
        count_ties(t, consumer, box->children.items[i]);
}

static size_t weights_beside(const tg_box *box)
{
    return box->kind == TG_BOX_OPERATOR ? box->children.count : 0;
}

/* Whether moving a busy end of the tie aside would leave the other end hanging. A mask that
 * feeds every layer is better off aside; a concatenation of five branches is not. */
static bool is_at_risk(const traffic *t, tie l)
{
    const tg_box *from = l.producer->box, *to = l.consumer->box;
    if (from->is_backward != to->is_backward || to->operator_count == 0)
        return false;
    if (l.producer->consumers >= BUSY_DEGREE && l.consumer->producers == 1)
        return true;
    return l.consumer->producers + weights_beside(to) >= BUSY_DEGREE &&
           l.producer->consumers == 1 && from->kind != TG_BOX_INPUT && tg_box_holds(t->group, from);
}

static bool is_main_path_at_risk(tg_arena *arena, const tg_box *group)
{
    traffic t = {.arena = arena, .group = group};
    for (size_t i = 0; i < group->children.count; i++)
        count_ties(&t, neighbour_for(&t, group->children.items[i]), group->children.items[i]);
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
        size += weights_beside(group->children.items[i]);
    if (size <= safe_size || count < PART_SIZE || fixed + 2 > safe_size ||
        !is_main_path_at_risk(diagram->arena, group))
        return;
    size_t parts = (count + PART_SIZE) / PART_SIZE;
    divide(diagram, group, range, parts < safe_size - fixed ? parts : safe_size - fixed);
}

void tg_split_busy_groups(tg_diagram *diagram)
{
    tg_diagram_list(diagram);
    walk_groups(diagram, diagram->root, split_if_busy, SAFE_GROUP);
}

/* Ports. */

/* How a value enters the group that is being given its ports. */
typedef struct entry {
    const tg_box *group;
    size_t place; /* of its one wire on the stack */
    tg_box *port;
} entry;

typedef struct porter {
    tg_diagram *diagram;
    entry *entries;             /* by value id */
    TG_VEC(tg_wire *) entering; /* a stack, with a run of wires for each open group */
} porter;

static tg_box *new_port(tg_diagram *diagram, tg_box *group, tg_wire wire)
{
    tg_box *port = tg_box_new(diagram, TG_BOX_PORT, "in", group);
    port->values = wire.from->values + wire.slot;
    port->value_count = 1;
    port->begin = group->begin;
    TG_PUSH(diagram->arena, &port->wires, wire);
    return port;
}

/* Returns false if `wire` now starts at a port, and so no longer enters `group`. */
static bool enter(porter *p, tg_box *group, tg_wire *wire, size_t place)
{
    entry *known = &p->entries[tg_wire_value(wire)->id];
    if (known->group != group || p->entering.items[known->place]->from != wire->from) {
        *known = (entry){group, place, NULL};
        return true;
    }
    if (!known->port) {
        known->port = new_port(p->diagram, group, *wire);
        *p->entering.items[known->place] = (tg_wire){known->port, 0, false};
        p->entering.items[known->place] = known->port->wires.items;
    }
    *wire = (tg_wire){known->port, 0, false};
    return false;
}

/* Pushes the wires that enter `box`, with no value twice. */
static void collect_entering(porter *p, tg_box *box)
{
    size_t start = p->entering.count, kept = start;
    for (size_t i = 0; i < box->wires.count; i++)
        if (!box->wires.items[i].is_size_only)
            TG_PUSH(p->diagram->arena, &p->entering, &box->wires.items[i]);
    for (size_t i = 0; i < box->children.count; i++)
        collect_entering(p, box->children.items[i]);
    for (size_t i = start; i < p->entering.count; i++) {
        tg_wire *wire = p->entering.items[i];
        if (!tg_box_holds(box, wire->from) &&
            (box->kind != TG_BOX_GROUP || enter(p, box, wire, kept)))
            p->entering.items[kept++] = wire;
    }
    p->entering.count = kept;
}

void tg_add_ports(tg_diagram *diagram)
{
    tg_diagram_list(diagram);
    porter p = {diagram, TG_ARRAY(diagram->arena, entry, diagram->graph->value_count)};
    collect_entering(&p, diagram->root);
}
