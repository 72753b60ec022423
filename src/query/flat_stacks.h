/* Each row's whole stack, written out. This takes more memory than a forest, but a query of any
 * subset of the rows is then one scan, which is what a browser needs for each key. */
#pragma once

#include "profile/profile.h"

/* Zeroed means empty. */
struct flat_stacks {
	id_list frames;	      /* innermost first */
	ARRAY(size_t) starts; /* by row, and one more */
};

/* False when memory runs out. */
bool flat_stacks_build(struct flat_stacks *flat, const struct profile *profile,
		       bool hide_unresolved);
void flat_stacks_free(struct flat_stacks *flat);

static inline const uint32_t *flat_frames(const struct flat_stacks *flat, uint32_t row)
{
	return flat->frames.items + flat->starts.items[row];
}

static inline uint32_t flat_depth(const struct flat_stacks *flat, uint32_t row)
{
	return flat->starts.items[row + 1] - flat->starts.items[row];
}

/* The position of the row's innermost frame that has a mark, or its depth if none has. */
static inline uint32_t flat_find(const struct flat_stacks *flat, uint32_t row, const bool *marks)
{
	const uint32_t *frames = flat_frames(flat, row);
	uint32_t at = 0;

	for (uint32_t depth = flat_depth(flat, row); at < depth && !marks[frames[at]];)
		at++;
	return at;
}
