#include "view/fold.h"

#include <string.h>

#include "view/arrange.h"

enum { LONGEST_REPEAT = 12 }; /* boxes */

typedef struct folder {
    tg_diagram *diagram;
    tg_boxes boxes;
    uint64_t *hashes; /* by `begin`; of all that makes a box what it is, but for its wiring */
    tg_buffer text;
} folder;

/* Repeats of `length` siblings, the first of which are the listed boxes from `begin` on. */
typedef struct run {
    size_t length, repeats;
    size_t begin, stride;
} run;

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return tg_hash_bytes(hash, text, strlen(text));
}

static uint64_t hash_arg(uint64_t hash, const tg_arg *arg)
{
    hash = tg_hash_mix(hash, arg->kind);
    if (arg->kind == TG_ARG_LIST)
        for (size_t i = 0; i < arg->count; i++)
            hash = hash_arg(hash, &arg->items[i]);
    return arg->kind == TG_ARG_NUMBER ? tg_hash_mix(hash, arg->number->id) : hash;
}

static uint64_t hash_box(folder *f, const tg_box *box)
{
    uint64_t hash = tg_hash_mix(UINT64_MAX, box->kind);
    f->text.size = 0;
    for (size_t i = 0; i < box->value_count; i++)
        tg_type_print(&f->text, &box->values[i]->type);
    for (size_t i = 0; box->node && i < box->node->arg_count; i++) {
        hash = hash_arg(hash, &box->node->args[i]); /* also what the text cuts short */
        if (tg_arg_is_setting(box->node, &box->node->args[i]))
            tg_print_setting(&f->text, &box->node->args[i]);
    }
    hash = hash_text(hash, tg_buffer_text(&f->text));
    hash = hash_text(hash, box->node ? box->node->op->name : "");
    hash = hash_text(hash, box->scope ? box->scope->class_name : "");
    hash = tg_hash_mix(hash, tg_box_finding(f->diagram, box) != NULL);
    for (size_t i = 0; i < box->children.count; i++)
        hash = tg_hash_mix(hash, f->hashes[box->children.items[i]->begin]);
    return hash;
}

/* The number of the repeat that `wire` comes from, among those up to `last`; or SIZE_MAX. */
static size_t repeat_of(const run *r, const tg_wire *wire, size_t last)
{
    size_t repeat = (wire->from->begin - r->begin) / r->stride;
    return wire->from->begin >= r->begin && repeat <= last ? repeat : SIZE_MAX;
}

/* Whether the next repeat is wired as the one before it, and fed by that. */
static bool is_wired_alike(const folder *f, const run *r)
{
    size_t next = r->repeats;
    bool is_fed = false;
    for (size_t at = r->begin + next * r->stride; at < r->begin + (next + 1) * r->stride; at++) {
        const tg_box *box = f->boxes.items[at], *model = f->boxes.items[at - r->stride];
        if (box->wires.count != model->wires.count)
            return false;
        for (size_t i = 0; i < box->wires.count; i++) {
            const tg_wire *wire = &box->wires.items[i], *like = &model->wires.items[i];
            size_t from = repeat_of(r, wire, next), like_from = repeat_of(r, like, next - 1);
            bool is_parallel =
                wire->from->begin == like->from->begin + r->stride && wire->slot == like->slot;
            bool is_entry = next == 1 && like_from == SIZE_MAX && from != next;
            if (!is_entry && !is_parallel && (from != SIZE_MAX || like_from != SIZE_MAX))
                return false;
            is_fed = is_fed || from == next - 1;
        }
    }
    return is_fed;
}

static bool has_next_repeat(const folder *f, tg_box *const *siblings, size_t count, const run *r)
{
    if ((r->repeats + 1) * r->length > count)
        return false;
    for (size_t i = 0; i < r->length; i++) {
        const tg_box *first = siblings[i], *next = siblings[r->repeats * r->length + i];
        if (first->operator_count == 0 || f->hashes[first->begin] != f->hashes[next->begin] ||
            first->end - first->begin != next->end - next->begin)
            return false;
    }
    return is_wired_alike(f, r);
}

/* Two small layers, or three loose operators, are plainer as they are. */
static bool is_worth_folding(tg_box *const *siblings, const run *r)
{
    bool has_module = false;
    for (size_t i = 0; i < r->length; i++) {
        if (siblings[i]->scope && siblings[i]->operator_count > 1)
            return r->repeats >= 2;
        has_module = has_module || siblings[i]->scope;
    }
    return r->repeats >= (has_module ? 3 : 4);
}

/* The run that covers the most of the `count` boxes from `siblings` on; it may be one box, once. */
static run longest_run(const folder *f, tg_box *const *siblings, size_t count)
{
    run best = {1, 1};
    for (size_t length = 1; length <= LONGEST_REPEAT && 2 * length <= count; length++) {
        size_t begin = siblings[0]->begin;
        run r = {length, 1, begin, siblings[length - 1]->end - begin};
        while (has_next_repeat(f, siblings, count, &r))
            r.repeats++;
        if (r.length * r.repeats > best.length * best.repeats && is_worth_folding(siblings, &r))
            best = r;
    }
    return best;
}

static void hide_repeats(folder *f, const run *r)
{
    for (size_t offset = r->stride; offset < r->repeats * r->stride; offset++) {
        tg_box *box = f->boxes.items[r->begin + offset];
        box->original = f->boxes.items[r->begin + offset % r->stride];
        size_t kept = 0;
        for (size_t i = 0; i < box->wires.count; i++) {
            const tg_wire *wire = &box->wires.items[i], *like = &box->original->wires.items[i];
            if (repeat_of(r, wire, r->repeats - 1) == SIZE_MAX &&
                (wire->from != like->from || wire->slot != like->slot))
                box->wires.items[kept++] = *wire;
        }
        box->wires.count = kept;
    }
}

static tg_box *fold_run(folder *f, tg_box *const *siblings, const run *r)
{
    hide_repeats(f, r);
    const tg_box *last = siblings[r->length * r->repeats - 1];
    const char *name = tg_range_name(f->diagram->arena, siblings[0], last);
    tg_box *group = tg_wrap_boxes(f->diagram, siblings, r->length, name);
    group->repeats = r->repeats;
    group->operator_count *= r->repeats;
    return group;
}

static void fold_in(folder *f, tg_box *group)
{
    tg_box **boxes = group->children.items;
    size_t kept = 0;
    for (size_t at = 0; at < group->children.count;) {
        run r = longest_run(f, boxes + at, group->children.count - at);
        tg_box *shown = r.repeats > 1 ? fold_run(f, boxes + at, &r) : boxes[at];
        for (size_t i = 0; i < r.length; i++)
            if (boxes[at + i]->kind == TG_BOX_GROUP)
                fold_in(f, boxes[at + i]);
        boxes[kept++] = shown;
        at += r.length * r.repeats;
    }
    group->children.count = kept;
}

tg_box *tg_unfolded(tg_box *box)
{
    while (box->original)
        box = box->original;
    return box;
}

tg_boxes tg_fold_repeats(tg_diagram *diagram)
{
    folder f = {diagram, tg_diagram_list(diagram), .text = {.arena = diagram->arena}};
    f.hashes = TG_ARRAY(diagram->arena, uint64_t, f.boxes.count);
    for (size_t i = f.boxes.count; i-- > 0;)
        f.hashes[i] = hash_box(&f, f.boxes.items[i]);
    fold_in(&f, diagram->root);
    for (size_t i = 0; i < f.boxes.count; i++) {
        tg_box *box = f.boxes.items[i];
        for (size_t k = 0; k < box->wires.count; k++)
            box->wires.items[k].from = tg_unfolded(box->wires.items[k].from);
    }
    return f.boxes;
}
