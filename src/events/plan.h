/* The events to open, with their final attrs. A command fills this in from its own options. */
#pragma once

#include "events/spec.h"

/* Sideband has its own ring, so that it wakes the reader promptly and is never overwritten. */
enum ring_kind { RING_SIDEBAND, RING_FORWARD, RING_BACKWARD, RING_AUX, RING_KINDS };

/* See format/offcpu_events.h. */
enum offcpu_role { OFFCPU_NONE, OFFCPU_STACK, OFFCPU_DISK, OFFCPU_WAKEUP, OFFCPU_WAKER };

struct planned_event {
	struct event_spec spec;
	struct perf_event_attr attr; /* as passed to perf_event_open() */
	enum ring_kind ring;
	const int_list *cpus; /* further restricted by spec.cpus */
	int cgroup_fd;
	const char *cgroup_name; /* for `stat`; or NULL */
	/* The rate at which it samples by itself. In a :S group, the attr has none. */
	struct {
		uint64_t value;
		bool is_frequency;
	} own_rate;
	uint64_t kept_registers; /* the user registers that live unwinding leaves in a sample */
	bool counts_threads;	 /* -s */
	bool is_cpu_wide;	 /* else it is opened for each thread */
	enum offcpu_role offcpu_role;
	bool unwinds_live, is_default, has_left_group;
	bool fits_stack_to_ring; /* its stack copy is sized once the rings are */
	bool is_disabled;	 /* by the user, or because recording has ended */
	bool was_opened;	 /* it has been opened once, so its attr may no longer change */
};

static inline bool planned_event_runs_on(const struct planned_event *event, int cpu)
{
	return int_list_has(event->cpus, cpu) &&
	       (cpu < 0 || !event->spec.cpus.count || int_list_has(&event->spec.cpus, cpu));
}

struct event_plan {
	/* The events that the output lists come first, followed by internal helper events. */
	ARRAY(struct planned_event) events;
	size_t listed;
	size_t sideband; /* index of the helper event that reports tasks and mappings */
	struct arena names;
	bool is_counting; /* its events take no samples, so none may stand in for another */
	bool fits_kernel, has_reported_user_mode;
};

static inline void plan_free(struct event_plan *plan)
{
	array_free(&plan->events);
	arena_free(&plan->names);
	*plan = (struct event_plan){ 0 };
}
