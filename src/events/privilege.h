/* What this process may record, and what it would need in order to record more. */
#pragma once

#include <linux/capability.h>

#include "base/common.h"

/* Both came in Linux 5.8. */
#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#define CAP_BPF 39
#endif

/* The highest kernel.perf_event_paranoid at which an ordinary user may record each. */
enum paranoid_level {
	PARANOID_RAW_TRACEPOINTS = -1,
	PARANOID_CPU_WIDE,
	PARANOID_KERNEL_MODE,
	PARANOID_USER_MODE,
};

bool has_capability(unsigned capability);
/* Returns whether a capability exempts this process from kernel.perf_event_paranoid. */
bool has_perfmon_capability(void);
/* Returns "CAP_PERFMON", or on a kernel that lacks it "CAP_SYS_ADMIN". */
const char *perfmon_capability_name(void);

struct privilege_text {
	char text[96];
};

/* Returns the ways to be allowed what `level` allows, as the object of "needs". */
struct privilege_text describe_privilege(enum paranoid_level level);

/* Returns the bytes that this user's rings and AUX areas may take in all, or UINT64_MAX. */
uint64_t locked_memory_limit(void);
