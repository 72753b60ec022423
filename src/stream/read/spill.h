/* A sorted run of records in a temporary file: written once, then read back in the same order. */
#pragma once

#include "base/buffer.h"
#include "format/record.h"
#include "stream/read/window.h"

struct spill {
	int fd;
	struct buffer unwritten;
	uint64_t size, read_size;
	struct read_window window;
};

/* Records are read back into blocks from the pool. */
struct spill *spill_new(struct pool *pool, struct reel_error *err);
/* Accepts NULL. */
void spill_free(struct spill *spill);

/* `key` is the time by which the record is sorted. */
bool spill_add(struct spill *spill, const struct record *record, uint64_t key,
	       struct reel_error *err);
bool spill_finish(struct spill *spill, struct reel_error *err);

static inline bool spill_is_empty(const struct spill *spill)
{
	return spill->read_size == spill->size && !window_left(&spill->window);
}

/* Sets the record's bytes, block, offset and is_compressed. */
bool spill_next(struct spill *spill, struct record *record, uint64_t *key, struct reel_error *err);
