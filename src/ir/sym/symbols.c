/* Finds the symbols in an expression. */
#include "ir/sym.h"

void tg_sym_visit(tg_arena *arena, tg_map *seen, tg_sym sym,
                  void (*visit)(void *state, tg_sym symbol), void *state)
{
    if (tg_sym_is_constant(sym) || tg_map_find(seen, sym, 0))
        return;
    tg_map_put(arena, seen, sym, sym);
    if (sym->op == TG_SYM_SYMBOL)
        visit(state, sym);
    for (size_t i = 0; i < sym->count; i++)
        tg_sym_visit(arena, seen, sym->operands[i], visit, state);
}

typedef struct collector {
    tg_arena *arena;
    tg_sym_list symbols;
} collector;

static void collect(void *state, tg_sym symbol)
{
    collector *self = state;
    TG_PUSH(self->arena, &self->symbols, symbol);
}

tg_sym_list tg_sym_symbols(tg_arena *arena, tg_sym sym)
{
    collector self = {arena};
    tg_sym_visit(arena, &(tg_map){0}, sym, collect, &self);
    return self.symbols;
}

bool tg_sym_mentions(tg_arena *arena, tg_sym sym, tg_sym symbol)
{
    tg_sym_list symbols = tg_sym_symbols(arena, sym);
    for (size_t i = 0; i < symbols.count; i++)
        if (symbols.items[i] == symbol)
            return true;
    return false;
}
