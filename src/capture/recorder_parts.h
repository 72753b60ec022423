/* The parts of a recorder, shared by its setting up and its loop. */
#pragma once

#include "capture/control.h"
#include "capture/flow.h"
#include "capture/recorder.h"
#include "capture/sink/hooks.h"
#include "events/workload.h"

/* Anyone may toggle a trigger, and only the loop acts on it. The loop releases it before acting, so
 * a toggle that comes during the action is served afterwards. */
typedef atomic_bool trigger;

struct recorder {
	struct record_options *options;
	struct target target;
	struct plan plan;
	struct ring_set rings;
	struct counters counters;
	struct workload workload;
	struct flow flow;
	struct control control;
	struct hooks hooks;

	int wake_fd; /* an eventfd */
	trigger stop, switch_file, snapshot;
	uint64_t started_ns, ended_ns, wakeups;

	bool is_watching;
	struct buffer wait_edges; /* for the next pass */
};

/* For off-CPU time, when all events have just gone on or off, at this time of their clock. */
void recorder_mark_waits(struct recorder *r, uint64_t time, bool is_watching);
