/* A library to preload into the recorder, which then meets the refusals of Linux 4.18. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The first of each kind that 4.18 lacks. The flag is attr.ksymbol. */
enum { NEW_SYSCALL = 424, NEW_FLAG = 29, NEW_READ_FORMAT = 1 << 4, NEW_FIELD = 1 << 20 };
enum { ARGUMENTS = 6, FLAGS_OFFSET = 40 };

/* A filter also catches the calls that libc makes by itself. */
__attribute__((constructor)) static void refuse_new_syscalls(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, NEW_SYSCALL, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof code / sizeof *code, code };

	unsetenv("LD_PRELOAD");
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
		abort();
}

static bool is_too_new(const struct perf_event_attr *attr)
{
	uint64_t flags;

	memcpy(&flags, (const char *)attr + FLAGS_OFFSET, sizeof flags);
	return flags >> NEW_FLAG || attr->read_format >= NEW_READ_FORMAT ||
	       attr->sample_type >= NEW_FIELD || attr->sample_regs_intr >> 33 ||
	       attr->sample_regs_user >> 33 ||
	       (attr->inherit && attr->sample_type & PERF_SAMPLE_READ);
}

long syscall(long sysno, ...)
{
	typeof(syscall) *real = dlsym(RTLD_NEXT, "syscall");
	long a[ARGUMENTS];
	va_list arguments;

	va_start(arguments, sysno);
	const void *first = va_arg(arguments, const void *);
	for (int i = 1; i < ARGUMENTS; i++)
		a[i] = va_arg(arguments, long);
	va_end(arguments);
	if (sysno == SYS_perf_event_open && is_too_new(first)) {
		errno = EINVAL;
		return -1;
	}
	return real(sysno, first, a[1], a[2], a[3], a[4], a[5]);
}
