#include "analysis/stats.h"

#include <inttypes.h>

void stats_note_corruption(struct analysis_stats *stats, size_t input_rank,
			   const struct reel_error *corruption)
{
	if (corruption->status == REEL_OK ||
	    (stats->corruption.status != REEL_OK && stats->corrupt_input <= input_rank))
		return;
	stats->corruption = *corruption;
	stats->corrupt_input = input_rank;
}

void stats_add(struct analysis_stats *total, const struct analysis_stats *more)
{
	if (more->samples && (!total->samples || more->first_time < total->first_time))
		total->first_time = more->first_time;
	total->last_time = MAX(total->last_time, more->last_time);
	wall_extent_add(&total->wall, more->wall);
	wall_extent_add(&total->seen, more->seen);
	total->meets_span |= more->meets_span;
	total->pruned_files += more->pruned_files;
	total->samples += more->samples;
	for (enum stack_end end = 0; end < STACK_END_COUNT; end++)
		total->stacks_by_end[end] += more->stacks_by_end[end];
	for (enum special_end end = 0; end < SPECIAL_END_COUNT; end++)
		total->stacks_by_special_end[end] += more->stacks_by_special_end[end];
	total->stacks_without_callers += more->stacks_without_callers;
	total->lost += more->lost;
	total->lost_sideband += more->lost_sideband;
	total->in_unknown_cgroups += more->in_unknown_cgroups;
	total->unsampled_ns += more->unsampled_ns;
	total->switches += more->switches;
	total->waits_with_stack += more->waits_with_stack;
	total->waits_without_stack += more->waits_without_stack;
	total->cannot_unwind |= more->cannot_unwind;
	total->lost_tracing_data |= more->lost_tracing_data;
	stats_note_corruption(total, more->corrupt_input, &more->corruption);
}

static void report_loss(const struct analysis_stats *stats, const struct notices *notices)
{
	if (stats->pruned_files)
		notify(notices, NOTICE_WARNING, "%" PRIu64 " %s pruned before %s could be read",
		       stats->pruned_files, stats->pruned_files > 1 ? "files were" : "file was",
		       stats->pruned_files > 1 ? "they" : "it");
	if (stats->lost)
		notify(notices, NOTICE_WARNING,
		       "the recording lost %" PRIu64 " events; "
		       "record with a larger -m or a lower -F",
		       stats->lost);
	if (stats->lost_sideband)
		notify(notices, NOTICE_WARNING,
		       "the recording lost %" PRIu64 " records of threads and mappings, so some "
		       "names may be missing",
		       stats->lost_sideband);
}

static void report_remedy(enum stack_end end, uint64_t count, const char *remedy,
			  const struct notices *notices)
{
	if (count)
		notify(notices, NOTICE_WARNING, "  %s (%" PRIu64 "): %s", stack_end_reason(end),
		       count, remedy);
}

static void report_reason(const struct analysis_stats *stats, enum stack_end end,
			  const struct notices *notices)
{
	uint64_t usual = stats->stacks_by_end[end];

	for (enum special_end special = 0; special < SPECIAL_END_COUNT; special++) {
		uint64_t count = stats->stacks_by_special_end[special];

		if (special_end_reason(special) != end)
			continue;
		report_remedy(end, count, special_end_remedy(special), notices);
		usual -= count;
	}
	report_remedy(end, usual, stack_end_remedy(end), notices);
}

static void report_truncated_stacks(const struct analysis_stats *stats,
				    const struct notices *notices)
{
	uint64_t count = 0;

	for (enum stack_end end = STACK_COMPLETE + 1; end < STACK_END_COUNT; end++)
		count += stats->stacks_by_end[end];
	if (!count)
		return;
	notify(notices, NOTICE_WARNING,
	       "%" PRIu64 " of %" PRIu64 " stacks (%.2f%%) are incomplete, and marked [truncated]",
	       count, stats->samples, 100.0 * count / stats->samples);
	for (enum stack_end end = STACK_COMPLETE + 1; end < STACK_END_COUNT; end++)
		report_reason(stats, end, notices);
}

/* Every program has a few such stacks, from the loader and from libc's leaf functions. */
static void report_missing_frame_pointers(const struct analysis_stats *stats,
					  const struct notices *notices)
{
	enum { MIN_COUNT = 50, MIN_PERCENT = 25 };
	uint64_t count = stats->stacks_without_callers;

	if (count >= MIN_COUNT && count * 100 >= stats->samples * MIN_PERCENT)
		notify(notices, NOTICE_WARNING,
		       "%.0f%% of the stacks have no true caller, so the code seems to keep no "
		       "frame pointers; record with --call-graph live, or build with "
		       "-fno-omit-frame-pointer",
		       100.0 * count / stats->samples);
}

void stats_report(const struct analysis_stats *stats, const struct notices *notices)
{
	report_loss(stats, notices);
	report_truncated_stacks(stats, notices);
	report_missing_frame_pointers(stats, notices);
	if (stats->in_unknown_cgroups)
		notify(notices, NOTICE_WARNING,
		       "%" PRIu64
		       " samples are in cgroups that the recording does not name; to learn "
		       "of every new cgroup, record with the privilege for -a, in the host's "
		       "cgroup "
		       "namespace",
		       stats->in_unknown_cgroups);
	if (stats->lost_tracing_data)
		notify(notices, NOTICE_WARNING,
		       "the recording lacks its tracing data, so its tracepoints have no fields; "
		       "'perfreel repair' supplies it");
	if (stats->cannot_unwind)
		notify(notices, NOTICE_WARNING,
		       "user stacks were not unwound: only recordings of x86 and aarch64 can be");
	if (stats->unsampled_ns)
		notify(notices, NOTICE_INFO,
		       "[kernel] is the %.3f s that threads ran with no sample, since the event "
		       "excludes kernel mode; neither the system calls nor their callers are known",
		       stats->unsampled_ns / 1e9);
	if (stats->waits_without_stack && !stats->waits_with_stack)
		notify(notices, NOTICE_WARNING,
		       "off-CPU time is given per thread, with no stacks: a thread has one only "
		       "if it blocks during 'record --off-cpu', run with kernel-mode privilege "
		       "(root, CAP_PERFMON, or kernel.perf_event_paranoid at 1 or less)");
}
