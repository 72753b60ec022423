/* Sums a sample stream into a profile. */
#pragma once

#include "analysis/record_source.h"

/* What the profile is to have beside whole stacks and the labels of a thread. */
struct profile_needs {
	bool leaf_only;		/* each stack is just the sampled ip, so callchains cost nothing */
	bool comm_only;		/* no pid or tid, so threads of one name share their rows */
	bool cpu, state, trace; /* these labels */
	bool timeline;
	bool fields; /* with the timeline: tracepoint fields, and the names of processes */
};

bool profile_build(struct profile *profile, struct analysis *analysis, const part_list *parts,
		   unsigned workers, const struct profile_needs *needs, struct reel_error *err);
