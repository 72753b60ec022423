/* An open-addressing hash map from a 64-bit key to a number or a pointer. A zeroed map is empty. */
#pragma once

#include "base/hash.h"

union map_value {
	uint64_t number;
	void *pointer;
};

struct map_entry {
	uint64_t key;
	union map_value value;
};

struct map {
	/* Key 0 marks a free slot, so the real key 0 has an extra slot at the end. */
	struct map_entry *slots;
	size_t mask, count;
	bool has_zero;
};

/* Returns the slot that holds the key, or the free slot where it would go. */
static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
	if (unlikely(key == 0))
		return &map->slots[map->mask + 1];
	size_t at = hash_u64(key) & map->mask;
	while (map->slots[at].key && map->slots[at].key != key)
		at = (at + 1) & map->mask;
	return &map->slots[at];
}

/* Returns the key's value, or NULL. The next insertion or removal invalidates the pointer. */
static inline union map_value *map_find(const struct map *map, uint64_t key)
{
	if (!map->count)
		return NULL;
	struct map_entry *slot = map_probe(map, key);
	return (key ? slot->key != 0 : map->has_zero) ? &slot->value : NULL;
}

/* Hints that the key will be looked up soon. GCC drops a call to a function that only prefetches,
 * unless it is inlined first. */
static ALWAYS_INLINE void map_prefetch(const struct map *map, uint64_t key)
{
	if (map->slots)
		__builtin_prefetch(&map->slots[hash_u64(key) & map->mask]);
}

static inline void *map_pointer(const struct map *map, uint64_t key)
{
	union map_value *value = map_find(map, key);

	return value ? value->pointer : NULL;
}

/* Returns the key's value, which is zeroed if the key is new, or NULL if out of memory. */
union map_value *map_insert(struct map *map, uint64_t key);
void map_remove(struct map *map, uint64_t key);
/* Gives back the memory of a map that is mostly empty. */
void map_shrink(struct map *map);
void map_free(struct map *map);

/* Returns the entry after `previous`, in no defined order. NULL starts and ends the iteration. */
struct map_entry *map_next(const struct map *map, struct map_entry *previous);
#define map_for(entry, map)                                             \
	for (struct map_entry * (entry) = map_next(map, NULL); (entry); \
	     (entry) = map_next(map, entry))
