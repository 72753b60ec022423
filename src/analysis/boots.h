/* Times since boot compare across hosts and reboots only by way of the wall clock. This gives each
 * run a merge time that does compare. */
#pragma once

#include "analysis/inputs.h"

/* Adds the anchors of one of the run's files, which may come in any order. */
bool run_add_anchors(struct run *run, const struct wall_clock *clock);
/* Call this once every file has been added. False when memory runs out. */
bool inputs_align_clocks(struct inputs *inputs);

static inline uint64_t run_merge_time(const struct run *run, uint64_t time)
{
	return run->merge_clock ? wall_clock_convert(run->merge_clock, time) : time;
}

/* Returns a time of the run before which, from `now` on, its merge time stays below `limit`. With
 * several boots, it may be earlier than it need be. */
uint64_t run_time_before(const struct run *run, uint64_t now, uint64_t limit);
