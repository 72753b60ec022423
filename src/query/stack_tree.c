#include "query/stack_tree.h"

enum { PREFETCH = 24 };

/* Returns false if the row has no anchor. */
static bool find_anchor(const struct stack_tree *tree, struct tree_cursor *cursor,
			struct tree_anchor anchor)
{
	const struct flat_stacks *flat = tree->query->options.flat;
	const struct profile *profile = tree->query->profile;
	const uint32_t *frames = flat_frames(flat, cursor->row);
	uint32_t depth = flat_depth(flat, cursor->row), left = depth;
	bool goes_out = tree->order == CALLEES_FIRST;

	if (anchor.marks && goes_out)
		left -= flat_find(flat, cursor->row, anchor.marks);
	while (anchor.marks && !goes_out && left && !anchor.marks[frames[left - 1]])
		left--;
	if (left || !anchor.marks) {
		cursor->left = left - (left && anchor.is_root);
	} else {
		/* A callchain that was taken a little after the ip may lack the sampled function.
		 */
		if (!anchor.marks[profile_self_frame(profile, &profile->rows.items[cursor->row])])
			return false;
		cursor->left = goes_out ? depth : 0;
	}
	cursor->next = frames + (goes_out ? depth - cursor->left : cursor->left);
	return true;
}

static inline void read_ahead(struct tree_cursor *cursor, bool goes_out)
{
	for (uint32_t i = 0; i < MIN(cursor->left, CURSOR_FRAMES); i++)
		cursor->ahead[i] = goes_out ? *cursor->next++ : *--cursor->next;
}

void stack_tree_expect(struct stack_tree *tree, size_t rows)
{
	if (!tree->cursors.count)
		(void)array_expect(&tree->cursors, rows);
}

bool stack_tree_start(struct stack_tree *tree, const struct query *query, const id_list *rows,
		      struct tree_anchor anchor, enum call_order order)
{
	struct tree_node root = { .frame = PROFILE_NONE };

	tree->query = query;
	tree->order = order;
	tree->nodes.count = tree->cursors.count = tree->child_by_step.count = 0;
	if (!array_reserve(&tree->cursors, rows->count))
		return false;
	array_for (row, rows) {
		struct tree_cursor cursor = { .row = *row,
					      .amount = query->profile->rows.items[*row].amount };

		if (!find_anchor(tree, &cursor, anchor))
			continue;
		read_ahead(&cursor, order == CALLEES_FIRST);
		amount_add(&root.all, cursor.amount);
		tree->cursors.items[tree->cursors.count++] = cursor;
	}
	root.end = tree->cursors.count;
	return array_push(&tree->nodes, root) &&
	       array_extend(&tree->child_by_step, query->sites.steps.entries.count);
}

/* Each child counts its cursors in `end` for now. A cursor that ends here gets the child 0. */
static bool take_steps(struct stack_tree *tree, uint32_t parent, uint32_t first_child)
{
	const uint32_t *steps = tree->query->sites.step_by_frame.items;
	uint32_t begin = tree->nodes.items[parent].begin,
		 count = tree->nodes.items[parent].end - begin;
	uint32_t depth = tree->nodes.items[parent].depth, slot = depth % CURSOR_FRAMES;
	bool goes_out = tree->order == CALLEES_FIRST, reads = depth && !slot;

	if (!array_reserve(&tree->children, count))
		return false;
	for (uint32_t i = 0; i < count; i++) {
		struct tree_cursor *cursor = &tree->cursors.items[begin + i];

		if (reads) {
			const struct tree_cursor *later = cursor + MIN(PREFETCH, count - 1 - i);
			uint32_t reach = MIN(later->left, CURSOR_FRAMES);

			__builtin_prefetch(later->next);
			__builtin_prefetch(goes_out ? later->next + reach : later->next - reach);
			read_ahead(cursor, goes_out);
		}
		tree->children.items[i] = 0;
		if (!cursor->left)
			continue;
		uint32_t frame = cursor->ahead[slot];
		uint32_t *child = &tree->child_by_step.items[steps[frame]];

		if (unlikely(*child < first_child)) {
			*child = tree->nodes.count;
			if (!array_push(&tree->nodes, (struct tree_node){ .frame = frame,
									  .parent = parent,
									  .depth = depth + 1 }))
				return false;
		}
		cursor->left--;
		tree->children.items[i] = *child;
		amount_add(&tree->nodes.items[*child].all, cursor->amount);
		tree->nodes.items[*child].end++;
	}
	return true;
}

/* An American flag sort, in place. The cursors that end here are left after the children's. Each
 * pass swaps every misplaced cursor once, because following a cycle would stall on each load. */
static void partition_cursors(struct stack_tree *tree, const struct tree_node *node)
{
	struct tree_node *nodes = tree->nodes.items, *children = nodes + node->first_child;
	struct tree_cursor *cursors = tree->cursors.items + node->begin;
	uint32_t *targets = tree->children.items, ending = node->begin;
	bool is_sorted = node->child_count == 1 && children->end == node->end - node->begin;

	for (struct tree_node *child = children; child < children + node->child_count; child++) {
		uint32_t count = child->end;

		child->begin = ending;
		ending += count;
		child->end = is_sorted ? ending : child->begin;
	}
	for (uint32_t children_end = ending; !is_sorted;) {
		is_sorted = true;
		for (uint32_t i = 0; i < node->child_count; i++) {
			uint32_t limit =
				i + 1 < node->child_count ? children[i + 1].begin : children_end;

			for (uint32_t at = children[i].end - node->begin; at < limit - node->begin;
			     at++) {
				struct tree_cursor moved = cursors[at];
				uint32_t to = (targets[at] ? nodes[targets[at]].end++ : ending++) -
					      node->begin;

				cursors[at] = cursors[to];
				cursors[to] = moved;
				targets[at] = targets[to];
			}
			is_sorted &= children[i].end == limit;
		}
	}
}

static int compare_tree_nodes(const void *first, const void *second, void *context)
{
	const struct sites *sites = context;
	const struct tree_node *a = first, *b = second;

	return COMPARE(b->all.weight, a->all.weight)
		       ?: strcmp(step_text(sites, sites->step_by_frame.items[a->frame]),
				 step_text(sites, sites->step_by_frame.items[b->frame]));
}

bool stack_tree_expand(struct stack_tree *tree, uint32_t id)
{
	uint32_t first_child = tree->nodes.count;

	if (tree->nodes.items[id].is_expanded)
		return true;
	tree->nodes.items[id].is_expanded = true;
	if (!take_steps(tree, id, first_child))
		return false;
	struct tree_node *node = &tree->nodes.items[id];

	node->first_child = first_child;
	node->child_count = tree->nodes.count - first_child;
	partition_cursors(tree, node);
	qsort_r(tree->nodes.items + first_child, node->child_count, sizeof *node,
		compare_tree_nodes, (void *)&tree->query->sites);
	return true;
}

void stack_tree_free(struct stack_tree *tree)
{
	array_free(&tree->nodes);
	array_free(&tree->cursors);
	array_free(&tree->children);
	array_free(&tree->child_by_step);
}
