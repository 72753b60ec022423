/* The figure that `stat` derives from a count: a ratio to another event, or else a rate. */
#pragma once

#include "stat/counts.h"

struct metric {
	const char *unit; /* NULL if there is no figure */
	double value;
	int decimals;
	bool is_percentage;
};

struct metric stat_metric(const struct stat_counts *counts, size_t aggregate, size_t index);

/* task-clock or cpu-clock, which are shown in milliseconds. */
static inline bool is_clock_spec(const struct event_spec *spec)
{
	return !spec->tool && spec->attr.type == PERF_TYPE_SOFTWARE &&
	       (spec->attr.config == PERF_COUNT_SW_TASK_CLOCK ||
		spec->attr.config == PERF_COUNT_SW_CPU_CLOCK);
}
