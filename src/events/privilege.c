#include "events/privilege.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "events/syscall.h"

/* libc has this function, but no header for it. */
int capget(cap_user_header_t header, cap_user_data_t data);

bool has_capability(unsigned capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return capget(&header, sets) == 0 && sets[capability / 32].effective >> capability % 32 & 1;
}

bool has_perfmon_capability(void)
{
	return has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN);
}

const char *perfmon_capability_name(void)
{
	return prctl(PR_CAPBSET_READ, CAP_PERFMON, 0, 0, 0) >= 0 ? "CAP_PERFMON" : "CAP_SYS_ADMIN";
}

struct privilege_text describe_privilege(enum paranoid_level level)
{
	struct privilege_text needed;

	snprintf(needed.text, sizeof needed.text, "%s%s, or 'sysctl kernel.perf_event_paranoid=%d'",
		 geteuid() ? "root, " : "", perfmon_capability_name(), level);
	return needed;
}

uint64_t locked_memory_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY || has_capability(CAP_IPC_LOCK) ||
	    perf_sysctl("paranoid", PARANOID_USER_MODE) == PARANOID_RAW_TRACEPOINTS)
		return UINT64_MAX;
	uint64_t page = sysconf(_SC_PAGESIZE);
	uint64_t pages_per_cpu = perf_sysctl("mlock_kb", 0) * KIB / page;

	return limit.rlim_cur + pages_per_cpu * page * sysconf(_SC_NPROCESSORS_ONLN);
}
