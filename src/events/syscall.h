/* The perf_event_open() system call, permission probes, and the related limits. */
#pragma once

#include <linux/perf_event.h>

#include "base/common.h"

/* The fd is close-on-exec. */
int perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
		    unsigned long flags);
/* Returns the attr of a dummy event, which counts nothing and needs the least privilege. */
struct perf_event_attr dummy_attr(void);
bool may_sample_kernel(void);
bool may_monitor_cpu(int cpu);
bool may_monitor_thread(int32_t tid);
/* Returns the sysctl kernel.perf_event_NAME, or `fallback` if it cannot be read. */
int64_t perf_sysctl(const char *name, int64_t fallback);
/* Raises the soft RLIMIT_NOFILE to the hard limit, unless `wanted` is at most half of the soft
 * limit. Returns the limit in force. */
uint64_t raise_fd_limit(uint64_t wanted);
