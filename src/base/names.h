/* Names that differ from one another. */
#ifndef TG_BASE_NAMES_H
#define TG_BASE_NAMES_H

#include "base/collections.h"

/* Start as `{.arena = arena}`. */
typedef struct tg_names {
    tg_arena *arena;
    tg_map taken;
} tg_names;

bool tg_names_has(const tg_names *names, const char *name);

/* Takes `wanted`, or else the first free one of `wanted_1`, `wanted_2`, and so on. Interned. */
const char *tg_names_take(tg_names *names, const char *wanted);

#endif
