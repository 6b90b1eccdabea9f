/* Tries expressions at the edges that the simplifier takes no account of. */
#include "ir/limits.h"

#include "ir/sym/internal.h"

enum { LARGE = 1 << 24 };

static tg_number whole(int64_t value)
{
    return (tg_number){TG_NUMBER_INT, .i = value};
}

/* Gives the symbols that have no value yet those of the example. */
static void bind_hints(tg_env *env, tg_sym_list symbols)
{
    for (size_t i = 0; i < symbols.count; i++) {
        tg_sym symbol = symbols.items[i];
        if (symbol->has_hint && !tg_env_is_bound(env, symbol))
            tg_env_bind(env, symbol, symbol->hint);
    }
}

bool tg_sym_may_overflow(tg_context *ctx, tg_sym sym)
{
    tg_sym_list symbols = tg_sym_symbols(tg_scratch(ctx), sym);
    for (size_t i = 0; i < symbols.count; i++) {
        tg_sym symbol = symbols.items[i];
        if (symbol->kind != TG_NUMBER_INT)
            continue;
        tg_env env = {tg_scratch(ctx)};
        tg_env_bind(&env, symbol, whole(LARGE));
        bind_hints(&env, symbols);
        tg_number value;
        if (!tg_env_eval(&env, sym, &value))
            return true;
    }
    return false;
}

tg_sym tg_sym_as_written(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b)
{
    if (a->kind != b->kind) {
        a = tg_sym_unary(ctx, TG_SYM_TO_FLOAT, a);
        b = tg_sym_unary(ctx, TG_SYM_TO_FLOAT, b);
    }
    return tg_sym_pair(ctx, op, a, b);
}

static bool is_false(tg_env *env, tg_sym condition)
{
    tg_number value;
    return tg_env_eval(env, condition, &value) && !value.i;
}

bool tg_sym_fails_when_empty(tg_context *ctx, tg_sym condition, const tg_sym *guards, size_t count)
{
    tg_sym_list symbols = tg_sym_symbols(tg_scratch(ctx), condition);
    size_t all = symbols.count; /* as a choice: every axis is empty */
    for (size_t chosen = 0; chosen <= all; chosen++) {
        tg_env call = {tg_scratch(ctx)};
        for (size_t i = 0; i < all; i++) {
            tg_sym symbol = symbols.items[i];
            if ((chosen == i || chosen == all) && symbol->range.low == 1)
                tg_env_bind(&call, symbol, whole(0));
        }
        bind_hints(&call, symbols);
        bool slips_through = is_false(&call, condition);
        for (size_t i = 0; i < count && slips_through; i++)
            slips_through = !is_false(&call, guards[i]);
        if (slips_through)
            return true;
    }
    return false;
}
