/* Rules for code that has no unwind data, from the code itself. A frame pointer is followed only
 * where the function is seen to set one, or where nothing can be seen: in any other function it is
 * some ancestor's, and following it would drop callers without a sign. */
#pragma once

#include "unwind/arch.h"

/* A place in a binary, as an unwinder looks it up. */
struct unwind_site {
	const struct arch_info *arch;
	struct object_file *file; /* NULL for JIT code */
	uint64_t offset;
	bool is_interrupted; /* the offset is the next instruction's; else, a call's last byte */
};

void frame_pointer_rule(const struct arch_info *arch, struct frame_rule *rule);
/* False unless this is the code that a signal handler returns to. */
bool infer_signal_rule(const struct unwind_site *site, struct frame_rule *rule);
/* False if no rule can be trusted. */
bool infer_rule(const struct unwind_site *site, struct frame_rule *rule);
/* Whether the site, which is not interrupted, does end a call instruction. */
bool site_ends_call(const struct unwind_site *site);
