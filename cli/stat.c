#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <time.h>

#include "base/file.h"
#include "base/output_file.h"
#include "flags.h"
#include "message.h"
#include "stat/print.h"
#include "stat/run.h"

struct stat_args {
	struct stat_options options;
	struct stat_style style;
	unsigned repeats, detail, verbosity, log_fd;
	const char *output, *pre, *post;
	bool appends, no_big_numbers, counts_nothing, syncs, is_quiet;

	int fd; /* of the output */
	unsigned intervals;
};

static bool add_stat_events(void *field, const char *value, struct reel_error *err)
{
	struct stat_options *options = field;

	return event_specs_add(&options->events, value, &options->sources, err);
}

static bool add_stat_filter(void *field, const char *value, struct reel_error *err)
{
	return event_specs_filter(field, value, err);
}

static bool set_milliseconds(void *field, const char *value, struct reel_error *err)
{
	if (!parse_number(value, 0, INT32_MAX, field, err))
		return false;
	*(uint64_t *)field *= NS_PER_MS;
	return true;
}

static bool set_stat_delay(void *field, const char *value, struct reel_error *err)
{
	*(uint64_t *)field = DELAY_UNTIL_ENABLED;
	return strcmp(value, "-1") == 0 || set_milliseconds(field, value, err);
}

static bool set_csv_separator(void *field, const char *value, struct reel_error *err)
{
	*(const char **)field = strcmp(value, "\\t") == 0 ? "\t" : value;
	return *value || fail(err, REEL_INVALID, "the separator is empty; try ','");
}

#define AGGR_SETTER(name, mode)                                                                \
	static bool name(void *field, UNUSED const char *value, UNUSED struct reel_error *err) \
	{                                                                                      \
		*(enum aggr_mode *)field = mode;                                               \
		return true;                                                                   \
	}

AGGR_SETTER(set_per_cpu, AGGR_CPU)
AGGR_SETTER(set_per_core, AGGR_CORE)
AGGR_SETTER(set_per_die, AGGR_DIE)
AGGR_SETTER(set_per_socket, AGGR_SOCKET)
AGGR_SETTER(set_per_thread, AGGR_THREAD)

#define AT(member) offsetof(struct stat_args, member)
#define OPTION(member) AT(options.member)

static const struct flag target_flags[] = {
	{ 'p', "pid", "PIDS", add_int_list, OPTION(target.pids), "count these running processes" },
	{ 't', "tid", "TIDS", add_int_list, OPTION(target.tids), "count these running threads" },
	{ 'u', "uid", "USER", set_text, OPTION(target.user), "count this user's processes" },
	{ 'a', "all-cpus", NULL, set_true, OPTION(target.all_cpus), "count system-wide" },
	{ 'C', "cpu", "CPUS", add_int_list, OPTION(target.cpus),
	  "count these CPUs, such as 0-3,8" },
	{ 'G', "cgroup", "NAMES", set_text, OPTION(target.cgroups),
	  "count a cgroup: one name for all events, or one for each" },
	{ 'i', "no-inherit", NULL, set_true, OPTION(no_inherit),
	  "do not count new threads and child processes" },
	{ 0 },
};

static const struct flag event_flags[] = {
	{ 'e', "event", "EVENTS", add_stat_events, AT(options),
	  "what to count; see 'perfreel list'" },
	{ 0, "filter", "FILTER", add_stat_filter, OPTION(events),
	  "a kernel filter for the tracepoints of the last -e" },
	{ 'd', "detailed", NULL, count_up, AT(detail),
	  "add data cache events; twice, instruction cache and TLB; three times, prefetches" },
	{ 'n', "null", NULL, set_true, AT(counts_nothing), "count nothing, and only time the run" },
	{ 0, "all-user", NULL, set_true, OPTION(only_user), "count user mode only" },
	{ 0, "all-kernel", NULL, set_true, OPTION(only_kernel), "count kernel mode only" },
	{ 0, "no-scale", NULL, set_true, OPTION(no_scale), "do not scale multiplexed counts" },
	{ 0 },
};

static const struct flag run_flags[] = {
	{ 'r', "repeat", "N", set_unsigned, AT(repeats),
	  "run the command N times, and show the mean; 0 repeats until interrupted" },
	{ 'I', "interval-print", "MS", set_milliseconds, OPTION(interval_ns),
	  "show the counts of every MS milliseconds" },
	{ 0, "interval-count", "N", set_unsigned, OPTION(interval_count),
	  "stop after N intervals" },
	{ 'D', "delay", "MS", set_stat_delay, OPTION(delay_ns),
	  "start after MS milliseconds; -1 waits for 'enable'" },
	{ 0, "timeout", "MS", set_milliseconds, OPTION(timeout_ns),
	  "stop, and end the command, after MS milliseconds" },
	{ 0, "control", "CHANNEL", set_text, OPTION(control),
	  "take enable, disable, ping and stop from fifo:CTL[,ACK] or fd:CTL[,ACK]" },
	{ 0, "pre", "COMMAND", set_text, AT(pre), "run this in the shell before each run" },
	{ 0, "post", "COMMAND", set_text, AT(post), "run this in the shell after each run" },
	{ 'S', "sync", NULL, set_true, AT(syncs), "call sync() before each run" },
	{ 0 },
};

static const struct flag output_flags[] = {
	{ 'A', "no-aggr", NULL, set_per_cpu, OPTION(aggr_mode), "a line for each CPU" },
	{ 0, "per-core", NULL, set_per_core, OPTION(aggr_mode), "a line for each core" },
	{ 0, "per-die", NULL, set_per_die, OPTION(aggr_mode), "a line for each die" },
	{ 0, "per-socket", NULL, set_per_socket, OPTION(aggr_mode), "a line for each socket" },
	{ 0, "per-thread", NULL, set_per_thread, OPTION(aggr_mode), "a line for each thread" },
	{ 'x', "field-separator", "TEXT", set_csv_separator, AT(style.separator),
	  "write CSV with this separator" },
	{ 'j', "json-output", NULL, set_true, AT(style.is_json), "write a JSON object per line" },
	{ 'B', "big-num", NULL, set_false, AT(no_big_numbers),
	  "group digits as the locale does (the default)" },
	{ 'o', "output", "FILE", set_output, AT(output), "write here, not to stderr; - is stdout" },
	{ 0, "append", NULL, set_true, AT(appends), "add to the end of that file" },
	{ 0, "log-fd", "FD", set_unsigned, AT(log_fd), "write to this file descriptor" },
	{ 'v', "verbose", NULL, count_up, AT(verbosity), "say why an event is not supported" },
	{ 0, "quiet", NULL, set_true, AT(is_quiet), "leave out warnings" },
	{ 0 },
};

static bool check_stat_flags(const struct stat_args *a, struct reel_error *err)
{
	const struct stat_options *options = &a->options;
	const char *conflict =
		a->style.is_json && a->style.separator	     ? "choose either -x or -j"
		: options->only_user && options->only_kernel ? "choose --all-user or --all-kernel"
		: a->repeats != 1 && options->interval_ns    ? "choose either -r or -I"
		: a->repeats != 1 && !options->target.command && !options->timeout_ns
			? "-r needs a command or --timeout"
		: options->interval_count && !options->interval_ns ? "--interval-count needs -I"
		: options->delay_ns == DELAY_UNTIL_ENABLED && !options->control
			? "-D -1 needs --control, or nothing could enable the events"
			: NULL;

	return !conflict || fail(err, REEL_INVALID, "%s", conflict);
}

static bool write_counts(const struct stat_args *a, const struct buffer *text,
			 struct reel_error *err)
{
	return buffer_check(text, err) &&
	       (write_all(a->fd, text->data, text->size) || fail_write(err, a->output ?: "stderr"));
}

static bool open_stat_output(struct stat_args *a, struct reel_error *err)
{
	SCOPED_BUFFER heading = { 0 };
	char date[32];

	if (!a->output) {
		a->fd = fcntl(a->log_fd, F_DUPFD_CLOEXEC, 0);
		return a->fd >= 0 || fail_errno(err, "cannot write to descriptor %u", a->log_fd);
	}
	if (!open_if_stream(a->output, &a->fd, err))
		return false;
	if (a->fd >= 0)
		return true;
	a->fd = open(a->output, O_WRONLY | O_CREAT | O_CLOEXEC | (a->appends ? O_APPEND : O_TRUNC),
		     0666);
	if (a->fd < 0)
		return fail_write(err, a->output);
	if (!a->style.is_json)
		put_format(&heading, "# started on %s\n", ctime_r(&(time_t){ time(NULL) }, date));
	return write_counts(a, &heading, err);
}

static bool write_interval(void *context, const struct stat_counts *counts, uint64_t end_ns,
			   struct reel_error *err)
{
	struct stat_args *a = context;
	SCOPED_BUFFER text = { 0 };

	put_stat_interval(&text, counts, &a->style, a->intervals++, end_ns);
	return write_counts(a, &text, err);
}

static bool run_shell(const char *flag, const char *command, struct reel_error *err)
{
	/* NOLINTNEXTLINE(cert-env33-c): the flag's value is a shell command. */
	return !command || system(command) == 0 ||
	       fail(err, REEL_SYSTEM, "the command of %s failed: %s", flag, command);
}

/* The command gets an empty signal mask, so it still hears a Ctrl-C. */
static int open_stop_signals(void)
{
	struct sigaction hangup;
	sigset_t set;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

static bool count_runs(struct stat_args *a, int *status, struct reel_error *err)
{
	SCOPED(stat_counters_free) struct stat_counters set = { 0 };
	SCOPED_CLOSE int stop_fd = open_stop_signals();
	struct stat_run run = { .stop_fd = stop_fd,
				.interval_ended = write_interval,
				.context = a };
	SCOPED_BUFFER text = { 0 };

	if (!stat_counters_plan(&set, &a->options, err) || !open_stat_output(a, err))
		return false;
	for (unsigned done = 0; !run.was_stopped && (!a->repeats || done < a->repeats); done++) {
		if (!run_shell("--pre", a->pre, err))
			return false;
		if (a->syncs)
			sync();
		if (!stat_run_once(&run, &set, err) || !run_shell("--post", a->post, err))
			return false;
		*status = run.status ?: *status;
	}
	if (!a->options.interval_ns)
		put_stat_summary(&text, &set.counts, &a->style);
	return write_counts(a, &text, err);
}

extern const struct command stat_command;

static int run_stat(int argc, char **argv)
{
	struct stat_args a = {
		.options.sources = { .sysfs = getenv("SYSFS_PATH"), .has_tool_events = true },
		.style = { .options = &a.options },
		.repeats = 1,
		.log_fd = STDERR_FILENO,
		.fd = -1,
	};
	struct reel_error err;
	int status = EXIT_SUCCESS;

	a.options.target.command = parse_flags(&stat_command, argc, argv, &a) ? argv : NULL;
	if (!a.is_quiet)
		a.options.notices = notices_up_to(a.verbosity ? NOTICE_DETAIL : NOTICE_INFO);
	/* Not setlocale, which would also change the decimal point that scripts parse. */
	locale_t locale = a.no_big_numbers ? NULL : newlocale(LC_NUMERIC_MASK, "", NULL);

	a.style.thousands = locale ? nl_langinfo_l(THOUSEP, locale) : "";
	a.style.thousands = strcmp(a.style.thousands, ".") == 0 ? "," : a.style.thousands;
	a.style.is_repeated = a.repeats != 1;
	if (!check_stat_flags(&a, &err) ||
	    (!a.counts_nothing && !stat_add_default_events(&a.options, a.detail, &err)) ||
	    !count_runs(&a, &status, &err))
		status = report_error(&err);
	if (locale)
		freelocale(locale);
	close_fd(&a.fd);
	stat_options_free(&a.options);
	return status;
}

const struct command stat_command = {
	.name = "stat",
	.summary = "count events of a command, a process or the machine",
	.usage = "[FLAGS] [[--] COMMAND [ARGUMENT...]]",
	.description =
		"Counts events in a command with its threads and children, or in the target that "
		"flags name for as long as the command runs. With neither, it counts the whole "
		"machine until interrupted. The command's exit status is passed on.\n\n"
		"An event that the machine lacks is shown as <not supported>, and the others still "
		"count. If there are more events than counters, each count is scaled up, and the "
		"share of the time that it was counted follows in parentheses.",
	.groups = (const struct flag_group[]){ { "Target", target_flags },
					       { "Events", event_flags },
					       { "The run", run_flags },
					       { "Output", output_flags },
					       { 0 } },
	.absent =
		"-b --bpf-prog -g --group -M --metrics -T --transaction --affinity --bpf-attr-map "
		"--bpf-counters --cputype --for-each-cgroup --hide-zero-events --hybrid-merge "
		"--interval-clear --iostat --metric-no-group --metric-no-merge "
		"--metric-no-threshold --metric-only --no-csv-summary --no-merge --per-cache "
		"--per-cluster --per-node --percore-show-thread --pfm-events --pmu-filter "
		"--record-tpebs --smi-cost --summary --table --td-level --topdown --tpebs-mode",
	.operand_ends_flags = true,
	.run = run_stat,
};
