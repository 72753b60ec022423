#include "stream/read/window.h"

static bool move_to_new_block(struct read_window *window, size_t room, struct reel_error *err)
{
	size_t left = window_left(window);
	/* Doubling keeps the total copying linear while a long record arrives. */
	size_t capacity = left + MAX(room, left);
	struct block *block = capacity <= READ_BLOCK_SIZE ? pool_take(window->pool, err)
							  : block_new(capacity, err);

	if (!block)
		return false;
	if (left)
		memcpy(block->data, window_bytes(window), left);
	block->size = left;
	block_put(window->block);
	window->block = block;
	window->at = 0;
	return true;
}

uint8_t *window_room(struct read_window *window, size_t *size, struct reel_error *err)
{
	if ((!window->block || window->block->capacity - window->block->size < *size) &&
	    !move_to_new_block(window, *size, err))
		return NULL;
	*size = window->block->capacity - window->block->size;
	return window->block->data + window->block->size;
}

void window_clear(struct read_window *window)
{
	block_put(MOVE(window->block));
	window->at = 0;
}
