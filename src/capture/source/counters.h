/* The open descriptors of a plan: one for each event, CPU and thread. */
#pragma once

#include "capture/source/ring_set.h"

struct counter {
	int fd;
	uint32_t event; /* in the plan */
	int32_t tid;
	int cpu;
	uint64_t id;
};

struct counter_set {
	struct event_plan *plan;
	const struct ring_set *rings;
	const struct notices *notices;
	ARRAY(struct counter) list;
	size_t first_alive; /* the threads of those before it have all ended */
};

/* Opens the events that follow threads, or with tid -1 those that cover whole CPUs. */
bool counters_open(struct counter_set *counters, int32_t tid, struct reel_error *err);
/* Threads that inherited these lose them too. */
void counters_close_thread(struct counter_set *counters, int32_t tid);
void counters_close(struct counter_set *counters);

/* Turns on what waits neither for an exec nor for a command. */
void counters_start(const struct counter_set *counters, bool starts_disabled);
/* Switches the event of this name, or with NULL all, but never sideband. False if there is none. */
bool counters_set_enabled(const struct counter_set *counters, const char *name, bool on);
/* Switches off sideband too. */
void counters_stop(const struct counter_set *counters);

/* A descriptor that hangs up when a recorded thread and its heirs have ended; -1 once all have. */
int counters_next_alive(struct counter_set *counters);
/* Adds what the kernel says it dropped to `lost`, by planned event. Before 6.0 it does not say. */
void counters_read_lost(const struct counter_set *counters, uint64_t *lost);
