/* A tn_pool is a hash table in the arena, with linear probing. Nothing is ever removed. */
#include "ir/context.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct tn_pool_slot {
    void *value;
    uint32_t hash, key_bytes;
};

static void enlarge_pool(tn_context *c, tn_pool *pool) {
    size_t capacity = pool->capacity ? 4 * pool->capacity : 32;
    struct tn_pool_slot *slots = TN_NEW(c, struct tn_pool_slot, capacity);
    for (size_t i = 0; i < pool->capacity; i++) {
        if (!pool->slots[i].value)
            continue;
        size_t at = pool->slots[i].hash & (capacity - 1);
        while (slots[at].value)
            at = (at + 1) & (capacity - 1);
        slots[at] = pool->slots[i];
    }
    pool->slots = slots;
    pool->capacity = capacity;
}

void *tn_intern(tn_context *c, tn_pool *pool, const void *value, size_t key_bytes, size_t bytes,
                bool *is_new) {
    if (2 * pool->count >= pool->capacity)
        enlarge_pool(c, pool);
    uint32_t hash = (uint32_t)XXH3_64bits(value, key_bytes);
    for (size_t at = hash;; at++) {
        struct tn_pool_slot *slot = &pool->slots[at & (pool->capacity - 1)];
        if (is_new)
            *is_new = !slot->value;
        if (!slot->value) {
            *slot = (struct tn_pool_slot){tn_duplicate(c, value, bytes), hash, (uint32_t)key_bytes};
            pool->count++;
            return slot->value;
        }
        if (slot->hash == hash && slot->key_bytes == key_bytes &&
            !memcmp(slot->value, value, key_bytes))
            return slot->value;
    }
}

const void **tn_map_slot(tn_context *c, tn_pool *pool, const void *a, const void *b) {
    const void *entry[] = {a, b, NULL};
    void *stored = tn_intern(c, pool, (const void *)entry, 2 * sizeof *entry, sizeof entry, NULL);
    return (const void **)stored + 2;
}

bool tn_set_add(tn_context *c, tn_pool *pool, const void *member) {
    const void **slot = tn_map_slot(c, pool, member, NULL);
    bool is_new = !*slot;
    *slot = member;
    return is_new;
}

bool tn_set_has(tn_context *c, tn_pool *pool, const void *member) {
    return *tn_map_slot(c, pool, member, NULL) != NULL;
}
