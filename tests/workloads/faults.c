/* An LD_PRELOAD library for fault injection. FAULT="CALL NUMBER EFFECT" fails the NUMBERth call
 * of that kind, counting from 1; with a "+" after the number, all later ones too. Each fault is
 * logged to the file FAULT_LOG. Programs that perfreel runs are not affected.
 *
 * CALL is write (pwrite, or write to anything but stderr and eventfds), allocate or thread. For
 * write, EFFECT is an errno number, "short", "kill" or "tear" (half the write, then a kill). */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static const char *fault, *effect, *log_path;
static long first;
static bool repeats;
static atomic_long calls;

__attribute__((constructor)) static void read_plan(void)
{
	const char *plan = getenv("FAULT");
	char *end;

	if (!plan || strcmp(program_invocation_short_name, "perfreel") != 0)
		return;
	first = strtol(plan + strcspn(plan, " "), &end, 10);
	repeats = *end == '+';
	effect = end + strspn(end, "+ ");
	log_path = getenv("FAULT_LOG");
	fault = plan;
}

static bool should_fail(const char *call)
{
	if (!fault || strncmp(fault, call, strlen(call)) != 0)
		return false;
	long number = ++calls;
	if (repeats ? number < first : number != first)
		return false;
	if (log_path)
		close(open(log_path, O_WRONLY | O_CREAT, 0600));
	return true;
}

static ssize_t faulty_write(long call, int fd, const void *bytes, size_t size, off_t offset)
{
	struct stat status;
	bool is_output = fd != STDERR_FILENO && fstat(fd, &status) == 0 &&
			 (S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode));

	if (!is_output || !should_fail("write"))
		return syscall(call, fd, bytes, size, offset);
	if (strcmp(effect, "short") == 0)
		return syscall(call, fd, bytes, (size + 1) / 2, offset);
	if (strcmp(effect, "tear") == 0)
		syscall(call, fd, bytes, size / 2, offset);
	if (strcmp(effect, "tear") == 0 || strcmp(effect, "kill") == 0)
		kill(getpid(), SIGKILL);
	errno = atoi(effect);
	return -1;
}

ssize_t write(int fd, const void *buf, size_t n)
{
	return faulty_write(SYS_write, fd, buf, n, 0);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
	return faulty_write(SYS_pwrite64, fd, buf, n, offset);
}

static void *no_memory(void)
{
	errno = ENOMEM;
	return NULL;
}

void *malloc(size_t size)
{
	return should_fail("allocate") ? no_memory() : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return should_fail("allocate") ? no_memory() : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return should_fail("allocate") ? no_memory() : __libc_realloc(ptr, size);
}

int pthread_create(pthread_t *newthread, const pthread_attr_t *attr, void *(*start_routine)(void *),
		   void *arg)
{
	typeof(pthread_create) *real = dlsym(RTLD_NEXT, "pthread_create");

	return should_fail("thread") ? EAGAIN : real(newthread, attr, start_routine, arg);
}
