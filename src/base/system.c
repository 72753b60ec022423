#include "base/system.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

unsigned usable_cpus(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
		return CPU_COUNT(&allowed);
	long online = sysconf(_SC_NPROCESSORS_ONLN);
	return MAX(online, 1);
}

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
		  struct reel_error *err)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int errnum = pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (errnum) {
		fail_errnum(err, errnum, "cannot start a thread");
		return advise(err, "raise the limit on processes (ulimit -u) or on memory");
	}
	pthread_setname_np(*thread, name);
	return true;
}

enum { MIN_PREFAULT_SIZE = 32 * KIB };

void prefault(void *memory, size_t size)
{
	size_t header = (uintptr_t)memory % getpagesize();

	/* It is only a hint, and kernels before 5.14 refuse it. */
	if (size >= MIN_PREFAULT_SIZE)
		madvise((char *)memory - header, header + size, MADV_POPULATE_WRITE);
}

void *calloc_table(size_t count, size_t item_size)
{
	void *table = calloc(count, item_size);

	/* calloc leaves fresh pages untouched. */
	if (table && count * item_size < MIN_PREFAULT_SIZE)
		explicit_bzero(table, count * item_size);
	else if (table)
		prefault(table, count * item_size);
	return table;
}

void *map_zeroed(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void unmap_zeroed(void *memory, size_t size)
{
	munmap(memory, size);
}
