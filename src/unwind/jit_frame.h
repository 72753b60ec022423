/* Rules for the frames of JIT code that a frame pointer does not describe. */
#pragma once

#include "unwind/frame_state.h"
#include "unwind/unwind.h"

struct jit_site {
	const struct code_region *region;
	uint64_t address;
	bool called_jit_code; /* the frame below this one is JIT code too */
};

/* Returns false if the frame pointer is all there is to go by. */
bool jit_frame_rule(const struct unwind_request *request, struct frame_state *state,
		    const struct jit_site *site, struct frame_rule *rule);
