/* Extracts the records inside compressed records. perf continues one zstd stream across all of
 * them, while perfreel and others write one frame per record. Any mix of the two is accepted. */
#pragma once

#include "stream/read/framer.h"

struct record_decompressor;

struct record_decompressor *record_decompressor_new(bool swap, struct reel_error *err);
/* Accepts NULL. Drop all references to its spans' blocks first. */
void record_decompressor_free(struct record_decompressor *decompressor);
void record_decompressor_set_errors(struct record_decompressor *decompressor,
				    struct read_errors *errors);

/* Supplies a span of one compressed record; then call record_decompressor_next until it returns
 * false. `content` is NULL, or the already decompressed frames, whose reference it takes over. */
void record_decompressor_feed(struct record_decompressor *decompressor,
			      const struct record_span *record, struct block *content);
/* Ends the stream; the next record starts a new one. Call record_decompressor_next afterwards. */
void record_decompressor_finish(struct record_decompressor *decompressor);
bool record_decompressor_next(struct record_decompressor *decompressor, struct record_span *span);
/* Skips input until the next frame starts. Call it when compressed records may have been lost. */
void record_decompressor_resync(struct record_decompressor *decompressor);
