/* Interprets DWARF call frame information (CFI). Thread-safe. */
#pragma once

#include "symbol/elf/object_file.h"

/* The DWARF numbers of all supported architectures' general registers are below this. */
enum { RULE_REGISTERS = 33 };

enum rule_kind {
	RULE_SAME,
	RULE_UNDEFINED,
	RULE_AT_CFA,	    /* saved at CFA + offset */
	RULE_CFA,	    /* CFA + offset */
	RULE_REGISTER,	    /* another register + offset */
	RULE_AT_EXPRESSION, /* saved where the expression says */
	RULE_EXPRESSION,
};

/* How to recover one of the caller's values. */
struct value_rule {
	uint8_t kind;	/* enum rule_kind */
	uint8_t target; /* the register that gets the value */
	uint16_t source;
	uint32_t expression_size;
	union {
		uint64_t offset;
		const uint8_t *expression; /* lives as long as the symbol cache */
	};
};

/* How to step from a frame to its caller. The CFA (canonical frame address) is the caller's stack
 * pointer. */
struct frame_rule {
	struct value_rule cfa;
	uint8_t return_register;
	bool is_signal;	  /* the "caller" was interrupted, and made no call */
	bool is_inferred; /* by code analysis, for lack of CFI; its result must be checked */
	uint8_t unused;	  /* leaves no padding, so that rules compare as bytes */
	uint32_t count;
	struct value_rule changed[RULE_REGISTERS];
};

_Static_assert(sizeof(struct value_rule) == 16 && offsetof(struct frame_rule, changed) == 24,
	       "rules are interned as bytes, so they must have no padding");
_Static_assert(RULE_REGISTERS < 64, "a set of registers must fit in one word");

/* Returns NULL if the register keeps its value in the caller. */
static inline const struct value_rule *rule_for(const struct frame_rule *rule, unsigned target)
{
	for (size_t i = 0; i < rule->count; i++)
		if (rule->changed[i].target == target)
			return &rule->changed[i];
	return NULL;
}

/* Runs the instructions of the FDE that covers the virtual address. Accepts a NULL table. */
bool cfi_rule_in_table(const struct fde_table *table, uint64_t address, struct frame_rule *rule);
/* The same, from the file's .eh_frame or else its .debug_frame. */
bool cfi_rule_at_address(struct object_file *file, uint64_t address, struct frame_rule *rule);
bool cfi_rule_at_offset(struct object_file *file, uint64_t offset, struct frame_rule *rule);
