/* Tracks each thread's latest context switch, and the stack at which it last left the CPU. A
 * rotated file repeats these for threads that are still blocked, so that their off-CPU time is
 * attributed. */
#pragma once

#include "capture/stage/record_layout.h"
#include "process/table.h"

/* A zeroed tracker is empty. */
struct offcpu_tracker {
	struct map by_tid;
};

/* The records are in their written layout, in any order. Unrelated records are skipped. */
bool offcpu_tracker_update(struct offcpu_tracker *offcpu, const struct record_layout *layout,
			   const uint8_t *records, size_t size, struct reel_error *err);
void offcpu_tracker_remove(struct offcpu_tracker *offcpu, int32_t tid);
/* Call this at most once a round. It removes the threads whose FORK and EXIT were both lost, which
 * no audit finds, because the process table never had them. */
void offcpu_tracker_sweep(struct offcpu_tracker *offcpu, const struct process_table *table);
/* Appends the minimal records from which offcpu_tracker_update() would rebuild this state. */
void offcpu_tracker_put_all(const struct offcpu_tracker *offcpu, struct buffer *out);
/* Appends the records of the threads that are off the CPU, with earlier times raised to `time`. */
void offcpu_tracker_put_blocked(const struct offcpu_tracker *offcpu, uint64_t time,
				struct buffer *out);
void offcpu_tracker_free(struct offcpu_tracker *offcpu);
