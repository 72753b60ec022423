/* A recording's rings: one per CPU for each kind in use.
 *
 * Each ring belongs to a dummy event on our own process, and the real events are redirected to it
 * with PERF_EVENT_IOC_SET_OUTPUT. So a ring outlives the threads that fill it, and never reports
 * POLLHUP. */
#pragma once

#include "capture/source/plan.h"
#include "capture/source/ring.h"

typedef ARRAY(struct ring) ring_list;

struct ring_set {
	ring_list of[RING_KINDS]; /* in order of CPU */
	uint64_t sample_ring_size;
};

/* Unless a size was requested, the rings are as large as the default budget and the limit on locked
 * memory allow. */
bool ring_set_open(struct ring_set *rings, const struct event_plan *plan,
		   const struct event_target *target, const struct record_io_options *io,
		   struct reel_error *err);
const struct ring *ring_set_find(const struct ring_set *rings, enum ring_kind kind, int cpu);
void ring_set_close(struct ring_set *rings);
