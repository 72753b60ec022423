#include "stream/read/scanner.h"

#include <fcntl.h>

#include "base/file.h"
#include "format/record.h"
#include "stream/read/decompress_limits.h"
#include "stream/read/file_header.h"
#include "stream/read/lookahead.h"

static struct byte_source *current_source(const struct scanner *s)
{
	return s->data_file ?: s->source;
}

static void reset_framer(struct scanner *s, struct data_range range)
{
	framer_restart(&s->framer);
	s->errors.name = current_source(s)->errors.name;
	s->read_offset = s->framer.offset = range.start;
	s->framer.bytes_pending = range.end == UNKNOWN_SIZE ? UINT64_MAX : range.end - range.start;
	s->framer.ends_on_record = range.ends_on_record;
	s->framer.is_live = !current_source(s)->stored_size;
	s->may_be_sealed = range.may_be_sealed;
	s->stage = SCAN_RECORDS;
}

bool scanner_start(struct scanner *s, struct data_range range, struct reel_error *err)
{
	s->framer = (struct framer){
		.window.pool = pool_new(READ_BLOCK_SIZE, 0, err),
		.errors = &s->errors,
		.swap = s->swap,
		.drops_aux = s->drops_aux,
	};
	if (s->decompressor)
		record_decompressor_set_errors(s->decompressor, &s->errors);
	reset_framer(s, range);
	return s->framer.window.pool;
}

void scanner_free(struct scanner *s)
{
	lookahead_free(MOVE(s->lookahead));
	record_decompressor_free(MOVE(s->decompressor));
	window_clear(&s->framer.window);
	pool_free(MOVE(s->framer.window.pool));
	source_close(MOVE(s->data_file));
}

/* Sealing takes the tables out of the last record, once the new header says where the data ends.
 * So the header is checked after each read. Returns how many of the bytes just read are data. */
static size_t stop_at_seal(struct scanner *s, size_t got)
{
	uint64_t end = file_header_sealed_end(s->source);

	if (end <= s->read_offset || end - s->read_offset > s->framer.bytes_pending)
		return got;
	s->framer.bytes_pending = end - s->read_offset;
	s->framer.ends_on_record = true;
	s->may_be_sealed = false;
	return MIN(got, s->framer.bytes_pending);
}

static bool read_more(struct scanner *s, struct reel_error *err)
{
	struct framer *framer = &s->framer;
	struct byte_source *source = current_source(s);
	size_t room = 1;
	uint8_t *space = window_room(&framer->window, &room, err);

	if (!space)
		return false;
	size_t got =
		source_read(source, space, MIN(MIN(room, READ_BLOCK_SIZE), framer->bytes_pending),
			    s->read_offset);

	if (s->may_be_sealed)
		got = stop_at_seal(s, got);
	framer->window.block->size += got;
	s->read_offset += got;
	s->stored_done = s->stored_before + source->stored_done;
	if (!got) {
		s->errors.is_truncated |=
			framer->bytes_pending != UINT64_MAX; /* the file has shrunk */
		framer->ends_on_record = false;
		framer->bytes_pending = 0;
	} else if (framer->bytes_pending != UINT64_MAX) {
		framer->bytes_pending -= got;
	}
	return check_decompress_limits(
		s->stored_done,
		(struct decompressed_totals){ .unreadable_bytes = framer->total_lost }, err);
}

static bool open_next_data_file(struct scanner *s, struct reel_error *err)
{
	const char *path = s->data_files->items[s->data_files_opened++];
	int fd = open_regular(AT_FDCWD, path, 0);

	if (fd < 0)
		return fail_errno(err, "cannot open %s", path);
	s->stored_before += current_source(s)->stored_size;
	source_close(s->data_file);
	s->data_file = source_open(fd, path, err);
	if (s->data_file)
		reset_framer(s, (struct data_range){ .end = s->data_file->size });
	return s->data_file;
}

static bool has_next_data_file(const struct scanner *s)
{
	return s->data_files && s->data_files_opened < s->data_files->count;
}

static void end_file(struct scanner *s)
{
	read_errors_merge(&s->errors, &current_source(s)->errors);
	if (s->decompressor && (!s->leaves_stream_open || has_next_data_file(s)))
		record_decompressor_finish(s->decompressor);
	s->stage = SCAN_STREAM_END;
}

/* Gets the next span of the current file, without decompressing. Returns false at its end. */
static bool next_stored_span(struct scanner *s, struct record_span *span)
{
	struct reel_error err;

	while (!framer_next(&s->framer, span)) {
		if (!s->framer.bytes_pending)
			return false;
		if (!read_more(s, &err))
			return report_fatal(&s->errors, &err);
	}
	return true;
}

static bool next_outer_span(struct scanner *s, struct record_span *span, struct block **content)
{
	if (!s->lookahead)
		return next_stored_span(s, span);
	while (lookahead_has_room(s->lookahead) && next_stored_span(s, span))
		lookahead_push(s->lookahead, span);
	return lookahead_pop(s->lookahead, span, content);
}

static bool feed_decompressor(struct scanner *s, const struct record_span *span,
			      struct block *content, struct reel_error *err)
{
	if (span->follows_gap && s->decompressor)
		record_decompressor_resync(s->decompressor);
	if (span->single_type != RECORD_COMPRESSED && span->single_type != RECORD_COMPRESSED2)
		return true;
	if (!s->decompressor && !(s->decompressor = record_decompressor_new(s->swap, err))) {
		block_put(content);
		return false;
	}
	record_decompressor_set_errors(s->decompressor, &s->errors);
	record_decompressor_feed(s->decompressor, span, content);
	/* Workers are optional, so a failure to start them is ignored. */
	if (s->workers && !s->lookahead &&
	    !(s->lookahead = lookahead_new(s->workers, s->lookahead_memory, err)))
		s->workers = 0;
	return true;
}

bool scanner_next(struct scanner *s, struct record_span *span)
{
	struct block *content = NULL;
	struct reel_error err;

	while (s->stage != SCAN_DONE && !s->errors.is_fatal) {
		if (s->decompressor && record_decompressor_next(s->decompressor, span))
			return true;
		if (s->stage == SCAN_RECORDS && next_outer_span(s, span, &content)) {
			if (!feed_decompressor(s, span, content, &err))
				report_fatal(&s->errors, &err);
			return true;
		}
		if (s->stage == SCAN_RECORDS)
			end_file(s);
		else if (!has_next_data_file(s))
			s->stage = SCAN_DONE;
		else if (!open_next_data_file(s, &err))
			report_fatal(&s->errors, &err);
	}
	return false;
}
