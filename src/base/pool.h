/* Blocks, the unit in which data moves, and the pool that recycles and bounds them. Any thread may
 * take, hold and release a block. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

struct pool;

struct block {
	struct pool *pool;
	struct block *next; /* for whoever holds the block */
	atomic_uint refcount;
	size_t size, capacity;
	_Alignas(8) uint8_t data[];
};

/* With `limit` blocks out, pool_take waits for a release; 0 is no limit. A block is allocated when
 * first needed. */
struct pool *pool_new(size_t block_capacity, size_t limit, struct reel_error *err);
/* Every block must have been released. */
void pool_free(struct pool *pool);

/* An empty block, held once. */
struct block *pool_take(struct pool *pool, struct reel_error *err);
/* The same, of any capacity and from no pool. */
struct block *block_new(size_t capacity, struct reel_error *err);

static inline struct block *block_get(struct block *block)
{
	atomic_fetch_add_explicit(&block->refcount, 1, memory_order_relaxed);
	return block;
}

/* Accepts NULL. */
void block_put(struct block *block);
