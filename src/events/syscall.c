#include "events/syscall.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/file.h"

int perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
		    unsigned long flags)
{
	/* A kernel that finds the attr too large writes its own size into it. */
	struct perf_event_attr copy = *attr;

	return syscall(SYS_perf_event_open, &copy, pid, cpu, group_fd,
		       flags | PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_attr dummy_attr(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER7,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
}

static bool may_open(struct perf_event_attr attr, pid_t pid, int cpu)
{
	SCOPED_CLOSE int fd = perf_event_open(&attr, pid, cpu, -1, 0);

	return fd >= 0;
}

bool may_sample_kernel(void)
{
	struct perf_event_attr attr = dummy_attr();

	attr.exclude_kernel = false;
	return may_open(attr, 0, -1);
}

bool may_monitor_cpu(int cpu)
{
	return may_open(dummy_attr(), -1, cpu);
}

bool may_monitor_thread(int32_t tid)
{
	return may_open(dummy_attr(), tid, -1);
}

int64_t perf_sysctl(const char *name, int64_t fallback)
{
	char path[96];

	snprintf(path, sizeof path, "/proc/sys/kernel/perf_event_%s", name);
	read_number(AT_FDCWD, path, &fallback);
	return fallback;
}

uint64_t raise_fd_limit(uint64_t wanted)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (wanted <= limit.rlim_cur / 2)
		return limit.rlim_cur;
	struct rlimit highest = { .rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max };
	return setrlimit(RLIMIT_NOFILE, &highest) == 0 ? limit.rlim_max : limit.rlim_cur;
}
