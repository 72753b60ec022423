#include "unwind/step.h"

enum {
	/* A frame pointer that implies a larger frame is assumed to be unrelated data. */
	MAX_FRAME = MIB,
	/* The kernel's signal frame, with the largest vector registers, is smaller. */
	MAX_SIGNAL_FRAME = 32 * KIB,
};

/* The pointer authentication code is above the address bits, whose count the kernel's configuration
 * decides. */
static uint64_t strip_signature(struct stack_walk *walk, uint64_t address)
{
	static const uint8_t widths[] = { 52, 48, 47, 42, 39 };

	for (size_t i = 0; i < ARRAY_SIZE(widths); i++) {
		uint64_t stripped = address & ((UINT64_C(1) << widths[i]) - 1);

		if (walk_find_region(walk, stripped - 1))
			return stripped;
	}
	return address;
}

static bool find_cfa(struct frame_state *state, const struct frame_rule *rule, uint64_t *cfa)
{
	const struct arch_info *arch = state->arch;

	if (unlikely(rule->cfa.kind != RULE_REGISTER))
		return evaluate_expression(&rule->cfa, state, NULL, cfa);
	if (likely(state_register(state, rule->cfa.source, cfa))) {
		*cfa += rule->cfa.offset;
		return true;
	}
	/* A frame-pointer step loses aarch64's sp. But a function that saves a frame record points
	 * x29 at it, and the rule gives its distance from the CFA. */
	const struct value_rule *fp = rule_for(rule, arch->fp);
	const struct value_rule *link = rule_for(rule, arch->return_register);
	if (rule->cfa.source != arch->sp || !fp || !link || fp->kind != RULE_AT_CFA ||
	    link->kind != RULE_AT_CFA || link->offset != fp->offset + arch->word_size ||
	    !state_register(state, arch->fp, cfa))
		return false;
	*cfa -= fp->offset;
	return true;
}

static bool read_saved(struct stack_walk *walk, unsigned target, uint64_t address, uint64_t *value)
{
	/* In an epilogue the CFI may still name a slot that has already been popped. Below a
	 * damaged sample's stack pointer, its address may wrap. */
	if (unlikely((int64_t)(address - walk->floor) < 0) &&
	    walk->floor == walk->state.stack_start && target != walk->state.arch->pc)
		return state_register(&walk->state, target, value);
	return state_read(&walk->state, address, value);
}

static bool find_value(struct stack_walk *walk, const struct value_rule *rule, uint64_t cfa,
		       uint64_t *value)
{
	if (likely(rule->kind == RULE_AT_CFA))
		return read_saved(walk, rule->target, cfa + rule->offset, value);
	switch (rule->kind) {
	case RULE_CFA:
		*value = cfa + rule->offset;
		return true;
	case RULE_REGISTER:
		return state_register(&walk->state, rule->source, value);
	case RULE_AT_EXPRESSION:
		return evaluate_expression(rule, &walk->state, &cfa, value) &&
		       read_saved(walk, rule->target, *value, value);
	case RULE_EXPRESSION:
		return evaluate_expression(rule, &walk->state, &cfa, value);
	default:
		return false;
	}
}

/* The fast path, for rules whose values are independent. Returns false if a slot is outside this
 * frame's part of the copy. Earlier registers have then been restored, which is harmless. */
static bool pop_registers(struct stack_walk *walk, const struct frame_rule *rule, uint64_t cfa)
{
	struct frame_state *state = &walk->state;
	uint64_t lowest = walk->floor - state->stack_start;
	uint64_t end = state->stack_size & ~(sizeof(uint64_t) - 1);

	for (const struct value_rule *each = rule->changed; each < rule->changed + rule->count;
	     each++) {
		uint64_t at = cfa - state->stack_start + each->offset;

		if (unlikely(at < lowest || at >= end || at % sizeof(uint64_t)))
			return false;
		state_set(state, each->target, load_u64(state->stack + at, state->swap));
	}
	state_set(state, state->arch->sp, cfa);
	return true;
}

static void restore_registers(struct stack_walk *walk, const struct frame_rule *rule, uint64_t cfa)
{
	struct frame_state *state = &walk->state;
	uint64_t values[RULE_REGISTERS], lost = 0;

	/* Every rule reads this frame's registers, so none is changed until all are done. */
	for (size_t i = 0; i < rule->count; i++) {
		values[i] = 0;
		if (!find_value(walk, &rule->changed[i], cfa, &values[i]))
			lost |= UINT64_C(1) << rule->changed[i].target;
	}
	state_set(state, state->arch->sp, cfa);
	for (size_t i = 0; i < rule->count; i++)
		state_set(state, rule->changed[i].target, values[i]);
	state->known &= ~lost;
}

/* The stack grows down, so each caller's frame is higher; only a leaf may have none of its own. */
static bool is_above(const struct stack_walk *walk, const struct frame_rule *rule, uint64_t cfa)
{
	if (rule->is_inferred && (cfa - walk->floor > MAX_FRAME || cfa % 4))
		return false;
	return cfa > walk->floor || rule->is_signal || (cfa == walk->floor && walk->is_interrupted);
}

bool walk_step(struct stack_walk *walk, const struct rule_slot *slot)
{
	const struct frame_rule *rule = slot->rule;
	struct frame_state *state = &walk->state;
	const struct arch_info *arch = state->arch;
	uint64_t cfa, pc;

	state->read_outside_copy = false;
	if (!find_cfa(state, rule, &cfa) || !is_above(walk, rule, cfa))
		return false;
	if (unlikely(!slot->is_all_saved || !pop_registers(walk, rule, cfa)))
		restore_registers(walk, rule, cfa);
	if (!state_register(state, rule->return_register, &pc))
		return false;
	/* The call overwrote the caller's own link register. */
	state->known &= ~(UINT64_C(1) << rule->return_register);
	state_set(state, arch->pc, arch->has_pointer_auth ? strip_signature(walk, pc) : pc);

	state_register(state, arch->sp, &cfa);
	walk->changed_stacks |= rule->is_signal && cfa - walk->floor > MAX_SIGNAL_FRAME;
	walk->floor = cfa;
	walk->is_interrupted = rule->is_signal;
	walk->needs_check = rule->is_inferred;
	return true;
}

/* Neighbouring calls get neighbouring slots, so hot code takes few pages of the table. */
static struct compact_slot *compact_slot_of(struct unwinder *unwinder, uint64_t key)
{
	return &unwinder->compact[(key / 4 + (key >> (COMPACT_SLOT_BITS + 2))) %
				  ARRAY_SIZE(unwinder->compact)];
}

/* The state is in locals, so that it can stay in the CPU's registers. */
void walk_step_compactly(struct stack_walk *walk, uint64_t *addresses, size_t max, size_t *count)
{
	struct frame_state *state = &walk->state;
	const struct arch_info *arch = state->arch;
	const uint8_t *const stack = state->stack;
	const uint64_t start = state->stack_start, size = state->stack_size;
	const uint64_t tracked = UINT64_C(1) << arch->sp | UINT64_C(1) << arch->fp;
	uint64_t pc = state->registers[arch->pc], sp = state->registers[arch->sp];
	uint64_t fp = state->registers[arch->fp], *stack_pointers = walk->request->stack_pointers;
	size_t depth = *count;

	if (walk->registers == REGISTERS_NEEDED || walk->is_interrupted || walk->needs_check ||
	    state->swap || (state->known & tracked) != tracked || sp - start > size ||
	    copy_wraps(start, size))
		return;
	while (depth < max && walk_find_region(walk, pc - 1) && walk->file) {
		uint64_t key = pc - 1 + walk->key_bias;
		const struct compact_slot *slot = compact_slot_of(walk->unwinder, key);
		const struct compact_rule rule = slot->rule;
		uint64_t top = compact_rule_cfa(rule, sp, fp) - start;

		if (slot->key != key || !rule.kind || top > size ||
		    !compact_rule_fits(rule, sp - start, top))
			break;
		if (stack_pointers)
			stack_pointers[depth] = sp;
		addresses[depth++] = pc - 1;
		sp = start + top;
		fp = rule.fp_depth ? load_u64(stack + top - rule.fp_depth, false) : fp;
		pc = load_u64(stack + top - rule.return_depth, false);
		pc = arch->has_pointer_auth ? strip_signature(walk, pc) : pc;
	}
	if (depth == *count)
		return;
	*count = depth;
	state->known = 0;
	state_set(state, arch->pc, pc);
	state_set(state, arch->sp, walk->floor = sp);
	state_set(state, arch->fp, fp);
	walk->registers = REGISTERS_SKIPPED;
	walk->ends_in_return = true;
	walk->was_in_jit_code = false;
}

bool walk_add_compact_rule(struct stack_walk *walk, uint64_t address, const struct frame_rule *rule)
{
	if (walk->is_interrupted || !walk->file)
		return false;
	struct compact_slot slot = { address + walk->key_bias,
				     compact_rule_of(rule, walk->state.arch) };

	if (slot.rule.kind < COMPACT_FROM_SP)
		return false;
	*compact_slot_of(walk->unwinder, slot.key) = slot;
	return true;
}
