#include "stat/run.h"

#include <poll.h>
#include <sys/resource.h>

#include "base/system.h"
#include "capture/control.h"
#include "events/workload.h"

#define NEVER UINT64_MAX
/* A counter with no ring cannot be polled for its thread's exit. */
#define TARGET_CHECK_NS (100 * NS_PER_MS)
/* For kernels that have no pidfd. */
#define COMMAND_CHECK_NS NS_PER_MS
#define CLONE_NS (2 * NS_PER_MS)

struct stat_loop {
	struct stat_run *run;
	struct stat_counters *set;
	const struct stat_options *options;
	struct workload workload;
	struct control_channel control;
	struct tool_times start, previous; /* the latter at the last reading */
	uint64_t enable_at, end_at, next_interval;
	unsigned intervals;
};

static void stat_loop_free(struct stat_loop *loop)
{
	stat_counters_close(loop->set);
	workload_end(&loop->workload, &loop->options->notices);
	control_close(&loop->control);
}

static uint64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_usec * 1000;
}

static struct tool_times tool_times_now(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_CHILDREN, &usage);
	return (struct tool_times){ { [TOOL_DURATION_TIME] = clock_ns(CLOCK_MONOTONIC),
				      [TOOL_USER_TIME] = timeval_ns(usage.ru_utime),
				      [TOOL_SYSTEM_TIME] = timeval_ns(usage.ru_stime) } };
}

static bool read_counts(struct stat_loop *loop, struct reel_error *err)
{
	struct stat_counts *counts = &loop->set->counts;
	struct tool_times now = tool_times_now(), spent;

	for (size_t i = 0; i < TOOL_EVENT_COUNT; i++)
		spent.ns[i] = now.ns[i] - loop->previous.ns[i];
	loop->previous = now;
	if (loop->options->interval_ns)
		stat_counts_reset(counts);
	if (loop->workload.status >= 0 && loop->set->target.kind == TARGET_COMMAND) {
		mean_add(&counts->user, spent.ns[TOOL_USER_TIME]);
		mean_add(&counts->system, spent.ns[TOOL_SYSTEM_TIME]);
	}
	return stat_counters_read(loop->set, &spent, err) &&
	       (!loop->options->interval_ns ||
		loop->run->interval_ended(
			loop->run->context, counts,
			now.ns[TOOL_DURATION_TIME] - loop->start.ns[TOOL_DURATION_TIME], err));
}

/* A task that is being cloned misses the change, so it is made again once that should be over. */
static bool switch_counters(const struct stat_loop *loop, const char *name, bool on)
{
	stat_counters_enable(loop->set, name, on);
	nanosleep(&(struct timespec){ .tv_nsec = CLONE_NS }, NULL);
	return stat_counters_enable(loop->set, name, on);
}

static void run_commands(struct stat_loop *loop)
{
	const struct notices *notices = &loop->options->notices;
	struct control_command command;

	control_read(&loop->control);
	while (control_next(&loop->control, &command, notices)) {
		const char *name = *command.argument ? command.argument : NULL;

		if (command.verb == CONTROL_STOP)
			loop->run->was_stopped = true;
		else if (command.verb != CONTROL_ENABLE && command.verb != CONTROL_DISABLE) {
			if (command.verb != CONTROL_PING)
				notify(notices, NOTICE_WARNING,
				       "stat takes only enable, disable, ping and stop");
		} else if (!switch_counters(loop, name, command.verb == CONTROL_ENABLE)) {
			notify(notices, NOTICE_WARNING, "there is no event '%s'", name);
		}
		control_acknowledge(&loop->control);
	}
}

static bool watches_tasks(const struct stat_loop *loop)
{
	return loop->set->target.kind == TARGET_TASKS && !loop->options->target.user;
}

static bool has_target_ended(struct stat_loop *loop)
{
	struct reel_error ignored;
	task_list tasks = { 0 };

	if (loop->options->target.command)
		return workload_has_ended(&loop->workload);
	bool has_ended = watches_tasks(loop) &&
			 target_list_tasks(&loop->set->target, &tasks, &ignored) && !tasks.count;

	array_free(&tasks);
	return has_ended;
}

static void wait_for_event(struct stat_loop *loop)
{
	struct pollfd fds[] = { { .fd = loop->run->stop_fd, .events = POLLIN },
				{ .fd = loop->control.fd, .events = POLLIN },
				{ .fd = loop->workload.exit_fd, .events = POLLIN } };
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	uint64_t until = MIN(MIN(loop->enable_at, loop->end_at), loop->next_interval);

	if (loop->workload.pid && loop->workload.exit_fd < 0)
		until = MIN(until, now + COMMAND_CHECK_NS);
	else if (watches_tasks(loop))
		until = MIN(until, now + TARGET_CHECK_NS);
	uint64_t wait = until - MIN(now, until);
	struct timespec timeout = { wait / NS_PER_SECOND, wait % NS_PER_SECOND };

	ppoll(fds, ARRAY_SIZE(fds), until == NEVER ? NULL : &timeout, NULL);
	loop->run->was_stopped |= fds[0].revents;
	if (fds[1].revents)
		run_commands(loop);
}

/* The elapsed time, the intervals and the timeout all begin here. */
static void start_clock(struct stat_loop *loop)
{
	const struct stat_options *options = loop->options;

	loop->start = loop->previous = tool_times_now();
	uint64_t now = loop->start.ns[TOOL_DURATION_TIME];

	loop->enable_at = NEVER;
	loop->end_at = options->timeout_ns ? now + options->timeout_ns : NEVER;
	loop->next_interval = options->interval_ns ? now + options->interval_ns : NEVER;
}

static bool start_counting(struct stat_loop *loop, struct reel_error *err)
{
	const struct stat_options *options = loop->options;
	char *const *command = options->target.command;

	if ((options->control && !control_open(&loop->control, options->control, err)) ||
	    (command && !workload_fork(&loop->workload, command, NULL, false, err)) ||
	    !stat_counters_open(loop->set, loop->workload.pid, err))
		return false;
	start_clock(loop);
	if (!options->delay_ns) {
		stat_counters_start(loop->set);
	} else if (options->delay_ns != DELAY_UNTIL_ENABLED) {
		loop->enable_at = loop->start.ns[TOOL_DURATION_TIME] + options->delay_ns;
		loop->end_at = loop->next_interval = NEVER;
	}
	return !command || workload_release(&loop->workload, err);
}

static bool count_until_end(struct stat_loop *loop, struct reel_error *err)
{
	const struct stat_options *options = loop->options;

	for (;;) {
		wait_for_event(loop);
		uint64_t now = clock_ns(CLOCK_MONOTONIC);

		if (has_target_ended(loop) || loop->run->was_stopped || now >= loop->end_at)
			return true;
		if (now >= loop->enable_at) {
			start_clock(loop);
			switch_counters(loop, NULL, true);
		} else if (now >= loop->next_interval) {
			if (++loop->intervals == options->interval_count)
				return true;
			loop->next_interval +=
				((now - loop->next_interval) / options->interval_ns + 1) *
				options->interval_ns;
			if (!read_counts(loop, err))
				return false;
		}
	}
}

bool stat_run_once(struct stat_run *run, struct stat_counters *set, struct reel_error *err)
{
	SCOPED(stat_loop_free)
	struct stat_loop loop = { .run = run,
				  .set = set,
				  .options = set->options,
				  .workload = WORKLOAD_NONE,
				  .control = CONTROL_NONE };

	if (!start_counting(&loop, err) || !count_until_end(&loop, err))
		return false;
	stat_counters_enable(set, NULL, false);
	run->status = MAX(loop.workload.status, 0);
	return read_counts(&loop, err);
}
