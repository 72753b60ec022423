/* Empties a spool into a destination, and decides when to try again. */
#pragma once

#include "fleet/destination.h"
#include "fleet/summary_dir.h"

/* Zeroed, with the first group set, means that a send is due. */
struct sender {
	struct destination *destination;
	struct summary_dir *spool;
	struct notices notices;

	uint64_t sent, rejected; /* summaries */
	/* These are about the failures since the last success. Times are CLOCK_MONOTONIC. */
	enum send_status status;
	struct reel_error failure;
	uint64_t failing_since, retry_time, backoff;
	bool is_prepared;
};

/* Sends all that is in the spool, oldest first, unless it is too early to try again. A server's
 * failure only sets `status`; this fails if the spool does. */
bool sender_drain(struct sender *sender, struct reel_error *err);
