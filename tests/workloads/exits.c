/* Threads exit on one CPU while another CPU makes events. Usage: exits THREADS
 * One more thread calls getppid meanwhile, at most MAX_CALLS times. Prints how many calls it made.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_CALLS = 300000 };

static atomic_bool is_done;
static long calls;

static void move_to(int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	sched_setaffinity(0, sizeof only, &only);
}

static void *make_events(void *unused)
{
	move_to(0);
	for (; !is_done && calls < MAX_CALLS; calls++)
		syscall(SYS_getppid);
	return unused;
}

static void *leave(void *unused)
{
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t caller, thread;

	if (argc != 2 || pthread_create(&caller, NULL, make_events, NULL))
		return 2;
	move_to(1);
	for (long left = atol(argv[1]); left > 0; left--)
		if (pthread_create(&thread, NULL, leave, NULL) || pthread_join(thread, NULL))
			return 1;
	is_done = 1;
	pthread_join(caller, NULL);
	printf("%ld\n", calls);
	return 0;
}
