/* Copies the sample rings into blocks, and hands those to the workers.
 *
 * Draining goes in passes. Blocks stay open from pass to pass, so that they fill and compress well.
 * A round ends with a pass that skips no ring and hands on every block, and only then is it true to
 * write FINISHED_ROUND. */
#pragma once

#include "base/pipeline.h"
#include "capture/source/ring_set.h"
#include "capture/stage/record_chunk.h"

struct drain;

struct drain_options {
	struct ring_set *rings;
	const struct event_target *target;
	const struct record_io_options *io;
	struct pipeline *pipeline;
	size_t block_size;
};

struct drain *drain_start(const struct drain_options *options, struct reel_error *err);
/* Free the pipeline first. Accepts NULL. */
void drain_free(struct drain *drain);

/* Fixes how far this pass will read each ring. Gives the bytes that the round would then have. */
uint64_t drain_snapshot_heads(struct drain *drain);
/* Whether a round of this many bytes fills its blocks well enough. */
bool drain_can_fill_round(const struct drain *drain, uint64_t bytes);
/* Reads up to the aim. A `whole` pass ignores the flush size, as the last of a round must. */
bool drain_pass(struct drain *drain, bool whole, struct reel_error *err);
/* Adds whole records from elsewhere to the round. */
bool drain_put(struct drain *drain, const struct buffer *records, struct reel_error *err);
/* Hands on every block, last of all the marker, in a parcel with these flags. */
bool drain_end_round(struct drain *drain, const struct buffer *marker, struct record_chunk flags,
		     struct reel_error *err);
