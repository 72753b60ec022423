/* The kernel reports no munmap, and may drop an EXIT. So from time to time the process table is
 * checked against /proc, and what is gone becomes corrections. After a loss, what is missing is
 * restored too. /proc is read on the I/O pool. */
#pragma once

#include "base/io_pool.h"
#include "capture/options.h"
#include "capture/stage/restore.h"

/* Set the first five fields, and zero the rest. */
struct proc_audit {
	struct io_pool *pool;
	struct process_table *table;
	const struct perf_event_attr *sideband;
	const struct sampling_options *sampling;
	enum target_kind target_kind;

	bool wants_all; /* sideband may have been lost, so an audit must cover every process */
	uint64_t next_full_audit; /* the earliest time for that, on CLOCK_MONOTONIC */
	struct audit_job *job;
	bool has_findings;
};

/* Counts a new thread or mapping. The more a process adds, the sooner it is audited. */
void proc_audit_count(struct process *process, const struct mapped_file *mapped_or_null);
/* Takes every process in the table as just audited. */
void proc_audit_reset(struct proc_audit *audit);

/* Starts to audit the processes that are due, unless an audit is under way. The table must have all
 * the sideband up to `sideband_time`. */
bool proc_audit_start(struct proc_audit *audit, uint64_t sideband_time, struct reel_error *err);
/* Returns true once, when /proc has been read and there may be something to apply. */
bool proc_audit_poll(struct proc_audit *audit);
/* Appends its corrections. Samples taken before /proc was read may need what is gone, so call this
 * only when they have been unwound. */
void proc_audit_put_corrections(const struct proc_audit *audit, struct buffer *corrections);
/* Ends the audit, once those are applied. Appends the sideband that was lost. */
void proc_audit_finish(struct proc_audit *audit, struct buffer *restored);
void proc_audit_free(struct proc_audit *audit);
