#include "stream/read/framer.h"

#include <zstd.h>

#include "stream/read/resync.h"

enum framer_step { STEP_SPAN, STEP_AGAIN, STEP_WAIT };

static void advance(struct framer *f, size_t size)
{
	f->window.at += size;
	f->offset += f->is_compressed ? 0 : size;
	f->suspect_at = 0;
}

static enum framer_step emit_span(struct framer *f, struct record_span *span, size_t size)
{
	*span = (struct record_span){
		.block = block_get(f->window.block),
		.bytes = window_bytes(&f->window),
		.size = size,
		.offset = f->offset,
		.is_compressed = f->is_compressed,
		.follows_gap = f->lost_size > RECORD_HEADER_SIZE,
		.file_name = f->errors->name,
	};
	f->lost_size = 0;
	advance(f, size);
	return STEP_SPAN;
}

static struct resync_params resync_params_of(const struct framer *f)
{
	return (struct resync_params){
		.swap = f->swap,
		.is_last = !f->bytes_pending,
		.may_be_truncated =
			f->search.is_active && f->search.after_overrun && !f->ends_on_record,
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

static enum framer_step start_search(struct framer *f, bool after_overrun)
{
	f->search = (typeof(f->search)){
		.is_active = true,
		.after_overrun = after_overrun,
		.only_text = true,
		.only_zeros = true,
		.from = f->offset,
	};
	skip(f, 1);
	return STEP_AGAIN;
}

static void report_search_as_damage(struct framer *f)
{
	report_damage(f->errors, f->search.from, "%s",
		      f->is_compressed ? "a compressed record contains bytes that are not records"
		      : f->search.after_overrun ? "a record extends past the end of the data"
						: "invalid record header");
}

/* Handles a search that reached the end of the input. What a dying recorder leaves behind does not
 * count as damage: a partial record, zeros after a power failure, or its last messages. */
static void end_search_at_end(struct framer *f)
{
	if (!f->ends_on_record && (f->search.after_overrun || f->search.only_zeros))
		f->errors->is_truncated = true;
	else if (!f->ends_on_record && !f->is_compressed && f->search.only_text)
		f->errors->trailing_text += f->offset - f->search.from;
	else
		report_search_as_damage(f);
}

/* Advances *at to the first offset before `end` where records start, or may start given more
 * data. */
static enum resync_result find_records(const struct framer *f, size_t *at, size_t end)
{
	const uint8_t *bytes = window_bytes(&f->window);
	size_t left = window_left(&f->window);
	struct resync_params params = resync_params_of(f);

	for (; *at < end; ++*at) {
		if (left - *at >= RECORD_HEADER_SIZE &&
		    !type_may_be_known(load_u32(bytes + *at, f->swap)))
			continue;
		enum resync_result result = records_start_at(bytes + *at, left - *at, params);

		if (result != RESYNC_NOT_FOUND)
			return result;
	}
	return RESYNC_NOT_FOUND;
}

static enum framer_step search(struct framer *f)
{
	size_t at = 0;
	enum resync_result result = find_records(f, &at, window_left(&f->window));

	skip(f, at);
	if (result != RESYNC_FOUND && f->bytes_pending)
		return STEP_WAIT;
	if (result == RESYNC_FOUND)
		report_search_as_damage(f);
	else
		end_search_at_end(f);
	f->search.is_active = false;
	return STEP_AGAIN;
}

/* Returns whether the header alone determines the record's type and where it ends. */
static inline bool is_plain_record(const uint8_t *bytes, bool swap)
{
	uint32_t type = load_u32(bytes, swap);

	return (type - 1 < RECORD_FIRST_USER_TYPE - 1 || type == RECORD_FINISHED_ROUND) &&
	       memcmp(bytes + RECORD_HEADER_SIZE, ZSTD_FRAME_MAGIC, 4) != 0;
}

/* Returns the total size of the leading plain records that are each followed by a possible
 * header. */
static inline size_t measure_plain_records(const uint8_t *bytes, size_t left, bool swap)
{
	size_t at = 0, last = 0;

	while (at + 2 * RECORD_HEADER_SIZE <= left && is_plain_record(bytes + at, swap)) {
		size_t size = load_u16(bytes + at + 6, swap);

		if (size < RECORD_HEADER_SIZE || at + size + RECORD_HEADER_SIZE > left)
			break;
		last = at;
		at += size;
	}
	return at && header_is_possible(header_at(bytes + at, swap)) ? at : last;
}

/* Returns the size of the checksummed zstd frame at the start of a record's body, or 0. */
static size_t frame_size_in(const uint8_t *bytes, size_t size)
{
	if (!starts_checksummed_frame(bytes + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE))
		return 0;
	size = ZSTD_findFrameCompressedSize(bytes + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE);
	return ZSTD_isError(size) ? 0 : size;
}

/* A checksummed frame encodes its own length, so it can be recovered if the header is damaged. */
static void fix_compressed_header(struct framer *f, struct record_header *header)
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
	report_damage(f->errors, f->offset, "a compressed record has an invalid header");
	*header = (struct record_header){ .type = RECORD_COMPRESSED, .size = end };
}

/* Google's perf 3.3 starts with records of ascending types from 69. The first has a size that is
 * impossible for an ID_INDEX. */
static bool is_vendor_record(const struct framer *f, struct record_header header)
{
	if (header.type == RECORD_ID_INDEX)
		return header.size % 8 == 4;
	return f->vendor_type && header.type > f->vendor_type && header.type <= RECORD_COMPRESSED &&
	       !starts_zstd_frame(window_bytes(&f->window) + RECORD_HEADER_SIZE,
				  header.size - RECORD_HEADER_SIZE);
}

/* Returns the number of bytes that follow a record but are not counted in its size. */
static uint64_t payload_size(const struct framer *f, struct record_header header)
{
	const uint8_t *body = window_bytes(&f->window) + RECORD_HEADER_SIZE;

	if (header.type == RECORD_AUXTRACE && header.size >= AUXTRACE_SIZE)
		return MIN(load_u64(body, f->swap), UINT64_MAX / 2);
	/* A longer record is simpleperf's, which has the data inside. */
	if (header.type == RECORD_TRACING_DATA && header.size >= 12 && header.size <= 16)
		return load_u32(body, f->swap);
	return 0;
}

static enum framer_step wait_for(struct framer *f, uint64_t size)
{
	size_t left = window_left(&f->window);

	if (size - left > f->bytes_pending)
		return start_search(f, true);
	if (size <= (f->is_compressed ? MAX_DECOMPRESSED_RECORD : MAX_PAYLOAD))
		return STEP_WAIT;
	report_damage(f->errors, f->offset, "a record is longer than the limit");
	return start_search(f, true);
}

/* Handles a record that is not followed by a possible header. If other records start inside it,
 * then its own size is wrong. */
static enum framer_step check_suspect_record(struct framer *f, struct record_header header,
					     size_t size)
{
	if (!record_type_name(header.type))
		return start_search(f, false);
	f->suspect_at = MAX(f->suspect_at, 1);
	switch (find_records(f, &f->suspect_at, size)) {
	case RESYNC_FOUND:
		report_damage(f->errors, f->offset, "a record has an invalid size");
		skip(f, f->suspect_at);
		return STEP_AGAIN;
	case RESYNC_NEEDS_MORE:
		return STEP_WAIT;
	default:
		return STEP_SPAN;
	}
}

static enum framer_step drop(struct framer *f)
{
	size_t size = MIN(f->to_drop, window_left(&f->window));

	advance(f, size);
	f->to_drop -= size;
	f->errors->is_truncated |= f->to_drop && !f->bytes_pending;
	return f->to_drop ? STEP_WAIT : STEP_AGAIN;
}

static enum framer_step take_one_record(struct framer *f, struct record_span *span)
{
	const uint8_t *bytes = window_bytes(&f->window);
	size_t left = window_left(&f->window);
	struct record_header header = header_at(bytes, f->swap);

	if (!header_is_possible(header))
		return start_search(f, false);
	/* Until the last step of sealing, the final FINISHED_ROUND's size covers the tables after
	 * it. */
	if (header.size > left && header.type == RECORD_FINISHED_ROUND && f->ends_on_record &&
	    left == RECORD_HEADER_SIZE && !f->bytes_pending) {
		advance(f, left);
		return STEP_AGAIN;
	}
	if (header.size > left)
		return wait_for(f, header.size);

	bool is_vendor = is_vendor_record(f, header);
	uint64_t payload = is_vendor ? 0 : payload_size(f, header), size = header.size + payload;

	if (size > left) {
		enum framer_step step = wait_for(f, size);

		if (step != STEP_WAIT || !f->drops_aux || header.type != RECORD_AUXTRACE)
			return step;
		f->to_drop = size;
		return STEP_AGAIN;
	}
	if (size + RECORD_HEADER_SIZE > left) {
		if (f->bytes_pending && !f->is_live)
			return STEP_WAIT;
	} else if (!header_is_possible(header_at(bytes + size, f->swap))) {
		enum framer_step step = check_suspect_record(f, header, size);

		if (step != STEP_SPAN)
			return step;
	}
	if (!payload)
		fix_compressed_header(f, &header);
	f->vendor_type = is_vendor ? header.type : 0;
	emit_span(f, span, header.size + payload);
	span->single_type = is_vendor ? RECORD_VENDOR_BASE + header.type : header.type;
	span->single_size = header.size;
	return STEP_SPAN;
}

static enum framer_step take_records(struct framer *f, struct record_span *span)
{
	const uint8_t *bytes = window_bytes(&f->window);
	size_t left = window_left(&f->window);

	if (left < RECORD_HEADER_SIZE)
		return left && !f->bytes_pending ? start_search(f, true) : STEP_WAIT;
	size_t size = f->swap ? measure_plain_records(bytes, left, true)
			      : measure_plain_records(bytes, left, false);
	if (!size)
		return take_one_record(f, span);
	f->vendor_type = 0;
	return emit_span(f, span, size);
}

bool framer_next(struct framer *f, struct record_span *span)
{
	enum framer_step step;

	do
		step = f->to_drop	     ? drop(f)
		       : f->search.is_active ? search(f)
					     : take_records(f, span);
	while (step == STEP_AGAIN);
	return step == STEP_SPAN;
}

void framer_restart(struct framer *f)
{
	if (f->search.is_active)
		report_search_as_damage(f);
	window_clear(&f->window);
	f->search.is_active = false;
	f->vendor_type = f->suspect_at = f->lost_size = f->to_drop = 0;
}
