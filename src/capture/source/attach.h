/* Opens a plan on threads that are already running, and that may start more meanwhile. */
#pragma once

#include "capture/source/counters.h"

/* On success each thread of the target has the events exactly once, by itself or by inheritance.
 * The sideband produced so far has been consumed, and the target's heirs are listed. */
bool attach_to_threads(struct counter_set *counters, struct ring_set *rings,
		       struct event_target *target, struct reel_error *err);
/* Where descriptors would run out and privilege allows, makes sideband cover whole CPUs. */
bool attach_limit_fds(struct event_plan *plan, const struct event_target *target,
		      struct reel_error *err);
