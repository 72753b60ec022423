/* Starts short processes at a steady rate. Usage: churn PER_SECOND SECONDS
 * Each one execs this program, and spins for about a millisecond. */
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

static volatile unsigned long sink;

int main(int argc, char **argv)
{
	struct timespec due;

	if (argc != 3) {
		for (long i = 0; i < 500000; i++)
			sink += i;
		return 0;
	}
	long rate = atol(argv[1]), total = rate * atol(argv[2]);

	clock_gettime(CLOCK_MONOTONIC, &due);
	for (long i = 0; i < total; i++) {
		pid_t child;

		if (posix_spawn(&child, argv[0], NULL, NULL, (char *[]){ argv[0], NULL }, NULL))
			return 1;
		waitpid(child, NULL, 0);
		due.tv_nsec += 1000000000 / rate;
		due.tv_sec += due.tv_nsec / 1000000000;
		due.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
	return 0;
}
