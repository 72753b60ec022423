/* `record --cmdlines`: reads each process's arguments from /proc, soon after its exec. */
#pragma once

#include "base/io_pool.h"
#include "capture/stage/cgroup_filter.h"
#include "process/table.h"

/* Zeroed means off. */
struct cmdline_watch {
	struct io_pool *pool;
	const struct cgroup_filter *cgroups;
	uint64_t missed; /* processes that exited before they could be read */
};

/* Give it each task record once the table has it. It may append the record of format/cmdline.h. */
void cmdline_watch_record(struct cmdline_watch *watch, const struct process *process,
			  const struct record *record, struct buffer *synthesized);
