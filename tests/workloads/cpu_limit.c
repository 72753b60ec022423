/* Runs a program until it has used this much user time, so that a busy machine gets as many samples
 * as an idle one. Usage: cpu_limit SECONDS PROGRAM [ARGUMENT...] */
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	long us = strtod(argv[1], NULL) * 1e6;
	struct itimerval limit = { .it_value = { us / 1000000, us % 1000000 } };

	/* The timer survives the exec, and its signal ends the program. */
	if (setitimer(ITIMER_VIRTUAL, &limit, NULL) == 0)
		execv(argv[2], argv + 2);
	perror(argv[2]);
	return 1;
}
