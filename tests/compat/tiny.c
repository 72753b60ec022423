/* The program in the frozen recordings. It needs no library, so their names depend on it alone. */
#include <sys/syscall.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))

volatile unsigned long sink;

static inline void call_kernel(long number, const void *argument)
{
	__asm__ volatile("syscall" : "+a"(number) : "D"(argument), "S"(0) : "rcx", "r11", "memory");
}

static inline unsigned long mix(unsigned long x)
{
	return (x * x + 1) % 1000003;
}

NOINLINE void hot(void)
{
	for (long i = 0; i < 1500000; i++)
		sink = mix(sink);
}

NOINLINE void nap(void)
{
	call_kernel(SYS_nanosleep, &(struct timespec){ .tv_nsec = 20000000 });
}

NOINLINE void start(void)
{
	hot();
	nap();
	call_kernel(SYS_exit, 0);
}

__asm__(".globl _start; _start: .cfi_startproc; .cfi_undefined rip; xor %ebp, %ebp; call start;"
	".cfi_endproc; .size _start, . - _start");
