#include "view/picture.h"

#include <limits.h>

#include "ir/control.h"
#include "view/arrange.h"
#include "view/fold.h"
#include "view/totals.h"

enum {
    /* In boxes. */
    BARE_PICTURE = 5,   /* below this, one more group opens whatever its size */
    THIN_PICTURE = 10,  /* below this, groups open as long as the picture stays within the next */
    WHOLE_PICTURE = 24, /* a model of at most this many is shown with every group open */

    LONGEST_GROUP = 160 /* Graphviz takes minutes over thousands of boxes */
};

/* A module that is one operator says more as a closed box, but a history from autograd knows
 * its modules only in part. A crowd of outputs says nothing. */
bool tg_can_open(const tg_box *group)
{
    if (group->operator_count == 0)
        return false;
    const tg_box *first = group->children.items[0];
    if (group->children.count > 1 || first->kind == TG_BOX_GROUP || group->owner)
        return true;
    return tg_equal(first->node->op->space, "autograd");
}

/* Opens `levels` levels of modules from `box` down, and returns the number of boxes that show. */
static size_t open_box(tg_picture *picture, const tg_box *box, int levels, bool with_clutter)
{
    bool is_frame = box->repeats > 0 || box->is_focus;
    bool is_open = box->kind != TG_BOX_GROUP || is_frame ||
                   (box->is_clutter ? with_clutter : levels > 0 && tg_can_open(box));
    picture->is_open[box->id] = is_open;
    if (box->kind != TG_BOX_GROUP || !is_open)
        return 1;
    size_t count = 0;
    for (size_t i = 0; i < box->children.count; i++)
        count += open_box(picture, box->children.items[i], levels - !is_frame, with_clutter);
    return count;
}

/* Gathered operators open last, at a depth beyond that of any module. */
static size_t open_to_depth(tg_picture *picture, int depth)
{
    const tg_diagram *diagram = picture->diagram;
    bool with_clutter = true;
    for (size_t i = 0; i < diagram->operators.count; i++) {
        const tg_scope *scope = diagram->operators.items[i]->node->site.scope;
        with_clutter = with_clutter && (!scope || scope->depth - diagram->top_depth < depth);
    }
    size_t count = 0;
    picture->is_open[diagram->root->id] = true;
    for (size_t i = 0; i < diagram->root->children.count; i++)
        count += open_box(picture, diagram->root->children.items[i], depth - 1, with_clutter);
    return count;
}

/* Choosing what to open. */

typedef struct chooser {
    tg_picture *picture;
    size_t shown, room; /* boxes */
    bool *is_tried;     /* by box id */
    tg_boxes closed;    /* the groups that show, and are still worth trying */
    bool is_roomy;      /* it need not fit on a screen */
    bool has_backward;
} chooser;

/* A norm or an activation that is written out in operators is plainer by its name. */
static bool is_worth_opening(const tg_box *group, const tg_box *root)
{
    if (group->is_clutter || group->is_update || !tg_can_open(group))
        return false;
    for (size_t i = 0; i < group->children.count; i++)
        if (group->owner || group->children.items[i]->kind == TG_BOX_GROUP)
            return true;
    return (!group->is_backward || group->parent == root) &&
           8 * group->operator_count >= root->operator_count;
}

/* Its operators, and those of the repeats that it stands for. A loop runs them at least twice. */
static size_t importance(const tg_box *group)
{
    size_t count = group->operator_count;
    for (const tg_box *outer = group->parent; outer; outer = outer->parent)
        count *= outer->repeats > 0 ? outer->repeats : 1;
    for (const tg_box *outer = group; outer; outer = outer->parent)
        if (outer->owner && tg_node_is_loop(outer->owner))
            return 2 * count;
    return count;
}

static void list_closed(chooser *c, tg_box *box)
{
    const tg_diagram *diagram = c->picture->diagram;
    if (box->kind != TG_BOX_GROUP)
        return;
    if (c->picture->is_open[box->id])
        for (size_t i = 0; i < box->children.count; i++)
            list_closed(c, box->children.items[i]);
    else if (!c->is_tried[box->id] && (c->is_roomy || !box->is_backward) &&
             is_worth_opening(box, diagram->root))
        TG_PUSH(diagram->arena, &c->closed, box);
}

static bool are_alike(const tg_box *a, const tg_box *b)
{
    return a == b || (a->owner && a->owner == b->owner) ||
           (a->scope && b->scope && tg_equal(a->scope->class_name, b->scope->class_name));
}

/* Opens all closed groups of one class if they fit, and returns whether they did. Else a roomy
 * picture opens the first, to stand for the others. */
static bool open_alike(chooser *c, const tg_box *model)
{
    size_t first = 0, all = 0;
    const tg_box *leader = NULL;
    for (size_t i = 0; i < c->closed.count; i++) {
        const tg_box *group = c->closed.items[i];
        if (!are_alike(group, model))
            continue;
        c->is_tried[group->id] = true;
        all += open_box(c->picture, group, 1, false) - 1;
        first = leader ? first : all;
        leader = leader ? leader : group;
    }
    /* On a screen, a long forward pass would push the backward one out of sight. */
    bool is_thin = c->shown < THIN_PICTURE && (c->is_roomy || !c->has_backward);
    if (c->shown + all <= (is_thin && c->room < WHOLE_PICTURE ? WHOLE_PICTURE : c->room)) {
        c->shown += all;
        return true;
    }
    bool has_room = (c->is_roomy && c->shown + first <= c->room) || c->shown < BARE_PICTURE;
    c->shown += has_room ? first : 0;
    for (size_t i = 0; i < c->closed.count; i++)
        if (are_alike(c->closed.items[i], model) && !(has_room && c->closed.items[i] == leader))
            open_box(c->picture, c->closed.items[i], 0, false);
    return false;
}

/* Opens the way to each alarm and change while there is room, and to the first in any case. What
 * was added or removed as a whole is plainer closed. */
static void open_to_attention(chooser *c, const tg_box *group, bool is_first)
{
    for (size_t i = 0; i < group->children.count; i++) {
        const tg_box *box = group->children.items[i];
        if (box->kind != TG_BOX_GROUP || !tg_box_needs_attention(box) || !tg_can_open(box))
            continue;
        bool is_whole =
            tg_equal(box->totals->change, "added") || tg_equal(box->totals->change, "removed");
        if (!c->picture->is_open[box->id]) {
            if (is_whole || (!is_first && c->shown + box->children.count > 2 * c->room))
                continue;
            c->shown += open_box(c->picture, box, 1, box->is_clutter) - 1;
        }
        open_to_attention(c, box, is_first);
        is_first = false;
    }
}

/* All of a small model; of another, the groups with the most operators first, while they fit. */
static void open_readably(tg_picture *picture, size_t room)
{
    if (open_to_depth(picture, INT_MAX) <= (room < WHOLE_PICTURE ? room : WHOLE_PICTURE))
        return;
    const tg_diagram *diagram = picture->diagram;
    chooser c = {picture, open_to_depth(picture, 1), room,
                 TG_ARRAY(diagram->arena, bool, diagram->box_count)};
    c.is_roomy = room >= WHOLE_PICTURE;
    for (size_t i = 0; i < diagram->root->children.count; i++)
        c.has_backward |= diagram->root->children.items[i]->is_backward;
    if (c.is_roomy && c.has_backward) /* it has two columns */
        c.room = 3 * room / 2;
    if (tg_box_needs_attention(diagram->root)) {
        open_to_attention(&c, diagram->root, true);
        return;
    }
    while (c.shown <= c.room) {
        c.closed.count = 0;
        list_closed(&c, diagram->root);
        if (c.closed.count == 0)
            return;
        const tg_box *largest = c.closed.items[0];
        for (size_t i = 1; i < c.closed.count; i++)
            if (importance(c.closed.items[i]) > importance(largest))
                largest = c.closed.items[i];
        if (!open_alike(&c, largest) && !c.is_roomy)
            return;
    }
}

/* Arrows. */

/* Notes for each box which one stands for it: itself, or the closed group that it is in. */
static void find_stand_ins(tg_picture *picture, const tg_box *box, const tg_box *closed,
                           const tg_box **stand_ins)
{
    if (!closed && box->kind == TG_BOX_GROUP && !picture->is_open[box->id])
        closed = box;
    stand_ins[box->id] = closed ? closed : box;
    for (size_t i = 0; i < box->children.count; i++)
        find_stand_ins(picture, box->children.items[i], closed, stand_ins);
}

typedef struct arrow_maker {
    tg_picture *picture;
    const tg_box **stand_ins;
    tg_map arrows;  /* by the box that it leaves and the id of the one that it reaches */
    tg_map counted; /* by the place of a value in its box, and the number of the arrow */
} arrow_maker;

static void add_to_arrow(arrow_maker *self, const tg_wire *wire, tg_box *reader)
{
    tg_picture *picture = self->picture;
    tg_arena *arena = picture->diagram->arena;
    tg_box *source = wire->from;
    if (tg_box_is_junction(source) && !source->totals) /* the others are among the listed boxes */
        add_to_arrow(self, source->wires.items, source);
    const tg_box *from = self->stand_ins[source->id],
                 *to = self->stand_ins[tg_shown_box(reader)->id];
    if (from == to)
        return;
    tg_map_entry *entry = tg_map_insert(arena, &self->arrows, from, to->id);
    if (entry->number == 0) {
        tg_flow flow = to->is_backward ? TG_FLOW_SAVED : TG_FLOW_FORWARD;
        if (from->is_backward)
            flow = from->kind == TG_BOX_WEIGHT ? TG_FLOW_FORWARD : TG_FLOW_BACKWARD;
        TG_PUSH(arena, &picture->arrows, (tg_arrow){from, to, flow, .is_size_only = true});
        entry->number = picture->arrows.count;
    }
    if (wire->is_size_only)
        return;
    tg_arrow *arrow = &picture->arrows.items[entry->number - 1];
    arrow->is_size_only = false;
    const void *place = (const void *)&source->values[wire->slot];
    if (tg_map_insert(arena, &self->counted, place, entry->number)->number++ > 0)
        return;
    if (arrow->value_count < TG_ARROW_TYPES)
        arrow->types[arrow->value_count] = &tg_wire_value(wire)->type;
    arrow->value_count++;
}

/* The longest path through the picture, which is found in program order. */
static void mark_main_path(tg_picture *picture)
{
    tg_arena *arena = picture->diagram->arena;
    size_t *lengths = TG_ARRAY(arena, size_t, picture->diagram->box_count);
    tg_arrow **last = TG_ARRAY(arena, tg_arrow *, picture->diagram->box_count);
    const tg_box *end = picture->diagram->root;
    for (size_t i = 0; i < picture->arrows.count; i++) {
        tg_arrow *arrow = &picture->arrows.items[i];
        const tg_box *from = arrow->from, *to = arrow->to;
        if ((arrow->is_size_only && arrow->flow != TG_FLOW_SAVED) || from->begin >= to->begin ||
            lengths[from->id] < lengths[to->id])
            continue;
        lengths[to->id] = lengths[from->id] + 1;
        last[to->id] = arrow;
        end = lengths[to->id] > lengths[end->id] ? to : end;
    }
    for (; last[end->id]; end = last[end->id]->from)
        last[end->id]->is_main = true;
}

tg_picture tg_picture_new(const tg_drawing *drawing, size_t room, tg_arena *arena)
{
    if (drawing->depth < 0)
        tg_fail(drawing->graph->ctx, TG_INVALID, "the depth is %d, but it must be at least 1",
                drawing->depth);
    tg_diagram *diagram = tg_diagram_new(drawing->graph, arena);
    if (drawing->mark)
        drawing->mark(diagram, drawing->marks);
    if (drawing->focus)
        tg_focus(diagram, drawing->focus);
    tg_gather_clutter(diagram);
    tg_total_up(diagram);
    tg_boxes boxes = tg_fold_repeats(diagram);
    tg_split_long_groups(diagram, LONGEST_GROUP);

    tg_picture picture = {diagram, TG_ARRAY(arena, bool, diagram->box_count), boxes};
    if (drawing->depth == TG_DEPTH_AUTO)
        open_readably(&picture, room);
    else
        open_to_depth(&picture, drawing->depth);
    return picture;
}

void tg_picture_add_arrows(tg_picture *picture)
{
    tg_diagram *diagram = picture->diagram;
    tg_add_ports(diagram, false);
    arrow_maker self = {picture, TG_ARRAY(diagram->arena, const tg_box *, diagram->box_count)};
    find_stand_ins(picture, diagram->root, NULL, self.stand_ins);
    for (size_t i = 0; i < picture->boxes.count; i++) {
        tg_box *reader = picture->boxes.items[i];
        for (size_t k = 0; k < reader->wires.count; k++)
            add_to_arrow(&self, &reader->wires.items[k], reader);
    }
    mark_main_path(picture);
}
