#include "stream/read/scanner.h"

#include <fcntl.h>

#include "base/file.h"
#include "format/record.h"
#include "stream/read/decompress_limits.h"
#include "stream/read/lookahead.h"

static struct byte_source *current_source(const struct scanner *s)
{
	return s->sibling ?: s->source;
}

static void aim_framer(struct scanner *s, struct data_range range)
{
	framer_restart(&s->framer);
	s->faults.name = current_source(s)->faults.name;
	s->read_offset = s->framer.offset = range.start;
	s->framer.to_come = range.end == UNKNOWN_SIZE ? UINT64_MAX : range.end - range.start;
	s->framer.ends_whole = range.ends_whole;
	s->framer.is_eager = !current_source(s)->stored_size;
	s->stage = SCAN_RECORDS;
}

bool scanner_start(struct scanner *s, struct data_range range, struct reel_error *err)
{
	s->framer = (struct framer){
		.window.pool = pool_new(READ_BLOCK_SIZE, 0, err),
		.faults = &s->faults,
		.swap = s->swap,
		.drops_aux = s->drops_aux,
	};
	if (s->unpacker)
		unpacker_report_to(s->unpacker, &s->faults);
	aim_framer(s, range);
	return s->framer.window.pool;
}

void scanner_free(struct scanner *s)
{
	lookahead_free(MOVE(s->lookahead));
	unpacker_free(MOVE(s->unpacker));
	window_clear(&s->framer.window);
	pool_free(MOVE(s->framer.window.pool));
	source_close(MOVE(s->sibling));
}

static bool read_more(struct scanner *s, struct reel_error *err)
{
	struct framer *framer = &s->framer;
	struct byte_source *source = current_source(s);
	size_t room = 1;
	uint8_t *place = window_room(&framer->window, &room, err);

	if (!place)
		return false;
	size_t got = source_read(source, place, MIN(MIN(room, READ_BLOCK_SIZE), framer->to_come),
				 s->read_offset);

	framer->window.block->size += got;
	s->read_offset += got;
	s->stored_done = s->stored_before + source->stored_done;
	if (!got) {
		s->faults.is_cut |= framer->to_come != UINT64_MAX; /* it has shrunk */
		framer->ends_whole = false;
		framer->to_come = 0;
	} else if (framer->to_come != UINT64_MAX) {
		framer->to_come -= got;
	}
	return check_decompress_limits(
		s->stored_done, (struct decompressed){ .unreadable_bytes = framer->total_lost },
		err);
}

static bool open_next_sibling(struct scanner *s, struct reel_error *err)
{
	const char *path = s->siblings->items[s->siblings_opened++];
	int fd = open_regular(AT_FDCWD, path, 0);

	if (fd < 0)
		return fail_errno(err, "cannot open %s", path);
	s->stored_before += current_source(s)->stored_size;
	source_close(s->sibling);
	s->sibling = source_open(fd, path, err);
	if (s->sibling)
		aim_framer(s, (struct data_range){ .end = s->sibling->size });
	return s->sibling;
}

static bool has_next_sibling(const struct scanner *s)
{
	return s->siblings && s->siblings_opened < s->siblings->count;
}

static void end_file(struct scanner *s)
{
	faults_merge(&s->faults, &current_source(s)->faults);
	if (s->unpacker && (!s->leaves_stream_open || has_next_sibling(s)))
		unpacker_finish(s->unpacker);
	s->stage = SCAN_STREAM_END;
}

/* The next span of the current file, with compressed records as they are. False at its end. */
static bool next_stored_span(struct scanner *s, struct record_span *span)
{
	struct reel_error err;

	while (!framer_next(&s->framer, span)) {
		if (!s->framer.to_come)
			return false;
		if (!read_more(s, &err))
			return note_stop(&s->faults, &err);
	}
	return true;
}

static bool next_outer_span(struct scanner *s, struct record_span *span, struct block **unpacked)
{
	if (!s->lookahead)
		return next_stored_span(s, span);
	while (lookahead_has_room(s->lookahead) && next_stored_span(s, span))
		lookahead_push(s->lookahead, span);
	return lookahead_pop(s->lookahead, span, unpacked);
}

static bool unpack(struct scanner *s, const struct record_span *span, struct block *unpacked,
		   struct reel_error *err)
{
	if (span->follows_gap && s->unpacker)
		unpacker_interrupt(s->unpacker);
	if (span->lone_type != RECORD_COMPRESSED && span->lone_type != RECORD_COMPRESSED2)
		return true;
	if (!s->unpacker && !(s->unpacker = unpacker_new(s->swap, err))) {
		block_put(unpacked);
		return false;
	}
	unpacker_report_to(s->unpacker, &s->faults);
	unpacker_feed(s->unpacker, span, unpacked);
	/* Reading works without workers, so failing to start them is no error. */
	if (s->workers && !s->lookahead &&
	    !(s->lookahead = lookahead_new(s->workers, s->lookahead_memory, err)))
		s->workers = 0;
	return true;
}

bool scanner_next(struct scanner *s, struct record_span *span)
{
	struct block *unpacked = NULL;
	struct reel_error err;

	while (s->stage != SCAN_DONE && !s->faults.has_stopped) {
		if (s->unpacker && unpacker_next(s->unpacker, span))
			return true;
		if (s->stage == SCAN_RECORDS && next_outer_span(s, span, &unpacked)) {
			if (!unpack(s, span, unpacked, &err))
				note_stop(&s->faults, &err);
			return true;
		}
		if (s->stage == SCAN_RECORDS)
			end_file(s);
		else if (!has_next_sibling(s))
			s->stage = SCAN_DONE;
		else if (!open_next_sibling(s, &err))
			note_stop(&s->faults, &err);
	}
	return false;
}
