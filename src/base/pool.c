#include "base/pool.h"

#include "base/lock.h"
#include "base/system.h"

enum { MIN_PREFAULTED_BLOCKS = 4, MAX_PREFAULTED_CAPACITY = 256 * KIB };

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t released;
	struct block *idle; /* LIFO, because the last block freed is the warmest in cache */
	size_t block_capacity, limit, in_use;
};

struct pool *pool_new(size_t block_capacity, size_t limit, struct reel_error *err)
{
	struct pool *pool = NEW(struct pool, err);

	if (pool)
		*pool = (struct pool){
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.released = PTHREAD_COND_INITIALIZER,
			.block_capacity = block_capacity,
			.limit = limit ?: SIZE_MAX,
		};
	return pool;
}

void pool_free_idle(struct pool *pool)
{
	GUARD(&pool->lock);
	while (pool->idle) {
		struct block *block = pool->idle;

		pool->idle = block->next;
		free(block);
	}
}

void pool_free(struct pool *pool)
{
	if (pool)
		pool_free_idle(pool);
	free(pool);
}

struct block *block_new(size_t capacity, struct reel_error *err)
{
	struct block *block = capacity < PTRDIFF_MAX / 2 ? malloc(sizeof *block + capacity) : NULL;

	if (block)
		*block = (struct block){ .refcount = 1, .capacity = capacity };
	else
		fail_no_memory(err);
	return block;
}

struct block *pool_take(struct pool *pool, struct reel_error *err)
{
	GUARD(&pool->lock);
	while (pool->in_use == pool->limit)
		pthread_cond_wait(&pool->released, &pool->lock);
	struct block *block = pool->idle ?: block_new(pool->block_capacity, err);
	/* Small blocks that are needed in numbers are being filled. Large ones may stay mostly
	 * empty. */
	if (block && !pool->idle && pool->in_use >= MIN_PREFAULTED_BLOCKS &&
	    block->capacity <= MAX_PREFAULTED_CAPACITY)
		prefault(block->data, block->capacity);
	if (block) {
		pool->idle = block->next;
		pool->in_use++;
		*block = (struct block){ .pool = pool, .refcount = 1, .capacity = block->capacity };
	}
	return block;
}

void block_put(struct block *block)
{
	if (!block || atomic_fetch_sub_explicit(&block->refcount, 1, memory_order_acq_rel) > 1)
		return;
	struct pool *pool = block->pool;
	if (!pool) {
		free(block);
		return;
	}
	GUARD(&pool->lock);
	block->next = pool->idle;
	pool->idle = block;
	pool->in_use--;
	pthread_cond_signal(&pool->released);
}
