/* The counters of `stat`: each event, opened on each thread or CPU of the target. */
#pragma once

#include "stat/counts.h"
#include "stat/options.h"

/* As read(2) gives it. */
struct counter_value {
	uint64_t count, enabled, running;
};

struct stat_counter {
	int fd; /* -1 if the machine lacks the event */
	uint32_t event, aggregate;
	struct counter_value previous;
};

/* Zeroed means closed. */
struct stat_counters {
	const struct stat_options *options;
	struct event_target target;
	struct event_plan plan;
	ARRAY(struct stat_counter) list;
	struct stat_counts counts;
};

/* The set must not move afterwards. */
bool stat_counters_plan(struct stat_counters *set, const struct stat_options *options,
			struct reel_error *err);
/* Opens the counters, disabled. Those of a command start at its exec, unless there is a delay. */
bool stat_counters_open(struct stat_counters *set, pid_t command, struct reel_error *err);
/* Starts the counters that no exec will start. */
void stat_counters_start(const struct stat_counters *set);
/* The name is NULL for all events. Returns false if none has it. */
bool stat_counters_enable(const struct stat_counters *set, const char *name, bool on);

/* The values of the tool events. */
struct tool_times {
	uint64_t ns[TOOL_EVENT_COUNT];
};

/* Adds to set->counts, as one more run, what was counted since the last call. */
bool stat_counters_read(struct stat_counters *set, const struct tool_times *times,
			struct reel_error *err);
/* The set can then be opened again. */
void stat_counters_close(struct stat_counters *set);
void stat_counters_free(struct stat_counters *set);
