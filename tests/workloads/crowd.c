/* Threads to attach to. Usage: crowd THREADS CALLS [PAUSE_US [chain]]
 * Starts THREADS threads, a pause apart, and prints "ready" after the first (with no pause, after
 * the last). With "chain", each thread starts the next. Once they all exist and stdin has ended,
 * each calls getppid exactly CALLS times. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long count, calls, pause_us, started;
static int is_chain;
static pthread_barrier_t go, done;

static void start_thread(void);

static void *run(void *unused)
{
	if (is_chain && started < count)
		start_thread();
	pthread_barrier_wait(&go);
	for (long i = 0; i < calls; i++)
		syscall(SYS_getppid);
	pthread_barrier_wait(&done);
	return unused;
}

static void start_thread(void)
{
	pthread_attr_t small;
	pthread_t thread;

	if (pause_us)
		usleep(pause_us);
	started++;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	if (pthread_create(&thread, &small, run, NULL))
		exit(1);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	count = atol(argv[1]);
	calls = atol(argv[2]);
	pause_us = argc > 3 ? atol(argv[3]) : 0;
	is_chain = argc > 4;
	pthread_barrier_init(&go, NULL, count + 1);
	pthread_barrier_init(&done, NULL, count + 1);
	do
		start_thread();
	while (!pause_us && started < count);
	puts("ready");
	fflush(stdout);
	while (!is_chain && started < count)
		start_thread();
	while (getchar() != EOF)
		;
	pthread_barrier_wait(&go);
	pthread_barrier_wait(&done);
	return 0;
}
