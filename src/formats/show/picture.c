#include "formats/show/picture.h"

#include "formats/draw.h"
#include "formats/show/arrange.h"
#include "formats/show/fold.h"

enum {
    READABLE_BOXES = 45,
    LONGEST_GROUP = 160 /* Graphviz takes minutes over thousands of boxes */
};

/* A module that is one operator says more as a closed box, and a crowd of outputs says nothing. */
static bool can_open(const tg_box *group)
{
    if (group->operator_count == 0)
        return false;
    return group->children.count > 1 || group->children.items[0]->kind == TG_BOX_GROUP;
}

/* Opens what a picture with `levels` more levels of modules shows, and counts its boxes. */
static size_t open_box(tg_picture *picture, const tg_box *box, int levels)
{
    bool is_open = box->kind != TG_BOX_GROUP || box->repeats > 0 || (levels > 0 && can_open(box));
    picture->is_open[box->id] = is_open;
    if (box->kind != TG_BOX_GROUP || !is_open)
        return 1;
    size_t count = 0;
    for (size_t i = 0; i < box->children.count; i++)
        count += open_box(picture, box->children.items[i], levels - (box->repeats == 0));
    return count;
}

static size_t open_to_depth(tg_picture *picture, int depth)
{
    const tg_box *root = picture->diagram->root;
    size_t count = 0;
    picture->is_open[root->id] = true;
    for (size_t i = 0; i < root->children.count; i++)
        count += open_box(picture, root->children.items[i], depth - 1);
    return count;
}

static int readable_depth(tg_picture *picture)
{
    int depth = 1;
    while (depth < TG_DIAGRAM_MAX_DEPTH && open_to_depth(picture, depth + 1) <= READABLE_BOXES)
        depth++;
    return depth;
}

/* Notes for each box which one stands for it: itself, or the closed group that it is in. */
static void find_stand_ins(tg_picture *picture, const tg_box *box, const tg_box *closed,
                           const tg_box **stand_ins)
{
    if (!closed && !picture->is_open[box->id])
        closed = box;
    stand_ins[box->id] = closed ? closed : box;
    picture->has_finding[box->id] = tg_box_finding(picture->diagram, box) != NULL;
    for (size_t i = 0; i < box->children.count; i++) {
        const tg_box *child = box->children.items[i];
        find_stand_ins(picture, child, closed, stand_ins);
        if (box->kind == TG_BOX_GROUP && picture->has_finding[child->id])
            picture->has_finding[box->id] = true;
    }
}

static const tg_box *unfolded(const tg_box *box)
{
    while (box->twin)
        box = box->twin;
    return box;
}

typedef struct arrow_maker {
    tg_picture *picture;
    const tg_box **stand_ins;
    tg_map arrows;  /* by the box that it leaves and the id of the one that it reaches */
    tg_map counted; /* by the place of a value in its box, and the number of the arrow */
} arrow_maker;

static void add_to_arrow(arrow_maker *f, const tg_wire *wire, const tg_box *reader)
{
    tg_picture *picture = f->picture;
    tg_arena *arena = picture->diagram->arena;
    const tg_box *source = unfolded(wire->from);
    const tg_box *from = f->stand_ins[source->id], *to = f->stand_ins[unfolded(reader)->id];
    if (from == to)
        return;
    tg_map_entry *entry = tg_map_insert(arena, &f->arrows, from, to->id);
    if (entry->number == 0) {
        TG_PUSH(arena, &picture->arrows, (tg_arrow){from, to, .is_size_only = true});
        entry->number = picture->arrows.count;
    }
    if (wire->is_size_only)
        return;
    tg_arrow *arrow = &picture->arrows.items[entry->number - 1];
    arrow->is_size_only = false;
    const void *place = (const void *)&source->values[wire->slot];
    if (tg_map_insert(arena, &f->counted, place, entry->number)->number++ > 0)
        return;
    if (arrow->value_count < TG_ARROW_TYPES)
        arrow->types[arrow->value_count] = &tg_wire_value(wire)->type;
    arrow->value_count++;
}

tg_picture tg_picture_new(const tg_graph *graph, int depth, tg_arena *arena)
{
    tg_diagram *diagram = tg_diagram_new(graph, arena);
    tg_gather_clutter(diagram);
    tg_boxes boxes = tg_fold_repeats(diagram);
    tg_split_long_groups(diagram, LONGEST_GROUP);

    tg_picture picture = {diagram, TG_ARRAY(arena, bool, diagram->box_count),
                          TG_ARRAY(arena, bool, diagram->box_count)};
    open_to_depth(&picture, depth == TG_DEPTH_AUTO ? readable_depth(&picture) : depth);

    arrow_maker f = {&picture, TG_ARRAY(arena, const tg_box *, diagram->box_count)};
    find_stand_ins(&picture, diagram->root, NULL, f.stand_ins);
    for (size_t i = 0; i < boxes.count; i++)
        for (size_t k = 0; k < boxes.items[i]->wires.count; k++)
            add_to_arrow(&f, &boxes.items[i]->wires.items[k], boxes.items[i]);
    return picture;
}
