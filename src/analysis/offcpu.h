/* Off-CPU time. A wait lasts from a thread's switch-out to its next switch-in, its exit or the end
 * of the input, and becomes a sample with the stack that the thread had as it left the CPU. */
#pragma once

#include "analysis/entry.h"
#include "analysis/time_ranges.h"

/* Zeroed, with the first three set, means empty. */
struct waits {
	struct entry_outlet outlet;
	struct stream_event *event;
	const struct time_ranges *ranges; /* only the part of a wait within these counts */
	struct map threads;		  /* by thread_key() */
	uint64_t switches, with_stack, without_stack;
};

/* A sample taken as its thread was leaving the CPU. */
bool waits_take_stack(struct waits *waits, const struct entry *entry, struct reel_error *err);
/* A SWITCH or SWITCH_CPU_WIDE. `watched_since` is when the recording began, if the thread is older,
 * and else 0: such a thread that is first seen coming onto a CPU has been blocked since then. */
bool waits_take_switch(struct waits *waits, const struct entry *entry, uint64_t watched_since,
		       struct reel_error *err);
bool waits_take_exit(struct waits *waits, const struct entry *entry, struct reel_error *err);
bool waits_end_all(struct waits *waits, uint64_t time, struct reel_error *err);
void waits_free(struct waits *waits);

/* Sets *ns to the thread's time on a CPU since the last call for it; 0 if that is unknown. */
bool waits_take_time_run(struct waits *waits, const struct entry *sample, uint64_t *ns,
			 struct reel_error *err);
