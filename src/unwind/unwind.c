#include "unwind/unwind.h"

#include <linux/perf_event.h>

#include "base/hash.h"
#include "base/system.h"
#include "unwind/go.h"
#include "unwind/infer.h"
#include "unwind/jit_frame.h"
#include "unwind/step.h"

enum {
	/* Rules point into their binary's tables, so those of freed binaries would pile up. */
	MAX_RULES = 1 << 14,
	PREFETCHED_STACK = 4 * KIB,
};

enum unwind_arch unwind_arch_named(const char *name)
{
	if (strcmp(name, "x86_64") == 0 || (name[0] == 'i' && ends_with(name, "86")))
		return UNWIND_X86;
	return starts_with(name, "aarch64") || strcmp(name, "arm64") == 0 ? UNWIND_AARCH64
									  : UNWIND_UNSUPPORTED;
}

struct unwinder *unwinder_new(struct reel_error *err)
{
	return NEW(struct unwinder, err);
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
	/* Neighbouring sites get neighbouring slots, so a hot loop takes few pages of the table. */
	uint64_t hash = hash_pair(walk->file_key * 2 + site->is_interrupted, site->offset / 128);
	struct rule_slot *slot = &walk->unwinder->slots[(hash + site->offset) % CACHE_SLOTS];

	if (unlikely(walk->region.is_missing))
		return NULL;
	if (likely(slot->offset == site->offset && slot->file_key == walk->file_key &&
		   slot->is_interrupted == site->is_interrupted &&
		   slot->elf_machine == site->arch->elf_machine))
		return slot;
	/* By now it is cheaper than two faults for each page, one to read and one to write. */
	if (unlikely(++walk->unwinder->misses == 4))
		prefault(walk->unwinder, sizeof *walk->unwinder);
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
	return is_full_copy(walk->request) ? STACK_COPY_TOO_SMALL : STACK_COPY_CUT;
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

/* Returns STACK_END_COUNT if a frame may need a register that compact rules have skipped. */
static enum stack_end walk_frames(struct stack_walk *walk, uint64_t *addresses, size_t max,
				  size_t *count)
{
	const struct arch_info *arch = walk->state.arch;

	for (;; walk_step_compactly(walk, addresses, max, count)) {
		uint64_t pc = walk->state.registers[arch->pc];
		uint64_t address = pc - !walk->is_interrupted;

		if (walk->request->stack_pointers && *count < max)
			walk->request->stack_pointers[*count] = walk->state.registers[arch->sp];
		if (!walk_find_region(walk, address)) {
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
		if (!walk_add_compact_rule(walk, address, slot->rule) &&
		    walk->registers == REGISTERS_SKIPPED)
			return STACK_END_COUNT;
		while (unlikely(!walk_step(walk, slot)))
			if (!use_frame_pointer(walk, &site, &slot))
				return reason_for_failed_step(walk, slot->rule);
	}
}

/* makecontext and its kind start a fiber by planting a return address that no call has pushed.
 * Checking reads code, so only the last frame of a stack that found no root is checked. */
static bool is_fiber_root(struct stack_walk *walk, uint64_t address)
{
	if (!walk->ends_in_return || !walk_find_region(walk, address) || !walk->file)
		return false;
	struct unwind_site site = site_at(walk, address, false);
	struct rule_slot *slot = find_slot(walk, &site);

	return slot && find_call(walk, slot, &site) == CODE_ABSENT;
}

static const struct arch_info *arch_of(enum unwind_arch arch, uint64_t abi)
{
	bool is_64 = abi == PERF_SAMPLE_REGS_ABI_64;

	if (arch == UNWIND_X86)
		return is_64 ? &arch_x86_64 : &arch_x86_32;
	return arch == UNWIND_AARCH64 && is_64 ? &arch_aarch64 : NULL;
}

static uint64_t sampled_bits(const struct unwind_request *request, const struct arch_info *arch)
{
	return request->register_mask & ((UINT64_C(1) << arch->sampled_count) - 1);
}

static bool load_registers(struct frame_state *state, const struct unwind_request *request)
{
	const struct arch_info *arch = state->arch;
	const uint8_t *value = request->registers;
	const uint64_t word_mask = arch->word_size == 8 ? UINT64_MAX : UINT32_MAX;
	const bool swap = request->swap;
	uint64_t pc, known = 0;

	for (uint64_t left = sampled_bits(request, arch); left; left &= left - 1, value += 8) {
		unsigned number = arch->sampled[__builtin_ctzll(left)];

		state->registers[number] = load_u64(value, swap) & word_mask;
		known |= UINT64_C(1) << number;
	}
	state->known = known;
	if (arch->vg && request->register_mask >> arch->vg & 1) {
		size_t index = __builtin_popcountll(request->register_mask << (64 - arch->vg));

		state->vg = load_u64(request->registers + 8 * index, request->swap);
	}
	return state_register(state, arch->sp, &state->stack_start) &&
	       state_register(state, arch->pc, &pc);
}

bool unwind_start_compactly(const struct unwind_request *request, uint64_t *pc, uint64_t *sp,
			    uint64_t *fp)
{
	const struct arch_info *arch = arch_of(request->arch, request->abi);
	const uint8_t *value = request->registers;
	unsigned found = 0;

	if (!arch || arch->word_size != sizeof(uint64_t) || request->swap)
		return false;
	for (uint64_t left = sampled_bits(request, arch); left && found < 3;
	     left &= left - 1, value += 8) {
		unsigned number = arch->sampled[__builtin_ctzll(left)];

		if (number != arch->pc && number != arch->sp && number != arch->fp)
			continue;
		*(number == arch->pc ? pc : number == arch->sp ? sp : fp) = load_u64(value, false);
		found++;
	}
	return found == 3 && !copy_wraps(*sp, request->stack_size);
}

struct compact_rule binary_compact_rule(struct binary *binary, enum unwind_arch name,
					uint64_t offset)
{
	const struct arch_info *arch = arch_of(name, PERF_SAMPLE_REGS_ABI_64);
	struct object_file *file = binary_object_file(binary);
	const struct elf_file *layout = file ? object_file_layout(file) : NULL;
	struct frame_rule rule;

	return layout && layout->machine == arch->elf_machine &&
			       (go_rule_at_offset(file, offset, &rule) ||
				cfi_rule_at_offset(file, offset, &rule))
		       ? compact_rule_of(&rule, arch)
		       : (struct compact_rule){ COMPACT_NONE };
}

static size_t walk_stack(struct unwinder *unwinder, const struct unwind_request *request,
			 enum other_registers registers, uint64_t *addresses, size_t max,
			 enum stack_end *end)
{
	struct stack_walk walk = {
		.unwinder = unwinder,
		.request = request,
		.state = { .arch = arch_of(request->arch, request->abi),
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
		unwinder->recent_extent =
			MAX(MIN(walk.floor - walk.state.stack_start, PREFETCHED_STACK),
			    unwinder->recent_extent * 7 / 8);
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
	for (size_t at = 0; at < MIN(request->stack_size, unwinder->recent_extent); at += 64)
		__builtin_prefetch(request->stack + at, 0, 0);
	size_t count = walk_stack(unwinder, request, REGISTERS_SKIPPABLE, addresses, max, end);

	return likely(*end != STACK_END_COUNT)
		       ? count
		       : walk_stack(unwinder, request, REGISTERS_NEEDED, addresses, max, end);
}
