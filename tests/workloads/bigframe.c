/* Build with -DKB=12, 40 or 120; -DTOUCH=1 leaves the frame's pages untouched, which cuts the
 * kernel's stack copy short. Right result: main;outer;big;leaf where the copy or frame pointers
 * allow it, and otherwise a stack marked incomplete, with the reason. Never a wrong frame. */
#ifndef KB
#define KB 12
#endif
#ifndef TOUCH
#define TOUCH (KB * 1024)
#endif
#define NI __attribute__((noinline))
volatile unsigned long sink;
NI void leaf(void)
{
	for (long i = 0; i < 200000000; i++)
		sink += i;
}
NI void big(void)
{
	volatile char b[KB * 1024];
	for (int i = 0; i < TOUCH; i++)
		b[i] = 1;
	leaf();
	sink += b[0];
}
NI void outer(void)
{
	big();
	sink++;
}
int main(void)
{
	outer();
	return 0;
}
