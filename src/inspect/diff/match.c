/* Pairs the items of two graphs, on the strongest evidence first.
 *
 * Hashes give the first pairs. From a pair the matching spreads to its operands, and only that way:
 * operands have an order, but the users of a value have none. */
#include "inspect/diff/outline.h"

enum { LONGEST_DETOUR = 8 /* nodes on either side that a bridge may span */ };

typedef enum evidence { SAME_LABEL, SAME_OPERATOR, SAME_POSITION, EVIDENCE_COUNT } evidence;

typedef struct matcher {
    tg_outline *sides[2];
    tg_arena *arena;
    TG_VEC(tg_item *) pairs;       /* the first side's item of each */
    size_t spread[EVIDENCE_COUNT]; /* how many pairs each kind of evidence has been tried on */
} matcher;

static void pair(matcher *self, tg_item *a, tg_item *b)
{
    TG_PUSH(self->arena, &self->pairs, a);
    a->partner = b;
    b->partner = a;
    a->pair = b->pair = self->pairs.count;
}

/* The graph's own inputs and outputs are paired before all else, or not at all. */
static bool is_free(const tg_item *item)
{
    return item && !item->partner && (item->part.node || item->is_region_input);
}

/* Spreading. */

static tg_item *first_operand(const tg_item *item)
{
    return item->operands.count > 0 ? item->operands.items[0].from : NULL;
}

static size_t free_ancestors(tg_item *item, tg_item **chain)
{
    size_t count = 0;
    for (; count < LONGEST_DETOUR && is_free(item); item = first_operand(item))
        chain[count++] = item;
    return count;
}

/* Looks past a few added, removed or replaced nodes for the nearest two that are alike. */
static void bridge(matcher *self, tg_item *a, tg_item *b)
{
    tg_item *left[LONGEST_DETOUR];
    tg_item *right[LONGEST_DETOUR];
    size_t left_count = free_ancestors(a, left);
    size_t right_count = free_ancestors(b, right);
    for (size_t distance = 0; distance < left_count + right_count; distance++) {
        for (size_t i = 0; i <= distance && i < left_count; i++) {
            if (distance - i < right_count && left[i]->op == right[distance - i]->op) {
                pair(self, left[i], right[distance - i]);
                return;
            }
        }
    }
}

static bool is_replacement(const tg_item *a, const tg_item *b)
{
    const tg_item *source = first_operand(a);
    return a->part.node && b->part.node && a->place == b->place &&
           (a->module == b->module || (source && source->partner == first_operand(b)));
}

static void spread_from(matcher *self, const tg_item *item, evidence needed)
{
    const tg_item *other = item->partner;
    for (size_t i = 0; i < item->operands.count && i < other->operands.count; i++) {
        tg_item *a = item->operands.items[i].from;
        tg_item *b = other->operands.items[i].from;
        if (!is_free(a) || !is_free(b))
            continue;
        if (needed == SAME_OPERATOR)
            bridge(self, a, b);
        else if (needed == SAME_LABEL ? a->label == b->label : is_replacement(a, b))
            pair(self, a, b);
    }
}

/* Weaker evidence is tried on one pair at a time, and only when the stronger has run out. */
static void spread(matcher *self, evidence weakest)
{
    for (evidence needed = SAME_LABEL; needed <= weakest;) {
        if (self->spread[needed] == self->pairs.count) {
            needed++;
            continue;
        }
        spread_from(self, self->pairs.items[self->spread[needed]++], needed);
        needed = SAME_LABEL;
    }
}

/* Pairing by a key. An item whose key is 0 takes no part. */

typedef uint64_t key_function(const tg_item *item);

typedef struct bucket {
    size_t counts[2];
    tg_item *first; /* of the second side's; the others follow by `next_alike` */
} bucket;

static bucket *bucket_for(matcher *self, tg_map *buckets, uint64_t key)
{
    tg_map_entry *entry = tg_map_insert(self->arena, buckets, self, (uintptr_t)key);
    if (!entry->pointer)
        entry->pointer = TG_NEW(self->arena, bucket);
    return entry->pointer;
}

/* Pairs items with equal keys in their order; with `must_be_alone`, only where there is no choice.
 */
static void pair_by(matcher *self, key_function *key_of, bool must_be_alone)
{
    tg_map buckets = {0};
    for (int side = 0; side < 2; side++) {
        for (size_t i = self->sides[side]->items.count; i-- > 0;) {
            tg_item *item = self->sides[side]->items.items[i];
            uint64_t key = item->partner ? 0 : key_of(item);
            if (key == 0)
                continue;
            bucket *alike = bucket_for(self, &buckets, key);
            alike->counts[side]++;
            item->next_alike = alike->first;
            alike->first = side == 1 ? item : NULL;
        }
    }
    for (size_t i = 0; i < self->sides[0]->items.count; i++) {
        tg_item *item = self->sides[0]->items.items[i];
        uint64_t key = item->partner ? 0 : key_of(item);
        bucket *alike = key ? bucket_for(self, &buckets, key) : NULL;
        if (!alike || !alike->first ||
            (must_be_alone && (alike->counts[0] > 1 || alike->counts[1] > 1)))
            continue;
        pair(self, item, alike->first);
        alike->first = alike->first->next_alike;
    }
}

static uint64_t port_kind(const tg_item *item)
{
    return item->part.node || item->is_region_input ? 0 : item->op;
}

static uint64_t port_name(const tg_item *item)
{
    if (!port_kind(item))
        return 0;
    const char *name = item->part.input ? item->part.input->name : item->part.output->name;
    return tg_hash_text(item->op, name);
}

static uint64_t history(const tg_item *item)
{
    return is_free(item) ? item->history : 0;
}

static uint64_t history_in_module(const tg_item *item)
{
    return is_free(item) ? tg_hash_mix(item->history, item->module) : 0;
}

static uint64_t neighbourhood(const tg_item *item)
{
    uint64_t hash = tg_hash_mix(item->label, item->module);
    for (size_t i = 0; i < item->operands.count; i++) {
        const tg_item *operand = item->operands.items[i].from;
        hash = tg_hash_mix(tg_hash_mix(hash, operand->op), operand->module);
    }
    return is_free(item) ? hash : 0;
}

static uint64_t operator_in_module(const tg_item *item)
{
    return is_free(item) && item->module ? tg_hash_mix(item->op, item->module) : 0;
}

/* Nothing spreads to a guard or to the end of dead code. */
static uint64_t dead_end_label(const tg_item *item)
{
    return is_free(item) && !item->is_used ? tg_hash_mix(item->label, item->module) : 0;
}

static uint64_t dead_end_operator(const tg_item *item)
{
    return is_free(item) && !item->is_used ? item->op : 0;
}

void tg_outline_match(tg_outline *before, tg_outline *after)
{
    static const struct {
        key_function *key;
        bool must_be_alone;
        evidence then_spread;
    } rounds[] = {
        {history_in_module, true, SAME_LABEL},    {history, true, SAME_LABEL},
        {neighbourhood, true, SAME_OPERATOR},     {history_in_module, false, SAME_OPERATOR},
        {dead_end_label, false, SAME_OPERATOR},   {dead_end_operator, false, SAME_OPERATOR},
        {operator_in_module, true, SAME_POSITION}};
    matcher self = {{before, after}, before->arena};
    pair_by(&self, port_name, false);
    pair_by(&self, port_kind, false);
    tg_outline_label(before);
    tg_outline_label(after);
    for (size_t i = 0; i < TG_COUNT(rounds); i++) {
        pair_by(&self, rounds[i].key, rounds[i].must_be_alone);
        spread(&self, rounds[i].then_spread);
    }
    tg_outline_label(before);
    tg_outline_label(after);
}
