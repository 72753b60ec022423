/* Processes sideband as it arrives: sorts it by time, maintains the process table, and fills in
 * each mapping's build-id. */
#pragma once

#include "capture/python/tracker.h"
#include "capture/source/ring_set.h"
#include "capture/stage/binary_watch.h"
#include "capture/stage/cgroup_audit.h"
#include "capture/stage/cmdlines.h"
#include "capture/stage/live_jitdumps.h"
#include "capture/stage/map_history.h"
#include "capture/stage/proc_audit.h"
#include "capture/stage/wakeup_filter.h"
#include "symbol/jit/watch.h"

struct tracker_options {
	const struct record_options *record;
	const struct event_plan *plan;
	const struct event_target *target;
	struct map_history *history; /* for live unwinding, or NULL */
	uint64_t max_stall_ns;	     /* how long the rings can wait for a slow file */
	/* If there is a program, the other two are as in struct python_tracker_options. */
	struct python_program *python;
	uint64_t ring_bytes;
	int wake_fd;
};

struct sideband_tracker {
	struct binary_watch watch;
	struct jit_watch jit;
	struct proc_audit audit;
	struct cgroup_audit cgroup_audit;
	struct cgroup_filter cgroups;
	struct cmdline_watch cmdlines;
	struct wakeup_filter *wakeups; /* or NULL */
	struct python_tracker *python; /* or NULL */
	struct map_history *history;   /* or NULL, as is the next */
	struct live_jitdumps *jitdumps;
	/* Set when sideband is CPU-wide but the target is not. Only known tasks and their
	 * descendants are kept. */
	bool skips_untracked;
	struct process_table table;
	struct buffer batch;   /* empty between reads */
	struct buffer waiting; /* read, but newer than records that may still be unread */
	struct buffer ready;   /* sorted, and ready to write */
	uint64_t newest_time;  /* of the sideband in the table */
	uint64_t lost;
	bool may_have_lost; /* during the current read */

	/* The tracker sets these, and the record loop clears them. */
	bool saw_switch_event;
	bool is_busy; /* a new binary, or a burst: more is likely to follow */
};

/* The tracker must be zeroed. Free it even after a failure. */
bool tracker_start(struct sideband_tracker *tracker, const struct tracker_options *options,
		   struct reel_error *err);
/* Applies records that were synthesized from /proc. */
bool tracker_add_synthesized(struct sideband_tracker *tracker, const struct buffer *records,
			     struct reel_error *err);
/* Reads the sideband rings. On return, the tracker has all the sideband needed by the samples that
 * were in the sample rings before the call. */
bool tracker_read(struct sideband_tracker *tracker, ring_list *rings, struct reel_error *err);
/* See python_tracker_resolve(). The functions' mappings join the sideband. */
bool tracker_resolve_python(struct sideband_tracker *tracker, uint64_t round,
			    struct reel_error *err);
/* Takes in what other threads have found: sampled processes, cgroups, and files that were slow to
 * open. It waits for those until the deadline on CLOCK_MONOTONIC, unless that is 0. */
bool tracker_collect(struct sideband_tracker *tracker, uint64_t deadline, struct reel_error *err);
/* Drops what the audit found to be gone, and restores what was lost. See
 * proc_audit_put_corrections() for when. */
bool tracker_apply_audit(struct sideband_tracker *tracker, struct reel_error *err);
/* Frees exited processes, old maps, and unused binaries. Every sample before the given time must
 * have been written. */
void tracker_reap(struct sideband_tracker *tracker, uint64_t before);
/* Waits for the copies to the store. Accepts a zeroed tracker. */
void tracker_free(struct sideband_tracker *tracker);
