/* Stacks as paths in a tree, in which those that start alike share their start. */
#pragma once

#include "base/map.h"
#include "export/labels.h"

/* The root is no call, and so no stack's path. A function that gives a path gives it for "out of
 * memory". */
enum { PATH_ROOT };

struct path {
	uint32_t parent; /* always an earlier one */
	uint32_t step;
	uint32_t first_child; /* most have just the one, and it then needs no place in the map */
};

/* Zeroed means empty, without even the root. */
struct paths {
	ARRAY(struct path) all;
	struct map later_children;
};

static inline uint64_t path_key(uint32_t parent, uint32_t step)
{
	return (uint64_t)parent << 32 | step;
}

/* The parent must not have this child yet. */
uint32_t paths_add(struct paths *paths, uint32_t parent, uint32_t step);

static inline uint32_t path_child(struct paths *paths, uint32_t parent, uint32_t step)
{
	uint32_t first = likely(paths->all.count) ? paths->all.items[parent].first_child : 0;

	if (first && paths->all.items[first].step == step)
		return first;
	union map_value *later =
		first ? map_find(&paths->later_children, path_key(parent, step)) : NULL;

	return later ? later->number : paths_add(paths, parent, step);
}

void paths_free(struct paths *paths);

/* Paths whose steps are labels. Zeroed, with labels.match set, means empty. */
struct named_paths {
	struct labels labels;
	struct paths paths;
	ARRAY(uint32_t) by_stack;
};

uint32_t named_paths_add(struct named_paths *named, const struct stack *stack);

static inline uint32_t named_path_of(struct named_paths *named, const struct stack *stack)
{
	if (stack->id < named->by_stack.count && named->by_stack.items[stack->id])
		return named->by_stack.items[stack->id];
	return named_paths_add(named, stack);
}

/* Call this before the stacks of another profile. */
void named_paths_forget_stacks(struct named_paths *named);
void named_paths_free(struct named_paths *named);
