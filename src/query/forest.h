/* For each group of rows, the part of the stack table that they use, as a tree that can be walked
 * from callers to callees.
 *
 * The tree is path-compressed: a segment is a range of consecutive stack ids.
 * The rows are listed in depth-first order, so those below a segment are a range of that list, and
 * their total is a difference of two prefix sums. */
#pragma once

#include "profile/profile.h"

/* How many items ahead a loop over the forest prefetches. */
enum { FOREST_PREFETCH = 24 };

/* The stacks `first` to `last`, each of which calls the next. No row ends, and the tree does not
 * fork, before `last`. */
struct segment {
	struct amount amount; /* of its rows */
	uint32_t first, last;
	uint32_t position; /* of its first frame in the forest's frames */
	uint32_t first_child,
		child_count; /* children are side by side, in the order of their rows */
	uint32_t begin, end; /* its rows: first those that end at `last`, then its children's */
	uint32_t height;     /* the most frames that any of them has after `last` */
};

/* A row of the profile, as the forest lists it. */
struct forest_row {
	uint32_t row, stack, leaf;
};

/* Zeroed means empty. */
struct forest {
	ARRAY(struct segment) segments;
	ARRAY(struct forest_row) rows;
	/* By segment, so that a walk towards callees reads memory nearly in order. */
	id_list frames;
	ARRAY(struct amount) sums; /* of the rows before each; one more than there are rows */

	/* These are for adding trees. */
	id_list marks;
	uint32_t first_mark;
	ARRAY(struct draft_segment) drafts;
	id_list draft_by_row, callers, order;
};

/* Adds the tree of these rows, and returns its root: a segment that is STACK_ROOT alone.
 * PROFILE_NONE when memory runs out. */
uint32_t forest_add_tree(struct forest *forest, const struct profile *profile,
			 const struct stack_table *stacks, const struct forest_row *rows,
			 size_t count);
/* Ends the adding: sets each segment's amount and position, and makes room for `frames`. False when
 * memory runs out. */
bool forest_freeze(struct forest *forest);
/* Fills in the frames of these segments. Threads may do so at once, for different ones. */
void forest_list_frames(struct forest *forest, const struct stack_table *stacks, uint32_t begin,
			uint32_t end);
void forest_free(struct forest *forest);

static inline struct amount forest_amount(const struct forest *forest, uint32_t begin, uint32_t end)
{
	return amount_minus(forest->sums.items[end], forest->sums.items[begin]);
}

static inline uint32_t segment_length(const struct segment *segment)
{
	return segment->last - segment->first + 1;
}

/* Where the rows that end at the segment's last stack end. */
static inline uint32_t segment_own_end(const struct forest *forest, const struct segment *segment)
{
	return segment->child_count ? forest->segments.items[segment->first_child].begin
				    : segment->end;
}
