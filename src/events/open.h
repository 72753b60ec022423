/* Opens one planned event, falling back to what the kernel and the user's privilege allow. */
#pragma once

#include "events/plan.h"

struct event_location {
	int32_t tid; /* -1: the whole CPU */
	int cpu;
	int leader_fd;
};

/* Until the event has been opened once, an error makes this adjust its attr and retry. If the
 * thread has exited, it succeeds with *fd set to -1. */
bool open_event(struct event_plan *plan, size_t index, struct event_location where,
		const struct notices *notices, int *fd, struct reel_error *err);
/* Turns the errno of a failed perf_event_open() into an error with its likely cause and remedy. */
bool fail_open(struct reel_error *err, const struct planned_event *event, int32_t tid);
