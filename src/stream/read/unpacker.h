/* Compressed records in, the records inside them out. perf runs one endless zstd stream through all
 * of its compressed records; we and others write whole frames. This takes any mix. */
#pragma once

#include "stream/read/framer.h"

struct unpacker;

struct unpacker *unpacker_new(bool swap, struct reel_error *err);
/* Accepts NULL. Release the blocks of its spans first. */
void unpacker_free(struct unpacker *unpacker);
void unpacker_report_to(struct unpacker *unpacker, struct faults *faults);

/* A span that is one compressed record. Call unpacker_next until it is false. `unpacked` is NULL,
 * or the content of the record's frames if that is known already; the unpacker will release it. */
void unpacker_feed(struct unpacker *unpacker, const struct record_span *record,
		   struct block *unpacked);
/* The stream ends here, and the next record starts another. Again, call unpacker_next. */
void unpacker_finish(struct unpacker *unpacker);
bool unpacker_next(struct unpacker *unpacker, struct record_span *span);
/* Compressed records may have been lost, so wait for the start of a frame. */
void unpacker_interrupt(struct unpacker *unpacker);
