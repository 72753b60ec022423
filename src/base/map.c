#include "base/map.h"

#include "base/system.h"

enum { MIN_MASK = 7 };

static bool rehash(struct map *map, size_t mask)
{
	struct map resized = *map;

	resized.mask = mask;
	resized.slots = calloc_table(mask + 2, sizeof *resized.slots);
	if (!resized.slots)
		return false;
	map_for (entry, map)
		*map_probe(&resized, entry->key) = *entry;
	free(map->slots);
	*map = resized;
	return true;
}

void map_shrink(struct map *map)
{
	size_t mask = map->mask;

	while (mask > MIN_MASK && map->count * 16 < mask)
		mask /= 2;
	if (mask != map->mask)
		rehash(map, mask);
}

union map_value *map_insert(struct map *map, uint64_t key)
{
	union map_value *value = map_find(map, key);

	if (value)
		return value;
	if (map->count * 2 >= map->mask && !rehash(map, MAX(map->mask * 2 + 1, MIN_MASK)))
		return NULL;
	struct map_entry *slot = map_probe(map, key);
	*slot = (struct map_entry){ .key = key };
	map->has_zero |= key == 0;
	map->count++;
	return &slot->value;
}

void map_remove(struct map *map, uint64_t key)
{
	if (!map_find(map, key))
		return;
	map->count--;
	if (key == 0) {
		map->has_zero = false;
		return;
	}
	/* Backward-shift deletion: move later entries up, so that no probe stops early at the
	 * hole. */
	size_t hole = map_probe(map, key) - map->slots;
	for (size_t at = (hole + 1) & map->mask; map->slots[at].key; at = (at + 1) & map->mask) {
		size_t home = hash_u64(map->slots[at].key) & map->mask;

		if (((at - home) & map->mask) >= ((at - hole) & map->mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].key = 0;
}

void map_free(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}

struct map_entry *map_next(const struct map *map, struct map_entry *previous)
{
	if (!map->slots)
		return NULL;
	size_t at = previous ? (size_t)(previous - map->slots) + 1 : 0;
	for (; at <= map->mask; at++)
		if (map->slots[at].key)
			return &map->slots[at];
	return at == map->mask + 1 && map->has_zero ? &map->slots[at] : NULL;
}
