#include "export/spool.h"

#include <endian.h>
#include <zlib.h>

#include "base/pipeline.h"

/* Each piece is deflated alone and ends on a byte, so that the pieces join into one stream.
 * Browsers read only the first member of a gzip file, so a member for each would not do. */
struct gzip_piece {
	struct buffer text, deflated;
	uint32_t checksum;
};

static bool compress_piece(UNUSED void *context, UNUSED unsigned worker, void *job,
			   struct reel_error *err)
{
	enum { MEMORY_LEVEL = 8, ROOM_TO_FLUSH = 16 };
	struct gzip_piece *piece = job;
	z_stream z = { .next_in = piece->text.data, .avail_in = piece->text.size };

	if (deflateInit2(&z, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return fail_no_memory(err);
	z.avail_out = deflateBound(&z, z.avail_in) + ROOM_TO_FLUSH;
	z.next_out = buffer_room(&piece->deflated, z.avail_out);
	bool ok = z.next_out && deflate(&z, Z_SYNC_FLUSH) == Z_OK && z.avail_out;

	piece->deflated.size = z.total_out;
	piece->checksum = crc32_z(0, piece->text.data, piece->text.size);
	deflateEnd(&z);
	return ok || fail_no_memory(err);
}

static bool write_piece(void *context, void *job, struct reel_error *err)
{
	struct spool *spool = context;
	const struct gzip_piece *piece = job;

	spool->checksum = crc32_combine(spool->checksum, piece->checksum, piece->text.size);
	spool->size += piece->text.size;
	return output_file_write(spool->out, piece->deflated.data, piece->deflated.size, err);
}

static void free_piece(UNUSED void *context, void *job)
{
	struct gzip_piece *piece = job;

	buffer_free(&piece->text);
	buffer_free(&piece->deflated);
	free(piece);
}

bool spool_start_gzip(struct spool *spool, unsigned workers, struct reel_error *err)
{
	static const uint8_t header[10] = { 0x1f, 0x8b, Z_DEFLATED, [9] = 3 /* Unix */ };
	const struct pipeline_options stages = {
		.workers = workers,
		.context = spool,
		.work = compress_piece,
		.deliver = write_piece,
		.release = free_piece,
	};

	return output_file_write(spool->out, header, sizeof header, err) &&
	       (spool->compressors = pipeline_start(&stages, err));
}

static bool flush_text(struct spool *spool, struct buffer *text, struct reel_error *err)
{
	if (!buffer_check(text, err))
		return false;
	if (!text->size)
		return true;
	if (!spool->compressors)
		return output_file_flush(spool->out, text, err);
	struct gzip_piece *piece = NEW(struct gzip_piece, err);

	if (!piece)
		return false;
	piece->text = *text;
	*text = (struct buffer){ 0 };
	return pipeline_submit(spool->compressors, piece, err);
}

bool spool_flush(struct spool *spool, struct reel_error *err)
{
	return flush_text(spool, &spool->text, err);
}

bool spool_take(struct spool *spool, struct buffer *text, struct reel_error *err)
{
	if (!buffer_check(text, err))
		return false;
	/* A short text is not worth a piece, and a long one is split among the compressors. */
	if (text->size >= SPOOL_PIECE_SIZE / 8 &&
	    (!spool->compressors || text->size <= SPOOL_PIECE_SIZE))
		return spool_flush(spool, err) && flush_text(spool, text, err);
	for (size_t at = 0; at < text->size; at += SPOOL_PIECE_SIZE) {
		put_bytes(&spool->text, text->data + at, MIN(text->size - at, SPOOL_PIECE_SIZE));
		if (!spool_spill(spool, err))
			return false;
	}
	return true;
}

static bool end_gzip(struct spool *spool, struct reel_error *err)
{
	static const uint8_t empty_last_block[] = { 3, 0 };
	const uint32_t trailer[] = { htole32(spool->checksum), htole32(spool->size) };

	return output_file_write(spool->out, empty_last_block, sizeof empty_last_block, err) &&
	       output_file_write(spool->out, trailer, sizeof trailer, err);
}

bool spool_finish(struct spool *spool, struct reel_error *err)
{
	return spool_flush(spool, err) &&
	       (!spool->compressors ||
		(pipeline_drain(spool->compressors, err) && end_gzip(spool, err)));
}

void spool_free(struct spool *spool)
{
	pipeline_free(spool->compressors);
	buffer_free(&spool->text);
}
