/* A walk up one stack, and its steps from a frame to the caller. */
#pragma once

#include "base/hash.h"
#include "base/intern.h"
#include "unwind/compact_rule.h"
#include "unwind/frame_state.h"
#include "unwind/unwind.h"

enum { CACHE_SLOTS = 1 << 15, COMPACT_SLOT_BITS = 15 };

enum code_check { CODE_UNCHECKED, CODE_FOUND, CODE_ABSENT };

/* Those besides pc, sp and fp. */
enum other_registers { REGISTERS_SKIPPABLE, REGISTERS_SKIPPED, REGISTERS_NEEDED };

/* The cached result for one site. The key is the file and the offset, so processes share it. */
struct rule_slot {
	uint64_t file_key, offset;
	const struct frame_rule *rule; /* NULL if there is none */
	uint16_t elf_machine;
	bool is_interrupted, is_missing, is_outermost;
	bool is_all_saved; /* every value that the rule restores is a whole word on the stack */
	uint8_t ends_call, has_frame_pointer; /* enum code_check */
};

/* For a return address. Only rules from sp or fp are kept. */
struct compact_slot {
	uint64_t key;
	struct compact_rule rule;
};

struct unwinder {
	/* Even a large program has only hundreds of distinct rules, so interned they stay in
	 * cache. */
	struct intern rules;
	struct rule_slot slots[CACHE_SLOTS];
	struct compact_slot compact[1 << COMPACT_SLOT_BITS];
	uint64_t misses;
	size_t recent_extent; /* how far up their stacks the last walks went, in bytes */
	/* For a step that depends on the sample, and so is not cached. */
	struct rule_slot spare_slot;
	struct frame_rule spare_rule;
};

struct stack_walk {
	struct unwinder *unwinder;
	const struct unwind_request *request;
	struct frame_state state;
	struct code_region region; /* of the last frame, and most often of the next */
	struct object_file *file;  /* the region's, or NULL for JIT code */
	uint64_t file_key;	   /* the region's serial, or else the address of `file` */
	uint64_t key_bias;	   /* an address plus this is the key of its compact rule */
	bool is_interrupted;	   /* the pc is the next instruction, not a return address */
	bool needs_check;	   /* the pc came from an inferred rule */
	bool ends_in_return;	   /* the last address is a return address, and has a caller */
	bool changed_stacks;
	bool was_in_jit_code; /* in the last frame */
	uint64_t floor;	      /* the stack pointer, or a lower bound if it is unknown */
	enum other_registers registers;
};

static inline bool walk_find_region(struct stack_walk *walk, uint64_t address)
{
	struct code_region *region = &walk->region;

	if (likely(address - region->start < region->end - region->start))
		return true;
	if (walk->request->find_region(walk->request->context, address, region)) {
		walk->file = region->binary ? binary_object_file(region->binary) : NULL;
		walk->file_key = region->serial ?: (uintptr_t)walk->file;
		walk->key_bias = hash_pair(walk->file_key, walk->state.arch->elf_machine) +
				 region->file_offset - region->start;
		return true;
	}
	*region = (struct code_region){ 0 };
	return false;
}

/* Turns the state into the caller's. */
bool walk_step(struct stack_walk *walk, const struct rule_slot *slot);

/* Steps for as long as there are compact rules, and adds those frames' addresses. Whatever is
 * unusual is left to walk_step. */
void walk_step_compactly(struct stack_walk *walk, uint64_t *addresses, size_t max, size_t *count);
/* Returns false if the rule at this return address has no compact form. */
bool walk_add_compact_rule(struct stack_walk *walk, uint64_t address,
			   const struct frame_rule *rule);
