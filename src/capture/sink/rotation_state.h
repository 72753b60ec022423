/* What a new file must be told of the past so that it stands alone.
 *
 * A sample can reach the file a round later than sideband that is newer than it. So the table lags
 * two rounds behind, and the sideband since then is repeated with its own times. */
#pragma once

#include "capture/stage/offcpu_tracker.h"
#include "capture/stage/record_chunk.h"
#include "process/table.h"

struct rotation_state {
	const struct record_layout *layout;
	struct process_table table;
	struct buffer last_round, this_round; /* their sideband */
	struct offcpu_tracker offcpu;
	uint64_t newest_time, round_end_time;
	bool has_history;
};

void rotation_state_init(struct rotation_state *rotation_state, const struct record_layout *layout);
/* Takes note of a parcel that the next file will not hold. */
bool rotation_state_update(struct rotation_state *rotation_state, const struct record_chunk *chunk,
			   struct reel_error *err);
/* Puts the two arguments of data_file_write_state. */
void rotation_state_synthesize(const struct rotation_state *rotation_state, struct buffer *sideband,
			       struct buffer *records);
void rotation_state_free(struct rotation_state *rotation_state);
