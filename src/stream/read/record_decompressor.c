#include "stream/read/record_decompressor.h"

#include <zstd.h>
#include <zstd_errors.h>

#include "stream/read/decompress_limits.h"
#include "stream/read/resync.h"

#define MAX_WITHHELD_FRAME (16 * MIB)

struct record_decompressor {
	struct framer framer;
	ZSTD_DCtx *zstd;
	struct block *input_block;
	ZSTD_inBuffer input;
	bool has_more_output;
	bool is_in_frame, needs_resync;
	uint64_t total_in, total_out;

	/* A frame with a checksum and a content size is withheld until its checksum has been
	 * verified. */
	struct {
		bool is_active, spans_records;
		size_t size, content_size;
		uint64_t offset;
	} withheld;
};

struct record_decompressor *record_decompressor_new(bool swap, struct reel_error *err)
{
	struct record_decompressor *d = NEW(struct record_decompressor, err);

	if (!d)
		return NULL;
	d->framer = (struct framer){
		.window.pool = pool_new(READ_BLOCK_SIZE, 0, err),
		.swap = swap,
		.is_compressed = true,
		.is_live = true,
	};
	d->zstd = ZSTD_createDCtx();
	if (d->framer.window.pool && d->zstd) {
		ZSTD_DCtx_setParameter(d->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
		return d;
	}
	record_decompressor_free(d);
	fail_no_memory(err);
	return NULL;
}

void record_decompressor_free(struct record_decompressor *d)
{
	if (!d)
		return;
	block_put(d->input_block);
	window_clear(&d->framer.window);
	pool_free(d->framer.window.pool);
	ZSTD_freeDCtx(d->zstd);
	free(d);
}

void record_decompressor_set_errors(struct record_decompressor *d, struct read_errors *errors)
{
	d->framer.errors = errors;
}

static void leave_frame(struct record_decompressor *d)
{
	ZSTD_DCtx_reset(d->zstd, ZSTD_reset_session_only);
	d->is_in_frame = d->withheld.is_active = d->has_more_output = false;
}

void record_decompressor_resync(struct record_decompressor *d)
{
	leave_frame(d);
	framer_restart(&d->framer);
	d->input.pos = d->input.size;
	d->needs_resync = true;
}

static bool starts_any_frame(const uint8_t *bytes, size_t size)
{
	return starts_zstd_frame(bytes, size) ||
	       (size >= 8 &&
		(load_u32(bytes, false) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START);
}

static void report_incomplete_frame(struct record_decompressor *d)
{
	report_damage(d->framer.errors, d->withheld.offset, "a zstd frame is incomplete");
}

static void take_input(struct record_decompressor *d, const struct record_span *record)
{
	struct cursor body = cursor_over(record->bytes + RECORD_HEADER_SIZE,
					 record->size - RECORD_HEADER_SIZE, d->framer.swap);

	if (record->single_type == RECORD_COMPRESSED2)
		body = take_part(&body, take_u64(&body));
	if (body.failed) {
		report_damage(d->framer.errors, record->offset, "a compressed record is too short");
		record_decompressor_resync(d);
		return;
	}
	if (d->is_in_frame && starts_zstd_frame(body.data, body.size)) {
		if (d->withheld.is_active)
			report_incomplete_frame(d);
		else if (window_left(&d->framer.window))
			d->framer.errors->is_truncated = true;
		record_decompressor_resync(d);
	}
	d->needs_resync &= !starts_any_frame(body.data, body.size);
	if (d->needs_resync)
		return;
	d->input_block = block_get(record->block);
	d->input = (ZSTD_inBuffer){ .src = body.data, .size = body.size };
	d->total_in += record->size;
	d->withheld.spans_records = true;
	d->framer.offset = record->offset;
	d->framer.bytes_pending = UINT64_MAX;
}

void record_decompressor_feed(struct record_decompressor *d, const struct record_span *record,
			      struct block *content)
{
	take_input(d, record);
	if (!content || d->is_in_frame || window_left(&d->framer.window)) {
		block_put(content);
		return;
	}
	window_clear(&d->framer.window);
	d->framer.window.block = content;
	d->total_out += content->size;
	d->input.pos = d->input.size;
}

void record_decompressor_finish(struct record_decompressor *d)
{
	if (d->withheld.is_active &&
	    (d->withheld.spans_records || d->framer.errors->is_truncated)) {
		d->framer.window.block->size += d->withheld.size;
		d->framer.errors->is_truncated = true;
	} else if (d->withheld.is_active) {
		report_incomplete_frame(d);
	}
	leave_frame(d);
	d->needs_resync = false;
	d->framer.bytes_pending = 0;
}

static void enter_frame(struct record_decompressor *d)
{
	const uint8_t *bytes = (const uint8_t *)d->input.src + d->input.pos;
	size_t size = d->input.size - d->input.pos;
	uint64_t content_size = ZSTD_getFrameContentSize(bytes, size);

	d->is_in_frame = true;
	d->withheld = (typeof(d->withheld)){
		.is_active =
			starts_checksummed_frame(bytes, size) && content_size <= MAX_WITHHELD_FRAME,
		.content_size = content_size,
		.offset = d->framer.offset,
	};
}

static void report_bad_frame(struct record_decompressor *d, size_t status)
{
	struct read_errors *errors = d->framer.errors;
	ZSTD_ErrorCode code = ZSTD_getErrorCode(status);
	bool is_first = !errors->damaged_places && !errors->is_fatal;

	if (code == ZSTD_error_frameParameter_windowTooLarge)
		report_damage(errors, d->framer.offset,
			      "a compressed record needs a window past the limit of %d MiB",
			      1 << (MAX_WINDOW_LOG - 20));
	else
		report_damage(errors, d->framer.offset,
			      "a compressed record cannot be decompressed (%s)",
			      ZSTD_getErrorName(status));
	if (is_first && code == ZSTD_error_prefix_unknown && !d->total_out)
		advise(&errors->first,
		       "a later file of 'perf record -z --switch-output' needs those before it: "
		       "perfreel repair -i FIRST -i SECOND ... -o JOINED");
	record_decompressor_resync(d);
}

static bool decode_some(struct record_decompressor *d, struct reel_error *err)
{
	if (!d->is_in_frame)
		enter_frame(d);
	size_t room = d->withheld.is_active ? d->withheld.content_size : 1;
	uint8_t *space = window_room(&d->framer.window, &room, err);

	if (!space)
		return false;
	size_t start = d->withheld.is_active ? d->withheld.size : 0;
	ZSTD_outBuffer output = { .dst = space, .size = room, .pos = start };
	size_t status = ZSTD_decompressStream(d->zstd, &output, &d->input);

	if (ZSTD_isError(status)) {
		report_bad_frame(d, status);
		return true;
	}
	d->total_out += output.pos - start;
	d->is_in_frame = status != 0;
	d->withheld.is_active &= d->is_in_frame;
	d->has_more_output = d->is_in_frame && !d->withheld.is_active && output.pos == room;
	if (d->withheld.is_active)
		d->withheld.size = output.pos;
	else
		d->framer.window.block->size += output.pos;
	return true;
}

bool record_decompressor_next(struct record_decompressor *d, struct record_span *span)
{
	struct reel_error err;

	while (d->withheld.is_active || !framer_next(&d->framer, span)) {
		struct decompressed_totals output = {
			.bytes = d->total_out,
			.unreadable_bytes = d->framer.total_lost,
		};

		if (!check_decompress_limits(d->total_in, output, &err))
			return report_fatal(d->framer.errors, &err);
		if (d->input.pos == d->input.size && !d->has_more_output) {
			block_put(MOVE(d->input_block));
			return false;
		}
		if (!decode_some(d, &err))
			return report_fatal(d->framer.errors, &err);
	}
	return true;
}
