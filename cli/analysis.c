#include "analysis.h"

#include <signal.h>

#include "fleet/clickhouse/clickhouse.h"
#include "message.h"

static bool set_time_kind(void *field, const char *value, struct reel_error *err)
{
	static const char *const names[] = {
		[TIME_CPU] = "cpu", [TIME_OFF] = "off", [TIME_WALL] = "wall"
	};

	for (size_t kind = 0; kind < ARRAY_SIZE(names); kind++)
		if (strcmp(value, names[kind]) == 0) {
			*(enum time_kind *)field = kind;
			return true;
		}
	return fail(err, REEL_INVALID, "'%s' is not cpu, off or wall", value);
}

static bool add_name(void *field, const char *value, struct reel_error *err)
{
	return array_push((name_list *)field, value) || fail_no_memory(err);
}

#define FIELD(name) offsetof(struct analysis_args, name)

const struct flag analysis_input_flags[] = {
	{ 'i', "input", "FILE", add_name, FIELD(options.inputs),
	  "a recording, a directory of them, a clickhouse:// URL, or - for stdin; several are read "
	  "as one" },
	{ 0 },
};

const struct flag analysis_reading_flags[] = {
	{ 0, "workers", "N", set_unsigned, FIELD(options.workers),
	  "threads that read and symbolize (default: one for each CPU, up to 12 for one file)" },
	{ 'f', "force", NULL, set_true, FIELD(force),
	  "replace an existing CTF trace (files of any owner are always read)" },
	{ 'q', "quiet", NULL, set_true, FIELD(is_quiet), "leave out warnings and the summary" },
	{ 'v', "verbose", NULL, count_up, FIELD(verbosity), "show more details" },
	{ 0 },
};

const struct flag analysis_thread_flags[] = {
	{ 'c', "comms", "NAMES", add_name, FIELD(options.filters.comms),
	  "only threads with these names" },
	{ 'C', "cpu", "CPUS", add_int_list, FIELD(options.filters.cpus),
	  "only these CPUs, such as 0-3,8" },
	{ 0 },
};

const struct flag analysis_filter_flags[] = {
	{ 0, "pid", "PIDS", add_int_list, FIELD(options.filters.pids), "only these processes" },
	{ 0, "tid", "TIDS", add_int_list, FIELD(options.filters.tids), "only these threads" },
	{ 'd', "dsos", "NAMES", add_name, FIELD(options.filters.dsos),
	  "only samples in these DSOs" },
	{ 'S', "symbols", "NAMES", add_name, FIELD(options.filters.symbols),
	  "only samples in these functions" },
	{ 0, "time", "SPAN", set_text, FIELD(options.time),
	  "only START,STOP in seconds, or percentages such as 10%/2 or 0%-25%" },
	{ 0, "since", "TIME", set_wall_time, FIELD(options.filters.span.since),
	  "only from this time on, such as 14:03:10, '2026-12-25 14:03', -10m or yesterday" },
	{ 0, "until", "TIME", set_wall_time, FIELD(options.filters.span.until),
	  "only before this time" },
	{ 0, "where", "KEY=GLOB", add_name, FIELD(options.filters.where),
	  "only samples whose label matches, or with != does not; may be repeated" },
	{ 0, "event", "NAMES", add_name, FIELD(options.filters.events), "only these events" },
	{ 0, "time-kind", "KIND", set_time_kind, FIELD(options.time_kind),
	  "cpu (default), off or wall; the last two need 'record --off-cpu'" },
	{ 0, "min-wait", "TIME", set_duration, FIELD(options.min_wait), "leave out shorter waits" },
	{ 0, "max-wait", "TIME", set_duration, FIELD(options.max_wait),
	  "leave out longer waits, such as those of idle threads" },
	{ 0 },
};

const struct flag analysis_name_flags[] = {
	{ 0, "comms", "NAMES", add_name, FIELD(options.filters.comms),
	  "only threads with these names" },
	{ 0, "dsos", "NAMES", add_name, FIELD(options.filters.dsos), "only samples in these DSOs" },
	{ 0, "symbols", "NAMES", add_name, FIELD(options.filters.symbols),
	  "only samples in these functions" },
	{ 0 },
};

const struct flag analysis_stack_flags[] = {
	{ 0, "max-stack", "N", set_unsigned, FIELD(options.max_stack),
	  "keep only the innermost N frames" },
	{ 0, "no-inline", NULL, set_true, FIELD(options.no_inline), "leave out inlined frames" },
	{ 0, "no-demangle", NULL, set_true, FIELD(options.symbols.mangled),
	  "do not demangle C++ and Rust symbols" },
	{ 0, "symfs", "DIR", set_text, FIELD(options.symbols.symfs),
	  "look for binaries under DIR instead of /" },
	{ 'k', "vmlinux", "FILE", set_text, FIELD(options.symbols.vmlinux), "the kernel's image" },
	{ 0, "kallsyms", "FILE", set_text, FIELD(options.symbols.kallsyms),
	  "a copy of the recorded kernel's /proc/kallsyms" },
	{ 0, "debuginfod", NULL, set_true, FIELD(options.symbols.debuginfod),
	  "fetch missing binaries from the servers in DEBUGINFOD_URLS" },
	{ 0 },
};

void analysis_parse_flags(const struct command *command, int argc, char **argv, void *options,
			  struct analysis_args *args)
{
	int operands = parse_flags(command, argc, argv, options);
	struct reel_error err;

	if (operands && !args->options.inputs.count) {
		fail(&err, REEL_INVALID, "unexpected argument '%s'", argv[0]);
		advise(&err, "name a recording with -i");
		_exit(report_error(&err));
	}
	for (int i = 0; i < operands; i++)
		if (!add_name(&args->options.inputs, argv[i], &err))
			_exit(report_error(&err));
}

bool analysis_args_open(struct analysis_args *args, struct reel_error *err)
{
	struct analysis_options *options = &args->options;

	if (!options->inputs.count && !add_name(&options->inputs, input_path(NULL), err))
		return false;
	if (!args->is_quiet)
		options->notices = notices_up_to(args->verbosity ? NOTICE_DETAIL : NOTICE_INFO);
	if (!args->is_quiet && !args->hides_progress)
		options->progress = progress_of("reading");
	options->server = &clickhouse_server;
	return (args->analysis = analysis_open(options, err)) != NULL;
}

int analysis_args_finish(struct analysis_args *args, bool ok, struct reel_error *err)
{
	clear_status();
	/* As in `script | head`, a closed pipe is no error, but workers block the signal. */
	if (!ok && err->errnum == EPIPE)
		raise(SIGPIPE);
	ok = ok && (!args->analysis || analysis_outcome(args->analysis, err));
	analysis_free(MOVE(args->analysis));
	array_free(&args->options.inputs);
	filter_options_free(&args->options.filters);
	return ok ? EXIT_SUCCESS : report_error(err);
}
