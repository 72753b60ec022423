/* A table of counts, by event and by aggregate, and their mean over repeated runs. */
#pragma once

#include "events/plan.h"

/* What one line of each event sums over: everything, a CPU, a core, a die, a socket or a thread. */
struct aggregate {
	char name[48]; /* "S0-D0-C1", "sshd-712", or a CPU's number; not escaped */
};

/* Welford's running mean. Zeroed means no values. */
struct mean {
	double value, squares;
	unsigned count;
};

void mean_add(struct mean *mean, double value);
/* The standard error of the mean, as a percentage of it. */
double mean_noise(const struct mean *mean);

struct stat_cell {
	struct mean count; /* scaled for multiplexing; of the runs in which it was counted */
	uint64_t enabled, running; /* nanoseconds, over all runs */
	unsigned counters;	   /* 0: the event does not apply to this aggregate */
	bool is_unsupported;
};

/* Zeroed means empty. */
struct stat_counts {
	const struct event_plan *plan;
	ARRAY(struct aggregate) aggregates;
	ARRAY(struct stat_cell) cells;
	struct mean elapsed, user, system; /* nanoseconds; the last two if a command ended */
};

static inline struct stat_cell *stat_cell_at(const struct stat_counts *counts, size_t aggregate,
					     size_t event)
{
	return &counts->cells.items[aggregate * counts->plan->events.count + event];
}

/* Zeroes the numbers, and keeps the aggregates. */
void stat_counts_reset(struct stat_counts *counts);
void stat_counts_free(struct stat_counts *counts);
