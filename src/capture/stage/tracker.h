/* Processes sideband as it arrives: sorts it by time, maintains the process table, and fills in
 * each mapping's build-id. */
#pragma once

#include "capture/source/ring_set.h"
#include "capture/stage/binary_watch.h"
#include "capture/stage/map_history.h"
#include "symbol/jit/watch.h"

struct sideband_tracker {
	struct binary_watch watch;
	struct jit_watch jit;
	struct map_history *history; /* or NULL */
	/* Set when sideband is CPU-wide but the target is not. Only known tasks and their
	 * descendants are kept. */
	bool skips_untracked;
	struct process_table table;
	struct buffer waiting; /* read, but newer than records that may still be unread */
	struct buffer ready;   /* sorted, and ready to write */
	uint64_t lost;

	/* The tracker sets these, and the record loop clears them. */
	bool saw_switch_event;
	bool is_busy; /* a new binary, or a burst: more is likely to follow */
};

/* Applies records that were synthesized from /proc. */
bool tracker_add_synthesized(struct sideband_tracker *tracker, const struct buffer *records,
			     struct reel_error *err);
/* Reads the sideband rings. On return, the tracker has all the sideband needed by the samples that
 * were in the sample rings before the call. */
bool tracker_read(struct sideband_tracker *tracker, ring_list *rings, struct reel_error *err);
/* Frees exited processes and old maps. Every sample before the given time must have been
 * written. */
void tracker_reap(struct sideband_tracker *tracker, uint64_t before);
void tracker_free(struct sideband_tracker *tracker);
