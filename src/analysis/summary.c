#include "analysis/summary.h"

#include <inttypes.h>

static void tell_of_truncated_stacks(const struct analysis_totals *totals,
				     const struct notices *notices)
{
	uint64_t count = totals->samples - totals->stacks_by_end[STACK_COMPLETE];

	if (!count)
		return;
	notify(notices, NOTICE_WARNING,
	       "%" PRIu64 " of %" PRIu64 " stacks (%.2f%%) stop short, and are marked [truncated]",
	       count, totals->samples, 100.0 * count / totals->samples);
	for (enum stack_end end = STACK_COMPLETE + 1; end < STACK_END_COUNT; end++)
		if (totals->stacks_by_end[end])
			notify(notices, NOTICE_WARNING, "  %s (%" PRIu64 "): %s",
			       stack_end_reason(end), totals->stacks_by_end[end],
			       stack_end_remedy(end));
}

/* Any program has a few, from the loader and from libc's leaves. */
static void tell_of_frame_pointers(const struct analysis_totals *totals,
				   const struct notices *notices)
{
	enum { MIN_COUNT = 50, MIN_PERCENT = 25 };
	uint64_t count = totals->stacks_without_callers;

	if (count >= MIN_COUNT && count * 100 >= totals->samples * MIN_PERCENT)
		notify(notices, NOTICE_WARNING,
		       "%.0f%% of the stacks have no true caller, so the code seems to keep no "
		       "frame pointers; record with --call-graph live, or build with "
		       "-fno-omit-frame-pointer",
		       100.0 * count / totals->samples);
}

static void tell_of_loss(const struct findings *findings, const struct notices *notices)
{
	if (findings->lost)
		notify(notices, NOTICE_WARNING,
		       "the recording lost %" PRIu64
		       " events; record with a larger -m or a lower -F",
		       findings->lost);
	if (findings->lost_sideband)
		notify(notices, NOTICE_WARNING,
		       "the recording lost %" PRIu64 " records of threads and mappings, so some "
		       "names may be missing",
		       findings->lost_sideband);
}

void summary_send(const struct findings *findings, const struct analysis_totals *totals,
		  const struct notices *notices)
{
	tell_of_loss(findings, notices);
	tell_of_truncated_stacks(totals, notices);
	tell_of_frame_pointers(totals, notices);
	if (findings->lost_tracing_data)
		notify(notices, NOTICE_WARNING,
		       "the recording lacks its tracing data, so its tracepoints have no fields; "
		       "'perfreel repair' supplies it");
	if (findings->cannot_unwind)
		notify(notices, NOTICE_WARNING,
		       "user stacks were not unwound: only recordings of x86 and aarch64 can be");
	if (findings->waits_without_stack && !findings->waits_with_stack)
		notify(notices, NOTICE_WARNING,
		       "off-CPU time is given per thread, with no stacks: a thread has one only if "
		       "it "
		       "blocks during 'record --off-cpu', run with kernel-mode privilege (root, "
		       "CAP_PERFMON, or kernel.perf_event_paranoid at 1 or less)");
}
