/* Runs fiber_main;hot in the kind of fiber that the argument names. Right result: each stack has at
 * most the fiber's trampoline above fiber_main. All but "ucontext" are x86-64
 * imitations of the ways in which fiber libraries start a stack. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

volatile long sink;
static _Alignas(16) uintptr_t stack[1 << 14];

__attribute__((noinline)) void hot(void)
{
	for (long i = 0; i < 40000000; i++)
		sink += i;
}

void fiber_main(void)
{
	hot();
	exit(0);
}

#ifdef __x86_64__
void jump_to(uintptr_t *top, void (*function)(void)),
	call_on(uintptr_t *top, void (*function)(void));
void guard(void), finish(void);

__asm__(".text\n"
	".type jump_to, @function\n"
	"jump_to: mov %rdi, %rsp; jmp *%rsi\n"
	".size jump_to, . - jump_to\n"
	".type call_on, @function\n"
	"call_on: lea 8(%rdi), %rsp; call *%rsi; ud2\n"
	".size call_on, . - call_on\n"
	/* No padding separates these two, so the byte before `guard` has CFI. */
	".type neighbour, @function\n"
	"neighbour: .cfi_startproc; .fill 8, 1, 0x90; ret; .cfi_endproc\n"
	".size neighbour, . - neighbour\n"
	".type guard, @function\n"
	"guard: .cfi_startproc; ud2; .cfi_endproc\n"
	".size guard, . - guard\n"
	".type make_fiber, @function\n"
	"make_fiber: .cfi_startproc; .fill 8, 1, 0x90; ret\n"
	"finish: ud2; .cfi_endproc\n"
	".size make_fiber, . - make_fiber\n");

static void start_by_hand(const char *kind)
{
	uintptr_t *top = &stack[(1 << 13) + 1];

	top[1] = 0x123456789;
	if (strcmp(kind, "trampoline") == 0)
		call_on(top, fiber_main);
	*top = strcmp(kind, "guard") == 0   ? (uintptr_t)guard
	       : strcmp(kind, "label") == 0 ? (uintptr_t)finish
					    : strtoull(kind, NULL, 0);
	jump_to(top, fiber_main);
}
#endif

int main(int argc, char **argv)
{
	static ucontext_t home, away;

	memset(stack, 0, sizeof stack);
#ifdef __x86_64__
	if (argc > 1 && strcmp(argv[1], "ucontext") != 0)
		start_by_hand(argv[1]);
#endif
	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack / 2 };
	makecontext(&away, fiber_main, 0);
	return swapcontext(&home, &away);
}
