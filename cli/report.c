#include <signal.h>

#include "analysis/load.h"
#include "annotate_flags.h"
#include "message.h"
#include "query/self_time.h"
#include "report_flags.h"
#include "tui/browser.h"
#include "view.h"
#include "view/report/read_counts.h"
#include "view/report/report.h"

struct report_args {
	struct analysis_args args;
	struct report_options report;
	struct annotate_options annotate;
	struct view view;
	bool is_stdio, shows_read_counts;
};

static bool set_sort(void *field, const char *value, struct reel_error *err)
{
	struct report_options *options = field;

	return columns_parse(&options->sort, &options->labels, value, err);
}

bool set_report_fields(void *field, const char *value, struct reel_error *err)
{
	struct report_options *options = field;

	return columns_parse(&options->fields, &options->labels, value, err);
}

static bool set_quantum(void *field, const char *value, struct reel_error *err)
{
	return parse_duration(value, field, err) &&
	       (*(uint64_t *)field || fail(err, REEL_INVALID, "a quantum cannot be zero"));
}

static bool set_graph(void *field, const char *value, struct reel_error *err)
{
	return graph_options_parse(field, value, err);
}

static bool set_caller_order(void *field, UNUSED const char *value, UNUSED struct reel_error *err)
{
	*(enum graph_order *)field = ORDER_CALLER;
	return true;
}

static bool set_percentage(void *field, const char *value, struct reel_error *err)
{
	*(bool *)field = strcmp(value, "relative") == 0;
	return *(bool *)field || strcmp(value, "absolute") == 0 ||
	       fail(err, REEL_INVALID, "'%s' is not relative or absolute", value);
}

static bool set_separator(void *field, const char *value, struct reel_error *err)
{
	*(const char **)field = value;
	return (*value && strcmp(value, ".") != 0) ||
	       fail(err, REEL_INVALID, "invalid field separator '%s'; choose another, such as ','",
		    value);
}

static bool set_widths(void *field, const char *value, struct reel_error *err)
{
	return report_widths_parse(field, value, err);
}

#define TABLE(name) offsetof(struct report_options, name)

const struct flag report_table_flags[] = {
	{ 's', "sort", "KEYS", set_sort, 0,
	  "the keys to group and sort by (default: comm,dso,sym; in top, dso,sym)" },
	{ 0, "no-children", NULL, set_true, TABLE(no_children),
	  "count only self time; --children adds that of callees" },
	{ 'n', "show-nr-samples", NULL, set_true, TABLE(show_samples),
	  "a column with the number of samples" },
	{ 0, "show-total-period", NULL, set_true, TABLE(show_period),
	  "a column with the sum of their periods" },
	{ 0, "percent-limit", "PERCENT", set_percent, TABLE(percent_limit),
	  "leave out rows and branches below this percentage" },
	{ 0, "percentage", "KIND", set_percentage, TABLE(is_relative),
	  "absolute (default), or relative to what the filters let through" },
	{ 'w', "column-widths", "WIDTHS", set_widths, 0,
	  "the width of each column, such as 8,0,20; 0 fits the contents" },
	{ 0 },
};

#define FIELD(name) offsetof(struct report_args, name)

static const struct flag flags[] = {
	{ 0, "stdio", NULL, set_true, FIELD(is_stdio), "print text, also on a terminal" },
	{ 0, "tui", NULL, set_false, FIELD(is_stdio),
	  "open the browser (the default on a terminal)" },
	{ 'H', "hierarchy", NULL, set_true, FIELD(report.is_hierarchy),
	  "nest the rows of each key in those of the key before it" },
	{ 0, "group", NULL, set_true, FIELD(report.joins_events),
	  "one table, with columns for each event" },
	{ 0, "waits", NULL, set_true, FIELD(report.show_waits),
	  "columns with the count, median, 99th percentile and longest of each row's waits" },
	{ 0, "python", NULL, set_true, FIELD(report.is_python),
	  "give self time to the innermost Python function, not to the interpreter" },
	{ 'T', "threads", NULL, set_true, FIELD(shows_read_counts),
	  "end with each thread's counts, from 'record -s'" },
	{ 'F', "fields", "KEYS", set_report_fields, FIELD(report), "the columns, in order" },
	{ 0, "time-quantum", "TIME", set_quantum, FIELD(report.time_quantum),
	  "the slices of the keys time and tod (default: 100ms)" },
	{ 0, "ns", NULL, set_true, FIELD(report.in_nanoseconds), "times to the nanosecond" },
	{ 'g', "call-graph", "STYLE", set_graph, FIELD(report.graph),
	  "how to show call graphs (default: graph,0.5,caller)" },
	{ 'G', "inverted", NULL, set_caller_order, FIELD(report.graph.order),
	  "start call graphs at the callers" },
	{ 'U', "hide-unresolved", NULL, set_true, FIELD(report.hide_unresolved),
	  "leave out code that has no symbol" },
	{ 't', "field-separator", "TEXT", set_separator, FIELD(report.separator),
	  "separate the columns with this, and do not align them" },
	{ 0, "full-source-path", NULL, set_true, FIELD(report.full_source_paths),
	  "source files with their directories" },
	{ 0, "stats", NULL, set_true, FIELD(view.stats), "only count the records of each type" },
	{ 0 },
};

/* As in perf, -g takes the next word unless that is a flag. */
static void give_graph_flag_a_value(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if ((strcmp(argv[i], "-g") == 0 || strcmp(argv[i], "--call-graph") == 0) &&
		    (i + 1 == argc || argv[i + 1][0] == '-'))
			argv[i] = "--call-graph=graph";
}

static bool load_report(struct report_args *o, const struct profile_needs *needs,
			struct profile *profile, struct reel_error *err)
{
	if (!analysis_args_open(&o->args, err) ||
	    !profile_load(profile, o->args.analysis, needs, err))
		return false;
	clear_status();
	profile_place_self_time(profile, o->report.is_python);
	if (needs->timeline &&
	    (o->args.options.time_kind == TIME_CPU || o->args.analysis->inputs.has_totals)) {
		fail(err, REEL_INVALID,
		     "the lengths of waits need a recording's off-CPU or wall time");
		return advise(err, "add --time-kind off, and read recordings, not their summaries");
	}
	if (!profile->total.samples && !o->args.is_quiet &&
	    !analysis_span_is_empty(o->args.analysis))
		warn("there are no samples to show");
	return true;
}

static bool print_report(struct report_args *o, struct reel_error *err)
{
	const struct profile_needs needs = report_prepare(&o->report, &o->args.options);
	SCOPED_PROFILE profile = { 0 };
	SCOPED_BUFFER counts = { 0 };
	struct output_file out;

	if (o->report.is_hierarchy && (o->report.joins_events || o->report.separator))
		return fail(err, REEL_INVALID, "--hierarchy cannot be combined with --group or -t");
	if (!load_report(o, &needs, &profile, err) ||
	    (o->shows_read_counts && !put_read_counts(&counts, o->args.analysis, err)))
		return false;
	if (o->shows_read_counts && !counts.size && !o->args.is_quiet)
		warn("-T: the recording has no counts of threads; record with -s, or see --sort "
		     "tid");
	return view_begin(&o->view, &o->args, &out, err) &&
	       report_write(&profile, &o->report, &o->args.options.filters,
			    analysis_workers(o->args.analysis), &out, err) &&
	       output_file_flush(&out, &counts, err);
}

static bool has_other_time_kinds(const struct analysis *analysis, const struct profile *profile)
{
	bool has_others = analysis->inputs.recordings.count && analysis->has_switches;

	array_for (input, &analysis->inputs.all)
		if (input->is_stream)
			return false;
	array_for (event, &profile->events)
		has_others |= event->time_kind != analysis->options.time_kind;
	return has_others;
}

/* The first reading has given the warnings already. */
static bool load_time_kind(struct browser *browser, const struct analysis *first,
			   enum time_kind kind, struct reel_error *err)
{
	struct analysis_options options = first->options;
	SCOPED_PROFILE profile = { 0 };

	options.time_kind = kind;
	options.symbol_cache = first->symbols;
	options.notices = (struct notices){ 0 };
	SCOPED(analysis_cleanup) struct analysis *analysis = analysis_open(&options, err);

	if (!analysis || !profile_load(&profile, analysis, &browser->loaded, err))
		return err->status == REEL_UNSUPPORTED; /* the inputs lack this kind */
	profile_place_self_time(&profile, browser->scene.options->is_python);
	return !profile.total.samples || scene_load(&browser->scene, kind, &profile, err);
}

static bool browse_report(struct report_args *o, struct reel_error *err)
{
	const enum time_kind first = o->args.options.time_kind;
	SCOPED(browser_free)
	struct browser browser = { .scene = { .options = &o->report, .kind = first } };
	const struct profile_needs needs = browser_prepare(&browser, &o->args.options);
	SCOPED_PROFILE profile = { 0 };

	if (!load_report(o, &needs, &profile, err))
		return false;
	if (!profile.total.samples)
		return true;
	for (enum time_kind kind = TIME_CPU; kind <= TIME_WALL; kind++)
		if (kind != first && has_other_time_kinds(o->args.analysis, &profile) &&
		    !load_time_kind(&browser, o->args.analysis, kind, err))
			return false;
	o->annotate.sources.debuginfod = o->args.options.symbols.debuginfod;
	browser.annotator = (struct annotator){ .options = &o->annotate,
						.cache = o->args.analysis->symbols,
						.notices = o->args.options.notices };
	if (!scene_load(&browser.scene, first, &profile, err) || !terminal_open(err))
		return false;
	bool ok = browser_run(&browser, err);
	int signal_number = terminal_close();

	if (signal_number)
		raise(signal_number);
	return ok;
}

/* These flags are about the layout of text. */
static bool wants_text(const struct report_args *o)
{
	return o->is_stdio || o->report.is_hierarchy || o->report.joins_events ||
	       o->report.separator || o->shows_read_counts || o->view.with_header ||
	       o->view.no_pager || o->report.graph.style == GRAPH_FOLDED;
}

extern const struct command report_command;

static int run_report(int argc, char **argv)
{
	struct report_args o = { 0 };
	struct reel_error err;

	give_graph_flag_a_value(argc, argv);
	analysis_parse_flags(&report_command, argc, argv, &o, &o.args);
	if (view_is_of_file(&o.view)) {
		report_options_free(&o.report);
		return view_file(&o.view, &o.args);
	}
	o.report.no_comments = o.args.is_quiet;
	bool ok = !wants_text(&o) && terminal_is_usable() ? browse_report(&o, &err)
							  : print_report(&o, &err);

	report_options_free(&o.report);
	return view_finish(&o.args, ok, &err);
}

const struct command report_command = {
	.name = "report",
	.summary = "show where the samples fell, with call graphs",
	.usage = "[FLAGS]",
	.description =
		"Totals the samples of a recording. On a terminal it opens a browser, where ? "
		"lists "
		"the keys. Otherwise it prints text in the layout of 'perf report --stdio'.\n\n"
		"The "
		"keys are comm, pid, tid, tgid, cpu, dso, sym, symoff, srcline, srcfile, trace, "
		"time, tod, "
		"and any label: "
		"host, cgroup, container, pod, unit, or one from 'record --label'. As in "
		"perf, pid is a thread and tgid is a process. --fields also takes overhead, "
		"overhead_children, sample and period.\n\n"
		"A call graph's style is any of graph|fractal|flat|folded|none, a threshold in "
		"percent, a limit on branches, caller|callee, function|address|srcline and "
		"percent|period|count, comma-separated.",
	.groups = (const struct flag_group[]){ ANALYSIS_FLAG_GROUPS(FIELD(args)),
					       { "Output", report_table_flags, FIELD(report) },
					       { NULL, flags },
					       { "Annotation, in the browser", annotation_flags,
						 FIELD(annotate) },
					       { "The recording itself", view_flags, FIELD(view) },
					       { 0 } },
	.absent = "-b --branch-stack -m --modules -p --parent -x --exclude-other --addr2line "
		  "--addr2line-style --asm-raw --branch-history --demangle-kernel --disable-order "
		  "--group-sort-idx --gtk --ignore-callees --ignore-vmlinux --itrace --latency "
		  "--mem-mode --mmaps --parallelism --percent-type --pretty --raw-trace --samples "
		  "--show-cpu-utilization --show-on-off-events --show-ref-call-graph --skip-empty "
		  "--socket-filter --stdio-color --stitch-lbr --switch-off --switch-on "
		  "--symbol-filter --tasks --total-cycles --unwind-style",
	.run = run_report,
};
