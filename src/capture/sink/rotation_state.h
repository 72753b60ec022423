/* The state that is synthesized at the start of a rotated file, so that it can be read alone.
 *
 * A sample can reach the file one round after sideband that is newer than it. So the process table
 * is kept two rounds behind, and the sideband of those rounds is repeated with its original
 * times. */
#pragma once

#include "capture/stage/offcpu_tracker.h"
#include "capture/stage/record_chunk.h"
#include "process/table.h"

struct rotation_state {
	const struct record_layout *layout;
	struct process_table table;
	struct cgroup_table cgroups;
	struct buffer last_round, this_round; /* sideband not yet applied to the table */
	struct offcpu_tracker offcpu;
	uint64_t newest_time, round_end_time;
	bool has_history;
};

void rotation_state_init(struct rotation_state *rotation_state, const struct record_layout *layout);
/* Applies a chunk that the next file will not contain. */
bool rotation_state_update(struct rotation_state *rotation_state, const struct record_chunk *chunk,
			   struct reel_error *err);
/* Appends to the `sideband` and `records` arguments of data_file_write_state(). */
void rotation_state_synthesize(const struct rotation_state *rotation_state, struct buffer *sideband,
			       struct buffer *records);
void rotation_state_free(struct rotation_state *rotation_state);
