/* A caller whose CFA is in rbx, as the dynamic linker's lazy binding has it, above a callee that
 * saves rbx and then overwrites it. */
void by_rbx(void);

__attribute__((noinline, used)) static void spin(void)
{
	for (volatile unsigned long i = 0; i < 100000000; i++)
		;
}

__asm__(".text\n"
	".type by_rbx, @function\n"
	"by_rbx: .cfi_startproc\n"
	"	push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16\n"
	"	mov %rsp, %rbx; .cfi_def_cfa_register rbx\n"
	"	and $-256, %rsp\n"
	"	sub $1024, %rsp\n"
	"	call clobbers_rbx\n"
	"	mov %rbx, %rsp; .cfi_def_cfa_register rsp\n"
	"	pop %rbx; .cfi_def_cfa_offset 8\n"
	"	ret; .cfi_endproc\n"
	".size by_rbx, .-by_rbx\n"
	".type clobbers_rbx, @function\n"
	"clobbers_rbx: .cfi_startproc\n"
	"	push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16\n"
	"	mov %rsp, %rbx\n"
	"	call spin\n"
	"	pop %rbx; .cfi_def_cfa_offset 8; .cfi_restore rbx\n"
	"	ret; .cfi_endproc\n"
	".size clobbers_rbx, .-clobbers_rbx\n");

int main(void)
{
	by_rbx();
	return 0;
}
