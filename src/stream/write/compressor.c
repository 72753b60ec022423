#include "stream/write/compressor.h"

#include <zstd.h>

#include "format/record.h"

#define MAX_FRAME (RECORD_MAX_SIZE - RECORD_HEADER_SIZE)
/* An overflow means compressing again, so leave a margin for changes in the ratio. */
#define TARGET_FRAME (MAX_FRAME * 7 / 8)

static size_t size_of(const uint8_t *record, bool swap)
{
	return load_u16(record + 6, swap);
}

static bool belongs_in_frame(const uint8_t *record, bool swap)
{
	uint32_t type = load_u32(record, swap);

	return type < RECORD_FIRST_USER_TYPE || type == RECORD_FINISHED_ROUND;
}

/* Returns the input size for the next frame. Splitting the rest equally compresses better than full
 * frames and a small remainder. */
static size_t next_frame_input(const uint8_t *records, size_t size, size_t target_size, bool swap)
{
	size_t wanted = size / ((size + target_size - 1) / target_size), taken = 0;

	while (taken < wanted && belongs_in_frame(records + taken, swap)) {
		size_t next = size_of(records + taken, swap);

		prefetch_later_records(records + taken, next);
		if (taken && taken + next > target_size)
			break;
		/* While the headers are equal, no step has to wait for the one before. */
		const uint64_t header = load_u64(records + taken, false);

		do
			taken += next;
		while (taken < wanted && taken + next <= target_size &&
		       load_u64(records + taken, false) == header);
	}
	return taken;
}

static bool start(struct compressor *c, struct reel_error *err)
{
	c->zstd = ZSTD_createCCtx();
	if (!c->zstd)
		return fail_no_memory(err);
	ZSTD_CCtx_setParameter(c->zstd, ZSTD_c_compressionLevel, c->level);
	ZSTD_CCtx_setParameter(c->zstd, ZSTD_c_checksumFlag, 1);
	c->target_size = 256 * KIB;
	return true;
}

/* Sets *fits. Appends nothing if the frame is too large for a record. */
static bool put_frame(struct compressor *c, const uint8_t *records, size_t size, struct buffer *out,
		      bool *fits, struct reel_error *err)
{
	/* Let the frame overflow: its size tells us how much input the next attempt should take. */
	size_t room = ZSTD_compressBound(size);
	uint8_t *record = buffer_room(out, RECORD_HEADER_SIZE + room);

	if (!record)
		return fail_no_memory(err);
	size_t frame = ZSTD_compress2(c->zstd, record + RECORD_HEADER_SIZE, room, records, size);
	if (ZSTD_isError(frame))
		return fail(err, REEL_NO_MEMORY, "cannot compress: %s", ZSTD_getErrorName(frame));

	*fits = frame <= MAX_FRAME;
	/* A small input is a poor predictor of the ratio of a large one. */
	if (!*fits || size > c->target_size / 4)
		c->target_size = MIN((uint64_t)size * TARGET_FRAME / frame, MAX_FRAME_CONTENT);
	if (*fits) {
		store_u32(record, RECORD_COMPRESSED, out->swap);
		store_u16(record + 4, 0, out->swap);
		store_u16(record + 6, RECORD_HEADER_SIZE + frame, out->swap);
		out->size += RECORD_HEADER_SIZE + frame;
	}
	return true;
}

bool compress_records(struct compressor *c, const uint8_t *records, size_t size, struct buffer *out,
		      struct reel_error *err)
{
	if (!c->zstd && !start(c, err))
		return false;
	while (size) {
		size_t first = size_of(records, out->swap);
		size_t taken = next_frame_input(records, size, c->target_size, out->swap);
		bool fits = false;

		if (taken && !put_frame(c, records, taken, out, &fits, err))
			return false;
		if (!fits && taken > first)
			continue;
		if (!fits)
			put_bytes(out, records, taken = first);
		records += taken;
		size -= taken;
	}
	return buffer_check(out, err);
}

void compressor_free(struct compressor *c)
{
	ZSTD_freeCCtx(MOVE(c->zstd));
}
