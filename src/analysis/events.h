/* The events of a profile, and what each event of the input being read is to it. */
#pragma once

#include "analysis/filter.h"
#include "format/attr.h"

enum event_role {
	ROLE_NONE,
	ROLE_SAMPLES,
	ROLE_CPU_TIME,	  /* its samples stand for the on-CPU part of wall time */
	ROLE_WAIT_STACKS, /* its samples are taken as threads leave the CPU */
};

struct input_event {
	struct stream_event *event;
	enum event_role role;
};

/* Zeroed, with the first two set, means empty. */
struct events {
	const struct analysis_options *options;
	const struct filter *filter;
	ARRAY(struct stream_event *) all;
	struct stream_event time; /* the only one shown, unless the time kind is TIME_CPU */
	struct intern keys;
	struct arena storage;

	/* Of the input being read. */
	ARRAY(struct input_event) by_index;
	struct tracepoints *tracepoints;
	bool defers_callchains;
};

/* Matches the input's events to the profile's. Call it whenever they may have changed. */
bool events_update(struct events *events, const struct metadata *metadata, struct reel_error *err);
/* Fails if --event names one that the profile lacks. */
bool events_check_names(const struct events *events, struct reel_error *err);
void events_free(struct events *events);

static inline bool has_branch_call_stack(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}
