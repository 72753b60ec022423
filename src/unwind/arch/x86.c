#include "unwind/arch.h"

static size_t find_bytes(const struct buffer *code, const char *bytes)
{
	const uint8_t *found = memmem(code->data, code->size, bytes, strlen(bytes));

	return found ? (size_t)(found - code->data) : SIZE_MAX;
}

/* Returns the offset of the first instruction that allocates stack space, or SIZE_MAX. */
static size_t x86_64_find_growth(const struct buffer *code)
{
	static const char *const ways[] = {
		"\x48\x83\xec",	    "\x48\x81\xec",	/* sub $n, %rsp, in its two widths */
		"\x48\x8d\x64\x24", "\x48\x8d\xa4\x24", /* lea -n(%rsp), %rsp, likewise */
		"\x48\x83\xc4\x80",			/* add $-128, %rsp */
	};
	size_t first = SIZE_MAX;

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		first = MIN(first, find_bytes(code, ways[i]));
	return first;
}

/* `leave` is also the ModRM byte for rcx and rcx, or r9 and r9, as in `test %ecx,%ecx`. These
 * opcodes (xor, cmp, movslq, test, mov, movzx) seldom end an instruction. */
static bool is_modrm_after(uint8_t byte)
{
	return byte && strchr("\x31\x33\x39\x3b\x63\x84\x85\x89\x8b\xb6\xb7", byte);
}

static enum frame_shape x86_64_shape(const struct buffer *code, size_t at, bool is_interrupted)
{
	enum { PUSH_BP = 0x55, POP_BP = 0x5d, LEAVE = 0xc9, RETURN = 0xc3, MAX_GAP = 32 };
	/* mov %rsp, %rbp, in its two encodings */
	size_t move = MIN(find_bytes(code, "\x48\x89\xe5"), find_bytes(code, "\x48\x8b\xec"));
	size_t gap = MIN(move, MAX_GAP);
	const uint8_t *push =
		move == SIZE_MAX ? NULL : memrchr(code->data + move - gap, PUSH_BP, gap);

	if (!is_interrupted)
		return push ? SHAPE_RECORD_AT_FP : SHAPE_UNKNOWN;
	if (code->data[at] == RETURN)
		return SHAPE_AS_ON_ENTRY;
	/* Before any stack is allocated, the top word is the return address or a pushed register.
	 * The unwinder's check for a preceding call tells them apart. */
	if (!push)
		return at <= x86_64_find_growth(code) ? SHAPE_AS_ON_ENTRY : SHAPE_UNKNOWN;
	if (code->data + at <= push)
		return SHAPE_AS_ON_ENTRY;
	if (at <= move)
		return SHAPE_RECORD_AT_SP;
	/* Such a byte may also be the end of a longer instruction, so the shape is unknown. */
	bool may_have_left = code->data[at - 1] == POP_BP ||
			     (code->data[at - 1] == LEAVE && !is_modrm_after(code->data[at - 2]));

	return may_have_left ? SHAPE_UNKNOWN : SHAPE_RECORD_AT_FP;
}

/* Returns the length of `call *operand` from its ModRM and SIB bytes, or 0 for another
 * instruction. */
static size_t x86_indirect_call_size(uint8_t modrm, uint8_t sib)
{
	unsigned mode = modrm >> 6, base = modrm & 7;
	bool has_sib = mode != 3 && base == 4;
	bool is_absolute = mode == 0 && (has_sib ? sib & 7 : base) == 5;

	if ((modrm >> 3 & 7) != 2)
		return 0;
	return 2 + has_sib + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

static bool ends_with_call(const uint8_t code[MAX_CALL_SIZE])
{
	const uint8_t *end = code + MAX_CALL_SIZE;

	for (const uint8_t *at = code; at + 2 <= end; at++)
		if (at[0] == 0xff &&
		    at + x86_indirect_call_size(at[1], at + 2 < end ? at[2] : 0) == end)
			return true;
	return end[-5] == 0xe8; /* call rel32 */
}

#define FLAGS_AND_SEGMENTS                                                                   \
	UNUSED_REGISTER, UNUSED_REGISTER, UNUSED_REGISTER, UNUSED_REGISTER, UNUSED_REGISTER, \
		UNUSED_REGISTER, UNUSED_REGISTER

const struct arch_info arch_x86_64 = {
	.elf_machine = EM_X86_64,
	.word_size = 8,
	.sp = 7,
	.fp = 6,
	.pc = 16,
	.return_register = 16,
	.sampled_count = 24,
	.sampled = { 0, 3, 2, 1, 4, 5, 6, 7, 16, FLAGS_AND_SEGMENTS, 8, 9, 10, 11, 12, 13, 14, 15 },
	.signal = {
		.code = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", /* mov $15, %rax; syscall */
		.code_size = 9,
		.first_instruction_size = 7,
		.registers_offset = 40,
		.register_count = 17,
		.registers = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16 },
	},
	.frame_shape = x86_64_shape,
	.ends_with_call = ends_with_call,
};

const struct arch_info arch_x86_32 = {
	.elf_machine = EM_386,
	.word_size = 4,
	.sp = 4,
	.fp = 5,
	.pc = 8,
	.return_register = 8,
	.sampled_count = 9,
	.sampled = { 0, 3, 1, 2, 6, 7, 5, 4, 8 },
	.ends_with_call = ends_with_call,
};
