/* Follows sideband as it arrives: puts it in order of time, keeps the table of live processes, and
 * completes each mapping with its build-id. */
#pragma once

#include "capture/source/ring_set.h"
#include "capture/stage/binary_watch.h"
#include "capture/stage/map_history.h"
#include "symbol/jit/watch.h"

struct sideband_tracker {
	struct binary_watch watch;
	struct jit_watch jit;
	struct map_history *history; /* or NULL */
	/* Sideband covers whole CPUs but the target does not: keep only known tasks and their
	 * heirs. */
	bool skips_untracked;
	struct process_table table;
	struct buffer waiting; /* read, but newer than some that may still be unread */
	struct buffer ready;   /* for the file, in order */
	uint64_t lost;

	/* Set here, and cleared by whoever acts on them. */
	bool saw_switch_event;
	bool is_busy; /* a new binary, or a burst: more is likely to follow */
};

/* Takes records that were synthesized. */
bool tracker_add_synthesized(struct sideband_tracker *tracker, const struct buffer *records,
			     struct reel_error *err);
/* Afterwards it has everything that the samples in the rings before the call depend on. */
bool tracker_read(struct sideband_tracker *tracker, ring_list *rings, struct reel_error *err);
/* No sample from before the time is still on its way. */
void tracker_reap(struct sideband_tracker *tracker, uint64_t before);
void tracker_free(struct sideband_tracker *tracker);
