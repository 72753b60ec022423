/* The kernel reports a new cgroup, but never a removed one. So from time to time the known cgroups
 * are checked against the hierarchy, which is read on the I/O pool. */
#pragma once

#include "base/buffer.h"
#include "base/io_pool.h"
#include "base/map.h"
#include "capture/source/plan.h"
#include "format/record.h"

/* Set the first two fields, and zero the rest. */
struct cgroup_audit {
	struct io_pool *pool;
	const struct event_plan *plan;

	struct map known; /* by id */
	size_t additions;
	bool has_missed;     /* a CGROUP record may have been lost */
	uint64_t next_audit; /* the earliest time for one, on CLOCK_MONOTONIC */
	struct cgroup_job *job;
};

/* Takes note of a CGROUP record. False when memory runs out. */
bool cgroup_audit_add(struct cgroup_audit *audit, const struct record *record);
/* Starts an audit if one is due. When one has ended, appends a correction for each cgroup that is
 * gone to `corrections`, and a record for each that was never reported to `restored`. */
bool cgroup_audit_advance(struct cgroup_audit *audit, struct buffer *corrections,
			  struct buffer *restored, struct reel_error *err);
void cgroup_audit_free(struct cgroup_audit *audit);
