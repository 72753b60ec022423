/* Our own additions. Each is the payload of a FINISHED_ROUND record, which stock perf skips:
 * "PERFREEL", u32 kind, u32 version, then the body. To perf a mark still ends a round, so one may
 * stand only where a round does end, before the first timed record, or after the last. */
#pragma once

#include "base/buffer.h"
#include "format/record.h"

enum ext_record_kind {
	/* These two frame a pipe-format stream, so that one with no END is known to be unfinished.
	 * The writer adds them and the reader takes them out. They have no body. */
	EXT_BEGIN = 1,
	EXT_END = 2,
	EXT_LOST_SIDEBAND = 3, /* u64: how many more sideband records were lost */
	EXT_CLOCK = 4,	       /* u64: the recording has reached this time, on its events' clock */
	EXT_NAMES = 8,	       /* a page of the journal of names in symbol/embedded/writer.h */
};

struct ext_record {
	uint32_t kind, version;
	struct cursor body;
};

/* False for any other record. */
bool ext_record_decode(const struct record *record, struct ext_record *ext);
/* Put the body next, and then call record_end with the result. */
size_t ext_record_begin(struct buffer *b, enum ext_record_kind kind, uint32_t version);
