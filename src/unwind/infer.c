#include "unwind/infer.h"

enum {
	MAX_FUNCTION = 64 * KIB,
	/* The _start routine of every C library is shorter than this. */
	MAX_START_ROUTINE = 96,
	/* Where the kernel saves the general registers, from the handler's first stack pointer. */
	X86_64_SIGNAL_REGISTERS = 40,
	AARCH64_SIGNAL_REGISTERS = 312,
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
	rule->changed[rule->count++] =
		(struct value_rule){ .kind = RULE_AT_CFA, .target = target, .offset = offset };
}

/* The register points at the caller's frame pointer, and the return address follows that. */
static void frame_record_rule(const struct arch_info *arch, unsigned base, struct frame_rule *rule)
{
	start_rule(rule, arch, base, 2 * arch->word_size);
	add_saved(rule, arch->fp, -2 * arch->word_size);
	add_saved(rule, arch->return_register, -arch->word_size);
}

void frame_pointer_rule(const struct arch_info *arch, struct frame_rule *rule)
{
	frame_record_rule(arch, arch->fp, rule);
	/* On aarch64 the record may lie anywhere in its frame. */
	if (arch->elf_machine == EM_AARCH64)
		rule->changed[rule->count++] =
			(struct value_rule){ .kind = RULE_UNDEFINED, .target = arch->sp };
}

/* As things stand at a function's first instruction. */
static void entry_rule(const struct arch_info *arch, struct frame_rule *rule)
{
	bool has_link_register = arch->elf_machine == EM_AARCH64;

	start_rule(rule, arch, arch->sp, has_link_register ? 0 : arch->word_size);
	if (!has_link_register)
		add_saved(rule, arch->return_register, -arch->word_size);
}

static bool code_is(const struct unwind_site *site, uint64_t offset, const char *bytes, size_t size)
{
	SCOPED_BUFFER code = { 0 };

	return object_file_read(site->file, offset, size, &code) &&
	       memcmp(code.data, bytes, size) == 0;
}

/* A trampoline is two instructions: one loads the number of rt_sigreturn, and one calls it. */
static bool is_trampoline(const struct unwind_site *site, const char *bytes, size_t size,
			  size_t first_size)
{
	if (!site->is_interrupted)
		return code_is(site, site->offset + 1, bytes, size);
	return code_is(site, site->offset, bytes, size) ||
	       code_is(site, site->offset - first_size, bytes, size);
}

bool infer_signal_rule(const struct unwind_site *site, struct frame_rule *rule)
{
	static const uint8_t x86_64_order[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5,
						4, 6, 3,  1,  0,  2,  7,  16 };
	const struct arch_info *arch = site->arch;

	start_rule(rule, arch, arch->sp, 0);
	if (arch->elf_machine == EM_X86_64 &&
	    is_trampoline(site, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 9, 7)) {
		for (size_t i = 0; i < ARRAY_SIZE(x86_64_order); i++)
			add_saved(rule, x86_64_order[i], X86_64_SIGNAL_REGISTERS + 8 * i);
	} else if (arch->elf_machine == EM_AARCH64 &&
		   is_trampoline(site, "\x68\x11\x80\xd2\x01\x00\x00\xd4", 8, 4)) {
		for (size_t i = 0; i <= arch->pc; i++)
			add_saved(rule, i, AARCH64_SIGNAL_REGISTERS + 8 * i);
	} else {
		return false;
	}
	rule->return_register = arch->pc;
	rule->is_signal = true;
	rule->is_inferred = false;
	return true;
}

/* What is known of a function at one of its instructions. */
enum frame_shape { SHAPE_UNKNOWN, SHAPE_AS_ON_ENTRY, SHAPE_RECORD_AT_SP, SHAPE_RECORD_AT_FP };

static size_t find_bytes(const struct buffer *code, const char *bytes)
{
	const uint8_t *found = memmem(code->data, code->size, bytes, strlen(bytes));

	return found ? (size_t)(found - code->data) : SIZE_MAX;
}

/* Where the function first makes room on the stack. */
static size_t x86_64_find_growth(const struct buffer *code)
{
	static const char *const ways[] = {
		"\x48\x83\xec",	    "\x48\x81\xec",	/* sub $n, %rsp, in its two widths */
		"\x48\x8d\x64\x24", "\x48\x8d\xa4\x24", /* lea -n(%rsp), %rsp, likewise */
		"\x48\x83\xc4\x80",			/* add $-128, %rsp */
	};
	size_t first = SIZE_MAX;

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		first = MIN(first, find_bytes(code, ways[i]));
	return first;
}

static enum frame_shape x86_64_shape(const struct buffer *code, size_t at, bool is_interrupted)
{
	enum { PUSH_BP = 0x55, POP_BP = 0x5d, LEAVE = 0xc9, RETURN = 0xc3, MAX_GAP = 32 };
	/* mov %rsp, %rbp, in its two encodings */
	size_t move = MIN(find_bytes(code, "\x48\x89\xe5"), find_bytes(code, "\x48\x8b\xec"));
	size_t gap = MIN(move, MAX_GAP);
	const uint8_t *push =
		move == SIZE_MAX ? NULL : memrchr(code->data + move - gap, PUSH_BP, gap);

	if (!is_interrupted)
		return push ? SHAPE_RECORD_AT_FP : SHAPE_UNKNOWN;
	if (code->data[at] == RETURN)
		return SHAPE_AS_ON_ENTRY;
	/* Without room of its own, what tops the stack is the return address or a saved register,
	 * and the check of the result tells those apart. */
	if (!push)
		return at <= x86_64_find_growth(code) ? SHAPE_AS_ON_ENTRY : SHAPE_UNKNOWN;
	if (code->data + at <= push)
		return SHAPE_AS_ON_ENTRY;
	if (at <= move)
		return SHAPE_RECORD_AT_SP;
	/* Such a byte may as well end a longer instruction, so nothing is sure after it. */
	return code->data[at - 1] == POP_BP || code->data[at - 1] == LEAVE ? SHAPE_UNKNOWN
									   : SHAPE_RECORD_AT_FP;
}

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

static enum frame_shape shape_at(const struct unwind_site *site)
{
	SCOPED_BUFFER code = { 0 };
	struct symbol function;

	if (site->arch->word_size != 8 || !object_file_symbol(site->file, site->offset, &function))
		return SHAPE_RECORD_AT_FP;
	uint64_t at = site->offset - function.start;
	if (at >= MAX_FUNCTION ||
	    !object_file_read(site->file, function.start, MIN(function.size, MAX_FUNCTION), &code))
		return SHAPE_UNKNOWN;
	return (site->arch->elf_machine == EM_AARCH64 ? aarch64_shape : x86_64_shape)(
		&code, at, site->is_interrupted);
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

/* The length of `call *operand`, from its second and third bytes; 0 for another instruction. */
static size_t x86_indirect_call_size(uint8_t modrm, uint8_t sib)
{
	unsigned mode = modrm >> 6, base = modrm & 7;
	bool has_sib = mode != 3 && base == 4;
	bool is_absolute = mode == 0 && (has_sib ? sib & 7 : base) == 5;

	if ((modrm >> 3 & 7) != 2)
		return 0;
	return 2 + has_sib + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

bool site_ends_call(const struct unwind_site *site)
{
	enum { MAX_CALL = 7 };
	SCOPED_BUFFER code = { 0 };

	if (!object_file_read(site->file, site->offset + 1 - MAX_CALL, MAX_CALL, &code))
		return false;
	const uint8_t *end = code.data + code.size;
	if (site->arch->elf_machine == EM_AARCH64)
		return aarch64_is_call(aarch64_instruction(end - 4));
	for (const uint8_t *at = code.data; at + 2 <= end; at++)
		if (at[0] == 0xff && at + x86_indirect_call_size(at[1], at[2]) == end)
			return true;
	return end[-5] == 0xe8;
}
