/* Live unwinding shrinks a block about 40 times, to a size that compresses poorly. So the workers
 * leave such chunks uncompressed, and this stage concatenates them in order and compresses them. */
#pragma once

#include "capture/stage/record_chunk.h"
#include "stream/write/compressor.h"

/* The caller sets compressor.level and min_bytes, and zeroes the rest. */
struct chunk_coalescer {
	struct compressor compressor;
	size_t min_bytes;
	struct buffer plain;
	struct record_chunk joined;
	bool is_complete;
};

/* Sets *ready to the combined chunk once it is large enough or due, and otherwise to NULL. That
 * chunk is valid until the next call. */
bool coalesce(struct chunk_coalescer *coalescer, const struct record_chunk *chunk,
	      const struct record_chunk **ready, struct reel_error *err);
void coalescer_free(struct chunk_coalescer *coalescer);
