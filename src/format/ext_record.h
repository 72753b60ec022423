/* Extension records: perfreel's additions to the format. Each is the payload of a FINISHED_ROUND
 * record, which stock perf skips: "PERFREEL", u32 kind, u32 version, then the body. perf still
 * treats it as the end of a round, so it may appear only at a real round boundary, before the first
 * timestamped record, or after the last. */
#pragma once

#include "base/buffer.h"
#include "format/record.h"

enum ext_record_kind {
	/* These two enclose a pipe-format stream, so a stream without END is known to be
	 * unfinished. The writer adds them and the reader removes them. They have no body. */
	EXT_BEGIN = 1,
	EXT_END = 2,
	EXT_LOST_SIDEBAND = 3, /* u64: sideband records lost since the last such record */
	EXT_CLOCK = 4,	       /* u64: the time that the recording has reached, on its clock */
	EXT_ANCHORS = 5,       /* more of them; see format/wall_clock.h */
	EXT_NAMES = 8,	       /* a page of embedded symbols; see symbol/embedded/format.h */
	EXT_LABELS = 9,	       /* before the first kernel record; see format/user_labels.h */
};

struct ext_record {
	uint32_t kind, version;
	struct cursor body;
};

/* Returns false if the record is not an extension record. */
bool ext_record_decode(const struct record *record, struct ext_record *ext);
/* Append the body next, then pass the result to record_end. */
size_t ext_record_begin(struct buffer *b, enum ext_record_kind kind, uint32_t version);
