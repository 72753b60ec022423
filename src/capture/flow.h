/* The path of the data: from the rings, through the workers, to the sink. */
#pragma once

#include "capture/auxtrace/tracing.h"
#include "capture/sink/sink.h"
#include "capture/stage/coalescer.h"
#include "capture/stage/drain.h"
#include "capture/stage/packer.h"
#include "capture/stage/tracker.h"

struct flow {
	const struct record_options *options;
	struct ring_set *rings;
	const struct counters *counters;
	struct aux_tracing *aux; /* or NULL */
	struct layout layout;
	struct map_history history;
	struct tracker tracker;
	struct packer *packer;
	struct coalescer coalescer; /* in use if its compressor has a level */
	struct sink *sink;
	struct pipeline *pipeline;
	struct drain *drain;
	unsigned rounds_owed;	       /* a reader releases records only two markers later */
	uint64_t lost_sideband_marked; /* how much of the tracker's count the file has been told */
	uint64_t forgotten_time;
};

bool flow_open(struct flow *flow, const struct record_options *options, const struct target *target,
	       struct ring_set *rings, const struct counters *counters, int wake_fd,
	       struct reel_error *err);
/* Accepts a zeroed flow. */
void flow_close(struct flow *flow);

bool flow_read_sideband(struct flow *flow, struct reel_error *err);
/* A round that may go on still ends if there is enough to fill its blocks. */
bool flow_pass(struct flow *flow, enum round_end end, struct reel_error *err);
/* Of the AUX areas. */
bool flow_snapshot(struct flow *flow, struct reel_error *err);
/* False once writing has failed. */
bool flow_check(struct flow *flow, struct reel_error *err);
/* Frees what is known of processes whose samples have all been written. */
void flow_tidy(struct flow *flow);
/* With the events stopped: writes what is left, accounts for all loss, and finishes the output. If
 * the recording has failed, it only finishes the output, and keeps the error. */
bool flow_finish(struct flow *flow, bool ok, struct reel_error *err);
void flow_totals(struct flow *flow, struct record_totals *totals);
