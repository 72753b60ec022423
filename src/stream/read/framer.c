#include "stream/read/framer.h"

#include <zstd.h>

#include "stream/read/plausible.h"

enum step { STEP_SPAN, STEP_AGAIN, STEP_WAIT };

static void advance(struct framer *f, size_t size)
{
	f->window.at += size;
	f->offset += f->is_compressed ? 0 : size;
	f->doubt_at = 0;
}

static enum step give(struct framer *f, struct record_span *span, size_t size)
{
	*span = (struct record_span){
		.block = block_get(f->window.block),
		.bytes = window_bytes(&f->window),
		.size = size,
		.offset = f->offset,
		.is_compressed = f->is_compressed,
		.follows_gap = f->lost_size > RECORD_HEADER_SIZE,
		.file_name = f->faults->name,
	};
	f->lost_size = 0;
	advance(f, size);
	return STEP_SPAN;
}

static struct search_terms terms_of(const struct framer *f)
{
	return (struct search_terms){
		.swap = f->swap,
		.is_last = !f->to_come,
		.is_wary = f->search.is_on && f->search.after_overrun && !f->ends_whole,
	};
}

static void skip(struct framer *f, size_t size)
{
	const uint8_t *bytes = window_bytes(&f->window);

	if (size)
		f->search.only_zeros &= !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
	for (size_t i = 0; i < size && f->search.only_text; i++)
		f->search.only_text = is_text_byte(bytes[i]);
	f->lost_size += size;
	f->total_lost += size;
	advance(f, size);
}

static enum step start_search(struct framer *f, bool after_overrun)
{
	f->search = (typeof(f->search)){ true, after_overrun, true, true, f->offset };
	skip(f, 1);
	return STEP_AGAIN;
}

static void note_search_as_damage(struct framer *f)
{
	note_damage(f->faults, f->search.from, "%s",
		    f->is_compressed ? "a compressed record holds bytes that are no records"
		    : f->search.after_overrun ? "a record reaches past the end of the data"
					      : "there is no record where one should start");
}

/* No more records came. What a recorder leaves behind when it dies is no damage: part of a record,
 * blocks that a power cut left unwritten, or its last messages. */
static void end_search_at_end(struct framer *f)
{
	if (!f->ends_whole && (f->search.after_overrun || f->search.only_zeros))
		f->faults->is_cut = true;
	else if (!f->ends_whole && !f->is_compressed && f->search.only_text)
		f->faults->trailing_text += f->offset - f->search.from;
	else
		note_search_as_damage(f);
}

/* Moves *at to the first place before `end` that is, or may yet prove, the start of records. */
static enum verdict find_records(const struct framer *f, size_t *at, size_t end)
{
	const uint8_t *bytes = window_bytes(&f->window);
	size_t left = window_left(&f->window);
	struct search_terms terms = terms_of(f);

	for (; *at < end; ++*at) {
		if (left - *at >= RECORD_HEADER_SIZE &&
		    !type_may_be_known(load_u32(bytes + *at, f->swap)))
			continue;
		enum verdict verdict = records_start_at(bytes + *at, left - *at, terms);

		if (verdict != VERDICT_NO)
			return verdict;
	}
	return VERDICT_NO;
}

static enum step search(struct framer *f)
{
	size_t at = 0;
	enum verdict verdict = find_records(f, &at, window_left(&f->window));

	skip(f, at);
	if (verdict != VERDICT_YES && f->to_come)
		return STEP_WAIT;
	if (verdict == VERDICT_YES)
		note_search_as_damage(f);
	else
		end_search_at_end(f);
	f->search.is_on = false;
	return STEP_AGAIN;
}

/* Whether the header alone says all there is to know about where the record ends and what it is. */
static inline bool is_plain(const uint8_t *bytes, bool swap)
{
	uint32_t type = load_u32(bytes, swap);

	return (type - 1 < RECORD_FIRST_USER_TYPE - 1 || type == RECORD_FINISHED_ROUND) &&
	       memcmp(bytes + RECORD_HEADER_SIZE, ZSTD_FRAME_MAGIC, 4) != 0;
}

/* The size of the plain records in a row that each have a possible header after them. */
static inline size_t measure_plain_records(const uint8_t *bytes, size_t left, bool swap)
{
	size_t at = 0, last = 0;

	while (at + 2 * RECORD_HEADER_SIZE <= left && is_plain(bytes + at, swap)) {
		size_t size = load_u16(bytes + at + 6, swap);

		if (size < RECORD_HEADER_SIZE || at + size + RECORD_HEADER_SIZE > left)
			break;
		last = at;
		at += size;
	}
	return at && header_is_possible(header_at(bytes + at, swap)) ? at : last;
}

/* The size of the checksummed frame that starts a record's body, or 0. */
static size_t frame_size_in(const uint8_t *bytes, size_t size)
{
	if (!starts_checksummed_frame(bytes + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE))
		return 0;
	size = ZSTD_findFrameCompressedSize(bytes + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE);
	return ZSTD_isError(size) ? 0 : size;
}

/* A checksummed frame knows its own length, so it outlives damage to the header before it. */
static void mend_compressed_header(struct framer *f, struct record_header *header)
{
	const uint8_t *bytes = window_bytes(&f->window);
	size_t frame_size = f->is_compressed ? 0 : frame_size_in(bytes, header->size);
	size_t end = RECORD_HEADER_SIZE + frame_size;
	bool wrong_type = header->type != RECORD_COMPRESSED && end == header->size;
	bool wrong_size = header->type == RECORD_COMPRESSED &&
			  end + RECORD_HEADER_SIZE <= header->size &&
			  header_is_likely(header_at(bytes + end, f->swap));

	if (!frame_size || !(wrong_type || wrong_size))
		return;
	note_damage(f->faults, f->offset, "a compressed record has a wrong header");
	*header = (struct record_header){ RECORD_COMPRESSED, end };
}

/* Google's perf 3.3 opens with a run of rising types from 69 on. The first has a size that no
 * ID_INDEX can have. */
static bool is_vendor_record(const struct framer *f, struct record_header header)
{
	if (header.type == RECORD_ID_INDEX)
		return header.size % 8 == 4;
	return f->vendor_type && header.type > f->vendor_type && header.type <= RECORD_COMPRESSED &&
	       !starts_zstd_frame(window_bytes(&f->window) + RECORD_HEADER_SIZE,
				  header.size - RECORD_HEADER_SIZE);
}

/* The bytes that follow a record and are not counted in its size. */
static uint64_t payload_size(const struct framer *f, struct record_header header)
{
	const uint8_t *body = window_bytes(&f->window) + RECORD_HEADER_SIZE;

	if (header.type == RECORD_AUXTRACE && header.size >= AUXTRACE_SIZE)
		return MIN(load_u64(body, f->swap), UINT64_MAX / 2);
	/* A longer one is simpleperf's, with the data inside. */
	if (header.type == RECORD_TRACING_DATA && header.size >= 12 && header.size <= 16)
		return load_u32(body, f->swap);
	return 0;
}

static enum step wait_for(struct framer *f, uint64_t size)
{
	size_t left = window_left(&f->window);

	if (size - left > f->to_come)
		return start_search(f, true);
	if (size <= (f->is_compressed ? MAX_PACKED_RECORD : MAX_PAYLOAD))
		return STEP_WAIT;
	note_damage(f->faults, f->offset, "a record is longer than the limit");
	return start_search(f, true);
}

/* Nothing possible follows this record. If others start inside it, its own size is to blame. */
static enum step settle_doubt(struct framer *f, struct record_header header, size_t size)
{
	if (!record_type_name(header.type))
		return start_search(f, false);
	f->doubt_at = MAX(f->doubt_at, 1);
	switch (find_records(f, &f->doubt_at, size)) {
	case VERDICT_YES:
		note_damage(f->faults, f->offset, "a record has a wrong size");
		skip(f, f->doubt_at);
		return STEP_AGAIN;
	case VERDICT_NEEDS_MORE:
		return STEP_WAIT;
	default:
		return STEP_SPAN;
	}
}

static enum step drop(struct framer *f)
{
	size_t size = MIN(f->to_drop, window_left(&f->window));

	advance(f, size);
	f->to_drop -= size;
	f->faults->is_cut |= f->to_drop && !f->to_come;
	return f->to_drop ? STEP_WAIT : STEP_AGAIN;
}

static enum step take_one_record(struct framer *f, struct record_span *span)
{
	const uint8_t *bytes = window_bytes(&f->window);
	size_t left = window_left(&f->window);
	struct record_header header = header_at(bytes, f->swap);

	if (!header_is_possible(header))
		return start_search(f, false);
	/* Until sealing's last step, the final round's size covers the tables behind it. */
	if (header.size > left && header.type == RECORD_FINISHED_ROUND && f->ends_whole &&
	    left == RECORD_HEADER_SIZE && !f->to_come) {
		advance(f, left);
		return STEP_AGAIN;
	}
	if (header.size > left)
		return wait_for(f, header.size);

	bool is_vendor = is_vendor_record(f, header);
	uint64_t payload = is_vendor ? 0 : payload_size(f, header), size = header.size + payload;

	if (size > left) {
		enum step step = wait_for(f, size);

		if (step != STEP_WAIT || !f->drops_aux || header.type != RECORD_AUXTRACE)
			return step;
		f->to_drop = size;
		return STEP_AGAIN;
	}
	if (size + RECORD_HEADER_SIZE > left) {
		if (f->to_come && !f->is_eager)
			return STEP_WAIT;
	} else if (!header_is_possible(header_at(bytes + size, f->swap))) {
		enum step step = settle_doubt(f, header, size);

		if (step != STEP_SPAN)
			return step;
	}
	if (!payload)
		mend_compressed_header(f, &header);
	f->vendor_type = is_vendor ? header.type : 0;
	give(f, span, header.size + payload);
	span->lone_type = is_vendor ? RECORD_VENDOR_BASE + header.type : header.type;
	span->lone_size = header.size;
	return STEP_SPAN;
}

static enum step take_records(struct framer *f, struct record_span *span)
{
	const uint8_t *bytes = window_bytes(&f->window);
	size_t left = window_left(&f->window);

	if (left < RECORD_HEADER_SIZE)
		return left && !f->to_come ? start_search(f, true) : STEP_WAIT;
	size_t size = f->swap ? measure_plain_records(bytes, left, true)
			      : measure_plain_records(bytes, left, false);
	if (!size)
		return take_one_record(f, span);
	f->vendor_type = 0;
	return give(f, span, size);
}

bool framer_next(struct framer *f, struct record_span *span)
{
	enum step step;

	do
		step = f->to_drop ? drop(f) : f->search.is_on ? search(f) : take_records(f, span);
	while (step == STEP_AGAIN);
	return step == STEP_SPAN;
}

void framer_restart(struct framer *f)
{
	if (f->search.is_on)
		note_search_as_damage(f);
	window_clear(&f->window);
	f->search.is_on = false;
	f->vendor_type = f->doubt_at = f->lost_size = f->to_drop = 0;
}
