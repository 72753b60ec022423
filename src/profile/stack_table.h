/* A prefix table of stacks. A stack is its innermost frame plus the stack that called it, so stacks
 * with the same callers share them. Ids are given in order of arrival. Zeroed means empty. */
#pragma once

#include "base/array.h"
#include "base/map.h"

/* The stack with no frames, and the result when memory runs out. */
#define STACK_ROOT 0
#define STACK_NONE UINT32_MAX

typedef ARRAY(uint32_t) id_list;

struct stack_node {
	uint32_t caller; /* always a lower id */
	uint32_t frame;
	uint32_t branch; /* its first callee that does not directly follow it, or STACK_ROOT */
};

struct stack_table {
	ARRAY(struct stack_node) nodes; /* by id; the root is added with the first stack */
	/* By caller and frame. A new stack's frames are appended together, so most nodes directly
	 * follow their caller, and most others are its `branch`. This has the rest. */
	struct map branches;
};

/* Adds a node that the table does not have yet. */
uint32_t stack_table_append(struct stack_table *table, uint32_t caller, uint32_t frame);

static inline uint64_t stack_branch_key(uint32_t caller, uint32_t frame)
{
	return (uint64_t)caller << 32 | frame;
}

/* The stack in which `caller` calls `frame`, which is added if new. */
static inline uint32_t stack_table_callee(struct stack_table *table, uint32_t caller,
					  uint32_t frame)
{
	uint32_t next = caller + 1;

	if (likely(next < table->nodes.count)) {
		const struct stack_node *node = &table->nodes.items[next];
		uint32_t branch = node[-1].branch;
		const union map_value *later;

		if (node->caller == caller && node->frame == frame)
			return next;
		if (branch && table->nodes.items[branch].frame == frame)
			return branch;
		if (branch && (later = map_find(&table->branches, stack_branch_key(caller, frame))))
			return later->number;
	}
	return stack_table_append(table, caller, frame);
}

/* The frames are innermost first. */
uint32_t stack_table_add(struct stack_table *table, const uint32_t *frames, size_t depth);

/* The same for many stacks, whose frames lie one stack after another. Each goes below the
 * caller that `stacks` has for it, and replaces that. It is faster on a large
 * table, because the stacks' cache misses overlap. False when memory runs out. */
bool stack_table_add_many(struct stack_table *table, const uint32_t *frames, const uint32_t *depths,
			  size_t count, uint32_t *stacks);

/* Adds every stack of `from`, with each frame replaced by frame_map[frame], or left out where that
 * is STACK_NONE. Returns the new ids by old id, for the caller to free; NULL when memory runs out.
 */
uint32_t *stack_table_merge(struct stack_table *into, const struct stack_table *from,
			    const uint32_t *frame_map);

/* The number of ids, the root's included. */
static inline size_t stack_table_size(const struct stack_table *table)
{
	return MAX(table->nodes.count, 1);
}

void stack_table_free(struct stack_table *table);
