/* Opens the events on running threads, which may create more threads meanwhile. */
#pragma once

#include "capture/source/counters.h"

/* On success, each thread of the target has the events exactly once, directly or by inheritance.
 * The sideband produced so far has been consumed, and target->descendants is filled in. */
bool attach_to_threads(struct counter_set *counters, struct ring_set *rings,
		       struct event_target *target, struct reel_error *err);
/* Makes the sideband event CPU-wide if fds would otherwise run out and privilege allows it. */
bool attach_limit_fds(struct event_plan *plan, const struct event_target *target,
		      struct reel_error *err);
