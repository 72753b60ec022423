/* Makes up for sideband that was not recorded, from what /proc shows now. */
#pragma once

#include "base/buffer.h"
#include "capture/source/plan.h"
#include "process/table.h"

/* Returns the time on the events' clock, or 0 if it cannot be read. */
uint64_t read_event_clock(const struct sampling_options *sampling);
/* Appends, with the given time, the tasks' FORK, COMM and MMAP2 records that the table lacks. */
void put_missed_sideband(struct buffer *out, const task_list *tasks,
			 const struct process_table *table, const struct perf_event_attr *sideband,
			 uint64_t time);
