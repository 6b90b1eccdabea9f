/* The table that gives equal expressions one address. */
#include <math.h>
#include <string.h>

#include "ir/sym/internal.h"

enum { FIRST_CAPACITY = 256 };

/* Tags in the map of names. */
enum { SYMBOL_OF_NAME, LAST_SUFFIX };

typedef struct slot {
    uint64_t hash;
    tg_sym sym;
} slot;

struct tg_sym_table {
    slot *slots;
    size_t used, capacity;
    TG_VEC(tg_sym) all; /* by id */
    tg_map names;
    tg_map memo;
};

static struct tg_sym_table *table_of(tg_context *ctx)
{
    if (!ctx->syms) {
        struct tg_sym_table *table = TG_NEW(ctx->arena, struct tg_sym_table);
        table->slots = TG_ARRAY(ctx->arena, slot, FIRST_CAPACITY);
        table->capacity = FIRST_CAPACITY;
        ctx->syms = table;
    }
    return ctx->syms;
}

tg_map *tg_sym_memo(tg_context *ctx)
{
    return &table_of(ctx)->memo;
}

static uint64_t hash_of(tg_sym sym)
{
    uint64_t hash = (uint64_t)sym->op * 4 + sym->kind;
    if (sym->op == TG_SYM_CONSTANT)
        return tg_hash_mix(hash, (uint64_t)sym->hint.i);
    for (size_t i = 0; i < sym->count; i++)
        hash = tg_hash_mix(hash, sym->operands[i]->id);
    return hash;
}

/* Floats are compared by their bits, which tells 0.0 from -0.0. */
static bool same_node(tg_sym a, tg_sym b)
{
    if (a->op != b->op || a->kind != b->kind || a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (a->operands[i] != b->operands[i])
            return false;
    return a->op != TG_SYM_CONSTANT || a->hint.i == b->hint.i;
}

static slot *find_slot(const struct tg_sym_table *table, uint64_t hash, tg_sym sym)
{
    size_t mask = table->capacity - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        slot *at = &table->slots[i];
        if (!at->sym || (at->hash == hash && same_node(at->sym, sym)))
            return at;
    }
}

static void grow(tg_context *ctx, struct tg_sym_table *table)
{
    const slot *old = table->slots;
    size_t old_capacity = table->capacity;
    table->slots = TG_ARRAY(ctx->arena, slot, 2 * old_capacity);
    table->capacity = 2 * old_capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].sym)
            *find_slot(table, old[i].hash, old[i].sym) = old[i];
}

static tg_sym keep(tg_context *ctx, tg_sym draft)
{
    struct tg_expr *sym = TG_COPY(ctx->arena, struct tg_expr, draft, 1);
    if (draft->count > 0)
        sym->operands = TG_COPY(ctx->arena, tg_sym, draft->operands, draft->count);
    struct tg_sym_table *table = table_of(ctx);
    sym->id = (uint32_t)table->all.count;
    TG_PUSH(ctx->arena, &table->all, sym);
    return sym;
}

static tg_sym insert(tg_context *ctx, uint64_t hash, tg_sym draft)
{
    struct tg_sym_table *table = table_of(ctx);
    if (2 * table->used >= table->capacity)
        grow(ctx, table);
    tg_sym sym = keep(ctx, draft);
    *find_slot(table, hash, sym) = (slot){hash, sym};
    table->used++;
    return sym;
}

tg_sym tg_sym_constant(tg_context *ctx, tg_number number)
{
    if (number.kind == TG_NUMBER_BOOL)
        number.i = number.i != 0;
    else if (number.kind == TG_NUMBER_FLOAT && isnan(number.f))
        number.f = NAN;
    struct tg_expr draft = {
        .op = TG_SYM_CONSTANT, .kind = number.kind, .has_hint = true, .hint = number};
    uint64_t hash = hash_of(&draft);
    tg_sym found = find_slot(table_of(ctx), hash, &draft)->sym;
    if (found)
        return found;
    draft.range = tg_range_of_node(&draft, (tg_bounds){0});
    return insert(ctx, hash, &draft);
}

tg_sym tg_sym_int(tg_context *ctx, int64_t value)
{
    return tg_sym_constant(ctx, (tg_number){.kind = TG_NUMBER_INT, .i = value});
}

tg_sym tg_sym_float(tg_context *ctx, double value)
{
    return tg_sym_constant(ctx, (tg_number){.kind = TG_NUMBER_FLOAT, .f = value});
}

tg_sym tg_sym_bool(tg_context *ctx, bool value)
{
    return tg_sym_constant(ctx, (tg_number){.kind = TG_NUMBER_BOOL, .i = value});
}

tg_sym tg_sym_find(tg_context *ctx, const char *name)
{
    const tg_map_entry *entry =
        tg_map_find(&table_of(ctx)->names, tg_intern(ctx, name), SYMBOL_OF_NAME);
    return entry ? entry->constant : NULL;
}

static const char *unused_name(tg_context *ctx, const char *wanted)
{
    wanted = tg_intern(ctx, wanted);
    const char *name = wanted;
    while (tg_sym_find(ctx, name)) {
        size_t taken = tg_map_insert(ctx->arena, &ctx->syms->names, wanted, LAST_SUFFIX)->number++;
        name = tg_intern(ctx, tg_format(ctx->arena, "%s_%zu", wanted, taken + 2));
    }
    return name;
}

tg_sym tg_sym_symbol(tg_context *ctx, const char *name, tg_number_kind kind, unsigned source,
                     tg_range range, const tg_number *hint)
{
    struct tg_expr draft = {.op = TG_SYM_SYMBOL,
                            .kind = kind,
                            .sources = source,
                            .has_hint = hint != NULL,
                            .range = kind == TG_NUMBER_BOOL ? (tg_range){0, 1} : TG_UNBOUNDED,
                            .name = unused_name(ctx, name)};
    if (kind == TG_NUMBER_INT)
        draft.range = range;
    if (hint)
        draft.hint = *hint;
    tg_sym symbol = keep(ctx, &draft);
    tg_map_insert(ctx->arena, &ctx->syms->names, symbol->name, SYMBOL_OF_NAME)->constant = symbol;
    return symbol;
}

static tg_number_kind result_kind(tg_sym_op op, tg_sym last_operand)
{
    if (tg_sym_op_compares(op))
        return TG_NUMBER_BOOL;
    if (tg_sym_op_rounds(op))
        return TG_NUMBER_INT;
    return op == TG_SYM_TO_FLOAT ? TG_NUMBER_FLOAT : last_operand->kind;
}

static bool hint_of(void *state, tg_sym operand, tg_number *out)
{
    (void)state;
    *out = operand->hint;
    return operand->has_hint;
}

const tg_sym *tg_sym_all(tg_context *ctx, size_t *count)
{
    *count = table_of(ctx)->all.count;
    return table_of(ctx)->all.items;
}

void tg_sym_swap_hints(tg_context *ctx, tg_hint *hints, size_t count)
{
    const struct tg_sym_table *table = table_of(ctx);
    size_t first = table->all.count;
    for (size_t i = 0; i < count; i++) {
        struct tg_expr *symbol = (struct tg_expr *)hints[i].symbol;
        tg_number before = symbol->hint;
        symbol->hint = hints[i].value;
        hints[i].value = before;
        first = symbol->id < first ? symbol->id : first;
    }
    /* Operands are older than what is made of them. */
    for (size_t id = first; id < table->all.count; id++) {
        struct tg_expr *sym = (struct tg_expr *)table->all.items[id];
        if (sym->count > 0)
            sym->has_hint = tg_sym_apply(sym, hint_of, NULL, &sym->hint);
    }
}

tg_sym tg_sym_node(tg_context *ctx, tg_sym_op op, const tg_sym *operands, size_t count)
{
    struct tg_expr draft = {.op = op,
                            .kind = result_kind(op, operands[count - 1]),
                            .count = count,
                            .operands = operands};
    uint64_t hash = hash_of(&draft);
    tg_sym found = find_slot(table_of(ctx), hash, &draft)->sym;
    if (found)
        return found;

    draft.range = tg_range_of_node(&draft, (tg_bounds){0});
    if (tg_range_is_point(draft.range))
        return tg_sym_constant(ctx, (tg_number){.kind = draft.kind, .i = draft.range.low});
    for (size_t i = 0; i < count; i++) {
        draft.sources |= operands[i]->sources;
        if (operands[i]->depth >= draft.depth)
            draft.depth = operands[i]->depth + 1;
    }
    if (draft.depth > TG_SYM_MAX_DEPTH)
        tg_fail(ctx, TG_LIMIT,
                "a number is computed from dynamic sizes or tensor values by a chain of more than "
                "%d operations; compute it with tensors, or make the sizes fixed",
                TG_SYM_MAX_DEPTH);
    draft.has_hint = tg_sym_apply(&draft, hint_of, NULL, &draft.hint);
    return insert(ctx, hash, &draft);
}

tg_sym tg_sym_pair(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b)
{
    return tg_sym_node(ctx, op, (tg_sym[]){a, b}, 2);
}

/* Constants come last, as in `min(length, 512)`. */
static int rank_of(tg_sym sym)
{
    return sym->op == TG_SYM_CONSTANT ? TG_SYM_WHERE + 1 : (int)sym->op;
}

int tg_sym_order(tg_sym a, tg_sym b)
{
    while (a != b) {
        if (a->op != b->op)
            return rank_of(a) - rank_of(b);
        if (a->kind != b->kind)
            return (int)a->kind - (int)b->kind;
        if (a->op == TG_SYM_SYMBOL)
            return strcmp(a->name, b->name);
        if (a->op == TG_SYM_CONSTANT)
            return a->hint.i < b->hint.i ? -1 : 1;
        if (a->count != b->count)
            return a->count < b->count ? -1 : 1;
        size_t i = 0;
        while (a->operands[i] == b->operands[i])
            i++;
        a = a->operands[i];
        b = b->operands[i];
    }
    return 0;
}

void tg_sym_sort(tg_sym *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        tg_sym item = items[i];
        size_t at = i;
        for (; at > 0 && tg_sym_order(item, items[at - 1]) < 0; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}
