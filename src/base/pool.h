/* Reference-counted data blocks, and a pool that recycles them and bounds their number. All
 * functions are thread-safe. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

struct pool;

struct block {
	struct pool *pool;
	struct block *next; /* a list link, for use by the block's owner */
	atomic_uint refcount;
	size_t size, capacity;
	_Alignas(8) uint8_t data[];
};

/* While `limit` blocks are in use, pool_take waits for one; 0 means no limit. Blocks are allocated
 * on demand. */
struct pool *pool_new(size_t block_capacity, size_t limit, struct reel_error *err);
void pool_free_idle(struct pool *pool);
/* No block may still be in use. */
void pool_free(struct pool *pool);

/* Returns an empty block with one reference. */
struct block *pool_take(struct pool *pool, struct reel_error *err);
/* Like pool_take, but allocates a block of any capacity outside any pool. */
struct block *block_new(size_t capacity, struct reel_error *err);

static inline struct block *block_get(struct block *block)
{
	atomic_fetch_add_explicit(&block->refcount, 1, memory_order_relaxed);
	return block;
}

/* Drops a reference. Accepts NULL. */
void block_put(struct block *block);
