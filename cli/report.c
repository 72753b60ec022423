#include "view/report/report.h"
#include "analysis/load.h"
#include "message.h"
#include "view.h"

struct report_args {
	struct analysis_args args;
	struct report_options report;
	struct view view;
};

static bool set_sort(void *field, const char *value, struct reel_error *err)
{
	struct report_options *options = field;

	return columns_parse(&options->sort, &options->labels, value, err);
}

static bool set_fields(void *field, const char *value, struct reel_error *err)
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

#define FIELD(name) offsetof(struct report_args, name)

static const struct flag flags[] = {
	{ 0, "stdio", NULL, accept_always, 0, "print text (the only mode)" },
	{ 's', "sort", "KEYS", set_sort, FIELD(report),
	  "the keys to group and sort by (default: comm,dso,sym)" },
	{ 'F', "fields", "KEYS", set_fields, FIELD(report), "the columns, in order" },
	{ 0, "time-quantum", "TIME", set_quantum, FIELD(report.time_quantum),
	  "the slices of the keys time and tod (default: 100ms)" },
	{ 0, "ns", NULL, set_true, FIELD(report.in_nanoseconds), "times to the nanosecond" },
	{ 0, "no-children", NULL, set_true, FIELD(report.no_children),
	  "count only self time; --children adds that of callees" },
	{ 'g', "call-graph", "STYLE", set_graph, FIELD(report.graph),
	  "how to show call graphs (default: graph,0.5,caller)" },
	{ 'G', "inverted", NULL, set_caller_order, FIELD(report.graph.order),
	  "start call graphs at the callers" },
	{ 'n', "show-nr-samples", NULL, set_true, FIELD(report.show_samples),
	  "a column with the number of samples" },
	{ 0, "show-total-period", NULL, set_true, FIELD(report.show_period),
	  "a column with the sum of their periods" },
	{ 0, "percent-limit", "PERCENT", set_percent, FIELD(report.percent_limit),
	  "leave out rows and branches below this percentage" },
	{ 0, "percentage", "KIND", set_percentage, FIELD(report.is_relative),
	  "absolute (default), or relative to what the filters let through" },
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

static bool show_report(struct report_args *o, struct reel_error *err)
{
	const struct profile_needs needs = report_prepare(&o->report, &o->args.options);
	SCOPED_PROFILE profile = { 0 };
	struct output_file out;

	if (!analysis_args_open(&o->args, err) ||
	    !profile_load(&profile, o->args.analysis, &needs, err))
		return false;
	clear_status();
	if (!profile.total.samples && !o->args.is_quiet &&
	    !analysis_span_is_empty(o->args.analysis))
		warn("there are no samples to show");
	return view_begin(&o->view, &o->args, &out, err) &&
	       report_write(&profile, &o->report, &o->args.options.filters,
			    analysis_workers(o->args.analysis), &out, err);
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
	bool ok = show_report(&o, &err);

	report_options_free(&o.report);
	return view_finish(&o.args, ok, &err);
}

const struct command report_command = {
	.name = "report",
	.summary = "show where the samples fell, with call graphs",
	.usage = "[FLAGS]",
	.description =
		"Totals the samples of a recording, in the layout of 'perf report --stdio'. The "
		"keys are comm, pid, tid, tgid, cpu, dso, sym, srcline, srcfile, trace, time, tod, "
		"and any label: "
		"host, cgroup, container, pod, unit, or one from 'record --label'. As in "
		"perf, pid is a thread and tgid is a process. --fields also takes overhead, "
		"overhead_children, sample and period.\n\n"
		"A call graph's style is any of graph|fractal|flat|folded|none, a threshold in "
		"percent, a limit on branches, caller|callee, function|address|srcline and "
		"percent|period|count, comma-separated.",
	.groups = (const struct flag_group[]){ ANALYSIS_FLAG_GROUPS(FIELD(args)),
					       { "Output", flags },
					       { "The recording itself", view_flags, FIELD(view) },
					       { 0 } },
	.absent =
		"-b --branch-stack -H --hierarchy -M --disassembler-style -m --modules -p --parent "
		"-T --threads -w --column-widths -x --exclude-other --addr2line --addr2line-style "
		"--asm-raw --branch-history --demangle-kernel --disable-order --group "
		"--group-sort-idx --gtk --ignore-callees --ignore-vmlinux --itrace --latency "
		"--mem-mode --mmaps --objdump --parallelism --percent-type --prefix "
		"--prefix-strip --pretty --raw-trace --samples --show-cpu-utilization "
		"--show-on-off-events --show-ref-call-graph --skip-empty --socket-filter --source "
		"--stdio-color --stitch-lbr --switch-off --switch-on --symbol-filter --tasks "
		"--total-cycles --tui --unwind-style",
	.run = run_report,
};
