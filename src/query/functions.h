/* Which frames are "the same function". Every view takes its answer from here. */
#pragma once

#include "profile/profile.h"

static inline bool frame_has_symbol(const struct profile *profile, uint32_t frame)
{
	const struct profile_function *function =
		profile_function_of(profile, profile_frame(profile, frame));

	return function && !is_unnamed_function(function->name);
}

/* What two frames must share, strictest first. */
enum function_match {
	/* The symbol: two static functions of one name stay apart. Code with no symbol goes by its
	 * address here, and by its DSO in all the others. */
	MATCH_SYMBOL,
	MATCH_NAME_AND_DSO, /* and being inlined or not */
	/* The name without the suffixes of a compiler's clones, and being in the kernel or not. A
	 * rebuild may rename the binary and inline differently. */
	MATCH_ACROSS_BUILDS,
	MATCH_NAME,
};

/* What its frames need not share is as the first of them had it. */
struct named_function {
	const char *name;  /* "[libc.so.6]" for code with no symbol */
	uint32_t dso_name; /* in the index's dso_names */
	enum code_kind kind;
	bool is_inlined;
};

/* Numbers functions in the order in which they are asked for. It owns its strings, so it can serve
 * several profiles in turn. Zeroed, with `match` set, means empty. */
struct function_index {
	enum function_match match;
	ARRAY(struct named_function) all;
	struct intern keys, dso_names;
	struct buffer key;

	const struct profile *profile;
	id_list by_frame, by_function, by_dso; /* of that profile: a function's id plus one */
};

/* Turns to the frames of this profile. False when memory runs out. */
bool function_index_bind(struct function_index *index, const struct profile *profile);
void function_index_free(struct function_index *index);

uint32_t function_index_add(struct function_index *index, uint32_t frame);

/* INTERN_NONE when memory runs out. */
static inline uint32_t function_of(struct function_index *index, uint32_t frame)
{
	uint32_t known = index->by_frame.items[frame];

	return likely(known) ? known - 1 : function_index_add(index, frame);
}

static inline const char *function_dso_name(const struct function_index *index,
					    const struct named_function *function)
{
	return intern_bytes(&index->dso_names, function->dso_name);
}

/* Adds the profile's stacks to a table whose frames are functions, as a flame graph draws them.
 * The result is that of stack_table_merge. */
uint32_t *function_stacks_add(struct stack_table *into, struct function_index *index);
