/* Sums a sample stream into a profile. */
#pragma once

#include "analysis/record_source.h"

/* What the profile is to have beside whole stacks and the labels of a thread. */
struct profile_needs {
	bool leaf_only;		/* each stack is just the sampled ip, so callchains cost nothing */
	bool comm_only;		/* no pid or tid, so threads of one name share their rows */
	bool cpu, state, trace; /* these labels */
	bool causes;		/* reason and waker */
	bool place;		/* host, cgroup, container, pod, unit and the user's own */
	/* NULL, or more labels and then NULL. Some input must have each, or else the user is told
	 * those that there are, and `other_keys`. */
	const char *const *keys;
	const char *other_keys;
	/* If not 0, samples are labelled with their time, rounded down to a multiple of this. It is
	 * LABEL_TOD if that is asked for, or if analysis_is_on_wall_clock; and else LABEL_TIME. */
	uint64_t time_quantum;
	bool time_of_day;
	bool timeline;
	/* If there is no timeline because of summaries, a time_quantum is chosen if it can be. */
	bool intervals;
	bool fields; /* with the timeline: tracepoint fields, and the names of processes */
};

bool profile_build(struct profile *profile, struct analysis *analysis, const part_list *parts,
		   unsigned workers, const struct profile_needs *needs, struct reel_error *err);
