/* Explains why the kernel refused an event. */
#pragma once

#include "events/plan.h"

static inline bool is_permission_error(int errnum)
{
	return errnum == EACCES || errnum == EPERM;
}

static inline bool is_unsupported_error(int errnum)
{
	return errnum == ENOENT || errnum == ENODEV || errnum == ENXIO || errnum == EOPNOTSUPP;
}

/* Turns the errno of a failed perf_event_open() into an error with its likely cause and remedy. */
bool fail_open(struct reel_error *err, const struct planned_event *event, int32_t tid);
