#include "inspect/diff.h"

#include "inspect/diff/outline.h"

typedef struct report {
    tg_arena *arena;
    tg_map by_module; /* to the position in `groups`, counted from 1 */
    TG_VEC(tg_changes) groups;
} report;

static void add_change(report *self, tg_change_kind kind, const tg_item *before,
                       const tg_item *after)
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
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a position is that of a group */
    TG_PUSH(self->arena, &self->groups.items[position->number - 1],
            (tg_change){kind, scope ? scope->path : "", before ? before->part : (tg_part){0},
                        after ? after->part : (tg_part){0}});
}

static bool is_listed_itself(const tg_item *operand)
{
    return !operand->partner && !operand->is_region_input;
}

/* An operand that was added or removed explains the new edge by itself. */
static bool is_rewired(const tg_item *before, const tg_item *after)
{
    if (before->operands.count != after->operands.count)
        return true;
    for (size_t i = 0; i < before->operands.count; i++) {
        tg_edge old = before->operands.items[i];
        tg_edge new = after->operands.items[i];
        if (!is_listed_itself(old.from) && !is_listed_itself(new.from) &&
            (old.from->partner != new.from || old.slot != new.slot))
            return true;
    }
    return false;
}

/* Lists the removed items from `*next` up to `end`. */
static void add_removed(report *self, const tg_outline *before, size_t *next, size_t end)
{
    for (; *next < end; ++*next) {
        if (!before->items.items[*next]->partner)
            add_change(self, TG_REMOVED, before->items.items[*next], NULL);
    }
}

tg_changes tg_diff(const tg_graph *before, const tg_graph *after, tg_arena *arena)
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
            add_change(&self, TG_ADDED, NULL, item);
            continue;
        }
        add_removed(&self, &old, &next_old, partner->index);
        if (partner->label != item->label)
            add_change(&self, TG_CHANGED, partner, item);
        else if (is_rewired(partner, item))
            add_change(&self, TG_REWIRED, partner, item);
    }
    add_removed(&self, &old, &next_old, old.items.count);

    tg_changes changes = {0};
    for (size_t i = 0; i < self.groups.count; i++) {
        for (size_t k = 0; k < self.groups.items[i].count; k++)
            TG_PUSH(arena, &changes, self.groups.items[i].items[k]);
    }
    return changes;
}
