#include "inspect/diff.h"

#include "inspect/diff/outline.h"

typedef enum side { BEFORE, AFTER } side;

typedef struct report {
    tg_arena *arena;
    tg_map by_module; /* to the position in `groups`, counted from 1 */
    TG_VEC(tg_changes) groups;
    tg_map partners;
    tg_map first_uses; /* by parameter, with its `side` as the tag */
} report;

/* Where a parameter was first used, and what the other graph has in its place there. */
typedef struct first_use {
    const tg_node *node;
    const tg_value *counterpart;
} first_use;

static void add_change(report *self, tg_change change, const tg_item *before, const tg_item *after)
{
    const tg_item *item = after ? after : before;
    if (item->is_region_input)
        return; /* the node that owns the region has changed with it */
    const tg_scope *scope = item->part.node ? item->part.node->site.scope : NULL;
    tg_map_entry *position = tg_map_insert(self->arena, &self->by_module, self, item->module);
    if (position->number == 0) {
        TG_PUSH(self->arena, &self->groups, (tg_changes){0});
        position->number = self->groups.count;
    }
    change.module = scope ? scope->path : "";
    change.before = before ? before->part : (tg_graph_part){0};
    change.after = after ? after->part : (tg_graph_part){0};
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a position is that of a group */
    TG_PUSH(self->arena, &self->groups.items[position->number - 1], change);
}

static bool is_listed_itself(const tg_item *operand)
{
    return !operand->partner && !operand->is_region_input;
}

static const tg_value *value_at(const tg_item *item, size_t slot)
{
    const tg_node *node = item ? item->part.node : NULL;
    if (node)
        return slot < node->result_count ? node->results[slot] : NULL;
    return item ? item->part.input : NULL;
}

/* An operand that was added or removed explains the new edge by itself. */
static bool is_rewired(const tg_item *before, const tg_item *after, tg_change *rewiring)
{
    if (before->operands.count != after->operands.count)
        return true;
    for (size_t i = 0; i < before->operands.count; i++) {
        tg_edge old = before->operands.items[i];
        tg_edge new = after->operands.items[i];
        if (is_listed_itself(old.from) || is_listed_itself(new.from) ||
            (old.from->partner == new.from && old.slot == new.slot))
            continue;
        rewiring->old_operand.value = value_at(old.from, old.slot);
        rewiring->new_operand.value = value_at(new.from, new.slot);
        rewiring->old_operand_now = value_at(old.from->partner, old.slot);
        return true;
    }
    return false;
}

/* The node that first used `own`, if its partner had something else than `other` for it. */
static const tg_node *contradicting_user(report *self, side of, const tg_item *user,
                                         const tg_value *own, const tg_value *other)
{
    tg_map_entry *entry = tg_map_insert(self->arena, &self->first_uses, own, of);
    if (!entry->constant)
        entry->constant =
            TG_COPY(self->arena, first_use, (&(first_use){user->part.node, other}), 1);
    const first_use *use = entry->constant;
    return use->counterpart == other ? NULL : use->node;
}

/* Parameters must correspond one to one, or else a layer used twice would equal two layers. */
static bool shares_otherwise(report *self, const tg_item *before, const tg_item *after,
                             tg_change *rewiring)
{
    bool differs = false;
    for (size_t i = 0; i < before->weights.count && i < after->weights.count; i++) {
        const tg_value *old = before->weights.items[i], *new = after->weights.items[i];
        if (!after->part.node || old->origin != TG_ORIGIN_PARAMETER ||
            new->origin != TG_ORIGIN_PARAMETER)
            continue;
        const tg_node *old_user = contradicting_user(self, BEFORE, before, old, new);
        const tg_node *new_user = contradicting_user(self, AFTER, after, new, old);
        if (differs || (!old_user && !new_user))
            continue;
        differs = true;
        rewiring->old_operand = (tg_operand){old, old_user};
        rewiring->new_operand = (tg_operand){new, new_user};
    }
    return differs;
}

static void note_pair(report *self, const void *a, const void *b)
{
    tg_map_put(self->arena, &self->partners, a, b);
    tg_map_put(self->arena, &self->partners, b, a);
}

static void note_partners(report *self, tg_graph_part a, tg_graph_part b)
{
    if (a.input && b.input)
        note_pair(self, a.input, b.input);
    if (a.output && b.output)
        note_pair(self, a.output, b.output);
    if (!a.node || !b.node)
        return;
    note_pair(self, a.node, b.node);
    for (size_t i = 0; i < a.node->result_count && i < b.node->result_count; i++)
        note_pair(self, a.node->results[i], b.node->results[i]);
}

/* Lists the removed items from `*next` up to `end`. */
static void add_removed(report *self, const tg_outline *before, size_t *next, size_t end)
{
    for (; *next < end; ++*next) {
        if (!before->items.items[*next]->partner)
            add_change(self, (tg_change){TG_REMOVED}, before->items.items[*next], NULL);
    }
}

tg_comparison tg_compare(const tg_graph *before, const tg_graph *after, tg_arena *arena)
{
    tg_outline old = tg_outline_of(before, arena);
    tg_outline new = tg_outline_of(after, arena);
    tg_outline_match(&old, &new);

    report self = {arena};
    size_t next_old = 0;
    for (size_t i = 0; i < new.items.count; i++) {
        const tg_item *item = new.items.items[i];
        const tg_item *partner = item->partner;
        if (!partner) {
            add_change(&self, (tg_change){TG_ADDED}, NULL, item);
            continue;
        }
        add_removed(&self, &old, &next_old, partner->index);
        note_partners(&self, partner->part, item->part);
        tg_change rewiring = {TG_REWIRED};
        bool is_reshared = shares_otherwise(&self, partner, item, &rewiring);
        if (partner->label != item->label)
            add_change(&self, (tg_change){TG_CHANGED}, partner, item);
        else if (is_reshared || is_rewired(partner, item, &rewiring))
            add_change(&self, rewiring, partner, item);
    }
    add_removed(&self, &old, &next_old, old.items.count);

    tg_changes changes = {0};
    for (size_t i = 0; i < self.groups.count; i++) {
        for (size_t k = 0; k < self.groups.items[i].count; k++)
            TG_PUSH(arena, &changes, self.groups.items[i].items[k]);
    }
    return (tg_comparison){before, after, changes, self.partners};
}
