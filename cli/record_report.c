#include "record_report.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "message.h"
#include "view/attr_text.h"

#define QUIET_START_NS (400 * NS_PER_MS)

/* Scripts match these lines, so they are identical to perf's. */
#define say_as_perf(format, ...) say("[ perf record: " format " ]", __VA_ARGS__)

static void show_totals(UNUSED void *context, const struct record_totals *so_far)
{
	uint64_t seconds = so_far->elapsed_ns / NS_PER_SECOND;

	/* An early status line would be mixed with the command's first output. */
	if (so_far->elapsed_ns < QUIET_START_NS)
		return;
	show_status("recording %" PRIu64 ":%02u:%02u  %" PRIu64 " samples  %s  %" PRIu64 " lost",
		    seconds / 3600, (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60),
		    so_far->samples, describe_size(so_far->written_bytes).text, so_far->lost);
}

static void announce_file(UNUSED void *context, const char *path)
{
	say_as_perf("Dump %s", path);
}

static void announce_switch(UNUSED void *context, const char *event, bool is_enabled)
{
	if (event)
		say("Event %s %s", event, is_enabled ? "enabled" : "disabled");
	else
		say("Events %s", is_enabled ? "enabled" : "disabled");
}

static void list_event(UNUSED void *context, const struct event *event, const char *flag)
{
	SCOPED_BUFFER line = { 0 };

	put_text(&line, event->name);
	if (strcmp(flag, "-v") == 0) {
		put_text(&line, ": ");
		put_attr_fields(&line, &(struct metadata){ 0 }, event, ": ");
	} else if (strcmp(flag, "-F") == 0) {
		put_format(&line, ": sample_%s=%llu", event->attr.freq ? "freq" : "period",
			   event->attr.sample_period);
	}
	say("%s", buffer_string(&line));
}

struct record_observer record_observer(struct record_flags *flags)
{
	if (flags->is_quiet)
		return (struct record_observer){ .list_event = list_event };
	return (struct record_observer){
		.progress = status_is_shown() ? show_totals : NULL,
		.file_finished = announce_file,
		.switched = announce_switch,
		.list_event = list_event,
	};
}

static double in_mb(uint64_t bytes)
{
	return (double)bytes / MIB;
}

static void report_size(const struct record_options *options, const struct record_totals *totals)
{
	bool is_series = rotation_is_on(&options->rotation) || options->rotation.timestamp_name;
	SCOPED_BUFFER compression = { 0 };

	if (totals->compressed_bytes)
		put_format(&compression, ", compressed (original %.3f MB, ratio is %.3f)",
			   in_mb(totals->original_bytes),
			   (double)totals->original_bytes / totals->compressed_bytes);
	say_as_perf("Woken up %" PRIu64 " times to write data", MAX(totals->wakeups, 1));
	say_as_perf("Captured and wrote %.3f MB %s%s (%" PRIu64 " samples)%s",
		    in_mb(totals->written_bytes), options->output, is_series ? ".<timestamp>" : "",
		    totals->samples, buffer_string(&compression));
}

void report_loss(const struct record_options *options, const struct record_totals *totals)
{
	enum call_graph_mode stacks = options->sampling.call_graph.mode;
	int level = options->io.level;
	const char *also = level > 1 ? "a lower -z level, "
			   : stacks == CALL_GRAPH_DWARF || stacks == CALL_GRAPH_LIVE
				   ? "a smaller stack copy in --call-graph, "
			   : level == 0 ? "-z or --aio for a slow disk, "
					: "--threads, ";
	double percent = 100.0 * totals->lost / MAX(totals->lost + totals->samples, 1);
	char larger[64] = "a higher 'ulimit -l', for larger rings";

	if (totals->larger_ring_bytes)
		snprintf(larger, sizeof larger, "a larger ring (-m %" PRIu64 "K)",
			 totals->larger_ring_bytes / KIB);
	if (totals->lost && !totals->rings_were_full)
		warn("lost %" PRIu64
		     " events (%.2f%%), which the kernel dropped although the rings were not full; "
		     "try fewer samples (-F, -c)",
		     totals->lost, percent);
	else if (totals->lost)
		warn("lost %" PRIu64 " events (%.2f%%) because the rings were full; "
		     "try %s, %sor fewer samples (-F, -c)",
		     totals->lost, percent, larger, also);
	if (totals->may_have_uncounted_loss)
		warn("a ring was full when its last event was written, and before Linux 6.0 the "
		     "kernel does not count what it lost after that; try %s",
		     larger);
	if (totals->lost_sideband)
		warn("lost %" PRIu64
		     " records of tasks and mappings, so some samples may not be symbolized; "
		     "try --aio for a slow disk, or raise 'ulimit -l'",
		     totals->lost_sideband);
}

void report_recording(const struct record_flags *flags, const struct record_totals *totals)
{
	if (!flags->is_quiet && totals->throttles)
		warn("the kernel throttled sampling %" PRIu64
		     " times, and does not count the samples that it skipped; "
		     "take fewer samples (-F, -c)",
		     totals->throttles);
	/* A few truncated stacks are normal while a program starts. */
	if (!flags->is_quiet && totals->truncated_stacks > totals->samples / 50 + 10)
		warn("%" PRIu64 " of %" PRIu64
		     " stacks are truncated; 'perfreel report' gives the reasons",
		     totals->truncated_stacks, totals->samples);
	report_loss(&flags->options, totals);
	if (totals->failed_files)
		warn("%" PRIu64 " of the files could not be written in full", totals->failed_files);
	if (!flags->is_quiet && totals->reached_max_size)
		say_as_perf("perf size limit reached (%" PRIu64 " KB), stopping session",
			    totals->written_bytes / KIB);
	if (!flags->is_quiet)
		report_size(&flags->options, totals);
}
