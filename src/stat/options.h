/* What `stat` counts, for how long, and how it sums the counts. */
#pragma once

#include "events/spec.h"
#include "events/target.h"

enum aggr_mode { AGGR_GLOBAL, AGGR_CPU, AGGR_CORE, AGGR_DIE, AGGR_SOCKET, AGGR_THREAD };

#define DELAY_UNTIL_ENABLED UINT64_MAX

struct stat_options {
	struct event_specs events;
	struct event_sources sources;
	struct target_options target;
	enum aggr_mode aggr_mode;
	bool no_inherit, only_user, only_kernel, no_scale;
	uint64_t delay_ns, timeout_ns, interval_ns; /* 0: none */
	unsigned interval_count;		    /* 0: no limit */
	const char *control;			    /* see control_open */
	struct notices notices;
};

/* Adds perf's default events if there are none, and then those of -d, -dd or -ddd. */
bool stat_add_default_events(struct stat_options *options, unsigned detail, struct reel_error *err);
void stat_options_free(struct stat_options *options);
