#include "stream/read/unpacker.h"

#include <zstd.h>
#include <zstd_errors.h>

#include "stream/read/decompress_limits.h"
#include "stream/read/plausible.h"

#define MAX_WITHHELD_FRAME (16 * MIB)

struct unpacker {
	struct framer framer;
	ZSTD_DCtx *zstd;
	struct block *input_block;
	ZSTD_inBuffer input;
	bool has_more_output;
	bool is_in_frame, is_lost;
	uint64_t total_in, total_out;

	/* A frame with a checksum and a size is given out only once the checksum has matched. */
	struct {
		bool is_on, spans_records;
		size_t size, content_size;
		uint64_t offset;
	} withheld;
};

struct unpacker *unpacker_new(bool swap, struct reel_error *err)
{
	struct unpacker *u = NEW(struct unpacker, err);

	if (!u)
		return NULL;
	u->framer = (struct framer){
		.window.pool = pool_new(READ_BLOCK_SIZE, 0, err),
		.swap = swap,
		.is_compressed = true,
		.is_eager = true,
	};
	u->zstd = ZSTD_createDCtx();
	if (u->framer.window.pool && u->zstd) {
		ZSTD_DCtx_setParameter(u->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
		return u;
	}
	unpacker_free(u);
	fail_no_memory(err);
	return NULL;
}

void unpacker_free(struct unpacker *u)
{
	if (!u)
		return;
	block_put(u->input_block);
	window_clear(&u->framer.window);
	pool_free(u->framer.window.pool);
	ZSTD_freeDCtx(u->zstd);
	free(u);
}

void unpacker_report_to(struct unpacker *u, struct faults *faults)
{
	u->framer.faults = faults;
}

static void leave_frame(struct unpacker *u)
{
	ZSTD_DCtx_reset(u->zstd, ZSTD_reset_session_only);
	u->is_in_frame = u->withheld.is_on = u->has_more_output = false;
}

void unpacker_interrupt(struct unpacker *u)
{
	leave_frame(u);
	framer_restart(&u->framer);
	u->input.pos = u->input.size;
	u->is_lost = true;
}

static bool starts_any_frame(const uint8_t *bytes, size_t size)
{
	return starts_zstd_frame(bytes, size) ||
	       (size >= 8 &&
		(load_u32(bytes, false) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START);
}

static void note_unfinished_frame(struct unpacker *u)
{
	note_damage(u->framer.faults, u->withheld.offset, "a compressed block has no end");
}

static void take_input(struct unpacker *u, const struct record_span *record)
{
	struct cursor body = cursor_over(record->bytes + RECORD_HEADER_SIZE,
					 record->size - RECORD_HEADER_SIZE, u->framer.swap);

	if (record->lone_type == RECORD_COMPRESSED2)
		body = take_part(&body, take_u64(&body));
	if (body.failed) {
		note_damage(u->framer.faults, record->offset, "a compressed record is too short");
		unpacker_interrupt(u);
		return;
	}
	if (u->is_in_frame && starts_zstd_frame(body.data, body.size)) {
		if (u->withheld.is_on)
			note_unfinished_frame(u);
		else if (window_left(&u->framer.window))
			u->framer.faults->is_cut = true;
		unpacker_interrupt(u);
	}
	u->is_lost &= !starts_any_frame(body.data, body.size);
	if (u->is_lost)
		return;
	u->input_block = block_get(record->block);
	u->input = (ZSTD_inBuffer){ body.data, body.size, 0 };
	u->total_in += record->size;
	u->withheld.spans_records = true;
	u->framer.offset = record->offset;
	u->framer.to_come = UINT64_MAX;
}

void unpacker_feed(struct unpacker *u, const struct record_span *record, struct block *unpacked)
{
	take_input(u, record);
	if (!unpacked || u->is_in_frame || window_left(&u->framer.window)) {
		block_put(unpacked);
		return;
	}
	window_clear(&u->framer.window);
	u->framer.window.block = unpacked;
	u->total_out += unpacked->size;
	u->input.pos = u->input.size;
}

void unpacker_finish(struct unpacker *u)
{
	if (u->withheld.is_on && (u->withheld.spans_records || u->framer.faults->is_cut)) {
		u->framer.window.block->size += u->withheld.size;
		u->framer.faults->is_cut = true;
	} else if (u->withheld.is_on) {
		note_unfinished_frame(u);
	}
	leave_frame(u);
	u->is_lost = false;
	u->framer.to_come = 0;
}

static void enter_frame(struct unpacker *u)
{
	const uint8_t *bytes = (const uint8_t *)u->input.src + u->input.pos;
	size_t size = u->input.size - u->input.pos;
	uint64_t content_size = ZSTD_getFrameContentSize(bytes, size);

	u->is_in_frame = true;
	u->withheld = (typeof(u->withheld)){
		.is_on =
			starts_checksummed_frame(bytes, size) && content_size <= MAX_WITHHELD_FRAME,
		.content_size = content_size,
		.offset = u->framer.offset,
	};
}

static void note_bad_frame(struct unpacker *u, size_t status)
{
	struct faults *faults = u->framer.faults;
	ZSTD_ErrorCode code = ZSTD_getErrorCode(status);
	bool is_first = !faults->damaged_places && !faults->has_stopped;

	if (code == ZSTD_error_frameParameter_windowTooLarge)
		note_damage(faults, u->framer.offset,
			    "a compressed record needs a window past the limit of %d MiB",
			    1 << (MAX_WINDOW_LOG - 20));
	else
		note_damage(faults, u->framer.offset, "a compressed record cannot be unpacked (%s)",
			    ZSTD_getErrorName(status));
	if (is_first && code == ZSTD_error_prefix_unknown && !u->total_out)
		advise(&faults->first,
		       "a later file of 'perf record -z --switch-output' needs those before it: "
		       "perfreel repair -i FIRST -i SECOND ... -o JOINED");
	unpacker_interrupt(u);
}

static bool decode_some(struct unpacker *u, struct reel_error *err)
{
	if (!u->is_in_frame)
		enter_frame(u);
	size_t room = u->withheld.is_on ? u->withheld.content_size : 1;
	uint8_t *place = window_room(&u->framer.window, &room, err);

	if (!place)
		return false;
	size_t start = u->withheld.is_on ? u->withheld.size : 0;
	ZSTD_outBuffer output = { place, room, start };
	size_t status = ZSTD_decompressStream(u->zstd, &output, &u->input);

	if (ZSTD_isError(status)) {
		note_bad_frame(u, status);
		return true;
	}
	u->total_out += output.pos - start;
	u->is_in_frame = status != 0;
	u->withheld.is_on &= u->is_in_frame;
	u->has_more_output = u->is_in_frame && !u->withheld.is_on && output.pos == room;
	if (u->withheld.is_on)
		u->withheld.size = output.pos;
	else
		u->framer.window.block->size += output.pos;
	return true;
}

bool unpacker_next(struct unpacker *u, struct record_span *span)
{
	struct reel_error err;

	while (u->withheld.is_on || !framer_next(&u->framer, span)) {
		struct decompressed output = { u->total_out, u->framer.total_lost };

		if (!check_decompress_limits(u->total_in, output, &err))
			return note_stop(u->framer.faults, &err);
		if (u->input.pos == u->input.size && !u->has_more_output) {
			block_put(MOVE(u->input_block));
			return false;
		}
		if (!decode_some(u, &err))
			return note_stop(u->framer.faults, &err);
	}
	return true;
}
