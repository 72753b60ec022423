/* The parts of a recorder, shared by its setting up and its loop. */
#pragma once

#include "capture/control.h"
#include "capture/record_pipeline.h"
#include "capture/recorder.h"
#include "capture/sink/hooks.h"
#include "events/workload.h"

/* Anyone may toggle a trigger, and only the loop acts on it. The loop releases it before acting, so
 * a toggle that comes during the action is served afterwards. */
typedef atomic_bool trigger;

struct recorder {
	struct record_options *options;
	struct event_target target;
	struct event_plan plan;
	struct ring_set rings;
	struct counter_set counters;
	struct workload workload;
	struct record_pipeline pipeline;
	struct control_channel control;
	struct switch_hooks hooks;

	int wake_fd; /* an eventfd */
	trigger stop, switch_file, snapshot;
	uint64_t started_ns, ended_ns, wakeups;

	bool events_enabled;
	struct buffer offcpu_boundaries; /* for the next pass */
};

/* For off-CPU time, when all events have just gone on or off, at this time of their clock. */
void recorder_mark_offcpu_boundary(struct recorder *r, uint64_t time, bool events_enabled);
