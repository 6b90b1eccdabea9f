/* Moving an expression: to other symbols, or out from under the test that protects it. */
#include "ir/sym.h"

static tg_sym rebuild(tg_context *ctx, tg_sym like, const tg_sym *operands)
{
    if (like->op == TG_SYM_WHERE)
        return tg_sym_where(ctx, operands[0], operands[1], operands[2]);
    if (like->count == 1)
        return tg_sym_unary(ctx, like->op, operands[0]);
    tg_sym result = operands[0];
    for (size_t i = 1; i < like->count; i++)
        result = tg_sym_binary(ctx, like->op, result, operands[i]);
    return result;
}

tg_sym tg_sym_substitute(tg_arena *arena, tg_map *replacements, tg_sym sym)
{
    tg_sym result = tg_map_get(replacements, sym);
    if (result || sym->count == 0)
        return result ? result : sym;
    tg_sym *operands = TG_ARRAY(arena, tg_sym, sym->count);
    bool changes = false;
    for (size_t i = 0; i < sym->count; i++) {
        operands[i] = tg_sym_substitute(arena, replacements, sym->operands[i]);
        changes |= operands[i] != sym->operands[i];
    }
    result = changes ? rebuild(tg_arena_context(arena), sym, operands) : sym;
    tg_map_put(arena, replacements, sym, result);
    return result;
}

static bool may_be_zero(tg_sym sym)
{
    if (sym->kind == TG_NUMBER_FLOAT)
        return !tg_sym_is_constant(sym) || sym->hint.f == 0;
    return sym->range.low <= 0 && sym->range.high >= 0;
}

static bool is_partial(tg_sym sym)
{
    switch (sym->op) {
    case TG_SYM_FLOOR_DIV:
    case TG_SYM_MOD:
    case TG_SYM_TRUE_DIV:
        return may_be_zero(sym->operands[1]);
    case TG_SYM_FLOOR:
    case TG_SYM_CEIL:
    case TG_SYM_TRUNC:
    case TG_SYM_ROUND:
        return sym->sources & TG_FROM_DATA; /* which may be NaN or infinite */
    case TG_SYM_POW:
    case TG_SYM_SQRT:
    case TG_SYM_EXP:
    case TG_SYM_LOG:
    case TG_SYM_LOG2:
    case TG_SYM_LOG10:
    case TG_SYM_SIN:
    case TG_SYM_COS:
    case TG_SYM_TAN:
        return true;
    default:
        return false;
    }
}

static bool has_partial_part(tg_arena *arena, tg_map *seen, tg_sym sym)
{
    if (sym->count == 0 || tg_map_insert(arena, seen, sym, 0)->number++ > 0)
        return false;
    for (size_t i = 0; i < sym->count; i++)
        if (has_partial_part(arena, seen, sym->operands[i]))
            return true;
    return is_partial(sym);
}

bool tg_sym_may_fail(tg_arena *arena, tg_sym sym)
{
    return has_partial_part(arena, &(tg_map){0}, sym);
}
