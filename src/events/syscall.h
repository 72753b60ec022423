/* The bare perf_event interface. */
#pragma once

#include <linux/perf_event.h>

#include "base/common.h"

/* The descriptor closes on exec. */
int perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
		    unsigned long flags);
/* An event that counts nothing, and that any user may open. */
struct perf_event_attr dummy_attr(void);
bool may_sample_kernel(void);
bool may_monitor_cpu(int cpu);
bool may_monitor_thread(int32_t tid);
/* kernel.perf_event_NAME, or the fallback if it cannot be read. */
int64_t perf_sysctl(const char *name, int64_t fallback);
/* Raises the soft limit to the hard one, unless this many leave half of it to the rest of the
 * process. Gives the limit. */
uint64_t raise_fd_limit(uint64_t wanted);
