#include "base/names.h"

#include "base/text.h"

bool tg_names_has(const tg_names *names, const char *name)
{
    return tg_map_find(&names->taken, tg_intern(tg_arena_context(names->arena), name), 0) != NULL;
}

const char *tg_names_take(tg_names *names, const char *wanted)
{
    tg_context *ctx = tg_arena_context(names->arena);
    const char *name = tg_intern(ctx, wanted);
    /* Each name remembers its last suffix, so that many of one name take linear time. */
    tg_map_entry *base = tg_map_find(&names->taken, name, 0);
    while (base && tg_map_find(&names->taken, name, 0))
        name = tg_intern(ctx, tg_format(names->arena, "%s_%zu", wanted, ++base->number));
    tg_map_insert(names->arena, &names->taken, name, 0);
    return name;
}
