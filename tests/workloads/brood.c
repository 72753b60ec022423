/* A process that keeps forking. Usage: brood MAX_CHILDREN
 * Prints "ready", and starts children in quick succession until stdin ends. Then it and each child
 * call getppid once. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	const struct timespec pause = { 0, 200000 };
	long left = argc > 1 ? atol(argv[1]) : 0;

	puts("ready");
	fflush(stdout);
	while (left-- > 0 && ppoll(&input, 1, &pause, NULL) == 0 && fork() > 0)
		;
	while (getchar() != EOF)
		;
	syscall(SYS_getppid);
	while (wait(NULL) > 0)
		;
	return 0;
}
