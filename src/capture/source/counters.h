/* The perf_event fds of an event plan: one per event, CPU and thread. */
#pragma once

#include "capture/source/ring_set.h"

struct counter {
	int fd;
	uint32_t event; /* index in the plan */
	int32_t tid;
	int cpu;
	uint64_t id;
};

struct counter_set {
	struct event_plan *plan;
	const struct ring_set *rings;
	const struct notices *notices;
	ARRAY(struct counter) list;
	size_t first_alive; /* the threads of all earlier counters have exited */
};

/* Opens the per-thread events on `tid`, or the CPU-wide events if `tid` is -1. */
bool counters_open(struct counter_set *counters, int32_t tid, struct reel_error *err);
/* Closing a thread's events also removes the copies that other threads inherited. */
void counters_close_thread(struct counter_set *counters, int32_t tid);
void counters_close(struct counter_set *counters);

/* Enables the events, except those that wait for an exec or for the control command `enable`. */
void counters_start(const struct counter_set *counters, bool starts_disabled);
/* Enables or disables the named event, or all events if `name` is NULL, but never sideband. Returns
 * false if no event matches. */
bool counters_set_enabled(const struct counter_set *counters, const char *name, bool on);
/* Disables all events, including sideband. */
void counters_stop(const struct counter_set *counters);

/* Returns an fd that reports POLLHUP when a target thread and its descendants have exited, or -1
 * once all have. */
int counters_next_alive(struct counter_set *counters);
/* Adds each planned event's PERF_FORMAT_LOST count to `lost`. Linux before 6.0 has no such
 * count. */
void counters_read_lost(const struct counter_set *counters, uint64_t *lost);
