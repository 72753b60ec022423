/* What reading counted, and the closing summary that tells the user how far to trust the result. */
#pragma once

#include "analysis/advice.h"
#include "base/wall_span.h"
#include "unwind/unwind.h"

/* Zeroed means nothing. */
struct analysis_stats {
	/* Of the samples that passed the filters. */
	uint64_t samples;
	uint64_t first_time, last_time; /* as merge times; see boots.h */
	struct wall_extent wall;
	uint64_t stacks_by_end[STACK_END_COUNT];
	uint64_t stacks_by_special_end[SPECIAL_END_COUNT]; /* also counted by their reasons */
	uint64_t stacks_without_callers;		   /* see resolver_lacks_callers */

	/* Of the records. */
	uint64_t lost, lost_sideband;
	uint64_t in_unknown_cgroups; /* samples, if their cgroups were needed */
	uint64_t switches, waits_with_stack, waits_without_stack;
	uint64_t unsampled_ns; /* of wall time, in the kernel */
	uint64_t pruned_files;
	/* With --since or --until: the wall time of all that was read, and whether any was within.
	 */
	struct wall_extent seen;
	bool meets_span;
	bool cannot_unwind; /* there are stack copies from an architecture that we cannot unwind */
	bool lost_tracing_data;
	struct reel_error corruption; /* the first, in the earliest input that has any */
	size_t corrupt_input;	      /* that input's rank */
};

void stats_note_corruption(struct analysis_stats *stats, size_t input_rank,
			   const struct reel_error *corruption);
void stats_add(struct analysis_stats *total, const struct analysis_stats *more);
void stats_report(const struct analysis_stats *stats, const struct notices *notices);
