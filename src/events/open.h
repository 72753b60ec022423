/* Opens one planned event, settling for what this machine and this user allow. */
#pragma once

#include "events/plan.h"

struct event_location {
	int32_t tid; /* -1: the whole CPU */
	int cpu;
	int leader_fd;
};

/* Until an event is settled, a refusal changes its attr and it is tried again. *fd is -1 if the
 * thread has ended, which is no failure. */
bool open_event(struct event_plan *plan, size_t index, struct event_location where,
		const struct notices *notices, int *fd, struct reel_error *err);
/* Turns the errno of a failed perf_event_open into its likely cause and remedy. */
bool fail_open(struct reel_error *err, const struct planned_event *event, int32_t tid);
