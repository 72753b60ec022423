#include "pager.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/common.h"
#include "message.h"

static volatile sig_atomic_t pager_pid, terminal_fd = -1;

static void wait_for_pager(void)
{
	while (pager_pid && waitpid(pager_pid, NULL, 0) < 0 && errno == EINTR)
		continue;
	pager_pid = 0;
}

void pager_finish(void)
{
	/* This closes the pipe, so the pager sees the end of the text. */
	if (pager_pid)
		dup2(terminal_fd, STDOUT_FILENO);
	wait_for_pager();
}

/* Wait for the pager before dying, or it and the shell would both read the terminal. */
static void finish_and_die(int signal_number)
{
	close(STDOUT_FILENO);
	wait_for_pager();
	raise(signal_number);
}

static const char *choose_pager(void)
{
	const char *chosen = getenv("PERF_PAGER") ?: getenv("PAGER");

	if (chosen)
		return *chosen && strcmp(chosen, "cat") != 0 ? chosen : NULL;
	return access("/usr/bin/less", X_OK) == 0 ? "/usr/bin/less" : NULL;
}

static bool spawn_pager(const char *command, int input)
{
	/* Exit status 127 means that the pager is not installed; cat then shows the text. */
	char *argv[] = {
		"sh", "-c", "eval \"$1\"; [ $? != 127 ] || exec cat", "sh", (char *)command, NULL
	};
	posix_spawn_file_actions_t actions;
	pid_t pid;

	/* Make less quit if the text fits one screen, keep it on exit, and not wrap long lines. */
	setenv("LESS", "FRSX", false);
	if (posix_spawn_file_actions_init(&actions) != 0)
		return false;
	if (posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) == 0 &&
	    posix_spawn(&pid, "/bin/sh", &actions, NULL, argv, environ) == 0)
		pager_pid = pid;
	posix_spawn_file_actions_destroy(&actions);
	return pager_pid;
}

void pager_start(void)
{
	static const int fatal_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE };
	const struct sigaction action = { .sa_handler = finish_and_die, .sa_flags = SA_RESETHAND };
	const char *command = choose_pager();
	int ends[2];

	if (pager_pid || !command || !isatty(STDOUT_FILENO) || pipe2(ends, O_CLOEXEC) != 0)
		return;
	clear_status();
	terminal_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (terminal_fd >= 0 && spawn_pager(command, ends[0])) {
		dup2(ends[1], STDOUT_FILENO);
		for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
			sigaction(fatal_signals[i], &action, NULL);
	}
	close(ends[0]);
	close(ends[1]);
}
