/* Each thread's latest context switch, and the stack at which it last left the CPU. A new file
 * repeats these for the threads still blocked, whose time would otherwise go unexplained. */
#pragma once

#include "capture/stage/layout.h"

/* Zeroed means empty. */
struct waits {
	struct map by_tid;
};

/* The records are in their written layout, and in any order. Others among them are passed over. */
bool waits_note(struct waits *waits, const struct layout *layout, const uint8_t *records,
		size_t size, struct reel_error *err);
void waits_forget(struct waits *waits, int32_t tid);
/* Puts the fewest records from which waits_note would learn the same. */
void waits_put_all(const struct waits *waits, struct buffer *out);
/* Puts the records of the threads that are off the CPU, with their times moved up to `time`. */
void waits_put_blocked(const struct waits *waits, uint64_t time, struct buffer *out);
void waits_free(struct waits *waits);
