#include "export/paths.h"

uint32_t paths_add(struct paths *paths, uint32_t parent, uint32_t step)
{
	if (paths->all.count == UINT32_MAX || !array_extend(&paths->all, 1) ||
	    !array_push(&paths->all, (struct path){ parent, step }))
		return PATH_ROOT;
	uint32_t child = paths->all.count - 1;

	if (!paths->all.items[parent].first_child)
		return paths->all.items[parent].first_child = child;
	union map_value *later = map_insert(&paths->later_children, path_key(parent, step));

	return later ? later->number = child : PATH_ROOT;
}

void paths_free(struct paths *paths)
{
	array_free(&paths->all);
	map_free(&paths->later_children);
}

uint32_t named_paths_add(struct named_paths *named, const struct stack *stack)
{
	uint32_t path = PATH_ROOT;

	for (uint32_t i = stack->depth; i--;) {
		uint32_t label = label_of(&named->labels, stack->frames[i]);

		if (label == INTERN_NONE || !(path = path_child(&named->paths, path, label)))
			return PATH_ROOT;
	}
	if (!array_extend(&named->by_stack, (size_t)stack->id + 1))
		return PATH_ROOT;
	return named->by_stack.items[stack->id] = path;
}

void named_paths_forget_stacks(struct named_paths *named)
{
	labels_forget_frames(&named->labels);
	named->by_stack.count = 0;
}

void named_paths_free(struct named_paths *named)
{
	labels_free(&named->labels);
	paths_free(&named->paths);
	array_free(&named->by_stack);
}
