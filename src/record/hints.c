/* Looks for values of symbols near the example's with which a side would be taken. */
#include "record/blocks.h"

enum { MOST_SYMBOLS = 8, FARTHEST = 4096 };

typedef struct search {
    tg_recorder *recorder;
    tg_arena *arena;
    tg_sym_list conditions; /* the premise, then all else that holds here */
    tg_sym_list symbols;    /* the premise's first */
    size_t free_count;      /* how many those are */
    tg_sym_list constants;  /* in the premise */
    tg_map seen;
    tg_hint *hints;
} search;

static void gather(search *s, tg_sym sym, bool with_constants)
{
    if (tg_map_insert(s->arena, &s->seen, sym, 0)->number++ > 0)
        return;
    if (sym->op == TG_SYM_SYMBOL)
        TG_PUSH(s->arena, &s->symbols, sym);
    if (with_constants && tg_sym_is_constant(sym))
        TG_PUSH(s->arena, &s->constants, sym);
    for (size_t i = 0; i < sym->count; i++)
        gather(s, sym->operands[i], with_constants);
}

static void add_condition(search *s, tg_sym condition)
{
    if (!condition || !condition->has_hint || !condition->hint.i)
        return;
    TG_PUSH(s->arena, &s->conditions, condition);
    gather(s, condition, false);
}

static void add_guards(search *s, const tg_region *region)
{
    for (size_t i = 0; i < region->nodes.count; i++)
        add_condition(s, tg_node_condition(region->nodes.items[i]));
}

static bool holds(const search *s, size_t symbol_count, size_t condition_count)
{
    tg_arena *arena = tg_arena_new(s->recorder->ctx);
    tg_env env = {.arena = arena};
    for (size_t i = 0; i < symbol_count; i++)
        tg_env_bind(&env, s->symbols.items[i],
                    i < s->free_count ? s->hints[i].value : s->symbols.items[i]->hint);
    bool all = true;
    for (size_t i = 0; i < condition_count && all; i++) {
        tg_number truth;
        all = tg_env_eval(&env, s->conditions.items[i], &truth) && truth.i;
    }
    tg_arena_free(arena);
    return all;
}

/* Tries `value` for symbol number `chosen`; or, past the last, adds it to all of them. */
static bool fits(search *s, size_t chosen, double value)
{
    for (size_t i = 0; i < s->free_count; i++) {
        tg_sym symbol = s->symbols.items[i];
        s->hints[i] = (tg_hint){symbol, symbol->hint};
        if (i != chosen && chosen < s->free_count)
            continue;
        double wanted = i == chosen ? value : tg_number_as_double(symbol->hint) + value;
        if (symbol->kind == TG_NUMBER_FLOAT)
            s->hints[i].value.f = wanted;
        else if (wanted >= (double)symbol->range.low && wanted <= (double)symbol->range.high &&
                 wanted > -1e15 && wanted < 1e15)
            s->hints[i].value.i = (int64_t)wanted;
        else
            return false;
    }
    return holds(s, s->free_count, 1) && holds(s, s->symbols.count, s->conditions.count);
}

static bool fits_at_distance(search *s, double distance)
{
    for (size_t i = 0; i <= s->free_count; i++) {
        double start = i < s->free_count ? tg_number_as_double(s->symbols.items[i]->hint) : 0;
        if (fits(s, i, start + distance) || fits(s, i, start - distance))
            return true;
    }
    return false;
}

/* A symbol that is no size may go far, since no tensor is made of it. */
static bool fits_a_constant(search *s)
{
    for (size_t i = 0; i < s->free_count; i++) {
        tg_sym symbol = s->symbols.items[i];
        bool may_be_size = symbol->kind == TG_NUMBER_INT && symbol->range.low >= 0;
        for (size_t c = 0; c < s->constants.count && !may_be_size; c++)
            for (int offset = -1; offset <= 1; offset++)
                if (fits(s, i, tg_number_as_double(s->constants.items[c]->hint) + offset))
                    return true;
    }
    return false;
}

size_t tg_find_hints(tg_recorder *recorder, tg_sym premise, tg_hint **out)
{
    search s = {recorder, tg_scratch(recorder->ctx)};
    TG_PUSH(s.arena, &s.conditions, premise);
    gather(&s, premise, true);
    s.free_count = s.symbols.count;
    if (s.free_count == 0 || s.free_count > MOST_SYMBOLS)
        return 0;
    add_guards(&s, &recorder->graph->body);
    for (const tg_block *block = recorder->block; block; block = block->parent) {
        add_condition(&s, block->premise);
        add_guards(&s, block->region);
    }
    *out = s.hints = TG_ARRAY(recorder->arena, tg_hint, s.free_count);
    bool is_found = fits_at_distance(&s, 1) || fits_a_constant(&s);
    for (int distance = 2; distance <= FARTHEST && !is_found; distance++)
        is_found = fits_at_distance(&s, distance);
    return is_found ? s.free_count : 0;
}
