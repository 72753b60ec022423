/* Packs records into COMPRESSED records, each one whole, independent, checksummed zstd frame of
 * whole records. So any of them decodes alone, and damage to one costs no other. */
#pragma once

#include "base/buffer.h"

/* The most that one frame holds, as the COMPRESSED feature tells readers. */
#define MAX_FRAME_CONTENT (2 * MIB)

enum { MIN_LEVEL = 1, MAX_LEVEL = 22 };

/* One for each thread. Set the level, and leave the rest zero. */
struct compressor {
	int level;
	struct ZSTD_CCtx_s *zstd;
	size_t aim; /* the input that should just fill a record, going by the last frames */
};

/* The records are in the buffer's byte order. Those that perf must find outside a frame, and any
 * that is too large for one, are put as they are. */
bool compress_records(struct compressor *compressor, const uint8_t *records, size_t size,
		      struct buffer *out, struct reel_error *err);
void compressor_free(struct compressor *compressor);
