/* The recorder's data path: from the rings, through the worker threads, to the sink. */
#pragma once

#include "capture/auxtrace/tracing.h"
#include "capture/sink/sink.h"
#include "capture/source/clock_log.h"
#include "capture/stage/coalescer.h"
#include "capture/stage/drain.h"
#include "capture/stage/packer.h"
#include "capture/stage/tracker.h"

struct record_pipeline {
	const struct record_options *options;
	struct ring_set *rings;
	const struct counter_set *counters;
	struct aux_tracing *aux; /* or NULL */
	struct record_layout layout;
	struct map_history history;
	struct sideband_tracker tracker;
	struct chunk_packer *packer;
	struct chunk_coalescer coalescer; /* in use if its compressor has a level */
	struct record_sink *sink;
	struct pipeline *stages;
	struct drain *drain;
	size_t full_sideband; /* this much ends a round */
	/* FINISHED_ROUNDs still to write: a reader releases a record only after two. */
	unsigned pending_rounds;
	uint64_t lost_sideband_written; /* how much of tracker.lost has been written to the file */

	uint64_t rounds_ended;
	atomic_uint_least64_t rounds_packed;	   /* no worker still has samples of these */
	uint64_t audit_round;			   /* the audit's findings wait for this round */
	uint64_t tidied_at, reaped_at, trimmed_at; /* on CLOCK_MONOTONIC */
};

bool record_pipeline_open(struct record_pipeline *pipeline, const struct record_options *options,
			  const struct event_target *target, struct ring_set *rings,
			  const struct counter_set *counters, struct clock_log *clock_log,
			  int wake_fd, struct reel_error *err);
/* Accepts a zeroed pipeline. */
void record_pipeline_close(struct record_pipeline *pipeline);

bool record_pipeline_read_sideband(struct record_pipeline *pipeline, struct reel_error *err);
/* Whether so much sideband waits that it needs a pass. A file can end only after a round. */
bool record_pipeline_has_full_sideband(const struct record_pipeline *pipeline);
/* Drains the rings once. Even with ROUND_CONTINUES, the round ends if its blocks are full enough,
 * or its sideband is. */
bool record_pipeline_pass(struct record_pipeline *pipeline, enum round_end end,
			  struct reel_error *err);
/* Takes a snapshot of the AUX areas. */
bool record_pipeline_snapshot(struct record_pipeline *pipeline, struct reel_error *err);
/* Returns false once writing has failed. */
bool record_pipeline_check(struct record_pipeline *pipeline, struct reel_error *err);
/* Call this often, between passes. It frees the state of what has exited or been unmapped, once no
 * sample needs it. */
bool record_pipeline_tidy(struct record_pipeline *pipeline, uint64_t now, struct reel_error *err);
/* Call this with the events disabled. It writes the remaining records, accounts for all loss, and
 * finishes the output. If `ok` is false, it only finishes the output, and leaves `err` as it is. */
bool record_pipeline_finish(struct record_pipeline *pipeline, bool ok, struct reel_error *err);
void record_pipeline_totals(struct record_pipeline *pipeline, struct record_totals *totals);
