/* Makes events on demand. For each number on stdin, calls getppid that many times and then prints
 * "done". A negative number calls getpgid once instead. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	for (char line[32]; fgets(line, sizeof line, stdin);) {
		long calls = atol(line);

		if (calls < 0)
			syscall(SYS_getpgid, 0);
		for (long i = 0; i < calls; i++)
			syscall(SYS_getppid);
		puts("done");
		fflush(stdout);
	}
	return 0;
}
