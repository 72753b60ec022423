#include "unwind/arch.h"

static uint32_t aarch64_instruction(const uint8_t *at)
{
	return load_u32(at, BYTE_ORDER == BIG_ENDIAN);
}

static bool aarch64_is_call(uint32_t instruction)
{
	/* bl; or blr, plain or authenticated */
	return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
}

static enum frame_shape aarch64_shape(const struct buffer *code, size_t at, bool is_interrupted)
{
	const uint32_t RETURN = 0xd65f03c0;
	bool sets_fp = false, touches_stack = false;

	for (size_t i = 0; i + 4 <= at; i += 4) {
		uint32_t instruction = aarch64_instruction(code->data + i);

		sets_fp |= (instruction & 0xffc003ff) == 0x910003fd; /* add x29, sp, n */
		/* sub sp, sp, n; or a store of one or two registers to [sp, -n]! */
		touches_stack |= (instruction & 0xff8003ff) == 0xd10003ff ||
				 (instruction & 0x3bc003e0) == 0x298003e0 ||
				 (instruction & 0x3be00fe0) == 0x38000fe0 ||
				 aarch64_is_call(instruction);
	}
	if (is_interrupted && (!touches_stack || (at + 4 <= code->size &&
						  aarch64_instruction(code->data + at) == RETURN)))
		return SHAPE_AS_ON_ENTRY;
	return sets_fp ? SHAPE_RECORD_AT_FP : SHAPE_UNKNOWN;
}

static bool ends_with_call(const uint8_t code[MAX_CALL_SIZE])
{
	return aarch64_is_call(aarch64_instruction(code + MAX_CALL_SIZE - 4));
}

/* perf, the signal frame and DWARF all number them alike: x0 to x30, sp, pc. */
#define ALL_REGISTERS                                                                             \
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, \
		25, 26, 27, 28, 29, 30, 31, 32

const struct arch_info arch_aarch64 = {
	.elf_machine = EM_AARCH64,
	.word_size = 8,
	.sp = 31,
	.fp = 29,
	.pc = 32,
	.return_register = 30,
	.has_link_register = true,
	.has_pointer_auth = true,
	.vg = 46,
	.sampled_count = 33,
	.sampled = { ALL_REGISTERS },
	.signal = {
		.code = "\x68\x11\x80\xd2\x01\x00\x00\xd4", /* mov x8, 139; svc 0 */
		.code_size = 8,
		.first_instruction_size = 4,
		.registers_offset = 312,
		.register_count = 33,
		.registers = { ALL_REGISTERS },
	},
	.frame_shape = aarch64_shape,
	.ends_with_call = ends_with_call,
};
