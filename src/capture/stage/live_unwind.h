/* Replaces a sample's user registers and stack dump with the unwound call chain. */
#pragma once

#include "base/buffer.h"
#include "capture/python/tracker.h"
#include "capture/stage/live_jitdumps.h"
#include "capture/stage/map_history.h"
#include "format/sample.h"
#include "unwind/unwind.h"

/* The regions that the last stacks crossed. Zeroed means empty. */
struct recent_regions {
	const struct address_space *maps;
	struct code_region items[4];
	unsigned next_victim;
};

struct live_context {
	struct unwinder *unwinder;
	struct map_history *history;
	struct live_jitdumps *jitdumps;
	struct python_tracker *python; /* or NULL */
	uint64_t newest_time;	       /* of the samples in the chunk, or 0 */
	struct recent_regions *recent; /* for unwind_in_ring; clear it after any sideband */
};

/* Appends the sample in its written layout, and returns the reason that unwinding stopped. */
enum stack_end unwind_live(struct buffer *out, const struct record *record,
			   const struct sample *sample, const struct live_context *context,
			   const struct planned_event *event);
/* The same without blocking, so that the stack need not leave the ring. It appends nothing, and
 * returns STACK_END_COUNT, if the stack has JIT code or Python, or needs tables that are not loaded
 * yet. */
enum stack_end unwind_in_ring(struct buffer *out, const struct record *record,
			      const struct sample *sample, const struct live_context *context,
			      const struct planned_event *event);
