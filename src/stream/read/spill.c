#include "stream/read/spill.h"

#include "base/file.h"

/* Each record is preceded by: u64 key, u64 offset, u32 size, u32 is_compressed. */
enum { PREFIX_SIZE = 24 };

struct spill *spill_new(struct pool *pool, struct reel_error *err)
{
	SCOPED_CLOSE int fd = open_scratch(err);
	struct spill *spill = fd < 0 ? NULL : NEW(struct spill, err);

	if (spill)
		*spill = (struct spill){ .fd = move_fd(&fd), .window.pool = pool };
	return spill;
}

void spill_free(struct spill *spill)
{
	if (!spill)
		return;
	close(spill->fd);
	buffer_free(&spill->unwritten);
	window_clear(&spill->window);
	free(spill);
}

static bool flush(struct spill *spill, struct reel_error *err)
{
	if (!buffer_check(&spill->unwritten, err))
		return false;
	if (!write_all(spill->fd, spill->unwritten.data, spill->unwritten.size)) {
		fail_errno(err, "cannot write the temporary file for sorting records by time");
		return advise(err, "set TMPDIR to a directory with more free space");
	}
	spill->size += spill->unwritten.size;
	spill->unwritten.size = 0;
	return true;
}

bool spill_add(struct spill *spill, const struct record *record, uint64_t key,
	       struct reel_error *err)
{
	struct buffer *b = &spill->unwritten;

	put_u64(b, key);
	put_u64(b, record->offset);
	put_u32(b, record->size);
	put_u32(b, record->is_compressed);
	put_bytes(b, record->bytes, record->size);
	return b->size < READ_BLOCK_SIZE || flush(spill, err);
}

bool spill_finish(struct spill *spill, struct reel_error *err)
{
	bool ok = flush(spill, err);

	buffer_free(&spill->unwritten);
	return ok;
}

static bool fill_window(struct spill *spill, size_t size, struct reel_error *err)
{
	while (window_left(&spill->window) < size) {
		size_t room = 1;
		uint8_t *space = window_room(&spill->window, &room, err);

		if (!space)
			return false;
		ssize_t got = TEMP_FAILURE_RETRY(pread(spill->fd, space, room, spill->read_size));
		if (got <= 0)
			return fail_errnum(err, got ? errno : EIO, "cannot read a temporary file");
		spill->window.block->size += got;
		spill->read_size += got;
	}
	return true;
}

bool spill_next(struct spill *spill, struct record *record, uint64_t *key, struct reel_error *err)
{
	if (!fill_window(spill, PREFIX_SIZE, err))
		return false;
	struct cursor prefix = cursor_over(window_bytes(&spill->window), PREFIX_SIZE, false);

	*key = take_u64(&prefix);
	record->offset = take_u64(&prefix);
	uint32_t size = take_u32(&prefix);
	record->is_compressed = take_u32(&prefix);
	spill->window.at += PREFIX_SIZE;
	if (!fill_window(spill, size, err))
		return false;
	record->bytes = window_bytes(&spill->window);
	record->block = spill->window.block;
	spill->window.at += size;
	return true;
}
