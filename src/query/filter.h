/* Filters on threads, CPUs, labels, events, DSOs and symbols. The sample stream applies them as it
 * reads, so that a hidden sample is never unwound; filter_profile applies them to totals. */
#pragma once

#include "base/units.h"
#include "base/wall_span.h"
#include "profile/profile.h"
#include "query/conditions.h"

typedef ARRAY(const char *) name_list;

/* An empty list lets everything through. Each string may hold comma-separated names. */
struct filter_options {
	name_list comms, events;
	name_list dsos, symbols; /* of the sampled ip */
	int_list pids, tids, cpus;
	struct wall_span span;
	name_list where;      /* each string is one condition */
	name_list side_where; /* borrowed: those for one side of a diff, which must hold too */
};

void filter_options_free(struct filter_options *options);

/* Read-only once initialised, so any thread may use it. */
struct filter {
	const struct filter_options *options;
	struct intern comms, events, dsos, symbols;
	struct conditions
		conditions; /* like a CPU, a sample that fails them is dropped, not hidden */
	bool tests_threads, tests_leaves;
};

/* The options must outlive the filter. */
bool filter_init(struct filter *filter, const struct filter_options *options,
		 struct reel_error *err);
void filter_free(struct filter *filter);

bool filter_takes_thread(const struct filter *filter, int32_t pid, int32_t tid, const char *comm);
bool filter_takes_dso(const struct filter *filter, const char *name, const char *path);
/* A location passes if any of its functions does. The name is NULL for code with no symbol. */
bool filter_takes_symbol(const struct filter *filter, const char *name);
/* Whether --event names this event. */
bool filter_names_event(const struct filter *filter, const char *name);

static inline bool filter_takes_cpu(const struct filter *filter, int32_t cpu)
{
	return !filter->options->cpus.count || int_list_has(&filter->options->cpus, cpu);
}

/* Whether a name as the user typed it means this event: "cycles" also means "cycles:ppp". */
bool event_name_matches(const char *event, const char *typed);
