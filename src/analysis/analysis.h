/* A set of inputs, opened and planned as one recording. Read it with a sample stream, or sum it
 * with profile_load. This holds what lasts for the whole command: the plan, the filter, the symbol
 * cache and the closing summary. */
#pragma once

#include <pthread.h>

#include "analysis/inputs.h"
#include "analysis/sample_labels.h"
#include "analysis/stats.h"
#include "analysis/time_ranges.h"

struct analysis {
	/* These are read-only once it is open. */
	struct analysis_options options;
	struct filter filter;
	label_mask tested_labels; /* by the filter's conditions */
	struct time_ranges times;
	struct inputs inputs;
	struct symbol_cache *symbols;

	pthread_mutex_t lock; /* for the rest, while streams are open */
	struct analysis_stats stats;
	struct intern event_names, label_keys;
	bool has_cpus, has_switches, has_any_event;
	struct wall_extent whole_summaries; /* that were read */
	uint64_t bytes_done;
};

/* Checks the options, looks at every input, and opens the first. */
struct analysis *analysis_open(const struct analysis_options *options, struct reel_error *err);
/* Accepts NULL. */
void analysis_free(struct analysis *analysis);
DEFINE_SCOPED(analysis_cleanup, struct analysis, analysis_free)

/* Call this after reading. It sends the closing summary (lost events, truncated stacks, missing
 * binaries) as notices, and fails if an input was corrupt. All that was readable was read even so.
 */
bool analysis_outcome(struct analysis *analysis, struct reel_error *err);

/* How many threads to work with; 0 means only the caller's. */
unsigned analysis_workers(const struct analysis *analysis);

/* The first recording's reader, which stays open; NULL if every input is a profile. */
static inline struct reader *analysis_reader(const struct analysis *analysis)
{
	return analysis->inputs.first ? analysis->inputs.first->reader : NULL;
}

static inline const struct metadata *analysis_metadata(const struct analysis *analysis)
{
	return reader_metadata(analysis_reader(analysis));
}

/* Whether its inputs are better placed in time by the wall clock than by one of their own. */
static inline bool analysis_is_on_wall_clock(const struct analysis *analysis)
{
	return wall_span_is_set(analysis->options.filters.span) ||
	       analysis->inputs.has_several_boots || analysis->inputs.has_totals;
}

/* The rest is for those who read the inputs, on any thread. */

/* Notes what a recording has, for analysis_check. */
bool analysis_note_events(struct analysis *analysis, const struct metadata *metadata,
			  struct reel_error *err);
bool analysis_note_profile(struct analysis *analysis, const struct profile *profile,
			   struct reel_error *err);
void analysis_add_stats(struct analysis *analysis, const struct analysis_stats *stats);
/* Fails if the caller has cancelled. */
bool analysis_add_progress(struct analysis *analysis, uint64_t bytes, struct reel_error *err);
/* Once all is read: whether --since and --until left nothing. */
static inline bool analysis_span_is_empty(const struct analysis *analysis)
{
	return wall_span_is_set(analysis->options.filters.span) && !analysis->stats.meets_span;
}

/* Once all is read: fails if an option asked for something that no input has. */
bool analysis_check(const struct analysis *analysis, struct reel_error *err);

static inline bool is_any_event(const struct analysis_options *options,
				const struct profile_event *event)
{
	return options->folded_is_any_event && event->origin == EVENT_FOLDED;
}
