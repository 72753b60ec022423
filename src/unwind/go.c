#include "unwind/go.h"

#include "symbol/go/pclntab.h"
#include "unwind/arch.h"

/* On aarch64, a call that the runtime injects first pushes the link register, in this much room. */
enum { INJECTED_LINK_SIZE = 16 };

static bool is_runtime_function(const char *name, const char *const *names)
{
	if (!starts_with(name, "runtime."))
		return false;
	while (*names && strcmp(name + strlen("runtime."), *names) != 0)
		names++;
	return *names;
}

/* Older releases mark none of these, and none marks the code that a signal handler returns to. */
static bool is_root(const struct go_frame *frame)
{
	static const char *const names[] = {
		"asmcgocall",
		"cgocallback",
		"cgocallback_gofunc",
		"clone",
		"goexit",
		"gogo",
		"jmpdefer",
		"mcall",
		"morestack",
		"mstart",
		"nanotime1",
		"rt0_go",
		"sigreturn",
		"sigreturn__sigaction",
		"sigtramp",
		"systemstack",
		"walltime1",
		NULL,
	};

	return frame->is_root || starts_with(frame->function, "_rt0_") ||
	       is_runtime_function(frame->function, names);
}

/* A signal handler makes the thread seem to have called these, from wherever it was. */
static bool is_injected(const struct go_frame *frame)
{
	static const char *const names[] = { "asyncPreempt", "sigpanic", "sigpanic0", NULL };

	return is_runtime_function(frame->function, names);
}

static void add_rule(struct frame_rule *rule, struct value_rule value)
{
	rule->changed[rule->count++] = value;
}

static struct value_rule saved_at(unsigned target, int64_t offset)
{
	return (struct value_rule){ .kind = RULE_AT_CFA, .target = target, .offset = offset };
}

/* The link register is saved at the bottom of the frame, as soon as there is one. */
static void add_link_rules(struct frame_rule *rule, const struct arch_info *arch, uint32_t size)
{
	if (!rule->is_signal) {
		if (size)
			add_rule(rule, saved_at(arch->return_register, -rule->cfa.offset));
		return;
	}
	rule->cfa.offset += INJECTED_LINK_SIZE;
	rule->return_register = arch->pc;
	add_rule(rule, saved_at(arch->return_register, -INJECTED_LINK_SIZE));
	add_rule(rule, size ? saved_at(arch->pc, -rule->cfa.offset)
			    : (struct value_rule){ .kind = RULE_REGISTER,
						   .target = arch->pc,
						   .source = arch->return_register });
}

static const struct arch_info *arch_of_machine(uint16_t machine)
{
	static const struct arch_info *const all[] = { &arch_x86_64, &arch_x86_32, &arch_aarch64 };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (all[i]->elf_machine == machine)
			return all[i];
	return NULL;
}

bool go_rule_at_offset(struct object_file *file, uint64_t offset, struct frame_rule *rule)
{
	const struct pclntab *table = object_file_pclntab(file);
	const struct arch_info *arch =
		table ? arch_of_machine(object_file_layout(file)->machine) : NULL;
	struct go_frame frame;
	uint64_t address;

	if (!arch || !object_file_address(file, offset, &address) ||
	    !pclntab_frame(table, address, &frame))
		return false;
	*rule = (struct frame_rule){
		.cfa = { .kind = RULE_REGISTER, .source = arch->sp, .offset = frame.size },
		.return_register = arch->return_register,
		.is_signal = is_injected(&frame),
	};
	if (is_root(&frame)) {
		add_rule(rule, (struct value_rule){ .kind = RULE_UNDEFINED,
						    .target = arch->return_register });
	} else if (arch->has_link_register) {
		add_link_rules(rule, arch, frame.size);
	} else {
		rule->cfa.offset += arch->word_size;
		add_rule(rule, saved_at(arch->return_register, -arch->word_size));
	}
	return true;
}
