/* Naps, and prints how many nanoseconds the kernel says that it waited for a CPU meanwhile.
 * Usage: napper NAPS [FILE]. It starts at a line on stdin, or at its end. With a file, it also
 * waits for the disk after each nap. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static long long run_delay(void)
{
	FILE *file = fopen("/proc/self/schedstat", "r");
	long long ran, waited;

	if (!file || fscanf(file, "%lld %lld", &ran, &waited) != 2)
		exit(1);
	fclose(file);
	return waited;
}

int main(int argc, char **argv)
{
	int fd = argc > 2 ? open(argv[2], O_WRONLY | O_CREAT, 0600) : -1;
	long long before = run_delay();

	getchar();
	for (int i = 0; i < atoi(argv[1]); i++) {
		usleep(1000);
		if (fd >= 0 && (write(fd, "x", 1) != 1 || fsync(fd) != 0))
			return 1;
	}
	printf("%lld\n", run_delay() - before);
	return 0;
}
