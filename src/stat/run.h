/* One run of `stat`: starts the command, and counts until the end. */
#pragma once

#include "stat/counters.h"

struct stat_run {
	int stop_fd; /* becomes readable to end the run; or -1 */
	/* With intervals, this gets each one's counts, and its end since the start. */
	bool (*interval_ended)(void *context, const struct stat_counts *counts, uint64_t end_ns,
			       struct reel_error *err);
	void *context;

	int status; /* the command's, as a shell gives it; 0 if it did not end by itself */
	bool was_stopped;
};

/* Without intervals, adds the run to set->counts. */
bool stat_run_once(struct stat_run *run, struct stat_counters *set, struct reel_error *err);
