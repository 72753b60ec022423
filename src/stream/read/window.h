/* A view that slides over a stream of bytes, keeping what has not been used in one piece. */
#pragma once

#include "base/pool.h"

/* Small enough to be still in the cache when its records are used. */
#define READ_BLOCK_SIZE (256 * KIB)

struct window {
	struct pool *pool; /* of READ_BLOCK_SIZE */
	struct block *block;
	size_t at; /* the unused bytes lie from here to block->size */
};

static inline size_t window_left(const struct window *window)
{
	return window->block ? window->block->size - window->at : 0;
}

static inline const uint8_t *window_bytes(const struct window *window)
{
	return window->block ? window->block->data + window->at : NULL;
}

/* Room after the unused bytes, which may move: at least *size bytes, and *size is set to how many.
 * The caller adds what it filled to block->size. Whoever holds the old block keeps its bytes. */
uint8_t *window_room(struct window *window, size_t *size, struct reel_error *err);
/* Forgets the unused bytes. */
void window_clear(struct window *window);
