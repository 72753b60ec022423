/* Heuristics that tell record headers from other bytes. The format has no checksums or sync
 * markers, so damage starts at a header that no writer would produce, and ends where several likely
 * headers follow each other. */
#pragma once

#include "format/record.h"

enum {
	AUXTRACE_SIZE = 48,
	MISC_UNUSED_BITS = 0x0ff8,
};

#define ZSTD_FRAME_MAGIC "\x28\xb5\x2f\xfd"

struct record_header {
	uint32_t type, size;
	uint16_t misc;
};

static inline bool is_simpleperf_type(uint32_t type)
{
	return type - RECORD_SIMPLEPERF_KERNEL_SYMBOL < 32;
}

/* A fast prefilter for the search. */
static inline bool type_may_be_known(uint32_t type)
{
	return type - 1 < UINT8_MAX || is_simpleperf_type(type);
}

static inline bool is_text_byte(uint8_t byte)
{
	return byte >= ' ' || byte == '\t' || byte == '\n' || byte == '\r' || byte == '\033';
}

static inline struct record_header header_at(const uint8_t *bytes, bool swap)
{
	struct record_header header = {
		.type = load_u32(bytes, swap),
		.size = load_u16(bytes + 6, swap),
		.misc = load_u16(bytes + 4, swap),
	};

	if (unlikely(is_simpleperf_type(header.type)))
		header.size |= (uint32_t)header.misc << 16;
	return header;
}

/* Returns whether some writer, perhaps a future one, could have produced the header. */
static inline bool header_is_possible(struct record_header header)
{
	return header.size >= RECORD_HEADER_SIZE && header.type &&
	       (header.type <= UINT16_MAX || !(header.misc & MISC_UNUSED_BITS || header.size % 4));
}

static inline bool starts_zstd_frame(const uint8_t *bytes, size_t size)
{
	return size > 4 && memcmp(bytes, ZSTD_FRAME_MAGIC, 4) == 0;
}

static inline bool starts_checksummed_frame(const uint8_t *bytes, size_t size)
{
	return starts_zstd_frame(bytes, size) && bytes[4] & 4;
}

/* Returns whether the header has a known type, with a size and misc that suit it. */
bool header_is_likely(struct record_header header);

enum resync_result { RESYNC_NOT_FOUND, RESYNC_FOUND, RESYNC_NEEDS_MORE };

/* What the search knows about its input. */
struct resync_params {
	bool swap;
	bool is_last;	       /* no more bytes will come */
	bool may_be_truncated; /* the bytes may be the inside of one truncated record */
};

enum resync_result records_start_at(const uint8_t *bytes, size_t size, struct resync_params params);
