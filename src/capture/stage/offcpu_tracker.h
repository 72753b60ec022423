/* Each thread's latest context switch, and the stack at which it last left the CPU. A new file
 * repeats these for the threads still blocked, whose time would otherwise go unexplained. */
#pragma once

#include "capture/stage/record_layout.h"

/* Zeroed means empty. */
struct offcpu_tracker {
	struct map by_tid;
};

/* The records are in their written layout, and in any order. Others among them are passed over. */
bool offcpu_tracker_update(struct offcpu_tracker *offcpu, const struct record_layout *layout,
			   const uint8_t *records, size_t size, struct reel_error *err);
void offcpu_tracker_remove(struct offcpu_tracker *offcpu, int32_t tid);
/* Puts the fewest records from which offcpu_tracker_update would learn the same. */
void offcpu_tracker_put_all(const struct offcpu_tracker *offcpu, struct buffer *out);
/* Puts the records of the threads that are off the CPU, with their times moved up to `time`. */
void offcpu_tracker_put_blocked(const struct offcpu_tracker *offcpu, uint64_t time,
				struct buffer *out);
void offcpu_tracker_free(struct offcpu_tracker *offcpu);
