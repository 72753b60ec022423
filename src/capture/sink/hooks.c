#include "capture/sink/hooks.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/system.h"

#define DEFAULT_TIMEOUT_NS (600 * NS_PER_SECOND)
#define DEFAULT_TIMEOUT_AT_EXIT_NS (10 * NS_PER_SECOND)

enum { MAX_QUEUED = 256 };

#define warn_about_hook(hooks, format, ...)                                                   \
	notify(&(hooks)->options->notices, NOTICE_WARNING, "the --on-switch command " format, \
	       __VA_ARGS__)

static char *take_first_waiting(struct switch_hooks *hooks)
{
	char *path = hooks->waiting.items[0];

	memmove(hooks->waiting.items, hooks->waiting.items + 1,
		--hooks->waiting.count * sizeof path);
	return path;
}

/* The command gets its own process group, so that a timeout kills all of it and Ctrl-C does not. */
static int spawn(pid_t *pid, const struct record_options *options, const char *path)
{
	const char *argv[] = { "sh", "-c", options->rotation.hook, "sh", path, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t settings;
	int policy = options->io.realtime_priority ? POSIX_SPAWN_SETSCHEDULER : 0;
	sigset_t none;

	sigemptyset(&none);
	posix_spawnattr_init(&settings);
	posix_spawnattr_setsigmask(&settings, &none);
	posix_spawnattr_setschedpolicy(&settings, SCHED_OTHER);
	posix_spawnattr_setflags(&settings,
				 POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | policy);
	posix_spawn_file_actions_init(&files);
	int errnum =
		posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
			?: posix_spawn(pid, "/bin/sh", &files, &settings, (char **)argv, environ);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&settings);
	return errnum;
}

static void start_next(struct switch_hooks *hooks, struct hook_run *run)
{
	SCOPED_FREE char *path = take_first_waiting(hooks);
	pid_t pid = 0;

	errno = spawn(&pid, hooks->options, path);
	if (errno)
		warn_about_hook(hooks, "could not be started for %s: %m", path);
	else
		*run = (struct hook_run){ .pid = pid,
					  .path = MOVE(path),
					  .started_ns = clock_ns(CLOCK_MONOTONIC) };
}

static void free_slot(struct hook_run *run)
{
	free(run->path);
	*run = (struct hook_run){ 0 };
}

static double seconds_running(const struct hook_run *run)
{
	return (double)(clock_ns(CLOCK_MONOTONIC) - run->started_ns) / NS_PER_SECOND;
}

static void kill_run(struct switch_hooks *hooks, struct hook_run *run)
{
	warn_about_hook(
		hooks,
		"for %s was still running after %.0f s, and was killed; see --on-switch-timeout",
		run->path, seconds_running(run));
	kill(-run->pid, SIGKILL);
	run->is_killed = true;
}

static void check_run(struct switch_hooks *hooks, struct hook_run *run)
{
	uint64_t timeout = hooks->options->rotation.hook_timeout_ns ?: DEFAULT_TIMEOUT_NS;
	int status = 0;

	if (waitpid(run->pid, &status, WNOHANG) != 0) {
		if (WIFSIGNALED(status) && !run->is_killed)
			warn_about_hook(hooks, "for %s failed: signal %d ended it", run->path,
					WTERMSIG(status));
		else if (WIFEXITED(status) && WEXITSTATUS(status))
			warn_about_hook(hooks, "for %s failed with exit status %d", run->path,
					WEXITSTATUS(status));
		free_slot(run);
	} else if (!run->is_killed && clock_ns(CLOCK_MONOTONIC) - run->started_ns > timeout) {
		kill_run(hooks, run);
	}
}

bool hooks_poll(struct switch_hooks *hooks)
{
	bool any_running = false;

	for (struct hook_run *run = hooks->running; run < hooks->running + MAX_RUNNING_HOOKS;
	     run++) {
		if (run->pid)
			check_run(hooks, run);
		while (!run->pid && hooks->waiting.count)
			start_next(hooks, run);
		any_running |= run->pid != 0;
	}
	return any_running;
}

static void skip_first_waiting(struct switch_hooks *hooks)
{
	SCOPED_FREE char *path = take_first_waiting(hooks);

	warn_about_hook(hooks, "was not run for %s: earlier runs took too long", path);
}

void hooks_add(struct switch_hooks *hooks, char *path)
{
	if (hooks->waiting.count == MAX_QUEUED)
		skip_first_waiting(hooks);
	if (!array_push(&hooks->waiting, path)) {
		warn_about_hook(hooks, "was not run for %s: out of memory", path);
		free(path);
	}
	hooks_poll(hooks);
	if (hooks->waiting.count == 1)
		warn_about_hook(hooks, "is still running for %d earlier files, so %s must wait",
				MAX_RUNNING_HOOKS, hooks->waiting.items[0]);
}

void hooks_finish(struct switch_hooks *hooks)
{
	uint64_t timeout = hooks->options->rotation.hook_timeout_ns ?: DEFAULT_TIMEOUT_AT_EXIT_NS;
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + timeout;

	while (hooks_poll(hooks) && clock_ns(CLOCK_MONOTONIC) < deadline)
		poll(NULL, 0, 5);
	while (hooks->waiting.count)
		skip_first_waiting(hooks);
	for (struct hook_run *run = hooks->running; run < hooks->running + MAX_RUNNING_HOOKS;
	     run++) {
		if (run->pid && !run->is_killed)
			kill_run(hooks, run);
		if (run->pid)
			TEMP_FAILURE_RETRY(waitpid(run->pid, NULL, 0));
		free_slot(run);
	}
	array_free(&hooks->waiting);
}
