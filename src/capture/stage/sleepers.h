/* Each thread's latest context switch, and the stack at which it last left the CPU. A new file
 * repeats these for the threads still blocked, whose time would otherwise go unexplained. */
#pragma once

#include "capture/stage/layout.h"

/* Zeroed means empty. */
struct sleepers {
	struct map by_tid;
};

/* The records are in their written layout, and in any order. Others among them are passed over. */
bool sleepers_note(struct sleepers *sleepers, const struct layout *layout, const uint8_t *records,
		   size_t size, struct reel_error *err);
void sleepers_forget(struct sleepers *sleepers, int32_t tid);
/* Puts the fewest records from which sleepers_note would learn the same. */
void sleepers_put_all(const struct sleepers *sleepers, struct buffer *out);
/* Puts the records of the threads that are off the CPU, with their times moved up to `time`. */
void sleepers_put_blocked(const struct sleepers *sleepers, uint64_t time, struct buffer *out);
void sleepers_free(struct sleepers *sleepers);
