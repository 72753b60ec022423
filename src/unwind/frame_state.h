/* The registers of one frame, and the sample's copy of the stack. */
#pragma once

#include "unwind/arch.h"

struct frame_state {
	const struct arch_info *arch;
	uint64_t registers[RULE_REGISTERS + 1];
	uint64_t known; /* a bit for each register */
	uint64_t vg;	/* the same in every frame; 0 if it was not sampled */
	/* The copy of the stack, and the address of its first byte. */
	const uint8_t *stack;
	uint64_t stack_start, stack_size;
	bool swap;
	bool read_outside_copy; /* a read fell outside the copy */
};

static inline bool state_register(const struct frame_state *state, uint64_t number, uint64_t *value)
{
	if (number >= RULE_REGISTERS || !(state->known >> number & 1))
		return false;
	*value = state->registers[number];
	return true;
}

static inline void state_set(struct frame_state *state, unsigned number, uint64_t value)
{
	state->registers[number] = value;
	state->known |= UINT64_C(1) << number;
}

static inline bool state_read(struct frame_state *state, uint64_t address, uint64_t *value)
{
	uint64_t at = address - state->stack_start;
	unsigned size = state->arch->word_size;

	if (unlikely(at > state->stack_size || state->stack_size - at < size)) {
		state->read_outside_copy = true;
		return false;
	}
	*value = size == 8 ? load_u64(state->stack + at, state->swap)
			   : load_u32(state->stack + at, state->swap);
	return true;
}

/* Evaluates a rule's DWARF expression. `cfa`, unless NULL, is pushed first. */
bool evaluate_expression(const struct value_rule *rule, struct frame_state *state,
			 const uint64_t *cfa, uint64_t *result);
