#include "unwind/jit_frame.h"

#include "symbol/jit/runtime.h"
#include "symbol/registry.h"

enum { PYTHON_ARENA_SIZE = 64 * KIB, STACK_ALIGNMENT = 16 };

/* With -X perf, CPython calls each Python function through a trampoline of its own. On x86-64 that
 * may only align the stack and call: sub $8,%rsp; call *%rcx; add $8,%rsp; ret. Its map says
 * nothing of frames, and its jitdump is buffered until exit. So a trampoline is known by its
 * caller, whose return address is the word below the next aligned one. */
static bool python_trampoline_rule(const struct unwind_request *request, struct frame_state *state,
				   const struct jit_site *site, struct frame_rule *rule)
{
	const struct arch_info *arch = state->arch;
	struct code_region caller;
	uint64_t sp, fp, return_address;

	if (arch != &arch_x86_64 || site->called_jit_code ||
	    (site->region->end - site->region->start) % PYTHON_ARENA_SIZE ||
	    !state_register(state, arch->sp, &sp) ||
	    (state_register(state, arch->fp, &fp) && fp == sp))
		return false;
	uint64_t cfa = align_up(sp + arch->word_size, STACK_ALIGNMENT);

	if (!state_read(state, cfa - arch->word_size, &return_address) ||
	    !request->find_region(request->context, return_address - 1, &caller) ||
	    !caller.binary || jit_runtime_of_path(caller.binary->path) != RUNTIME_PYTHON)
		return false;
	*rule = (struct frame_rule){
		.cfa = { .kind = RULE_REGISTER, .source = arch->sp, .offset = cfa - sp },
		.return_register = arch->return_register,
		.count = 1,
		.changed = { { .kind = RULE_AT_CFA,
			       .target = arch->return_register,
			       .offset = -arch->word_size } },
	};
	return true;
}

static bool published_rule(const struct unwind_request *request, uint64_t address,
			   struct frame_rule *rule)
{
	const struct fde_table *table =
		request->find_jit_cfi ? request->find_jit_cfi(request->context, &address) : NULL;

	return table && cfi_rule_in_table(table, address, rule);
}

bool jit_frame_rule(const struct unwind_request *request, struct frame_state *state,
		    const struct jit_site *site, struct frame_rule *rule)
{
	if (!python_trampoline_rule(request, state, site, rule) &&
	    !published_rule(request, site->address, rule))
		return false;
	/* Even a jitdump's may be of code that has since been replaced, so its result is checked.
	 */
	rule->is_inferred = true;
	return true;
}
