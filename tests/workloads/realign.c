/* Right result: main;realigned, then strlen or its PLT stub, or with LD_BIND_NOT=1 the lazy binder.
 * Each of those frames is found through another register than the stack pointer, or by an
 * expression. */
#include <alloca.h>
#include <string.h>

volatile size_t sink;

__attribute__((noinline)) void realigned(int size, long rounds)
{
	_Alignas(64) char aligned[64];
	char *volatile text = aligned;
	char *volatile room = alloca(size);

	text[0] = room[0] = 0;
	for (long i = 0; i < rounds; i++)
		sink += strlen(text);
}

int main(int argc, char **argv)
{
	(void)argv;
	for (int i = 0; i < 1000; i++)
		realigned(100 + i, argc > 1 ? 300 : 30000);
	return 0;
}
