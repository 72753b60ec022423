/* Right result: handler samples read main;work[;tiny];<signal frame>;handler;in_handler.
 * With any argument the handler runs on its own stack: the stack is then marked incomplete. */
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#define NI __attribute__((noinline))
volatile unsigned long sink;
volatile int n;
NI void in_handler(void)
{
	for (int i = 0; i < 2000000; i++)
		sink += i;
}
NI void handler(int s)
{
	(void)s;
	in_handler();
	n++;
}
NI void tiny(void)
{
	sink++;
}
NI void work(void)
{
	while (n < 120)
		tiny();
}
int main(int c, char **v)
{
	(void)v;
	struct sigaction a = { .sa_handler = handler };
	if (c > 1) {
		stack_t s = { .ss_sp = malloc(65536), .ss_size = 65536 };
		sigaltstack(&s, 0);
		a.sa_flags = SA_ONSTACK;
	}
	sigaction(SIGALRM, &a, 0);
	struct itimerval t = { { 0, 10000 }, { 0, 10000 } };
	setitimer(ITIMER_REAL, &t, 0);
	work();
	return 0;
}
