/* The perf_event fds of an event plan: one per event, CPU and thread. */
#pragma once

#include "capture/python/program.h"
#include "capture/source/ring_set.h"

/* With -s, an event that samples has copies for the other two roles. */
enum counter_role {
	/* If this event had inherit_stat, an exiting thread would write a READ record to every
	 * CPU's ring. That races with the CPUs' own samples, and can stop a ring for good. */
	COUNTER_SAMPLES,
	/* So a copy only counts, and has a ring to itself. */
	COUNTER_COUNTS,
	/* On a context switch the kernel may swap a thread's events with its child's, and the child
	 * then exits with no READ record. An idle copy that is not inherited prevents the swap. */
	COUNTER_PREVENTS_SWAP,
};

struct counter {
	int fd;		/* -1 if its CPU went offline, and it has not been replaced */
	uint32_t event; /* index in the plan */
	int32_t tid;
	int cpu;
	enum counter_role role;
	uint64_t id;
	/* A counter that is opened during the recording goes by an id that the file already lists.
	 */
	uint64_t listed_id;
	uint64_t earlier_lost; /* by the counters that it replaces */
};

struct counter_set {
	struct event_plan *plan;
	const struct event_target *target;
	struct ring_set *rings;
	struct python_program *python; /* or NULL */
	const struct notices *notices;
	ARRAY(struct counter) list;
	size_t first_alive; /* the threads of all earlier counters have exited */
};

/* Opens the per-thread events on `tid`, or the CPU-wide events if `tid` is -1. */
bool counters_open(struct counter_set *counters, int32_t tid, struct reel_error *err);
/* Closes the CPU-wide counters that the kernel removed when the CPU went offline. */
void counters_close_cpu(struct counter_set *counters, int cpu);
/* Opens one event on a CPU that has come online, in the place of a closed counter if there is one.
 * *opened is NULL if the thread has exited, and is valid until the next event is opened. */
bool counters_open_late(struct counter_set *counters, size_t index, int32_t tid, int cpu,
			struct counter **opened, struct reel_error *err);
/* Enables such a counter, unless its event is disabled. */
void counters_start_late(const struct counter_set *counters, const struct counter *counter);
/* Returns NULL if there is no such counter. */
struct counter *counters_find(const struct counter_set *counters, size_t event, int32_t tid,
			      int cpu);
/* Closing a thread's events also removes the copies that other threads inherited. */
void counters_close_thread(struct counter_set *counters, int32_t tid);
void counters_close(struct counter_set *counters);

/* Enables the events, except those that wait for an exec or for the control command `enable`. */
void counters_start(const struct counter_set *counters, bool starts_disabled);
/* A clone() that is under way while an event is enabled can leave its child, and all of that
 * child's descendants, a disabled copy. This enables those. */
void counters_enable_inherited(const struct counter_set *counters);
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
