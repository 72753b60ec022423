/* What a new file must be told of the past so that it stands alone.
 *
 * A sample can reach the file a round later than sideband that is newer than it. So the table lags
 * two rounds behind, and the sideband since then is repeated with its own times. */
#pragma once

#include "capture/stage/parcel.h"
#include "capture/stage/sleepers.h"
#include "process/table.h"

struct heritage {
	const struct layout *layout;
	struct process_table table;
	struct buffer last_round, this_round; /* their sideband */
	struct sleepers sleepers;
	uint64_t newest_time, round_end_time;
	bool has_past;
};

void heritage_init(struct heritage *heritage, const struct layout *layout);
/* Takes note of a parcel that the next file will not hold. */
bool heritage_absorb(struct heritage *heritage, const struct parcel *parcel,
		     struct reel_error *err);
/* Puts the two arguments of tape_write_state. */
void heritage_put(const struct heritage *heritage, struct buffer *sideband, struct buffer *records);
void heritage_free(struct heritage *heritage);
