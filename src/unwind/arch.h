/* Describes one architecture to the unwinder. Registers go by their DWARF numbers. */
#pragma once

#include "unwind/cfi.h"

/* Where the frame record (saved frame pointer and return address) is at some instruction. */
enum frame_shape { SHAPE_UNKNOWN, SHAPE_AS_ON_ENTRY, SHAPE_RECORD_AT_SP, SHAPE_RECORD_AT_FP };

enum {
	UNUSED_REGISTER = RULE_REGISTERS,
	MAX_CALL_SIZE = 7, /* of a call instruction, without prefixes */
};

/* The rt_sigreturn trampoline, which is two instructions, and the signal frame that it restores. */
struct signal_frame_layout {
	const char *code; /* NULL if it is not recognized on this architecture */
	uint8_t code_size, first_instruction_size;
	uint16_t registers_offset; /* from the trampoline's stack pointer */
	uint8_t register_count;
	uint8_t registers[RULE_REGISTERS]; /* in the order in which the kernel saves them */
};

struct arch_info {
	uint16_t elf_machine;
	uint8_t word_size;
	uint8_t sp, fp, pc, return_register;
	bool has_link_register; /* a call pushes nothing, and a frame record may be anywhere in a
				   frame */
	bool has_pointer_auth;	/* return addresses may carry a signature */
	uint8_t vg;		/* SVE's vector length in words, in perf's numbering too; or 0 */
	uint8_t sampled_count;
	uint8_t sampled[RULE_REGISTERS]; /* by bit of sample_regs_user; may be UNUSED_REGISTER */
	struct signal_frame_layout signal;

	/* Analyses a function's code at offset `at` in it. May be NULL. */
	enum frame_shape (*frame_shape)(const struct buffer *code, size_t at, bool is_interrupted);
	/* Whether the bytes end with a call instruction. */
	bool (*ends_with_call)(const uint8_t code[MAX_CALL_SIZE]);
};

extern const struct arch_info arch_x86_64, arch_x86_32, arch_aarch64;
