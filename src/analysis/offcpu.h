/* Off-CPU time. A wait lasts from a thread's switch-out to its next switch-in, its exit or the end
 * of the recording, and becomes a sample with the stack that the thread had as it left the CPU. If
 * its wakeup is known, it becomes two: the time blocked, and the time runnable. */
#pragma once

#include "analysis/time_filter.h"
#include "analysis/wait_cause.h"

/* Zeroed, with the first group set, means empty. */
struct offcpu {
	struct entry_stage next;
	const struct stream_event *event;
	struct time_filter times; /* only the part of a wait that this takes counts */
	struct analysis_stats *stats;
	struct wait_causes *causes;
	uint64_t min_wait, max_wait;
	bool wants_reasons, wants_wakers;
	struct offcpu_kinds kinds;

	struct map threads; /* by tid */
	struct map kernel_clues;
};

/* A sample taken as its thread was leaving the CPU. The format is NULL unless it is a sched_switch.
 */
bool offcpu_take_stack(struct offcpu *offcpu, const struct entry *entry,
		       const struct sched_format *format, struct reel_error *err);
bool offcpu_take_disk_mark(struct offcpu *offcpu, const struct entry *entry,
			   struct reel_error *err);
bool offcpu_take_wakeup(struct offcpu *offcpu, const struct entry *entry,
			const struct sched_format *format, bool joins_stack,
			struct reel_error *err);
/* The COMM of an exec, which shows that the thread is running. */
bool offcpu_take_exec(struct offcpu *offcpu, const struct entry *entry, struct reel_error *err);
/* A SWITCH or SWITCH_CPU_WIDE. `watched_since` is when the recording began, if the thread is older,
 * and else 0: such a thread that is first seen coming onto a CPU has been blocked since then. */
bool offcpu_take_switch(struct offcpu *offcpu, const struct entry *entry, uint64_t watched_since,
			struct reel_error *err);
bool offcpu_take_exit(struct offcpu *offcpu, const struct entry *entry, struct reel_error *err);
/* Ends every wait, and forgets all threads. */
bool offcpu_end_all(struct offcpu *offcpu, uint64_t time, struct reel_error *err);
void offcpu_free(struct offcpu *offcpu);

/* Sets *ns to the thread's time on a CPU since the last call for it; 0 if that is unknown. */
bool offcpu_take_runtime(struct offcpu *offcpu, const struct entry *sample, uint64_t *ns,
			 struct reel_error *err);
/* With excludes_kernel: the thread ran this much more than its sample stands for, or less. */
bool offcpu_add_unsampled(struct offcpu *offcpu, const struct entry *sample, int64_t ns,
			  struct reel_error *err);
