/* A recording's rings: for each kind in use, one on each CPU.
 *
 * Each belongs to an idle event on our own process, and the real events are redirected into it. So
 * a ring outlives the threads that fill it, and never reports a hang-up. */
#pragma once

#include "capture/source/plan.h"
#include "capture/source/ring.h"

typedef ARRAY(struct ring) ring_list;

struct ring_set {
	ring_list of[RING_KINDS]; /* in order of CPU */
	uint64_t sample_ring_size;
};

/* With no size asked for, the rings are as large as our memory target and the limit on locked
 * memory allow. */
bool ring_set_open(struct ring_set *rings, const struct event_plan *plan,
		   const struct event_target *target, const struct record_io_options *io,
		   struct reel_error *err);
const struct ring *ring_set_find(const struct ring_set *rings, enum ring_kind kind, int cpu);
void ring_set_close(struct ring_set *rings);
