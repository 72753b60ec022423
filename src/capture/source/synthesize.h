/* The kernel reports only changes, so the initial state is read from /proc and synthesized as
 * records with time 0. */
#pragma once

#include "capture/source/plan.h"
#include "format/encode.h"

/* The records have a sideband ring's sample_id. A task that exits meanwhile is skipped. */
void put_running_tasks(struct buffer *out, const task_list *tasks,
		       const struct perf_event_attr *sideband);
/* Appends the switch records that open (`is_start`) or close the wait of sample_id's thread. */
void put_offcpu_boundary(struct buffer *out, const struct sample_id *sample_id, bool is_start);
/* Appends a COMM for the command, for the samples taken before its exec. */
void put_workload_comm(struct buffer *out, int32_t pid, const struct perf_event_attr *sideband);
/* Appends the maps of the kernel and its modules. Returns false if their addresses are hidden. */
bool put_kernel_maps(struct buffer *out, const struct perf_event_attr *sideband);
/* Appends a CGROUP record for each cgroup. Returns false if their hierarchy cannot be read. */
bool put_cgroups(struct buffer *out, const struct perf_event_attr *sideband);
