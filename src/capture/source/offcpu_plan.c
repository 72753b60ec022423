#include "capture/source/offcpu_plan.h"

#include <sys/stat.h>
#include <time.h>

#include "events/privilege.h"
#include "events/syscall.h"
#include "format/offcpu_events.h"

#define PROC_PID_INIT_INO 0xeffffffc

/* A tracepoint gives pids as the host sees them. */
static bool is_in_host_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == PROC_PID_INIT_INO;
}

static bool may_read_tracepoints(void)
{
	return has_perfmon_capability() ||
	       perf_sysctl("paranoid", PARANOID_USER_MODE) <= PARANOID_RAW_TRACEPOINTS;
}

/* Returns why there can be no wakeups, or NULL. */
static const char *find_obstacle(const struct event_target *target, struct reel_error *err)
{
	if (target->is_per_thread)
		return "--per-thread has no ring for each CPU";
	if (!is_in_host_pid_namespace())
		return "the recorder is in a pid namespace; record from the host";
	if (may_read_tracepoints())
		return NULL;
	error_set(err, REEL_SYSTEM, 0, REEL_NO_OFFSET, "the scheduler's tracepoints need %s",
		  describe_privilege(PARANOID_RAW_TRACEPOINTS).text);
	return err->message;
}

static bool wants_stacks(const struct record_options *options)
{
	return options->sampling.call_graph.mode != CALL_GRAPH_NONE;
}

static bool add_tracepoints(struct record_options *options, struct reel_error *err)
{
	struct event_specs *events = &options->events;
	const struct event_sources *sources = &options->sources;

	return (!wants_stacks(options) ||
		(event_specs_add(events, "sched:sched_switch/period=1,name=" OFF_CPU_DISK_EVENT "/",
				 sources, err) &&
		 event_specs_filter(events, "prev_state & 2", err))) &&
	       event_specs_add(events, "sched:sched_waking/period=1,name=" OFF_CPU_WAKEUP_EVENT "/",
			       sources, err) &&
	       (!options->sampling.waker_stacks ||
		event_specs_add(events, "sched:sched_waking/period=1,name=" OFF_CPU_WAKER_EVENT "/",
				sources, err));
}

enum offcpu_role offcpu_role_of(const struct event_spec *added)
{
	return strcmp(added->name, OFF_CPU_DISK_EVENT) == 0	? OFFCPU_DISK
	       : strcmp(added->name, OFF_CPU_WAKEUP_EVENT) == 0 ? OFFCPU_WAKEUP
	       : strcmp(added->name, OFF_CPU_WAKER_EVENT) == 0	? OFFCPU_WAKER
								: OFFCPU_STACK;
}

bool offcpu_add_events(struct record_options *options, const struct event_target *target,
		       struct reel_error *err)
{
	/* The recorder must be able to read the events' clock, to time waits that have no switch
	 * record. */
	if (!options->sampling.has_clock)
		options->sampling.clock = CLOCK_MONOTONIC;
	options->sampling.has_clock = true;
	options->sampling.fields |= PERF_SAMPLE_CPU; /* for each CPU's schedule */
	if (!may_sample_kernel()) {
		notify(&options->notices, NOTICE_WARNING,
		       "off-CPU time will be per thread, without stacks, reasons or wakers: a "
		       "thread blocks inside the kernel, and sampling there needs %s",
		       describe_privilege(PARANOID_KERNEL_MODE).text);
		return true;
	}
	if (!wants_stacks(options) && options->sampling.waker_stacks)
		return fail(err, REEL_INVALID,
			    "--waker-stacks cannot be combined with --call-graph no");
	if (wants_stacks(options) &&
	    !event_specs_add(&options->events, "context-switches/period=1,name=" OFF_CPU_EVENT "/",
			     &options->sources, err))
		return false;
	const char *obstacle = find_obstacle(target, err);

	if (!obstacle && add_tracepoints(options, err))
		return true;
	notify(&options->notices, NOTICE_WARNING,
	       "waits will have no wakers, and will include the time spent waiting for a CPU: %s",
	       obstacle ?: err->message);
	return true;
}
