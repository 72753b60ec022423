/* Turns the events and flags that were asked for into attrs for the kernel. */
#pragma once

#include "capture/source/target.h"

/* Sideband has a ring of its own, so that it wakes us promptly and is never overwritten. */
enum ring_kind { RING_SIDEBAND, RING_FORWARD, RING_BACKWARD, RING_AUX, RING_KINDS };

/* Whatever the sampled events' layouts are, records in a sideband ring end with these. */
#define SIDEBAND_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

#define OFF_CPU_EVENT "off-cpu"

struct planned_event {
	struct event_spec spec;
	struct perf_event_attr attr; /* as opened; see plan_written_attr */
	enum ring_kind ring;
	const int_list *cpus; /* the spec's CPUs narrow these */
	int cgroup_fd;
	bool is_cpu_wide; /* else it is opened for each thread */
	bool unwinds_live, is_off_cpu, is_default;
	bool is_switched_off; /* by the user, or for good */
	bool is_settled;      /* it has been opened once, so its attr may no longer change */
};

static inline bool planned_event_runs_on(const struct planned_event *event, int cpu)
{
	return int_list_has(event->cpus, cpu) &&
	       (!event->spec.cpus.count || int_list_has(&event->spec.cpus, cpu));
}

struct plan {
	/* First those that the recording lists, then our own helpers. */
	ARRAY(struct planned_event) events;
	size_t listed;
	size_t sideband; /* the helper that reports tasks and mappings */
	struct arena names;
};

bool plan_make(struct plan *plan, struct record_options *options, const struct target *target,
	       struct reel_error *err);
/* The attr that describes a listed event's records as they reach the file. */
struct perf_event_attr plan_written_attr(const struct plan *plan, size_t event);
/* The samples a second that one CPU may put in its forward ring; UINT32_MAX or more if no frequency
 * holds them back. */
uint64_t plan_sample_rate(const struct plan *plan);
bool plan_uses_ring(const struct plan *plan, enum ring_kind kind);
bool plan_unwinds_live(const struct plan *plan);
void plan_free(struct plan *plan);
