/* Infers unwind rules from machine code that has no CFI. A frame pointer is followed only if the
 * function is seen to set one, or if its code cannot be inspected. In any other function the
 * register belongs to an ancestor, and following it would silently drop callers. */
#pragma once

#include "unwind/arch.h"

/* An instruction that the unwinder needs a rule for. */
struct unwind_site {
	const struct arch_info *arch;
	struct object_file *file; /* NULL for JIT code */
	uint64_t offset;
	bool is_interrupted; /* the offset is of the next instruction, not of a call's last byte */
};

void frame_pointer_rule(const struct arch_info *arch, struct frame_rule *rule);
/* Returns false unless the site is in the trampoline that a signal handler returns to. */
bool infer_signal_rule(const struct unwind_site *site, struct frame_rule *rule);
/* Returns false if no rule can be trusted. */
bool infer_rule(const struct unwind_site *site, struct frame_rule *rule);
/* Whether the function's code shows that the frame pointer is its own at the site. */
bool site_has_frame_pointer(const struct unwind_site *site);
/* Whether the site, which must not be interrupted, is the last byte of a call instruction. */
bool site_ends_call(const struct unwind_site *site);
