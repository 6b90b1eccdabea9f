#include "view/arrange.h"

#include <string.h>

#include "base/paths.h"
#include "ir/control.h"
#include "passes/failure.h"
#include "view/totals.h"

enum {
    LARGE_MODEL = 40,     /* operators; a smaller model is shown as it was written */
    WRAPPER_PERCENT = 85, /* of a large model's operators */
    FULL_FIRST_VIEW = 10, /* boxes */
    LOOSE_RUN = 5,        /* operators */
    CROWD = 4,            /* outputs, or carried values */
    LONG_STACK = 25,      /* layers */
    STACK_COMPANY = 3     /* boxes */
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
    group->is_update = boxes[0]->is_update;
    group->first_operator = boxes[0]->first_operator;
    group->begin = boxes[0]->begin;
    group->end = boxes[count - 1]->end;
    group->totals = boxes[0]->totals ? tg_totals_of(diagram->arena, boxes, count) : NULL;
    for (size_t i = 0; i < count; i++) {
        TG_PUSH(diagram->arena, &group->children, boxes[i]);
        group->operator_count += boxes[i]->operator_count;
        boxes[i]->parent = group;
    }
    return group;
}

tg_box *tg_wrap_range(tg_diagram *diagram, tg_box *const *boxes, size_t count)
{
    size_t first = count, last = 0, in_modules = 0, total = 0;
    for (size_t i = 0; i < count; i++) {
        total += boxes[i]->operator_count;
        if (!boxes[i]->scope)
            continue;
        in_modules += boxes[i]->operator_count;
        first = first < i ? first : i;
        last = i;
    }
    if (2 * in_modules <= total) {
        first = 0;
        last = count - 1;
    }
    const char *name = tg_range_name(diagram->arena, boxes[first], boxes[last]);
    return tg_wrap_boxes(diagram, boxes, count, name);
}

void tg_walk_groups(tg_diagram *diagram, tg_box *group, tg_group_step *step, size_t limit)
{
    step(diagram, group, limit);
    for (size_t i = 0; i < group->children.count; i++)
        if (group->children.items[i]->kind == TG_BOX_GROUP)
            tg_walk_groups(diagram, group->children.items[i], step, limit);
}

/* Clutter. */

static size_t operators_in_modules(const tg_box *group)
{
    size_t count = 0;
    for (size_t i = 0; i < group->children.count; i++)
        if ((group->children.items[i]->scope || group->children.items[i]->owner) &&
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

/* An exception, a marker, or the end of a branch or of a pass. */
static bool stands_alone(const tg_box *box)
{
    return box->is_marker || tg_equal(box->node->op->space, TG_RAISED_SPACE) ||
           tg_node_is_control(box->node);
}

/* How many children, from number `at` on, are to be shown as one box. */
static size_t clutter_length(const tg_box *group, size_t at)
{
    tg_box *const *boxes = group->children.items + at;
    size_t left = group->children.count - at, count = 0;
    if (boxes[0]->kind == TG_BOX_OUTPUT) {
        while (count < left && in_one_structure(boxes[0], boxes[count]))
            count++;
        return count >= CROWD ? count : 1;
    }
    if (boxes[0]->kind == TG_BOX_PORT) {
        while (count < left && boxes[count]->kind == TG_BOX_PORT)
            count++;
        return count >= CROWD ? count : 1;
    }
    while (count < left && boxes[count]->kind == TG_BOX_OPERATOR && !stands_alone(boxes[count]))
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

/* The file that most of these operators' lines are in, by a majority vote; or NULL. */
static const char *main_file(tg_box *const *operators, size_t count)
{
    const char *file = NULL;
    size_t votes = 0;
    for (size_t i = 0; i < count; i++) {
        const char *own = operators[i]->node->site.location.file;
        file = votes == 0 ? own : file;
        votes = tg_equal(own, file) ? votes + 1 : votes - 1;
    }
    votes = 0;
    for (size_t i = 0; i < count; i++)
        votes += tg_equal(operators[i]->node->site.location.file, file);
    return 2 * votes > count ? file : NULL;
}

/* The file of the last operator in a group, which is mostly that of the group's own code. */
static const char *last_file(const tg_box *box)
{
    while (box->kind == TG_BOX_GROUP) {
        size_t at = box->children.count - 1;
        while (box->children.items[at]->operator_count == 0)
            at--;
        box = box->children.items[at];
    }
    return box->node->site.location.file;
}

typedef struct gatherer {
    tg_diagram *diagram;
    tg_box *group;
    const char *file;
    tg_map main_path; /* the loose operators that work on what the group's modules give */
    tg_boxes kept;
} gatherer;

/* Operators from a helper's file, such as masking_utils.py, are named after it. */
static void keep_operators(gatherer *g, tg_boxes run)
{
    tg_arena *arena = g->diagram->arena;
    if (run.count < LOOSE_RUN) {
        for (size_t i = 0; i < run.count; i++)
            TG_PUSH(arena, &g->kept, run.items[i]);
        return;
    }
    tg_box *box = tg_wrap_range(g->diagram, run.items, run.count);
    box->is_clutter = true;
    const char *file = main_file(run.items, run.count);
    if (file && !tg_equal(file, g->file)) {
        const char *base = tg_source_name(file);
        if (base[0] != '_' && base[0] != '<')
            box->name = tg_format(arena, "%.*s", (int)strcspn(base, "."), base);
    }
    TG_PUSH(arena, &g->kept, box);
}

static bool is_on_main_path(const gatherer *g, const tg_box *box)
{
    for (size_t i = 0; i < box->wires.count; i++) {
        const tg_box *from = box->wires.items[i].from;
        if (box->wires.items[i].is_size_only || !from->node || !tg_box_holds(g->group, from))
            continue;
        if (from->node->site.scope != box->node->site.scope || tg_map_get(&g->main_path, from))
            return true;
    }
    return false;
}

/* The sum of two embeddings is not hidden with the mask that happens to be built next. */
static void keep_run(gatherer *g, tg_box *const *operators, size_t count)
{
    tg_arena *arena = g->diagram->arena;
    tg_boxes aside = {0}, main = {0};
    for (size_t i = 0; i < count; i++) {
        bool is_main = is_on_main_path(g, operators[i]);
        if (is_main)
            tg_map_put(arena, &g->main_path, operators[i], operators[i]);
        TG_PUSH(arena, is_main ? &main : &aside, operators[i]);
    }
    keep_operators(g, aside);
    keep_operators(g, main);
}

/* Even beside a small model, clipping the gradients takes operators for each parameter. */
static size_t first_to_gather(const tg_box *group)
{
    if (is_large_and_modular(group))
        return 0;
    for (size_t i = 0; !group->is_backward && i < group->children.count; i++)
        if (group->children.items[i]->is_backward && group->children.items[i]->scope)
            return i;
    return group->children.count;
}

static void gather_in(tg_diagram *diagram, tg_box *group, size_t unused)
{
    (void)unused;
    size_t first = first_to_gather(group);
    if (first == group->children.count)
        return;
    gatherer g = {diagram, group, last_file(group)};
    tg_box **boxes = group->children.items;
    for (size_t at = 0, count; at < group->children.count; at += count) {
        count = at < first ? 1 : clutter_length(group, at);
        if (boxes[at]->kind == TG_BOX_OPERATOR) {
            keep_run(&g, boxes + at, count);
        } else if (boxes[at]->kind == TG_BOX_PORT && count > 1) {
            tg_box *carried = tg_wrap_boxes(diagram, boxes + at, count, "carried");
            TG_PUSH(diagram->arena, &g.kept, carried);
        } else {
            tg_box *box = count > 1 ? wrap_outputs(diagram, boxes + at, count) : boxes[at];
            TG_PUSH(diagram->arena, &g.kept, box);
        }
    }
    group->children.count = g.kept.count;
    for (size_t i = 0; i < g.kept.count; i++)
        boxes[i] = g.kept.items[i];
}

void tg_gather_clutter(tg_diagram *diagram)
{
    tg_diagram_list(diagram);
    tg_walk_groups(diagram, diagram->root, gather_in, 0);
}

/* Stacks. */

/* How many of these boxes, from the first on, are items of one list: layers.0, layers.1, ... */
static size_t stack_length(tg_box *const *boxes, size_t count)
{
    const char *dot = strrchr(boxes[0]->name, '.');
    size_t prefix = dot ? (size_t)(dot - boxes[0]->name) + 1 : 0, length = 0;
    while (length < count && boxes[length]->scope &&
           strncmp(boxes[length]->name, boxes[0]->name, prefix) == 0 &&
           tg_is_index(boxes[length]->name + prefix))
        length++;
    return length;
}

static void gather_stacks_in(tg_diagram *diagram, tg_box *group, size_t unused)
{
    (void)unused;
    tg_box **boxes = group->children.items;
    size_t working = 0, kept = 0;
    for (size_t i = 0; i < group->children.count; i++)
        working += boxes[i]->operator_count > 0;
    for (size_t at = 0; at < group->children.count;) {
        size_t count = stack_length(boxes + at, group->children.count - at);
        size_t end = at + (count > 0 ? count : 1);
        if (count >= LONG_STACK && working - count >= STACK_COMPANY)
            boxes[kept++] = tg_wrap_range(diagram, boxes + at, count);
        else
            while (at < end)
                boxes[kept++] = boxes[at++];
        at = end;
    }
    group->children.count = kept;
}

void tg_gather_stacks(tg_diagram *diagram)
{
    tg_walk_groups(diagram, diagram->root, gather_stacks_in, 0);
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
    if (!box->scope || box->is_backward || box->is_update || operators_in_modules(box) == 0)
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
