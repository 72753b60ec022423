/* An LD_PRELOAD library that lets perf_event_open take any CPU. An event on one that this machine
 * lacks becomes a dummy on CPU 0, which has a ring like any other and never writes to it. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ARGUMENTS = 6, ATTR = 0, CPU = 2 };

long syscall(long sysno, ...)
{
	typeof(syscall) *real = dlsym(RTLD_NEXT, "syscall");
	struct perf_event_attr attr;
	long a[ARGUMENTS];
	cpu_set_t present;
	va_list arguments;

	va_start(arguments, sysno);
	for (int i = 0; i < ARGUMENTS; i++)
		a[i] = va_arg(arguments, long);
	va_end(arguments);
	sched_getaffinity(0, sizeof present, &present);
	if (sysno == SYS_perf_event_open && (int)a[CPU] >= 0 && !CPU_ISSET((int)a[CPU], &present)) {
		attr = *(const struct perf_event_attr *)a[ATTR];
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_DUMMY;
		attr.mmap = attr.mmap2 = attr.comm = attr.task = attr.ksymbol = attr.bpf_event = 0;
		a[ATTR] = (long)&attr;
		a[CPU] = 0;
	}
	return real(sysno, a[0], a[1], a[2], a[3], a[4], a[5]);
}
