/* Unwinds many stack copies side by side, each in a lane. Every step of one stack waits for two
 * cache misses, in the copy and in the addr_cache; those of different stacks overlap. A lane
 * follows compact rules alone, and leaves any other stack to the unwinder. Zeroed means empty. */
#pragma once

#include "analysis/addr_cache.h"

enum { LANE_FRAMES = 251 }; /* a power of two would crowd a few cache sets */

struct lane {
	struct site_query site;		/* of the current frame */
	const struct cached_addr *slot; /* where that may be cached */
	uint64_t tags;			/* those of its frames' slots, or'ed */
	uint64_t top, fp;		/* the stack pointer is `top` bytes into the copy */
	const uint8_t *saved_pc, *saved_fp;
	const uint8_t *stack;
	uint64_t stack_start, stack_size;
	size_t count, max_frames;
	bool is_full_copy;
	enum stack_end end;		 /* STACK_END_COUNT if it is left to the unwinder */
	uint64_t addresses[LANE_FRAMES]; /* as unwind() gives them */
	const struct frame *frames[LANE_FRAMES];
};

struct lanes {
	size_t count, taken;
	struct lane items[LANE_COUNT];
};

static inline void lanes_clear(struct lanes *lanes)
{
	lanes->count = lanes->taken = 0;
}

/* Gives the stack a lane, unless it cannot use one. The entry must last until lanes_run returns. */
void lanes_add(struct lanes *lanes, const struct entry *entry, const struct unwind_request *request,
	       size_t max_frames);
/* Leaves the cache in any of the entries. */
void lanes_run(struct lanes *lanes, struct addr_cache *cache);
/* The lane that has unwound this copy, or NULL. Ask in the order in which they were added. */
const struct lane *lanes_take(struct lanes *lanes, const uint8_t *stack);
