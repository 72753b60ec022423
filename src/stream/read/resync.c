#include "stream/read/resync.h"

#include "format/ext_record.h"

/* Random data has one likely header in a few million offsets, and never this many in a row. */
enum { RECORDS_TO_RESYNC = 4 };

bool header_is_likely(struct record_header header)
{
	if (header.size < RECORD_HEADER_SIZE || header.size > RECORD_MAX_SIZE ||
	    !record_type_name(header.type))
		return false;
	if (header.type == RECORD_AUXTRACE)
		return header.size == AUXTRACE_SIZE;
	/* Old versions of perf left misc uninitialized in user-type records. */
	if (header.type >= RECORD_FIRST_USER_TYPE)
		return !header.misc || header.type <= RECORD_BUILD_ID;
	return !(header.misc & MISC_UNUSED_BITS) &&
	       (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) <= PERF_RECORD_MISC_GUEST_USER;
}

/* Returns whether the record is distinctive enough to be accepted alone. */
static bool has_signature(struct record_header header, const uint8_t *bytes, size_t size, bool swap)
{
	struct record record = {
		.bytes = bytes,
		.size = MIN(header.size, size),
		.type = header.type,
		.swap = swap,
	};
	struct ext_record ext;

	return header.type == RECORD_AUXTRACE || ext_record_decode(&record, &ext) ||
	       (header.type == RECORD_COMPRESSED &&
		starts_zstd_frame(bytes + RECORD_HEADER_SIZE, record.size - RECORD_HEADER_SIZE));
}

enum resync_result records_start_at(const uint8_t *bytes, size_t size, struct resync_params params)
{
	unsigned count = 0;

	for (; size >= RECORD_HEADER_SIZE; count++) {
		struct record_header header = header_at(bytes, params.swap);

		if (!header_is_likely(header) &&
		    !(count && header.type < 256 && !header.misc && header_is_possible(header)))
			return RESYNC_NOT_FOUND;
		if (count + 1 == RECORDS_TO_RESYNC ||
		    has_signature(header, bytes, size, params.swap))
			return RESYNC_FOUND;
		if (header.size > size)
			break;
		bytes += header.size;
		size -= header.size;
	}
	if (!params.is_last)
		return RESYNC_NEEDS_MORE;
	/* Ending exactly at the end of the input counts as one more record. */
	return count + !size >= 2U + params.may_be_truncated ? RESYNC_FOUND : RESYNC_NOT_FOUND;
}
