/* The names of the events that `record --off-cpu` adds. */
#pragma once

#include "base/common.h"

/* context-switches: each thread's stack as it leaves the CPU. */
#define OFF_CPU_EVENT "off-cpu"
/* sched_switch, with no fields: the wait that now begins is uninterruptible. */
#define OFF_CPU_DISK_EVENT "off-cpu-disk"
/* sched_waking on every CPU, with a few kernel frames: a thread of the target is woken. */
#define OFF_CPU_WAKEUP_EVENT "off-cpu-wakeup"
/* sched_waking in the target's own threads, with their whole stacks; from --waker-stacks. */
#define OFF_CPU_WAKER_EVENT "off-cpu-waker"

static inline bool is_off_cpu_helper(const char *name)
{
	return strcmp(name, OFF_CPU_DISK_EVENT) == 0 || strcmp(name, OFF_CPU_WAKEUP_EVENT) == 0 ||
	       strcmp(name, OFF_CPU_WAKER_EVENT) == 0;
}
