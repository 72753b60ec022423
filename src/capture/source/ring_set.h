/* A recording's rings: one per CPU for each kind in use, or with --per-thread one per thread.
 *
 * A CPU's ring belongs to a dummy event on our own process, and the real events are redirected to
 * it with PERF_EVENT_IOC_SET_OUTPUT. So it outlives the threads that fill it, and never reports
 * POLLHUP. A thread's ring belongs to the first event that needs it, and reports POLLHUP once the
 * thread has exited. */
#pragma once

#include "base/map.h"
#include "capture/source/plan.h"
#include "capture/source/ring.h"

/* The data ring of a tracing event receives only AUX and ITRACE_START records. */
#define AUX_DATA_RING_SIZE (64 * KIB)

typedef ARRAY(struct ring) ring_list;

struct ring_sizes {
	uint64_t samples, sideband, counts, aux_area;
};

struct ring_set {
	ring_list of[RING_KINDS]; /* they grow when a CPU comes online */
	size_t count;		  /* it changes whenever a ring is added */
	struct map positions;	  /* in those lists, by kind and by CPU or thread */
	struct ring_sizes sizes;
	uint64_t sample_ring_size;
	uint64_t spare_bytes; /* of the limit on locked memory */
	bool has_live_samples;
	const struct record_options *options;
};

/* Maps the CPUs' rings, and chooses sizes that leave room for threads' rings and AUX areas. Unless
 * a size was requested, it is as large as the default budget and the limit on locked memory
 * allow. */
bool ring_set_open(struct ring_set *rings, const struct event_plan *plan,
		   const struct event_target *target, const struct record_options *options,
		   struct reel_error *err);
/* Sends an event's records to the ring of its CPU, or if that is -1 of its thread. A ring that does
 * not exist yet is added. */
bool ring_set_connect(struct ring_set *rings, const struct planned_event *event, int fd,
		      int32_t tid, int cpu, struct reel_error *err);
/* Maps a ring for the READ records of this one fd. */
bool ring_set_add_counts(struct ring_set *rings, enum ring_kind kind, int fd, int32_t tid,
			 struct reel_error *err);
/* Closes those of a thread. Call it only before recording starts. */
void ring_set_remove_counts(struct ring_set *rings, int32_t tid);
/* Returns NULL if the CPU has no such ring. */
struct ring *ring_set_find(const struct ring_set *rings, enum ring_kind kind, int cpu);
/* Whether the sample rings together have as much unread as wakes the poller of one. */
bool ring_set_holds_watermark(const struct ring_set *rings);
/* Returns a size worth suggesting for `count` buffers that were too small, or 0 if the limit on
 * locked memory allows none. */
uint64_t ring_set_larger_size(const struct ring_set *rings, uint64_t size, size_t count);
void ring_set_close(struct ring_set *rings);
