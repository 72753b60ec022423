#include <fcntl.h>
#include <stdio.h>

#include "base/output_file.h"
#include "base/units.h"
#include "help.h"
#include "message.h"

#define COMMAND(name) extern const struct command name##_command;
#include "commands.def"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "commands.def"
#undef COMMAND
	NULL,
};

/* perf's other commands, and what comes nearest to each. */
static const char *const absent_commands[][2] = {
	{ "bench", "run your own benchmark under 'perfreel stat -r 10'" },
	{ "c2c", "'perfreel record -d -W' records the loads, and only perf finds shared lines" },
	{ "check", "'perfreel version --build-options' lists the features" },
	{ "config", "there is no configuration file; put the flags in a shell alias" },
	{ "daemon", "use 'systemctl enable --now perfreel', or 'record --switch-output'" },
	{ "ftrace", "use trace-cmd, or tracefs itself" },
	{ "iostat", "count the uncore_iio events of 'perfreel list pmu' with 'perfreel stat -a'" },
	{ "kallsyms", "search /proc/kallsyms" },
	{ "kmem", "use \"perfreel record -a -g -e 'kmem:*'\", and then 'report'" },
	{ "kvm", "use \"perfreel stat -a -e 'kvm:*'\", or record those tracepoints" },
	{ "kwork", "use \"perfreel record -a -e 'irq:*,workqueue:*'\", and then 'script'" },
	{ "lock", "use 'perfreel record --off-cpu', and then 'report --time-kind off --where "
		  "reason=futex'" },
	{ "mem",
	  "use 'perfreel record -d -W -e mem-loads', and 'script -F +addr,data_src,weight'" },
	{ "probe",
	  "add the probe to kprobe_events or uprobe_events in tracefs, and give it to -e" },
	{ "test", "run 'make test' in perfreel's sources" },
	{ "timechart", "use 'perfreel record --off-cpu', and then 'convert --to perfetto'" },
	{ "trace", "use strace, or \"perfreel record -e 'syscalls:*'\" and then 'script'" },
};

static const struct command *find_command(const char *name, struct reel_error *err)
{
	struct suggestion nearest = { .word = name };

	for (size_t i = 0; i < ARRAY_SIZE(absent_commands); i++)
		if (strcmp(absent_commands[i][0], name) == 0) {
			fail(err, REEL_INVALID, "perfreel does not have perf's command '%s'", name);
			advise(err, "%s", absent_commands[i][1]);
			return NULL;
		}
	for (const struct command *const *command = commands; *command; command++) {
		if (strcmp((*command)->name, name) == 0)
			return *command;
		suggest(&nearest, (*command)->name);
	}
	fail(err, REEL_INVALID, "'%s' is not a perfreel command", name);
	if (*nearest.best)
		advise(err, "did you mean '%s'? 'perfreel help' lists the commands", nearest.best);
	else
		advise(err, "'perfreel help' lists the commands");
	return NULL;
}

static bool is_any_of(const char *word, const char *plain, const char *letter)
{
	return strcmp(word + (starts_with(word, "--") ? 2 : 0), plain) == 0 ||
	       strcmp(word, letter) == 0;
}

static int run(int argc, char **argv)
{
	bool wants_help = argc < 2 || is_any_of(argv[1], "help", "-h");
	struct reel_error err;

	if (wants_help && argc < 3) {
		print_overview(commands);
		return argc < 2 ? EXIT_USAGE : EXIT_SUCCESS;
	}
	if (is_any_of(argv[1], "version", "-v") || strcmp(argv[1], "-vv") == 0)
		return version_command.run(argc - 1, argv + 1);
	const struct command *command = find_command(argv[wants_help ? 2 : 1], &err);
	if (!command)
		return report_error(&err);
	if (!wants_help)
		return command->run(argc - 1, argv + 1);
	print_command_help(command);
	return EXIT_SUCCESS;
}

/* Opens /dev/null on closed standard fds. Otherwise a file that we open could get one of their
 * numbers, and receive messages. The mode makes I/O fail with EBADF, as on a closed fd, and
 * O_CLOEXEC keeps them closed for workloads. */
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

int main(int argc, char **argv)
{
	fill_closed_streams();
	int status = run(argc, argv);
	struct reel_error err;

	clear_status();
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	fail_write(&err, "-");
	return report_error(&err);
}
