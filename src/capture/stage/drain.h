/* Copies the sample rings into blocks, and submits those to the workers.
 *
 * Draining proceeds in passes. Blocks stay open between passes, so that they fill and compress
 * well. A round ends with a pass that reads every ring and submits every block. Only then is it
 * valid to write FINISHED_ROUND. */
#pragma once

#include "base/pipeline.h"
#include "capture/python/tracker.h"
#include "capture/source/ring_set.h"
#include "capture/stage/map_history.h"
#include "capture/stage/record_chunk.h"
#include "capture/stage/record_layout.h"

struct drain;

struct drain_options {
	struct ring_set *rings;
	const struct record_layout *layout;
	const struct event_target *target;
	const struct record_io_options *io;
	struct pipeline *pipeline;
	struct map_history *history;   /* NULL unless stacks are unwound live */
	struct python_tracker *python; /* or NULL */
	size_t block_size;
};

struct drain *drain_start(const struct drain_options *options, struct reel_error *err);
/* Free the pipeline first. Accepts NULL. */
void drain_free(struct drain *drain);
void drain_free_idle_blocks(struct drain *drain);

/* Saves each ring's head as the limit of this pass. Returns the round's size up to those heads. */
uint64_t drain_snapshot_heads(struct drain *drain);
/* Returns whether a round of this size would fill its blocks at least half. */
bool drain_can_fill_round(const struct drain *drain, uint64_t bytes);
/* Reads up to the saved heads. A `whole` pass, which must end each round, ignores --mmap-flush. */
bool drain_pass(struct drain *drain, bool whole, struct reel_error *err);
/* Adds complete records from another source to the round. */
bool drain_put(struct drain *drain, const struct buffer *records, struct reel_error *err);
/* Submits every block. The last chunk ends with `marker`, and takes its fields from `flags`. */
bool drain_end_round(struct drain *drain, const struct buffer *marker, struct record_chunk flags,
		     struct reel_error *err);
