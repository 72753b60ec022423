/* Live unwinding shrinks a block some forty times, to a size that compresses poorly. So its parcels
 * leave the workers plain, and are joined and compressed here, in order. */
#pragma once

#include "capture/stage/record_chunk.h"
#include "stream/write/compressor.h"

/* Set the compressor's level and the size, and leave the rest zero. */
struct chunk_coalescer {
	struct compressor compressor;
	size_t min_bytes;
	struct buffer plain;
	struct record_chunk joined;
	bool is_complete;
};

/* Sets *ready to the joined parcel when that is large enough or due, else to NULL. It lasts until
 * the next call. */
bool coalesce(struct chunk_coalescer *coalescer, const struct record_chunk *chunk,
	      const struct record_chunk **ready, struct reel_error *err);
void coalescer_free(struct chunk_coalescer *coalescer);
