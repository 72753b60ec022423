/* `sched timehist`: a line for each time that a task leaves a CPU, with how long it had waited and
 * run. */
#pragma once

#include "analysis/analysis.h"
#include "base/output_file.h"

/* Zeroed means the defaults, but for max_stack. */
struct timehist_options {
	bool summary_only, with_summary;
	bool wakeups, migrations, next, state, prio, pre_migrations, cpu_visual;
	unsigned max_stack; /* 0: no stacks */
	int_list pids, tids, cpus;
	struct time_ranges times; /* at most one */
};

bool timehist_write(struct analysis *analysis, const struct timehist_options *options,
		    struct output_file *out, struct reel_error *err);
