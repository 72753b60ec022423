/* Keeps recording on CPUs that come online.
 *
 * The kernel removes a CPU's own events when it goes offline, without a word, and does not put them
 * back. A task's events survive, but exist only for the CPUs that were present at the start. */
#pragma once

#include "capture/source/counters.h"

struct recorder;

struct watched_cpu {
	bool is_recorded;
	uint64_t generation;
	uint64_t checked_ns; /* nothing that ran on it before this time was missed */
};

/* The id of a closed counter, whose records may still be in its ring. */
struct retired_id {
	uint64_t id, head;
	enum ring_kind ring;
	int cpu;
};

struct hotplug {
	ARRAY(struct watched_cpu) cpus; /* by number */
	ARRAY(struct retired_id) retired;
	size_t present_count;
	bool has_cpu_wide_events;
	bool covers_every_cpu; /* for good, so there is nothing to check */
	uint64_t last_check_ns, last_full_check_ns, last_change_ns;
	uint64_t deadline_ns; /* of a check that cannot wait for the record loop's next tick */
};

/* Call this before the events are opened. */
bool hotplug_start(struct recorder *r, struct reel_error *err);
/* Checks the CPUs if that is due, or if `is_forced`. It may add rings. An event that cannot be
 * opened is only a warning. */
bool hotplug_check(struct recorder *r, bool is_forced, struct reel_error *err);
void hotplug_free(struct hotplug *hotplug);
