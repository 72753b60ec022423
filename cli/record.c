#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/output_file.h"
#include "base/system.h"
#include "capture/recorder.h"
#include "message.h"
#include "record_report.h"
#include "rewrite/rewrite.h"

/* If a stop signal is repeated after this long, the recorder is stuck (for example on a stalled
 * pipe), and the signal takes its default action. */
#define FORCE_QUIT_NS (2 * NS_PER_SECOND)

/* More than any block or its buffers take. */
#define MALLOC_THRESHOLD (5 * MIB)

extern const struct command record_command;

static const int handled_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGUSR2, SIGPIPE, SIGXFSZ };
static struct recorder *_Atomic signalled_recorder;
static atomic_uint_least64_t first_stop_ns;

static bool is_stop_signal(int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGHUP;
}

/* The handler does nothing for SIGPIPE and SIGXFSZ, so the write fails with an errno. Unlike
 * SIG_IGN, a handler is not inherited by the commands that we run. */
static void on_signal(int number)
{
	struct recorder *recorder = signalled_recorder;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (recorder && number == SIGUSR2)
		recorder_request_switch(recorder);
	if (!recorder || !is_stop_signal(number))
		return;
	first_stop_ns = first_stop_ns ?: now;
	recorder_request_stop(recorder);
	if (now - first_stop_ns > FORCE_QUIT_NS) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART }, before;

	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++) {
		sigaction(handled_signals[i], NULL, &before);
		/* An ignored SIGHUP stays ignored, so that nohup works. */
		if (handled_signals[i] != SIGHUP || before.sa_handler != SIG_IGN)
			sigaction(handled_signals[i], &action, NULL);
	}
	signal(SIGCHLD, SIG_DFL);
}

static void mask_signals(int how, bool stops_too)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++)
		if (stops_too || !is_stop_signal(handled_signals[i]))
			sigaddset(&set, handled_signals[i]);
	pthread_sigmask(how, &set, NULL);
}

static bool choose_output(struct record_options *options, struct reel_error *err)
{
	bool needs_a_name = rotation_is_on(&options->rotation) ||
			    options->rotation.timestamp_name || options->switch_events.list.count;
	struct stat status;

	if (!options->output && !needs_a_name && fstat(STDOUT_FILENO, &status) == 0 &&
	    S_ISFIFO(status.st_mode)) {
		options->output = "-";
		notify(&options->notices, NOTICE_INFO,
		       "stdout is a pipe, so the recording goes there; -o FILE writes a file "
		       "instead");
	}
	options->output = options->output ?: "perf.data";
	if (!*options->output)
		return fail(err, REEL_INVALID, "-o needs a file name, or - for stdout");
	if (!is_stdout_path(options->output) || !isatty(STDOUT_FILENO))
		return true;
	fail(err, REEL_INVALID, "a recording is binary, and stdout is a terminal");
	return advise(err, "pipe it to a program, or name a file with -o");
}

static bool write_sealed_copy(const struct record_options *options, const char *from,
			      const char *to, struct reel_error *err)
{
	const struct repair_options repairing = {
		.rewrite = { .output = to, .level = options->io.level },
		.inputs = &from,
		.input_count = 1,
	};
	struct repair_result result;

	if (!repair(&repairing, &result, err) && result.was_written)
		notify(&options->notices, NOTICE_WARNING, "%s; the rest of the file is kept",
		       err->message);
	return result.was_written;
}

static int record(struct record_flags *flags)
{
	const char *output = flags->options.output;
	struct reel_error err;

	/* malloc would raise its thresholds to the largest buffer ever freed, and so keep the
	 * memory of one burst for the rest of the recording. */
	mallopt(M_MMAP_THRESHOLD, MALLOC_THRESHOLD);
	mallopt(M_TRIM_THRESHOLD, MALLOC_THRESHOLD);
	/* malloc_trim leaves the end of every heap but the first alone. */
	mallopt(M_ARENA_MAX, 1);
	flags->options.trims_heap = true;
	/* Fastbins are walked again at each large request, by when they have left the cache. */
	mallopt(M_MXFAST, 0);
	/* Signals are blocked until the recorder exists to handle them. Stop signals are the
	 * exception when the output is a FIFO, because opening one can block for ever. */
	mask_signals(SIG_BLOCK, is_stdout_path(output) || !is_stream_path(output));
	struct recorder *recorder = recorder_open(&flags->options, &err);
	if (!recorder)
		return report_error(&err);
	signalled_recorder = recorder;
	catch_signals();
	mask_signals(SIG_UNBLOCK, true);

	if (flags->options.starts_disabled && !flags->is_quiet)
		say("Events disabled");
	bool has_started = recorder_start(recorder, &err);
	bool ok = has_started && recorder_run(recorder, &err);
	int status = ok ? MAX(recorder_command_status(recorder), 0) : report_error(&err);

	if (has_started) {
		struct record_totals totals = recorder_totals(recorder);

		report_recording(flags, &totals);
	}
	signalled_recorder = NULL;
	recorder_close(recorder);
	return status;
}

static int run_record(int argc, char **argv)
{
	SCOPED(record_flags_free) struct record_flags flags = record_flags_default();
	struct record_options *options = &flags.options;
	struct reel_error err;
	/* The command line is copied because parsing reorders argv. */
	SCOPED_FREE char **command_line = allocate(argc + 2, sizeof *command_line, &err);

	if (!command_line)
		return report_error(&err);
	command_line[0] = program_invocation_name;
	memcpy(command_line + 1, argv, argc * sizeof *argv);

	options->target.command = parse_flags(&record_command, argc, argv, &flags) ? argv : NULL;
	record_flags_apply(&flags);
	options->command_line = command_line;
	options->rotation.write_sealed_copy = write_sealed_copy;
	options->observer = record_observer(&flags);
	if (!flags.is_quiet)
		options->notices = notices_up_to(flags.verbosity ? NOTICE_DETAIL : NOTICE_INFO);
	if (flags.is_dry_run)
		return EXIT_SUCCESS;
	return choose_output(options, &err) ? record(&flags) : report_error(&err);
}

const struct command record_command = {
	.name = "record",
	.summary = "record a command, a process or the machine",
	.usage = "[FLAGS] [[--] COMMAND [ARGUMENT...]]",
	.description =
		"Records a command with its threads and children, or the target that flags name "
		"for as long as the command runs. With neither, it records the whole machine. "
		"SIGINT, SIGTERM and SIGHUP finish the recording.\n\n"
		"The output is readable at every moment: while it grows, after a kill, and after "
		"the disk has filled. An earlier FILE becomes FILE.old.",
	.groups = record_flag_groups,
	.absent = "-n --no-samples --affinity --aux-sample --clang-opt --clang-path "
		  "--debuginfod --group --kcore --latency --no-buffering "
		  "--num-thread-synthesize --off-cpu-thresh --proc-map-timeout --running-time "
		  "--sample-mem-info --setup-filter --synth --vmlinux",
	.operand_ends_flags = true,
	.run = run_record,
};
