/* A sliding window over a byte stream, which keeps the unconsumed bytes contiguous. */
#pragma once

#include "base/pool.h"

/* A block is small enough to still be in the CPU cache when its records are used. */
#define READ_BLOCK_SIZE (256 * KIB)

struct read_window {
	struct pool *pool; /* its blocks have READ_BLOCK_SIZE */
	struct block *block;
	size_t at; /* the unconsumed bytes are from here to block->size */
};

static inline size_t window_left(const struct read_window *window)
{
	return window->block ? window->block->size - window->at : 0;
}

static inline const uint8_t *window_bytes(const struct read_window *window)
{
	return window->block ? window->block->data + window->at : NULL;
}

/* Returns at least *size bytes of space after the unconsumed bytes, which may move, and sets *size
 * to the amount. The caller adds what it filled to block->size. References to the old block stay
 * valid. */
uint8_t *window_room(struct read_window *window, size_t *size, struct reel_error *err);
/* Discards the unconsumed bytes. */
void window_clear(struct read_window *window);
