#include "stream/read/plausible.h"

#include "format/ext_record.h"

/* Chance gives one likely header in some millions of places, and never this many in a row. */
enum { CONVINCING_RECORDS = 4 };

bool header_is_likely(struct record_header header)
{
	if (header.size < RECORD_HEADER_SIZE || header.size > RECORD_MAX_SIZE ||
	    !record_type_name(header.type))
		return false;
	if (header.type == RECORD_AUXTRACE)
		return header.size == AUXTRACE_SIZE;
	/* Old versions of perf left the misc of their own types unset. */
	if (header.type >= RECORD_FIRST_USER_TYPE)
		return !header.misc || header.type <= RECORD_BUILD_ID;
	return !(header.misc & MISC_UNUSED_BITS) &&
	       (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) <= PERF_RECORD_MISC_GUEST_USER;
}

/* Some records are convincing alone. */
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

enum verdict records_start_at(const uint8_t *bytes, size_t size, struct search_terms terms)
{
	unsigned count = 0;

	for (; size >= RECORD_HEADER_SIZE; count++) {
		struct record_header header = header_at(bytes, terms.swap);

		if (!header_is_likely(header) &&
		    !(count && header.type < 256 && !header.misc && header_is_possible(header)))
			return VERDICT_NO;
		if (count + 1 == CONVINCING_RECORDS ||
		    has_signature(header, bytes, size, terms.swap))
			return VERDICT_YES;
		if (header.size > size)
			break;
		bytes += header.size;
		size -= header.size;
	}
	if (!terms.is_last)
		return VERDICT_NEEDS_MORE;
	/* Meeting the end exactly is worth one more record. */
	return count + !size >= 2U + terms.is_wary ? VERDICT_YES : VERDICT_NO;
}
