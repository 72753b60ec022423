#include "unwind/infer.h"

enum {
	MAX_FUNCTION = 64 * KIB,
	/* The _start routine of every C library is shorter than this. */
	MAX_START_ROUTINE = 96,
};

static void start_rule(struct frame_rule *rule, const struct arch_info *arch, unsigned base,
		       uint64_t offset)
{
	*rule = (struct frame_rule){
		.cfa = { .kind = RULE_REGISTER, .source = base, .offset = offset },
		.return_register = arch->return_register,
		.is_inferred = true,
	};
}

static void add_saved(struct frame_rule *rule, unsigned target, int64_t offset)
{
	assert(rule->count < RULE_REGISTERS);
	rule->changed[rule->count++] =
		(struct value_rule){ .kind = RULE_AT_CFA, .target = target, .offset = offset };
}

/* The base register points at the saved frame pointer, which the return address follows. */
static void frame_record_rule(const struct arch_info *arch, unsigned base, struct frame_rule *rule)
{
	start_rule(rule, arch, base, 2 * arch->word_size);
	add_saved(rule, arch->fp, -2 * arch->word_size);
	add_saved(rule, arch->return_register, -arch->word_size);
}

void frame_pointer_rule(const struct arch_info *arch, struct frame_rule *rule)
{
	frame_record_rule(arch, arch->fp, rule);
	/* The record may be anywhere in its frame, so the caller's stack pointer is unknown. */
	if (arch->has_link_register)
		rule->changed[rule->count++] =
			(struct value_rule){ .kind = RULE_UNDEFINED, .target = arch->sp };
}

/* The rule at a function's first instruction. */
static void entry_rule(const struct arch_info *arch, struct frame_rule *rule)
{
	start_rule(rule, arch, arch->sp, arch->has_link_register ? 0 : arch->word_size);
	if (!arch->has_link_register)
		add_saved(rule, arch->return_register, -arch->word_size);
}

static bool code_is(const struct unwind_site *site, uint64_t offset, const char *bytes, size_t size)
{
	SCOPED_BUFFER code = { 0 };

	return object_file_read(site->file, offset, size, &code) &&
	       memcmp(code.data, bytes, size) == 0;
}

static bool is_trampoline(const struct unwind_site *site, const struct signal_frame_layout *signal)
{
	if (!site->is_interrupted)
		return code_is(site, site->offset + 1, signal->code, signal->code_size);
	return code_is(site, site->offset, signal->code, signal->code_size) ||
	       code_is(site, site->offset - signal->first_instruction_size, signal->code,
		       signal->code_size);
}

bool infer_signal_rule(const struct unwind_site *site, struct frame_rule *rule)
{
	const struct arch_info *arch = site->arch;
	const struct signal_frame_layout *signal = &arch->signal;

	if (!signal->code || !is_trampoline(site, signal))
		return false;
	start_rule(rule, arch, arch->sp, 0);
	for (size_t i = 0; i < signal->register_count; i++)
		add_saved(rule, signal->registers[i],
			  signal->registers_offset + arch->word_size * i);
	rule->return_register = arch->pc;
	rule->is_signal = true;
	rule->is_inferred = false;
	return true;
}

static enum frame_shape shape_at(const struct unwind_site *site)
{
	SCOPED_BUFFER code = { 0 };
	struct symbol function;

	if (!site->arch->frame_shape || !object_file_symbol(site->file, site->offset, &function))
		return SHAPE_RECORD_AT_FP;
	uint64_t at = site->offset - function.start;
	if (at >= MAX_FUNCTION ||
	    !object_file_read(site->file, function.start, MIN(function.size, MAX_FUNCTION), &code))
		return SHAPE_UNKNOWN;
	return site->arch->frame_shape(&code, at, site->is_interrupted);
}

bool site_has_frame_pointer(const struct unwind_site *site)
{
	struct symbol function;

	return object_file_symbol(site->file, site->offset, &function) &&
	       shape_at(site) == SHAPE_RECORD_AT_FP;
}

/* Whether the site is in the program's entry routine, and that has no CFI. */
static bool is_in_start_routine(const struct unwind_site *site)
{
	uint64_t entry = object_file_layout(site->file)->entry, address;
	struct frame_rule rule;
	struct symbol symbol;

	if (!entry || !object_file_address(site->file, site->offset, &address) ||
	    address - entry >= MAX_START_ROUTINE || cfi_rule_at_address(site->file, entry, &rule))
		return false;
	/* The site may be in a function that merely follows the entry routine. */
	return !object_file_symbol(site->file, site->offset, &symbol) ||
	       strstr(symbol.name, "_start");
}

bool infer_rule(const struct unwind_site *site, struct frame_rule *rule)
{
	const struct arch_info *arch = site->arch;

	if (is_in_start_routine(site)) {
		start_rule(rule, arch, arch->sp, 0);
		rule->changed[rule->count++] = (struct value_rule){
			.kind = RULE_UNDEFINED,
			.target = arch->return_register,
		};
		return true;
	}
	switch (shape_at(site)) {
	case SHAPE_AS_ON_ENTRY:
		entry_rule(arch, rule);
		return true;
	case SHAPE_RECORD_AT_SP:
		frame_record_rule(arch, arch->sp, rule);
		return true;
	case SHAPE_RECORD_AT_FP:
		frame_pointer_rule(arch, rule);
		return true;
	default:
		return false;
	}
}

bool site_ends_call(const struct unwind_site *site)
{
	SCOPED_BUFFER code = { 0 };

	assert(site->file);
	return object_file_read(site->file, site->offset + 1 - MAX_CALL_SIZE, MAX_CALL_SIZE,
				&code) &&
	       site->arch->ends_with_call(code.data);
}
