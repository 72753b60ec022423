/* The recorder's state, shared by recorder.c (setup), loop.c and hotplug.c. */
#pragma once

#include "capture/control.h"
#include "capture/hotplug.h"
#include "capture/record_pipeline.h"
#include "capture/recorder.h"
#include "capture/sink/hooks.h"
#include "events/workload.h"

/* Any thread may set a trigger, and only the loop acts on it. The loop clears it before acting, so
 * a request that arrives during the action is handled afterwards. */
typedef atomic_bool trigger;
_Static_assert(ATOMIC_BOOL_LOCK_FREE == 2, "signal handlers set triggers");

struct recorder {
	struct record_options *options;
	struct event_target target;
	struct event_plan plan;
	struct ring_set rings;
	struct python_program *python; /* or NULL */
	struct counter_set counters;
	struct clock_log clock_log;
	struct hotplug hotplug;
	struct workload workload;
	struct record_pipeline pipeline;
	struct control_channel control;
	struct switch_hooks hooks;

	int wake_fd; /* an eventfd */
	trigger stop, switch_file, snapshot;
	uint64_t started_ns, ended_ns, wakeups;

	bool events_enabled;
	struct buffer offcpu_boundaries; /* synthesized switch records for the next pass */
};

/* Lists the threads that are being recorded now. */
bool recorder_list_tasks(const struct recorder *r, task_list *tasks, struct reel_error *err);
/* With --off-cpu, synthesizes the switch records that open or close each thread's wait. Call it
 * when all events have just been enabled or disabled, with the time on the events' clock. */
void recorder_mark_offcpu_boundary(struct recorder *r, uint64_t time, bool events_enabled);
