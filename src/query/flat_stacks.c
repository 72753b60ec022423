#include "query/flat_stacks.h"

#include "query/functions.h"

bool flat_stacks_build(struct flat_stacks *flat, const struct profile *profile,
		       bool hide_unresolved)
{
	const struct stack_node *nodes = profile->stacks.nodes.items;

	array_for (row, &profile->rows) {
		if (!array_push(&flat->starts, flat->frames.count))
			return false;
		for (uint32_t stack = row->stack; stack != STACK_ROOT; stack = nodes[stack].caller)
			if ((!hide_unresolved || frame_has_symbol(profile, nodes[stack].frame)) &&
			    !array_push(&flat->frames, nodes[stack].frame))
				return false;
	}
	return array_push(&flat->starts, flat->frames.count);
}

void flat_stacks_free(struct flat_stacks *flat)
{
	array_free(&flat->frames);
	array_free(&flat->starts);
}
