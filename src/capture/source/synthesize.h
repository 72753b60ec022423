/* The kernel reports only changes, so what exists already is read from /proc and put as the same
 * records, with time 0. */
#pragma once

#include "capture/source/plan.h"
#include "format/encode.h"

/* Each record has a sideband ring's trailer. A task that ends meanwhile is passed over. */
void put_running_tasks(struct buffer *out, const task_list *tasks,
		       const struct perf_event_attr *sideband);
/* Switches that start or end the wait of the trailer's thread, where watching it starts or ends. */
void put_offcpu_boundary(struct buffer *out, const struct sample_id *sample_id, bool is_start);
/* A name for the command, for the samples taken before its exec. */
void put_workload_comm(struct buffer *out, int32_t pid, const struct perf_event_attr *sideband);
/* The kernel's image and modules. False if this user may not see their addresses. */
bool put_kernel_maps(struct buffer *out, const struct perf_event_attr *sideband);
