# The smallest Go 1.20 program: one function, with one inlined call. A real one is too large to fuzz.
	.text
text:	.fill 4096, 1, 0x90
etext:

	.section .gopclntab, "aw"
table:	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 1, 1, text, names - table, units - table, files - table, programs - table, index - table
names:	.asciz "main.outer"
inner:	.asciz "main.inner"
units:	.long 0
files:	.asciz "main.go"
programs:
	.byte 0
zero:	.byte 2, 0x80, 0x20, 0
calls:	.byte 0, 8, 2, 0xf8, 0x1f, 0
	.balign 8
index:	.long 0, record - index, etext - text
record:	.long 0, 0, 0, 0, zero - programs, zero - programs, zero - programs, 3, 0, 1
	.byte 0, 0, 0, 4
	.long 0, 0, calls - programs
	.long -1, -1, -1, 0
tree:	.long 0, inner - names, 0, 1

	.section .noptrdata, "aw"
	.quad table, names
	.fill 20, 8, 0
	.quad text
	.fill 17, 8, 0
	.quad tree
	.fill 8, 8, 0
