/* Frames as a flame graph sees them: only by name. Labels are numbered 0, 1, 2... and own their
 * texts, so one table can serve several profiles in turn. */
#pragma once

#include "analysis/stack.h"
#include "base/intern.h"

/* What two frames must share to have one label. */
enum label_match {
	MATCH_FUNCTION, /* the name, the binary's name, and being inlined or not */
	MATCH_NAME,
	/* The name without the suffixes that compilers give their clones, and being the kernel's or
	 * not. A rebuild may rename the binary, and inline otherwise. */
	MATCH_ACROSS_BUILDS,
};

/* What its frames need not share is as the first of them had it. */
struct label {
	const char *name; /* the function's, or "[libc.so.6]" where there is none */
	const char *dso;
	enum code_kind kind;
	bool is_inlined;
};

typedef ARRAY(uint32_t) label_cache;

/* Zeroed, with `match` set, means empty. */
struct labels {
	enum label_match match;
	ARRAY(struct label) all;
	struct intern keys, dsos;
	/* Each holds a label's number plus one. A module's is for its nameless frames. */
	label_cache by_frame, by_function, by_dso;
};

uint32_t labels_add(struct labels *labels, const struct frame *frame);

/* INTERN_NONE when memory runs out. */
static inline uint32_t label_of(struct labels *labels, const struct frame *frame)
{
	if (likely(frame->id < labels->by_frame.count && labels->by_frame.items[frame->id]))
		return labels->by_frame.items[frame->id] - 1;
	return labels_add(labels, frame);
}

/* Call this before the frames of another profile. */
static inline void labels_forget_frames(struct labels *labels)
{
	labels->by_frame.count = labels->by_function.count = labels->by_dso.count = 0;
}

void labels_free(struct labels *labels);
