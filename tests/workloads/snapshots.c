/* An LD_PRELOAD library. After each pwrite, it copies the whole file to step.N, counting from 0.
 * Only the last few copies are kept. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { KEPT = 8 };

__attribute__((constructor)) static void leave_the_command_alone(void)
{
	unsetenv("LD_PRELOAD");
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
	static atomic_int steps;
	ssize_t written = syscall(SYS_pwrite64, fd, buf, n, offset);
	int step = steps++;
	char source[32], target[32];

	snprintf(source, sizeof source, "/proc/self/fd/%d", fd);
	snprintf(target, sizeof target, "step.%04d", step - KEPT);
	unlink(target);
	snprintf(target, sizeof target, "step.%04d", step);
	int from = open(source, O_RDONLY), to = open(target, O_WRONLY | O_CREAT, 0600);

	if (sendfile(to, from, NULL, INT_MAX) < 0)
		abort();
	close(from);
	close(to);
	return written;
}
