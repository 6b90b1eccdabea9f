#include "base/collections.h"

#include <string.h>

void *tg_vec_grow(tg_arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    size_t larger = count < 4 ? 4 : count * 2;
    void *grown = tg_alloc_raw(arena, larger, size);
    if (count > 0)
        memcpy(grown, items, count * size);
    *capacity = larger;
    return grown;
}

uint64_t tg_hash_mix(uint64_t hash, uint64_t word)
{
    /* `hash` may be a small number too, and (1, 2) must differ from (2, 1) and (0, 3). */
    hash = (hash * 0xC2B2AE3D27D4EB4FU ^ word) * 0x9E3779B97F4A7C15U;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93U;
    return hash ^ hash >> 32;
}

uint64_t tg_hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    const unsigned char *at = bytes;
    uint64_t hash = tg_hash_mix(seed, size);
    uint64_t word = 0;
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = tg_hash_mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | *at++;
    return tg_hash_mix(hash, word);
}

static bool is_free(const tg_map_entry *entry)
{
    return !entry->key && entry->tag == 0;
}

/* The entry for the key, or the free one where it belongs. */
static tg_map_entry *probe(const tg_map *map, const void *key, uintptr_t tag)
{
    size_t mask = map->capacity - 1;
    size_t at = (size_t)tg_hash_mix((uintptr_t)key, tag) & mask;
    for (;; at = (at + 1) & mask) {
        tg_map_entry *entry = &map->entries[at];
        if ((entry->key == key && entry->tag == tag) || is_free(entry))
            return entry;
    }
}

tg_map_entry *tg_map_find(const tg_map *map, const void *key, uintptr_t tag)
{
    if (map->count == 0)
        return NULL;
    tg_map_entry *entry = probe(map, key, tag);
    return is_free(entry) ? NULL : entry;
}

static void enlarge(tg_arena *arena, tg_map *map)
{
    tg_map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    larger.entries = TG_ARRAY(arena, tg_map_entry, larger.capacity);
    for (size_t i = 0; i < map->capacity; i++)
        if (!is_free(&map->entries[i]))
            *probe(&larger, map->entries[i].key, map->entries[i].tag) = map->entries[i];
    *map = larger;
}

tg_map_entry *tg_map_insert(tg_arena *arena, tg_map *map, const void *key, uintptr_t tag)
{
    if (map->count * 3 >= map->capacity * 2)
        enlarge(arena, map);
    tg_map_entry *entry = probe(map, key, tag);
    if (is_free(entry)) {
        entry->key = key;
        entry->tag = tag;
        map->count++;
    }
    return entry;
}

void *tg_map_get(const tg_map *map, const void *key)
{
    const tg_map_entry *entry = tg_map_find(map, key, 0);
    return entry ? entry->pointer : NULL;
}

void tg_map_put(tg_arena *arena, tg_map *map, const void *key, const void *pointer)
{
    tg_map_insert(arena, map, key, 0)->constant = pointer;
}

uint64_t tg_hash_text(uint64_t seed, const char *text)
{
    return tg_hash_bytes(seed, text ? text : "", text ? strlen(text) : 0);
}
