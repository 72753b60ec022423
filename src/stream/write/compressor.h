/* Compresses records into COMPRESSED records. Each is one independent, checksummed zstd frame of
 * complete records, so it can be decoded alone, and damage to it affects no other. */
#pragma once

#include "base/buffer.h"

/* The maximum decompressed size of a frame, which the COMPRESSED feature declares to readers. */
#define MAX_FRAME_CONTENT (2 * MIB)

enum { MIN_LEVEL = 1, MAX_LEVEL = 22 };

/* Not thread-safe. The caller sets `level`, and zeroes the rest. */
struct compressor {
	int level;
	struct ZSTD_CCtx_s *zstd;
	size_t target_size; /* the input size expected to fill a record, from recent frames */
};

/* The records are in the buffer's byte order. Those that perf requires outside a frame, and those
 * too large for one, are appended uncompressed. */
bool compress_records(struct compressor *compressor, const uint8_t *records, size_t size,
		      struct buffer *out, struct reel_error *err);
void compressor_free(struct compressor *compressor);
