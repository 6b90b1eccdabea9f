/* Growable arrays and hash maps in an arena. A zeroed one is empty. */
#ifndef TG_BASE_COLLECTIONS_H
#define TG_BASE_COLLECTIONS_H

#include "base/context.h"

#define TG_VEC(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Two arguments: an array of these items, and their number. */
#define TG_LIST_OF(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)

/* Returns `items`, or a larger copy if there is no room for one more. */
void *tg_vec_grow(tg_arena *arena, void *items, size_t count, size_t *capacity, size_t size);

/* Appends an item, which must not itself append to `vec`. Pointers into the array become stale. */
#define TG_PUSH(arena, vec, ...)                                                                   \
    ((vec)->items = tg_vec_grow(arena, (void *)(vec)->items, (vec)->count, &(vec)->capacity,       \
                                sizeof *(vec)->items),                                             \
     (vec)->items[(vec)->count] = (__VA_ARGS__), (void)(vec)->count++)

typedef struct tg_map_entry {
    const void *key;
    uintptr_t tag;
    union {
        void *pointer;
        const void *constant;
        size_t number;
    };
} tg_map_entry;

/* Maps an address (intern a string first) and a tag to a pointer or a number. The key may be NULL
 * only with a tag other than 0. It has no order, so that no output depends on addresses. */
typedef struct tg_map {
    tg_map_entry *entries;
    size_t count, capacity;
} tg_map;

/* The entry, or NULL. Valid until the next insertion. */
tg_map_entry *tg_map_find(const tg_map *map, const void *key, uintptr_t tag);

/* The entry, made with a zero value if there was none. Valid until the next insertion. */
tg_map_entry *tg_map_insert(tg_arena *arena, tg_map *map, const void *key, uintptr_t tag);

/* The pointer stored under `key` with tag 0, or NULL. */
void *tg_map_get(const tg_map *map, const void *key);
void tg_map_put(tg_arena *arena, tg_map *map, const void *key, const void *pointer);

uint64_t tg_hash_mix(uint64_t hash, uint64_t word);
uint64_t tg_hash_bytes(uint64_t seed, const void *bytes, size_t size);
uint64_t tg_hash_text(uint64_t seed, const char *text); /* NULL counts as empty */

#endif
