/* A map from a hash, whose 64 bits are trusted, to a pointer. Any thread may add to it, nothing is
 * ever removed, and a lookup takes no lock. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/array.h"

enum { CONCURRENT_SHARD_BITS = 5, CONCURRENT_SHARDS = 1 << CONCURRENT_SHARD_BITS };

struct concurrent_slot {
	uint64_t hash;
	_Atomic(void *) object; /* it publishes the hash; NULL in a free slot */
};

/* Adders seldom want the same shard at once. */
struct concurrent_shard {
	pthread_mutex_t lock;
	size_t count;
	ARRAY(struct concurrent_slot *) tables; /* all stay, since a lookup may be in an old one */
};

struct concurrent_map {
	/* Each shard's newest table, with the log of its size in the low bits; or 0. */
	atomic_uintptr_t tables[CONCURRENT_SHARDS];
	struct concurrent_shard shards[CONCURRENT_SHARDS];
};

void concurrent_map_init(struct concurrent_map *map);
void concurrent_map_free(struct concurrent_map *map);

/* Only a hash's low 32 bits decide where it is kept. */
void *concurrent_map_find(const struct concurrent_map *map, uint64_t hash);
/* Hints that a hash with these low bits will be looked up soon. */
void concurrent_map_prefetch(const struct concurrent_map *map, uint32_t hash);
/* Returns the object that was added first under this hash. NULL if `object` is, or if memory runs
 * out. */
void *concurrent_map_add(struct concurrent_map *map, uint64_t hash, void *object);
