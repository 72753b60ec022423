/* Turns machine code into instructions, with Capstone, or with objdump where Capstone fails. */
#pragma once

#include "base/arena.h"
#include "symbol/machine_code.h"

struct instruction {
	uint64_t address;
	const char *mnemonic, *operands;
};

/* Zeroed means empty. */
struct disassembly {
	ARRAY(struct instruction) instructions;
	struct arena strings;
	size_t undecoded; /* how many of them are only ".byte" or ".inst" */
};

struct disassembler_options {
	bool is_intel;	     /* the syntax on x86; else AT&T */
	const char *objdump; /* if it is given, it decodes everything */
};

bool disassemble(struct disassembly *out, const struct function_code *code,
		 const struct disassembler_options *options, struct reel_error *err);
void disassembly_free(struct disassembly *disassembly);

/* For the disassemblers. False when memory runs out. */
bool disassembly_add(struct disassembly *out, uint64_t address, const char *mnemonic,
		     const char *operands);
/* Fails if no objdump knows the machine. */
bool disassemble_with_objdump(struct disassembly *out, const struct function_code *code,
			      const struct disassembler_options *options, struct reel_error *err);
