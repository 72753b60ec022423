/* The same short work in each of many places. Usage: sprawl threads|mappings COUNT
 * The threads all live at once, each under its own name. The mappings are of this program's own
 * code, which must be linked so that its addresses follow its file offsets, as GNU ld does. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

extern char __executable_start[];
static pthread_barrier_t all_started;

static __attribute__((noinline)) void work(void)
{
	for (volatile int i = 0; i < 50000; i++)
		continue;
}

static void *run(void *number)
{
	char name[16];

	snprintf(name, sizeof name, "t%d", (int)(intptr_t)number);
	prctl(PR_SET_NAME, name);
	pthread_barrier_wait(&all_started);
	work();
	return NULL;
}

static int in_threads(long count)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	pthread_attr_setdetachstate(&small, PTHREAD_CREATE_DETACHED);
	pthread_barrier_init(&all_started, NULL, count);
	for (intptr_t i = 0; i < count; i++)
		if (pthread_create(&thread, &small, run, (void *)i))
			return 1;
	pthread_exit(NULL);
}

static int in_mappings(long count)
{
	uintptr_t offset = (uintptr_t)work - (uintptr_t)__executable_start, page = getpagesize();
	int fd = open("/proc/self/exe", O_RDONLY);

	for (long i = 0; i < count; i++) {
		char *copy = mmap(NULL, 2 * page, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd,
				  offset - offset % page);

		if (copy == MAP_FAILED)
			return 1;
		((void (*)(void))(copy + offset % page))();
	}
	return 0;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	return (strcmp(argv[1], "threads") == 0 ? in_threads : in_mappings)(atol(argv[2]));
}
