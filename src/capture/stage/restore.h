/* After sideband is lost, /proc still shows the threads and mappings that the lost records added.
 * Without them, a process that started then would have no symbols for as long as it runs. */
#pragma once

#include "base/buffer.h"
#include "events/target.h"
#include "process/table.h"

/* Set the first two fields, and zero the rest. */
struct restore_snapshot {
	const struct perf_event_attr *sideband;
	enum target_kind target_kind;

	int_list pids;
	struct map is_listed;  /* by pid */
	struct buffer records; /* as the initial state is synthesized */
};

/* Notes which processes to read. Returns false if memory ran out. */
bool restore_prepare(struct restore_snapshot *snapshot, const struct process_table *table);
/* Reads /proc. It may run on any thread. */
void restore_read(struct restore_snapshot *snapshot);
void restore_free(struct restore_snapshot *snapshot);

/* Appends those records of put_running_tasks() that the table lacks, dated `time`. The table had
 * all sideband up to `read_after` when /proc was read; what is newer than that stays. */
void put_missing_sideband(struct buffer *out, const struct buffer *present,
			  const struct process_table *table, uint64_t read_after, uint64_t time);
