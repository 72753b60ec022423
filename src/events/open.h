/* Opens one planned event, falling back to what the kernel and the user's privilege allow. */
#pragma once

#include "events/plan.h"

struct event_location {
	int32_t tid; /* -1: the whole CPU */
	int cpu;
	int leader_fd; /* -1 for a leader */
};

/* Until the event has been opened once, an error makes this adjust its attr, retry, and say what
 * changed. If the thread has exited, it succeeds with *fd set to -1. */
bool open_event(struct event_plan *plan, size_t index, struct event_location where,
		const struct notices *notices, int *fd, struct reel_error *err);
/* Tries once, with no fallback. Returns the fd, or sets errno. */
int open_as_planned(const struct planned_event *event, struct event_location where);
