/* Right result: stacks read main;holder;hot. holder() spills a vector, so its CFA is an expression
 * in VG. Build it with -march=armv8.2-a+sve. The argument is millions of rounds. */
#include <stdlib.h>

static volatile long sink;
float data[256];

__attribute__((noinline)) void hot(long rounds)
{
	for (long i = 0; i < rounds; i++)
		sink += i;
}

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>

__attribute__((noinline)) void holder(long rounds)
{
	svfloat32_t vector = svld1_f32(svptrue_b32(), data);

	hot(rounds);
	svst1_f32(svptrue_b32(), data + 64, vector);
}

int main(int argc, char **argv)
{
	holder((argc > 1 ? atol(argv[1]) : 30) * 1000000);
	return sink == 1;
}
#endif
