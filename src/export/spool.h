/* Buffered output, written in large pieces: plain, or as one gzip stream that several threads
 * compress. */
#pragma once

#include "base/buffer.h"
#include "base/output_file.h"

enum { SPOOL_PIECE_SIZE = 512 * KIB };

/* Zeroed, with `out` set, it writes plain bytes. */
struct spool {
	struct output_file *out;
	struct buffer text; /* append to this, and call spool_spill from time to time */
	struct pipeline *compressors;
	uint32_t checksum, size; /* of what has been compressed, as gzip's trailer has them */
};

#define SCOPED_SPOOL SCOPED(spool_free) struct spool

/* Call this before the first byte. */
bool spool_start_gzip(struct spool *spool, unsigned workers, struct reel_error *err);
bool spool_flush(struct spool *spool, struct reel_error *err);

static inline bool spool_spill(struct spool *spool, struct reel_error *err)
{
	return likely(spool->text.size < SPOOL_PIECE_SIZE) || spool_flush(spool, err);
}

/* Appends a buffer of the caller's, and may leave it empty. */
bool spool_take(struct spool *spool, struct buffer *text, struct reel_error *err);
bool spool_finish(struct spool *spool, struct reel_error *err);
void spool_free(struct spool *spool);
