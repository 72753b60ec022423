/* A 32-bit x86 program that needs no C library. Right result: the stacks in the vdso read
 * _start;run;ask;__kernel_vsyscall. */
enum { AT_SYSINFO = 32, SYS_EXIT = 1, SYS_GETPID = 20 };

__asm__(".globl _start; _start: push %esp; call run");

__attribute__((noinline)) void ask(long entry, long number)
{
	__asm__ volatile("call *%1" : "+a"(number) : "S"(entry), "b"(0) : "memory");
}

void run(long *stack)
{
	long *word = stack + stack[0] + 2;

	while (*word++)
		continue;
	while (*word != AT_SYSINFO)
		word += 2;
	for (int i = 0; i < 500000; i++)
		ask(word[1], SYS_GETPID);
	ask(word[1], SYS_EXIT);
	__builtin_trap();
}
