#include "base/concurrent_map.h"

#include "base/lock.h"

enum { TABLE_ALIGNMENT = 64, MIN_SIZE_BITS = 3, GROWTH_BITS = 2 };

static struct concurrent_slot *slots_of(uintptr_t table)
{
	return (struct concurrent_slot *)(table & -(uintptr_t)TABLE_ALIGNMENT);
}

static size_t size_of(uintptr_t table)
{
	return table ? (size_t)1 << table % TABLE_ALIGNMENT : 0;
}

static uintptr_t table_for(const struct concurrent_map *map, uint32_t hash)
{
	return atomic_load_explicit(&map->tables[hash % CONCURRENT_SHARDS], memory_order_acquire);
}

static size_t home_of(uintptr_t table, uint32_t hash)
{
	return hash >> CONCURRENT_SHARD_BITS & (size_of(table) - 1);
}

/* Returns the slot that holds the hash, and its object; or else the free slot where it would go. */
static struct concurrent_slot *probe(uintptr_t table, uint64_t hash, void **object)
{
	for (size_t at = home_of(table, hash);; at = (at + 1) & (size_of(table) - 1)) {
		struct concurrent_slot *slot = &slots_of(table)[at];

		*object = atomic_load_explicit(&slot->object, memory_order_acquire);
		if (!*object || slot->hash == hash)
			return slot;
	}
}

void *concurrent_map_find(const struct concurrent_map *map, uint64_t hash)
{
	uintptr_t table = table_for(map, hash);
	void *object = NULL;

	if (table)
		probe(table, hash, &object);
	return object;
}

void concurrent_map_prefetch(const struct concurrent_map *map, uint32_t hash)
{
	uintptr_t table = table_for(map, hash);

	if (table)
		__builtin_prefetch(&slots_of(table)[home_of(table, hash)]);
}

/* Returns the object that the table then has for the hash. */
static void *put(uintptr_t table, uint64_t hash, void *object)
{
	void *known;
	struct concurrent_slot *slot = probe(table, hash, &known);

	if (known)
		return known;
	slot->hash = hash;
	atomic_store_explicit(&slot->object, object, memory_order_release);
	return object;
}

/* Returns a larger copy of the table, or 0. */
static uintptr_t grow(struct concurrent_shard *shard, uintptr_t old)
{
	unsigned bits = old ? old % TABLE_ALIGNMENT + GROWTH_BITS : MIN_SIZE_BITS;
	size_t size = sizeof(struct concurrent_slot) << bits;
	SCOPED_FREE struct concurrent_slot *slots = aligned_alloc(TABLE_ALIGNMENT, size);

	if (!slots || !array_push(&shard->tables, slots))
		return 0;
	uintptr_t table = (uintptr_t)memset(MOVE(slots), 0, size) | bits;

	for (size_t i = 0; i < size_of(old); i++)
		if (slots_of(old)[i].object)
			put(table, slots_of(old)[i].hash, slots_of(old)[i].object);
	return table;
}

void *concurrent_map_add(struct concurrent_map *map, uint64_t hash, void *object)
{
	struct concurrent_shard *shard = &map->shards[hash % CONCURRENT_SHARDS];
	GUARD(&shard->lock);
	uintptr_t table = table_for(map, hash);

	if (!object)
		return NULL;
	if (shard->count >= size_of(table) / 4 * 3) {
		if (!(table = grow(shard, table)))
			return NULL;
		atomic_store_explicit(&map->tables[hash % CONCURRENT_SHARDS], table,
				      memory_order_release);
	}
	void *kept = put(table, hash, object);

	shard->count += kept == object;
	return kept;
}

void concurrent_map_init(struct concurrent_map *map)
{
	*map = (struct concurrent_map){ 0 };
	for (size_t i = 0; i < CONCURRENT_SHARDS; i++)
		map->shards[i].lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
}

void concurrent_map_free(struct concurrent_map *map)
{
	for (size_t i = 0; i < CONCURRENT_SHARDS; i++) {
		array_for (table, &map->shards[i].tables)
			free(*table);
		array_free(&map->shards[i].tables);
	}
}
