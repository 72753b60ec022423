/* A few bytes of compressed input can stand for hours of work. These limits refuse such input, and
 * lie above anything real: idle threads with the largest stack dumps shrink some thousandfold, and
 * a record's time alone costs a byte. */
#pragma once

#include "base/decompress.h"

enum {
	MAX_BYTES_PER_BYTE = 8192,
	MAX_UNREADABLE_PER_BYTE = 64,
	MAX_RECORDS_PER_BYTE = 16,
};

#define FREE_BYTES (256 * MIB)
#define FREE_RECORDS (32 * MIB)

/* What some compressed bytes have turned into so far. Leave zero what is not known. */
struct decompressed {
	uint64_t bytes, unreadable_bytes, records;
};

static inline bool check_decompress_limits(uint64_t compressed, struct decompressed output,
					   struct reel_error *err)
{
	return (output.bytes <= FREE_BYTES + MAX_BYTES_PER_BYTE * compressed &&
		output.unreadable_bytes <= FREE_BYTES + MAX_UNREADABLE_PER_BYTE * compressed &&
		output.records <= FREE_RECORDS + MAX_RECORDS_PER_BYTE * compressed) ||
	       fail(err, REEL_UNSUPPORTED,
		    "it unpacks to far more than any recording of its size, and is past the limit");
}
