#include "unwind/unwind.h"
#include "unwind/frame_state.h"

#include <linux/perf_event.h>

#include "base/hash.h"
#include "base/intern.h"
#include "base/system.h"
#include "unwind/compact_rule.h"
#include "unwind/go.h"
#include "unwind/infer.h"
#include "unwind/jit_frame.h"

enum {
	CACHE_SLOTS = 1 << 15,
	/* Rules point into their binary's tables, so those of freed binaries would pile up. */
	MAX_RULES = 1 << 14,
	/* A frame pointer that implies a larger frame is assumed to be unrelated data. */
	MAX_FRAME = MIB,
	/* The kernel's signal frame, with the largest vector registers, is smaller. */
	MAX_SIGNAL_FRAME = 32 * KIB,
	PREFETCHED_STACK = 4 * KIB,
};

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

struct unwinder {
	/* Even a large program has only hundreds of distinct rules, so interned they stay in
	 * cache. */
	struct intern rules;
	struct rule_slot slots[CACHE_SLOTS];
	struct compact_rules compact; /* of return addresses */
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

enum unwind_arch unwind_arch_named(const char *name)
{
	if (strcmp(name, "x86_64") == 0 || (name[0] == 'i' && ends_with(name, "86")))
		return UNWIND_X86;
	return starts_with(name, "aarch64") || strcmp(name, "arm64") == 0 ? UNWIND_AARCH64
									  : UNWIND_UNSUPPORTED;
}

struct unwinder *unwinder_new(bool in_huge_page, struct reel_error *err)
{
	struct unwinder *unwinder =
		in_huge_page ? calloc_huge(sizeof *unwinder) : calloc(1, sizeof *unwinder);

	if (!unwinder)
		fail_no_memory(err);
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (unwinder)
		intern_free(&unwinder->rules);
	free(unwinder);
}

static const struct frame_rule *intern_rule(struct unwinder *unwinder,
					    const struct frame_rule *rule)
{
	size_t size = offsetof(struct frame_rule, changed) + rule->count * sizeof *rule->changed;
	uint32_t number = intern_add(&unwinder->rules, rule, size);

	return number == INTERN_NONE ? NULL : intern_bytes(&unwinder->rules, number);
}

static bool find_rule(const struct unwind_site *site, struct frame_rule *rule)
{
	struct frame_rule signal_rule;

	if (!site->file) {
		frame_pointer_rule(site->arch, rule);
		return true;
	}
	if (go_rule_at_offset(site->file, site->offset, rule))
		return true;
	if (!cfi_rule_at_offset(site->file, site->offset, rule))
		return infer_signal_rule(site, rule) || infer_rule(site, rule);
	/* Where the aarch64 vdso describes its trampoline at all, it gives two registers of 33. */
	if (rule->is_signal && !rule_for(rule, site->arch->pc) &&
	    infer_signal_rule(site, &signal_rule))
		*rule = signal_rule;
	return true;
}

static bool is_outermost(const struct frame_rule *rule)
{
	const struct value_rule *caller = rule_for(rule, rule->return_register);

	return caller && caller->kind == RULE_UNDEFINED;
}

static bool is_all_saved(const struct frame_rule *rule, const struct arch_info *arch)
{
	for (size_t i = 0; i < rule->count; i++)
		if (rule->changed[i].kind != RULE_AT_CFA || rule->changed[i].target == arch->sp)
			return false;
	return arch->word_size == sizeof(uint64_t);
}

void site_read_run(const struct site_read *read)
{
	struct unwind_site site = { .arch = read->arch,
				    .file = read->file,
				    .offset = read->offset,
				    .is_interrupted = read->is_interrupted };
	struct frame_rule rule;

	if (read->question == ASK_ENDS_CALL)
		site_ends_call(&site);
	else if (read->question == ASK_HAS_FRAME_POINTER)
		site_has_frame_pointer(&site);
	else if (object_file_layout(site.file))
		find_rule(&site, &rule);
}

static bool prefetch(const struct stack_walk *walk, const struct unwind_site *site,
		     enum site_question question)
{
	if (!walk->request->prefetch || !site->file ||
	    (question == ASK_RULE && object_file_has_loaded_cfi(site->file, site->offset)))
		return true;
	return walk->request->prefetch(walk->request->context, &walk->region,
				       &(struct site_read){ .arch = site->arch,
							    .file = site->file,
							    .offset = site->offset,
							    .is_interrupted = site->is_interrupted,
							    .question = question });
}

static void fill_slot(const struct stack_walk *walk, struct rule_slot *slot,
		      const struct unwind_site *site)
{
	const struct elf_file *layout = site->file ? object_file_layout(site->file) : NULL;
	struct frame_rule rule;

	*slot = (struct rule_slot){
		.file_key = walk->file_key,
		.offset = site->offset,
		.elf_machine = site->arch->elf_machine,
		.is_interrupted = site->is_interrupted,
		.is_missing = site->file && (!layout || layout->machine != site->arch->elf_machine),
	};
	if (slot->is_missing || !find_rule(site, &rule))
		return;
	slot->is_outermost = is_outermost(&rule);
	slot->is_all_saved = is_all_saved(&rule, site->arch);
	slot->rule = intern_rule(walk->unwinder, &rule);
}

/* Returns NULL if the region's file cannot be read now. */
static struct rule_slot *find_slot(const struct stack_walk *walk, const struct unwind_site *site)
{
	uint64_t hash = hash_pair(walk->file_key * 2 + site->is_interrupted, site->offset);
	struct rule_slot *slot = &walk->unwinder->slots[hash % CACHE_SLOTS];

	if (unlikely(walk->region.is_missing))
		return NULL;
	if (likely(slot->offset == site->offset && slot->file_key == walk->file_key &&
		   slot->is_interrupted == site->is_interrupted &&
		   slot->elf_machine == site->arch->elf_machine))
		return slot;
	if (!prefetch(walk, site, ASK_RULE))
		return NULL;
	fill_slot(walk, slot, site);
	return slot;
}

/* The rule for JIT code depends on the process and the time, so it is not cached. */
static struct rule_slot *jit_slot(struct stack_walk *walk, uint64_t address,
				  struct rule_slot *by_frame_pointer)
{
	struct jit_site site = { .region = &walk->region,
				 .address = address,
				 .called_jit_code = walk->was_in_jit_code };
	struct frame_rule *rule = &walk->unwinder->spare_rule;
	struct rule_slot *slot = &walk->unwinder->spare_slot;

	if (!jit_frame_rule(walk->request, &walk->state, &site, rule))
		return by_frame_pointer;
	*slot = (struct rule_slot){ .rule = rule, .is_outermost = is_outermost(rule) };
	return slot;
}

/* A real return address follows a call. Where that cannot be checked, it is assumed. */
static enum code_check find_call(const struct stack_walk *walk, struct rule_slot *slot,
				 const struct unwind_site *site)
{
	if (!site->file || slot->is_missing || (slot->rule && slot->rule->is_signal))
		return CODE_FOUND;
	if (slot->ends_call == CODE_UNCHECKED && prefetch(walk, site, ASK_ENDS_CALL))
		slot->ends_call = site_ends_call(site) ? CODE_FOUND : CODE_ABSENT;
	return slot->ends_call;
}

static bool find_region(struct stack_walk *walk, uint64_t address)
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

/* The pointer authentication code is above the address bits, whose count the kernel's configuration
 * decides. */
static uint64_t strip_signature(struct stack_walk *walk, uint64_t address)
{
	static const uint8_t widths[] = { 52, 48, 47, 42, 39 };

	for (size_t i = 0; i < ARRAY_SIZE(widths); i++) {
		uint64_t stripped = address & ((UINT64_C(1) << widths[i]) - 1);

		if (find_region(walk, stripped - 1))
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
	/* In an epilogue the CFI may still name a slot that has already been popped. */
	if (unlikely(address < walk->floor) && walk->floor == walk->state.stack_start &&
	    target != walk->state.arch->pc)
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

/* Turns the state into the caller's. */
static bool step(struct stack_walk *walk, const struct rule_slot *slot)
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

/* Where there is SVE, only a frame that holds vectors has an expression for its CFA. */
static bool lacks_vg(const struct frame_state *state, const struct frame_rule *rule)
{
	return state->arch->vg && !state->vg && rule->cfa.kind == RULE_EXPRESSION;
}

/* Only hardware events sample VG. Without it, a frame of vectors can still be left by its frame
 * pointer. This changes the slot to do so, or returns false. */
static bool use_frame_pointer(struct stack_walk *walk, const struct unwind_site *site,
			      struct rule_slot **slot)
{
	struct rule_slot *own = *slot;

	if (!lacks_vg(&walk->state, own->rule) || !rule_for(own->rule, site->arch->fp))
		return false;
	if (own->has_frame_pointer == CODE_UNCHECKED && prefetch(walk, site, ASK_HAS_FRAME_POINTER))
		own->has_frame_pointer = site_has_frame_pointer(site) ? CODE_FOUND : CODE_ABSENT;
	if (own->has_frame_pointer != CODE_FOUND)
		return false;
	frame_pointer_rule(site->arch, &walk->unwinder->spare_rule);
	*slot = &walk->unwinder->spare_slot;
	**slot = (struct rule_slot){ .rule = &walk->unwinder->spare_rule };
	return true;
}

static enum stack_end reason_for_failed_step(const struct stack_walk *walk,
					     const struct frame_rule *rule)
{
	if (lacks_vg(&walk->state, rule))
		return STACK_NO_VECTOR_LENGTH;
	if (!walk->state.read_outside_copy)
		return STACK_NO_UNWIND_DATA;
	if (walk->changed_stacks)
		return STACK_OTHER_STACK;
	/* The kernel rounds the size of the copy down to whole words. */
	return walk->request->stack_size + 8 > walk->request->stack_capacity ? STACK_COPY_TOO_SMALL
									     : STACK_COPY_CUT;
}

static enum stack_end reason_for_unmapped(const struct stack_walk *walk, uint64_t pc)
{
	if (walk->needs_check)
		return STACK_NO_UNWIND_DATA;
	/* In the middle of exec the registers are still the old program's, whose code and stack are
	 * gone. */
	if (walk->is_interrupted)
		return walk->state.stack_size ? STACK_UNMAPPED_CODE : STACK_COMPLETE;
	/* Some thread and fiber libraries end a stack with 0, or with a poison value. */
	return !pc || pc >> 48 == 0xdead ? STACK_COMPLETE : STACK_UNMAPPED_CODE;
}

/* The address must be in the walk's region. */
static struct unwind_site site_at(const struct stack_walk *walk, uint64_t address,
				  bool is_interrupted)
{
	const struct code_region *region = &walk->region;

	return (struct unwind_site){
		.arch = walk->state.arch,
		.file = walk->file,
		.offset = walk->file ? address - region->start + region->file_offset : 0,
		.is_interrupted = is_interrupted,
	};
}

/* Steps for as long as there are compact rules, with the state in the CPU's registers. Whatever is
 * unusual is left to the general step. */
static void step_compactly(struct stack_walk *walk, uint64_t *addresses, size_t max, size_t *count)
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
	    state->swap || (state->known & tracked) != tracked || sp - start > size)
		return;
	while (depth < max && find_region(walk, pc - 1) && walk->file) {
		uint64_t key = pc - 1 + walk->key_bias;
		const struct compact_rule rule = *compact_rule_slot(&walk->unwinder->compact, key);
		uint64_t top = (rule.is_from_fp ? fp : sp) + rule.cfa_offset - start;

		if (rule.key != key || !rule.return_depth || top > size ||
		    top < sp - start + MAX(rule.return_depth, rule.fp_depth))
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

static bool add_compact_rule(struct stack_walk *walk, uint64_t address,
			     const struct frame_rule *rule)
{
	struct compact_rule compact;

	if (walk->is_interrupted || !walk->file ||
	    !compact_rule_make(&compact, rule, walk->state.arch))
		return false;
	compact.key = address + walk->key_bias;
	*compact_rule_slot(&walk->unwinder->compact, compact.key) = compact;
	return true;
}

/* Returns STACK_END_COUNT if a frame may need a register that compact rules have skipped. */
static enum stack_end walk_frames(struct stack_walk *walk, uint64_t *addresses, size_t max,
				  size_t *count)
{
	const struct arch_info *arch = walk->state.arch;

	for (;; step_compactly(walk, addresses, max, count)) {
		uint64_t pc = walk->state.registers[arch->pc];
		uint64_t address = pc - !walk->is_interrupted;

		if (walk->request->stack_pointers && *count < max)
			walk->request->stack_pointers[*count] = walk->state.registers[arch->sp];
		if (!find_region(walk, address)) {
			if (!*count)
				addresses[(*count)++] = pc;
			return reason_for_unmapped(walk, pc);
		}
		struct unwind_site site = site_at(walk, address, walk->is_interrupted);
		struct rule_slot *slot = find_slot(walk, &site);

		if (unlikely(!walk->file) && slot) {
			if (walk->registers == REGISTERS_SKIPPED)
				return STACK_END_COUNT;
			slot = jit_slot(walk, address, slot);
		}
		walk->was_in_jit_code = !walk->file;
		/* An inferred rule may have read an arbitrary word. */
		if (unlikely(walk->needs_check) && slot &&
		    find_call(walk, slot, &site) != CODE_FOUND)
			return STACK_NO_UNWIND_DATA;
		if (*count == max)
			return STACK_TOO_DEEP;
		/* No call precedes the signal trampoline, so its pc is used unchanged. */
		addresses[(*count)++] = slot && slot->rule && slot->rule->is_signal ? pc : address;
		walk->ends_in_return = !site.is_interrupted && slot && !slot->is_outermost;
		if (!slot || !slot->rule)
			return !slot || slot->is_missing ? STACK_BINARY_MISSING
							 : STACK_NO_UNWIND_DATA;
		if (slot->is_outermost)
			return STACK_COMPLETE;
		if (!add_compact_rule(walk, address, slot->rule) &&
		    walk->registers == REGISTERS_SKIPPED)
			return STACK_END_COUNT;
		while (unlikely(!step(walk, slot)))
			if (!use_frame_pointer(walk, &site, &slot))
				return reason_for_failed_step(walk, slot->rule);
	}
}

/* makecontext and its kind start a fiber by planting a return address that no call has pushed.
 * Checking reads code, so only the last frame of a stack that found no root is checked. */
static bool is_fiber_root(struct stack_walk *walk, uint64_t address)
{
	if (!walk->ends_in_return || !find_region(walk, address) || !walk->file)
		return false;
	struct unwind_site site = site_at(walk, address, false);
	struct rule_slot *slot = find_slot(walk, &site);

	return slot && find_call(walk, slot, &site) == CODE_ABSENT;
}

static const struct arch_info *arch_of(const struct unwind_request *request)
{
	bool is_64 = request->abi == PERF_SAMPLE_REGS_ABI_64;

	if (request->arch == UNWIND_X86)
		return is_64 ? &arch_x86_64 : &arch_x86_32;
	return request->arch == UNWIND_AARCH64 && is_64 ? &arch_aarch64 : NULL;
}

static bool load_registers(struct frame_state *state, const struct unwind_request *request)
{
	const struct arch_info *arch = state->arch;
	const uint8_t *value = request->registers;
	uint64_t pc;

	for (unsigned bit = 0; bit < arch->sampled_count; bit++) {
		if (request->register_mask >> bit & 1) {
			uint64_t word = load_u64(value, request->swap);

			state_set(state, arch->sampled[bit],
				  arch->word_size == 8 ? word : (uint32_t)word);
			value += 8;
		}
	}
	if (arch->vg && request->register_mask >> arch->vg & 1) {
		size_t index = __builtin_popcountll(request->register_mask << (64 - arch->vg));

		state->vg = load_u64(request->registers + 8 * index, request->swap);
	}
	return state_register(state, arch->sp, &state->stack_start) &&
	       state_register(state, arch->pc, &pc);
}

static size_t walk_stack(struct unwinder *unwinder, const struct unwind_request *request,
			 enum other_registers registers, uint64_t *addresses, size_t max,
			 enum stack_end *end)
{
	struct stack_walk walk = {
		.unwinder = unwinder,
		.request = request,
		.state = { .arch = arch_of(request),
			   .stack = request->stack,
			   .stack_size = request->stack_size,
			   .swap = request->swap },
		.is_interrupted = true,
		.registers = registers,
	};
	size_t count = 0;

	*end = max ? STACK_NO_UNWIND_DATA : STACK_TOO_DEEP;
	if (max && walk.state.arch && load_registers(&walk.state, request)) {
		walk.floor = walk.state.stack_start;
		*end = walk_frames(&walk, addresses, max, &count);
	}
	if (*end != STACK_COPY_TOO_SMALL && *end != STACK_TOO_DEEP && *end != STACK_END_COUNT &&
	    count && is_fiber_root(&walk, addresses[count - 1])) {
		/* The byte before it may belong to another function. */
		addresses[count - 1]++;
		*end = STACK_COMPLETE;
	}
	return count;
}

size_t unwind(struct unwinder *unwinder, const struct unwind_request *request, uint64_t *addresses,
	      size_t max, enum stack_end *end)
{
	if (unlikely(unwinder->rules.entries.count > MAX_RULES)) {
		intern_free(&unwinder->rules);
		memset(unwinder->slots, 0, sizeof unwinder->slots);
	}
	/* Each step depends on the last, so its cache misses would come one after another. */
	for (size_t at = 0; at < MIN(request->stack_size, PREFETCHED_STACK); at += 64)
		__builtin_prefetch(request->stack + at, 0, 0);
	size_t count = walk_stack(unwinder, request, REGISTERS_SKIPPABLE, addresses, max, end);

	return likely(*end != STACK_END_COUNT)
		       ? count
		       : walk_stack(unwinder, request, REGISTERS_NEEDED, addresses, max, end);
}
