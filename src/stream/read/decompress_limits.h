/* Limits against decompression bombs, where a few bytes of input cause hours of work. They are
 * above anything real: idle threads with the largest stack dumps compress a few thousandfold, and a
 * record's timestamp alone costs a byte. */
#pragma once

#include "base/decompress.h"

enum {
	MAX_BYTES_PER_BYTE = 8192,
	MAX_UNREADABLE_PER_BYTE = 64,
	MAX_RECORDS_PER_BYTE = 16,
};

#define BASE_BYTE_LIMIT (256 * MIB)
#define BASE_RECORD_LIMIT (32 * MIB)

/* What the compressed input has produced so far. Leave unknown fields zero. */
struct decompressed_totals {
	uint64_t bytes, unreadable_bytes, records;
};

static inline bool check_decompress_limits(uint64_t compressed, struct decompressed_totals output,
					   struct reel_error *err)
{
	return (output.bytes <= BASE_BYTE_LIMIT + MAX_BYTES_PER_BYTE * compressed &&
		output.unreadable_bytes <= BASE_BYTE_LIMIT + MAX_UNREADABLE_PER_BYTE * compressed &&
		output.records <= BASE_RECORD_LIMIT + MAX_RECORDS_PER_BYTE * compressed) ||
	       fail(err, REEL_UNSUPPORTED,
		    "the data decompresses to far more than any recording of its size, past the "
		    "limit");
}
