#include "profile/stack_table.h"

/* How many stacks descend the table side by side: about the cache misses a core can have pending.
 */
enum { LANES = 32 };

uint32_t stack_table_append(struct stack_table *table, uint32_t caller, uint32_t frame)
{
	if (!array_extend(&table->nodes, 1) || table->nodes.count >= STACK_NONE - 1 ||
	    !array_push(&table->nodes, (struct stack_node){ caller, frame }))
		return STACK_NONE;
	uint32_t stack = table->nodes.count - 1;

	assert(caller < stack);
	if (stack == caller + 1)
		return stack;
	if (!table->nodes.items[caller].branch)
		return table->nodes.items[caller].branch = stack;
	union map_value *branch = map_insert(&table->branches, stack_branch_key(caller, frame));

	return branch ? branch->number = stack : STACK_NONE;
}

static uint32_t add_below(struct stack_table *table, uint32_t stack, const uint32_t *frames,
			  size_t depth)
{
	while (depth-- && stack != STACK_NONE)
		stack = stack_table_callee(table, stack, frames[depth]);
	return stack;
}

uint32_t stack_table_add(struct stack_table *table, const uint32_t *frames, size_t depth)
{
	return add_below(table, STACK_ROOT, frames, depth);
}

/* A stack on its way down the table. Its `left` innermost frames have not been found yet. */
struct descent {
	const uint32_t *frames;
	uint32_t stack, left;
	enum { AT_NODE, AT_BRANCH, AT_MAP } place; /* of the memory that was prefetched for it */
};

static ALWAYS_INLINE void prefetch_nodes(const struct stack_node *first)
{
	__builtin_prefetch(first);
	__builtin_prefetch(first + 3);
}

/* Goes on until the next likely cache miss, and prefetches for it. False where the table ends. */
static ALWAYS_INLINE bool descend(const struct stack_table *table, struct descent *d)
{
	const struct stack_node *nodes = table->nodes.items;
	uint32_t stack = d->stack, left = d->left, last = table->nodes.count - 1;

	if (d->place == AT_MAP) {
		const union map_value *branch =
			map_find(&table->branches, stack_branch_key(stack, d->frames[left - 1]));

		if (!branch)
			return false;
		d->stack = branch->number;
		d->place = AT_NODE;
		prefetch_nodes(&nodes[d->stack]);
		return --d->left;
	}
	if (d->place == AT_BRANCH) {
		if (nodes[nodes[stack].branch].frame != d->frames[left - 1]) {
			d->place = AT_MAP;
			map_prefetch(&table->branches,
				     stack_branch_key(stack, d->frames[left - 1]));
			return true;
		}
		stack = nodes[stack].branch;
		left--;
	}
	while (left && stack < last && nodes[stack + 1].caller == stack &&
	       nodes[stack + 1].frame == d->frames[left - 1]) {
		stack++;
		left--;
	}
	d->stack = stack;
	d->left = left;
	d->place = AT_BRANCH;
	prefetch_nodes(&nodes[nodes[stack].branch]);
	return left && nodes[stack].branch;
}

/* Finds as much of each stack as the table has, without changing it. */
static void descend_together(const struct stack_table *table, struct descent *lanes, size_t count)
{
	struct descent *active[LANES];
	size_t active_count = 0;

	for (size_t i = 0; table->nodes.count && i < count; i++)
		active[active_count++] = &lanes[i];
	while (active_count) {
		size_t kept = 0;

		for (size_t i = 0; i < active_count; i++) {
			active[kept] = active[i];
			kept += descend(table, active[i]);
		}
		active_count = kept;
	}
}

bool stack_table_add_many(struct stack_table *table, const uint32_t *frames, const uint32_t *depths,
			  size_t count, uint32_t *stacks)
{
	for (size_t done = 0; done < count;) {
		struct descent lanes[LANES];
		size_t used = MIN(count - done, LANES);

		for (size_t i = 0; i < used; frames += depths[done + i++])
			lanes[i] = (struct descent){ .frames = frames,
						     .stack = stacks[done + i],
						     .left = depths[done + i] };
		descend_together(table, lanes, used);
		for (const struct descent *d = lanes; d < lanes + used; d++)
			if ((stacks[done++] = add_below(table, d->stack, d->frames, d->left)) ==
			    STACK_NONE)
				return false;
	}
	return true;
}

uint32_t *stack_table_merge(struct stack_table *into, const struct stack_table *from,
			    const uint32_t *frame_map)
{
	SCOPED_FREE uint32_t *ids = reallocarray(NULL, stack_table_size(from), sizeof *ids);

	if (!ids)
		return NULL;
	ids[STACK_ROOT] = STACK_ROOT;
	for (size_t stack = 1; stack < from->nodes.count; stack++) {
		struct stack_node node = from->nodes.items[stack];
		uint32_t caller = ids[node.caller], frame = frame_map[node.frame];

		ids[stack] = frame == STACK_NONE ? caller : stack_table_callee(into, caller, frame);
		if (ids[stack] == STACK_NONE)
			return NULL;
	}
	return MOVE(ids);
}

void stack_table_free(struct stack_table *table)
{
	array_free(&table->nodes);
	map_free(&table->branches);
}
