#include "view/fold.h"

#include <math.h>

#include "view/arrange.h"
#include "view/findings.h"
#include "view/totals.h"

enum {
    LONGEST_REPEAT = 48, /* boxes */
    /* By which factor a measure may differ from that of the repeat before, and of the first. */
    LARGEST_STEP = 10,
    LARGEST_DRIFT = 100,
    TELLING_BYTES = 64,
    NOISE = 5000000 /* nanoseconds */
};

typedef struct folder {
    tg_diagram *diagram;
    tg_boxes boxes;
    uint64_t *hashes;      /* by `begin`; of all that makes a box what it is, but for its wiring */
    uint64_t *step_hashes; /* the same, without an operator's own counters */
    size_t *uses;          /* by the id of a parameter: in the forward pass */
} folder;

/* Repeats of `length` siblings, the first of which are the listed boxes from `begin` on. */
typedef struct run {
    size_t length, repeats;
    size_t begin, stride;
} run;

/* Each step of a loop has its own symbols for what it reads from data, so those count as one. */
static uint64_t hash_number(uint64_t hash, tg_sym number)
{
    if (!number)
        return tg_hash_mix(hash, UINT64_MAX);
    return tg_hash_mix(hash, number->sources & TG_FROM_DATA ? UINT64_MAX - 1 : number->id);
}

static uint64_t hash_type(uint64_t hash, const tg_type *type)
{
    hash = tg_hash_mix(tg_hash_mix(hash, type->kind), type->dtype);
    hash = tg_hash_text(tg_hash_mix(hash, (uint64_t)type->rank), type->text);
    for (int axis = 0; axis < type->rank; axis++)
        hash = hash_number(hash, type->sizes[axis]);
    return type->kind == TG_TYPE_NUMBER ? tg_hash_mix(hash, type->number->kind) : hash;
}

static uint64_t hash_arg(uint64_t hash, const tg_arg *arg)
{
    hash = tg_hash_mix(hash, arg->kind);
    switch (arg->kind) {
    case TG_ARG_VALUE: /* an operand is compared as a wire, but a tensor attribute is none */
        return tg_value_is_weight(arg->value) ? hash_type(hash, &arg->value->type) : hash;
    case TG_ARG_NUMBER:
        return hash_number(hash, arg->number);
    case TG_ARG_LIST:
        for (size_t i = 0; i < arg->count; i++)
            hash = hash_arg(hash, &arg->items[i]);
        return hash;
    default:
        return tg_arg_hash_plain(hash, arg);
    }
}

/* Where in a sequence a step of a loop reads or writes. */
static bool is_position(const tg_node *node, const tg_arg *arg)
{
    return node->op->schema && arg->kind == TG_ARG_NUMBER &&
           (tg_equal(arg->name, "index") || tg_equal(arg->name, "start") ||
            tg_equal(arg->name, "end"));
}

/* An int that may be the variable of a loop, as in `chosen == expert`. */
static bool is_counter(const tg_node *node, const tg_arg *arg)
{
    return node->op->schema && arg->kind == TG_ARG_NUMBER && !is_position(node, arg) &&
           arg->number->kind == TG_NUMBER_INT && tg_sym_is_constant(arg->number);
}

/* What sets a box apart, though it computes the same. */
static uint64_t hash_condition(const folder *f, const tg_box *box, uint64_t hash)
{
    if (box->kind == TG_BOX_WEIGHT) {
        hash = tg_hash_mix(hash, box->values[0]->is_frozen);
        hash = tg_hash_mix(hash, f->uses[box->values[0]->id]);
        hash = tg_hash_mix(hash, box->is_tied ? box->values[0]->id + 1 : 0);
    }
    hash = tg_hash_mix(hash, box->alarm ? box->id + 1 : 0);
    hash = tg_hash_mix(tg_hash_mix(hash, box->totals->has_nan), box->totals->has_infinity);
    hash = tg_hash_text(hash, box->mark ? box->mark->word : NULL);
    return tg_hash_mix(hash, tg_box_finding(f->diagram, box) != NULL);
}

static void hash_box(folder *f, const tg_box *box)
{
    uint64_t hash = tg_hash_mix(UINT64_MAX, box->kind);
    for (size_t i = 0; i < box->value_count; i++)
        hash = hash_type(hash, &box->values[i]->type);
    uint64_t counters = 0;
    for (size_t i = 0; box->node && i < box->node->arg_count; i++) {
        const tg_arg *arg = &box->node->args[i];
        if (is_counter(box->node, arg)) {
            counters = hash_arg(counters, arg);
            hash = tg_hash_mix(hash, i);
        } else if (!is_position(box->node, arg)) {
            hash = hash_arg(hash, arg);
        }
    }
    hash = tg_hash_text(hash, box->node ? box->node->op->name : "");
    hash = tg_hash_text(hash, box->scope ? box->scope->class_name : "");
    hash = hash_condition(f, box, hash);
    for (size_t i = 0; i < box->children.count; i++)
        hash = tg_hash_mix(hash, f->hashes[box->children.items[i]->begin]);
    f->step_hashes[box->begin] = hash;
    f->hashes[box->begin] = tg_hash_mix(hash, counters);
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

static bool are_near(double a, double b, double factor)
{
    return a == b || (a <= factor * b && b <= factor * a);
}

static bool are_measured_alike(const tg_totals *a, const tg_totals *b, double factor)
{
    double time = (double)a->nanoseconds, other_time = (double)b->nanoseconds;
    return are_near(a->peak, b->peak, factor) &&
           are_near(a->gradient_norm, b->gradient_norm, factor) &&
           (fabs(time - other_time) < NOISE || are_near(time, other_time, factor));
}

static bool is_same_weight(const tg_box *a, const tg_box *b)
{
    return a->values[0]->origin == TG_ORIGIN_PARAMETER && a->values[0] == b->values[0];
}

/* Whether the next repeat is no outlier, and reuses parameters just as the second did. */
static bool behaves_alike(const folder *f, const run *r)
{
    for (size_t at = r->begin; at < r->begin + r->stride; at++) {
        const tg_box *first = f->boxes.items[at], *second = f->boxes.items[at + r->stride];
        const tg_box *last = f->boxes.items[at + (r->repeats - 1) * r->stride];
        const tg_box *next = f->boxes.items[at + r->repeats * r->stride];
        if (first->kind == TG_BOX_WEIGHT &&
            is_same_weight(first, second) != is_same_weight(last, next))
            return false;
        /* A single number, such as a mean or a bias's gradient, may be near 0 by chance. */
        bool is_telling = first->kind == TG_BOX_GROUP ||
                          first->parent == f->boxes.items[r->begin]->parent ||
                          (first->node && first->totals->bytes >= TELLING_BYTES);
        if (is_telling && (!are_measured_alike(last->totals, next->totals, LARGEST_STEP) ||
                           !are_measured_alike(first->totals, next->totals, LARGEST_DRIFT)))
            return false;
    }
    return true;
}

static bool share_a_line(const tg_node *a, const tg_node *b)
{
    return a->site.location.line > 0 && a->site.location.line == b->site.location.line;
}

/* Whether each counter stays as it is, or belongs to one line and goes up or down by equal steps.
 */
static bool counts_evenly(const tg_node *first, const tg_node *second, const tg_node *next,
                          size_t repeat)
{
    for (size_t i = 0; i < first->arg_count; i++) {
        if (!is_counter(first, &first->args[i]))
            continue;
        uint64_t start = (uint64_t)first->args[i].number->hint.i;
        uint64_t step = (uint64_t)second->args[i].number->hint.i - start;
        if ((uint64_t)next->args[i].number->hint.i != start + repeat * step ||
            (step != 0 && !share_a_line(first, next)))
            return false;
    }
    return true;
}

static bool has_next_repeat(const folder *f, tg_box *const *siblings, size_t count, const run *r)
{
    if ((r->repeats + 1) * r->length > count)
        return false;
    for (size_t i = 0; i < r->length; i++) {
        const tg_box *first = siblings[i], *next = siblings[r->repeats * r->length + i];
        if (first->operator_count == 0 ||
            f->step_hashes[first->begin] != f->step_hashes[next->begin] ||
            first->end - first->begin != next->end - next->begin)
            return false;
        if (first->node &&
            !counts_evenly(first->node, siblings[r->length + i]->node, next->node, r->repeats))
            return false;
    }
    return is_wired_alike(f, r) && behaves_alike(f, r);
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

static void hide_repeats(folder *f, const run *r, const tg_box *group)
{
    for (size_t offset = r->stride; offset < r->repeats * r->stride; offset++) {
        tg_box *box = f->boxes.items[r->begin + offset];
        box->original = f->boxes.items[r->begin + offset % r->stride];
        box->original->last_repeat = box;
        box->hidden_by = group;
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

/* Whether the repeats are mostly loose operators, and come from the same lines. */
static bool is_unrolled_loop(tg_box *const *siblings, const run *r)
{
    size_t alike = 0;
    for (size_t i = 0; i < r->length; i++) {
        const tg_node *node = siblings[i]->node, *next = siblings[r->length + i]->node;
        alike += node && next && share_a_line(node, next);
    }
    return 2 * alike > r->length;
}

/* After its modules, if it has any. */
static const char *run_name(tg_arena *arena, tg_box *const *siblings, const run *r)
{
    size_t first = 0, count = r->length * r->repeats, last = count - 1;
    while (first < r->length && !siblings[first]->scope)
        first++;
    if (is_unrolled_loop(siblings, r))
        return "unrolled loop";
    if (first == r->length)
        return tg_range_name(arena, siblings[0], siblings[last]);
    while (!siblings[last]->scope)
        last--;
    return tg_range_name(arena, siblings[first], siblings[last]);
}

static tg_box *fold_run(folder *f, tg_box *const *siblings, const run *r)
{
    const char *name = run_name(f->diagram->arena, siblings, r);
    tg_box *group = tg_wrap_boxes(f->diagram, siblings, r->length, name);
    hide_repeats(f, r, group);
    group->totals = tg_totals_of(f->diagram->arena, siblings, r->length * r->repeats);
    group->repeats = r->repeats;
    group->stride = r->stride;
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

tg_box *tg_shown_box(tg_box *box)
{
    while (box->original)
        box = box->original;
    return box;
}

tg_boxes tg_fold_repeats(tg_diagram *diagram)
{
    folder f = {diagram, tg_diagram_list(diagram)};
    f.hashes = TG_ARRAY(diagram->arena, uint64_t, f.boxes.count);
    f.step_hashes = TG_ARRAY(diagram->arena, uint64_t, f.boxes.count);
    f.uses = TG_ARRAY(diagram->arena, size_t, diagram->value_count);
    for (size_t i = 0; i < f.boxes.count; i++) {
        const tg_box *box = f.boxes.items[i];
        if (box->kind == TG_BOX_WEIGHT && !box->is_backward && !box->is_update)
            f.uses[box->values[0]->id] += box->values[0]->origin == TG_ORIGIN_PARAMETER;
    }
    for (size_t i = f.boxes.count; i-- > 0;)
        hash_box(&f, f.boxes.items[i]);
    fold_in(&f, diagram->root);
    for (size_t i = 0; i < f.boxes.count; i++) {
        tg_box *box = f.boxes.items[i];
        for (size_t k = 0; k < box->wires.count; k++)
            box->wires.items[k].from = tg_shown_box(box->wires.items[k].from);
    }
    return f.boxes;
}
