/* Calls getppid once, and prints the wall times just before and after, in nanoseconds. */
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long long wall_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(void)
{
	long long before = wall_time();

	syscall(SYS_getppid);
	printf("%lld %lld\n", before, wall_time());
	return 0;
}
