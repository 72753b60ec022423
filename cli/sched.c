#include "message.h"
#include "view.h"
#include "view/sched/latency.h"
#include "view/sched/reader.h"
#include "view/sched/timehist.h"

struct sched_args {
	struct analysis_args args;
	struct view view;
	struct latency_options latency;
	struct timehist_options timehist;
	bool with_stacks;
};

static void sched_args_free(struct sched_args *o)
{
	array_free(&o->latency.cpus);
	array_free(&o->latency.times.list);
	array_free(&o->timehist.pids);
	array_free(&o->timehist.tids);
	array_free(&o->timehist.cpus);
	array_free(&o->timehist.times.list);
}

static bool set_latency_keys(void *field, const char *value, struct reel_error *err)
{
	return latency_parse_keys(field, value, err);
}

static bool set_window(void *field, const char *value, struct reel_error *err)
{
	struct time_ranges *times = field;

	times->list.count = 0;
	if (time_ranges_need_span(value) || strchr(value, ' '))
		return fail(err, REEL_INVALID, "'%s' is not one START,STOP in seconds", value);
	return time_ranges_parse(times, value, (struct time_range){ 0 }, err);
}

#define FIELD(name) offsetof(struct sched_args, name)

static const struct flag common_flags[] = {
	{ 0, "since", "TIME", set_wall_time, FIELD(args.options.filters.span.since),
	  "only from this time on, such as 14:03:10 or -10m" },
	{ 0, "until", "TIME", set_wall_time, FIELD(args.options.filters.span.until),
	  "only before this time" },
	{ 0, "no-pager", NULL, set_true, FIELD(view.no_pager), "write straight to the terminal" },
	{ 0 },
};

static const struct flag latency_flags[] = {
	{ 's', "sort", "KEYS", set_latency_keys, FIELD(latency),
	  "any of avg (default), max, switch, runtime and pid" },
	{ 'p', "pids", NULL, set_true, FIELD(latency.by_tid),
	  "a row for each task, not each name" },
	{ 'C', "CPU", "CPUS", add_int_list, FIELD(latency.cpus), "only delays that end on these" },
	{ 0, "time", "SPAN", set_window, FIELD(latency.times), "only START,STOP in seconds" },
	{ 0 },
};

static const struct flag timehist_flags[] = {
	{ 's', "summary", NULL, set_true, FIELD(timehist.summary_only), "only each task's totals" },
	{ 'S', "with-summary", NULL, set_true, FIELD(timehist.with_summary), "end with those" },
	{ 'w', "wakeups", NULL, set_true, FIELD(timehist.wakeups), "also a line for each wakeup" },
	{ 'M', "migrations", NULL, set_true, FIELD(timehist.migrations), "and for each migration" },
	{ 'g', "call-graph", NULL, set_true, FIELD(with_stacks), "stacks, if recorded (default)" },
	{ 0, "max-stack", "N", set_unsigned, FIELD(timehist.max_stack), "their depth (default 5)" },
	{ 0, "state", NULL, set_true, FIELD(timehist.state),
	  "the state in which each task left; in the summary, its waits by state" },
	{ 'n', "next", NULL, set_true, FIELD(timehist.next), "the task that ran next" },
	{ 0, "show-prio", NULL, set_true, FIELD(timehist.prio), "each task's priority" },
	{ 'P', "pre-migrations", NULL, set_true, FIELD(timehist.pre_migrations),
	  "the part of each delay that came before a migration" },
	{ 'V', "cpu-visual", NULL, set_true, FIELD(timehist.cpu_visual), "a column for each CPU" },
	{ 'p', "pid", "PIDS", add_int_list, FIELD(timehist.pids), "only these processes" },
	{ 't', "tid", "TIDS", add_int_list, FIELD(timehist.tids), "only these threads" },
	{ 'C', "cpu", "CPUS", add_int_list, FIELD(timehist.cpus), "only these CPUs" },
	{ 0, "time", "SPAN", set_window, FIELD(timehist.times), "only START,STOP in seconds" },
	{ 0, "symfs", "DIR", set_text, FIELD(args.options.symbols.symfs),
	  "look for binaries under DIR instead of /" },
	{ 'k', "vmlinux", "FILE", set_text, FIELD(args.options.symbols.vmlinux),
	  "the kernel's image" },
	{ 0, "kallsyms", "FILE", set_text, FIELD(args.options.symbols.kallsyms),
	  "a copy of the recorded kernel's /proc/kallsyms" },
	{ 0 },
};

/* clang-format off */
#define INPUT_GROUPS                                    \
	{ "Input", analysis_input_flags, FIELD(args) }, \
	{ NULL, analysis_reading_flags, FIELD(args) },  \
	{ NULL, common_flags }
/* clang-format on */

#define LATENCY_ABSENT "-H --histogram --hist-mode "
#define TIMEHIST_ABSENT "-I --idle-hist --prio "
#define SCHED_ABSENT "-D --dump-raw-trace"

static const struct command latency_command = {
	.name = "sched latency",
	.summary = "For each task, how long it waited for a CPU once it could run.",
	.usage = "[FLAGS]",
	.groups = (const struct flag_group[]){ INPUT_GROUPS, { "Output", latency_flags }, { 0 } },
	.absent = LATENCY_ABSENT SCHED_ABSENT,
};

static const struct command timehist_command = {
	.name = "sched timehist",
	.summary =
		"A line for each time that a task left a CPU, with how long it had waited and run.",
	.usage = "[FLAGS]",
	.groups = (const struct flag_group[]){ INPUT_GROUPS, { "Output", timehist_flags }, { 0 } },
	.absent = TIMEHIST_ABSENT SCHED_ABSENT,
};

extern const struct command sched_command, record_command, script_command;

/* Runs another command, with these words before the user's. */
static int run_with(const struct command *command, const string_list *words, int argc, char **argv)
{
	struct reel_error err;
	SCOPED_FREE char **all = allocate(words->count + argc + 1, sizeof *all, &err);

	if (!all)
		return report_error(&err);
	all[0] = (char *)command->name;
	for (size_t i = 0; i < words->count; i++)
		all[1 + i] = (char *)words->items[i];
	memcpy(all + 1 + words->count, argv + 1, (argc - 1) * sizeof *argv);
	return command->run(words->count + argc, all);
}

static int run_sched_record(int argc, char **argv)
{
	const char *words[] = { "-a", "-c1", "-e",
				"sched:sched_switch,sched:sched_stat_runtime,"
				"sched:sched_process_fork,sched:sched_wakeup_new,"
				"sched:sched_migrate_task,sched:sched_waking" };

	return run_with(&record_command, &(string_list){ words, ARRAY_SIZE(words) }, argc, argv);
}

static int run_sched_script(struct analysis_args *args, int argc, char **argv)
{
	string_list words = { 0 };
	struct reel_error err;
	bool ok = true;

	array_for (input, &args->options.inputs)
		ok = ok && ((array_push(&words, "-i") && array_push(&words, *input)) ||
			    fail_no_memory(&err));
	int status = ok ? run_with(&script_command, &words, argc, argv) : EXIT_SUCCESS;

	array_free(&words);
	return analysis_args_finish(args, ok, &err) ?: status;
}

static int run_view(struct sched_args *o, const struct command *command, int argc, char **argv)
{
	struct output_file out;
	struct reel_error err;

	analysis_parse_flags(command, argc, argv, o, &o->args);
	o->timehist.max_stack *= o->with_stacks;
	o->args.hides_progress = command == &timehist_command && isatty(STDOUT_FILENO);
	sched_prepare(&o->args.options);
	bool ok = analysis_args_open(&o->args, &err) &&
		  view_begin(&o->view, &o->args, &out, &err) &&
		  (command == &latency_command
			   ? latency_write(o->args.analysis, &o->latency, &out, &err)
			   : timehist_write(o->args.analysis, &o->timehist, &out, &err));

	return view_finish(&o->args, ok, &err);
}

/* As in perf, three letters are enough. */
static bool names_subcommand(const char *word, const char *name)
{
	return strlen(word) > 2 && starts_with(name, word);
}

static int run_sched(int argc, char **argv)
{
	SCOPED(sched_args_free)
	struct sched_args o = { .with_stacks = true, .timehist.max_stack = 5 };
	int count = parse_flags(&sched_command, argc, argv, &o);
	const char *word = count ? argv[0] : "";
	struct reel_error err;

	if (names_subcommand(word, "latency"))
		return run_view(&o, &latency_command, count, argv);
	if (names_subcommand(word, "timehist"))
		return run_view(&o, &timehist_command, count, argv);
	if (names_subcommand(word, "script"))
		return run_sched_script(&o.args, count, argv);
	if (names_subcommand(word, "record") && !o.args.options.inputs.count)
		return run_sched_record(count, argv);
	fail(&err, REEL_INVALID, "'sched' takes record, latency, timehist or script");
	if (names_subcommand(word, "record"))
		advise(&err, "'sched record' names its file with -o, not -i");
	else if (names_subcommand(word, "map"))
		advise(&err,
		       "for perf's 'sched map', use 'timehist -V' or 'convert --to perfetto'");
	else if (count)
		advise(&err, "perfreel has no 'sched %s'", word);
	return analysis_args_finish(&o.args, false, &err);
}

const struct command sched_command = {
	.name = "sched",
	.summary = "record the scheduler, and show how long tasks waited for a CPU",
	.usage = "record|latency|timehist|script [FLAGS]",
	.description =
		"'sched record' is 'record -a' with the scheduler's tracepoints, and takes its "
		"flags. 'latency' sums up each task's delays, and 'timehist' lists each switch. "
		"Both also read the recordings of 'record --off-cpu'.",
	.groups = (const struct flag_group[]){ INPUT_GROUPS,
					       { "latency", latency_flags },
					       { "timehist", timehist_flags },
					       { 0 } },
	.absent = LATENCY_ABSENT TIMEHIST_ABSENT SCHED_ABSENT,
	.operand_ends_flags = true,
	.run = run_sched,
};
