/* A node holds cursors into the stack table. Expanding it moves them all one frame on, for as long
 * as they agree, and then deals them out to its children. Going towards callees, one cursor stands
 * for a whole subtree of the forest. */
#include "query/call_tree.h"

enum { PREFETCH_DISTANCE = 12 };

struct call_cursor {
	struct amount amount;
	uint32_t stack;
	uint32_t step; /* of that stack's frame, once looked up */

	/* Towards callees. The row's self samples below the cursor are a range of its self_rows. A
	 * cursor that started at the root counts only those, and any other counts only the rest. */
	uint32_t last; /* of the segment */
	uint32_t segment : 31, only_self : 1;
	uint32_t self_begin, self_end;
};

/* One of the steps with which a node's samples go on. */
struct call_fork {
	uint32_t step;
	const char *text;
	struct amount amount;
	size_t cursor_count;
	struct call_cursor *next; /* where its next cursor goes; NULL if it is too light */
};

static uint32_t frame_at(const struct call_tree *tree, uint32_t stack)
{
	return tree->query->stacks->nodes.items[stack].frame;
}

/* The first of the self rows from `low` to `high` that is at `position` in the forest or later. */
static uint32_t seek_self(const struct call_tree *tree, uint32_t low, uint32_t high,
			  uint32_t position)
{
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (tree->row->self_rows.items[middle] < position)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* A cursor at a stack of a segment. The self rows below it are among those of `outer`. */
static struct call_cursor cursor_at(const struct call_tree *tree, struct occurrence place,
				    const struct call_cursor *outer)
{
	const struct forest *forest = &tree->query->forest;
	const struct segment *segment = &forest->segments.items[place.segment];
	uint32_t begin = seek_self(tree, outer->self_begin, outer->self_end, segment->begin);
	uint32_t end = begin < outer->self_end && tree->row->self_rows.items[begin] < segment->end
			       ? seek_self(tree, begin + 1, outer->self_end, segment->end)
			       : begin;
	struct amount self = amount_minus(tree->self_sums.items[end], tree->self_sums.items[begin]);

	return (struct call_cursor){
		.amount = outer->only_self ? self
					   : amount_minus(forest_amount(forest, segment->begin,
									segment->end),
							  self),
		.stack = place.stack,
		.last = segment->last,
		.segment = place.segment,
		.only_self = outer->only_self,
		.self_begin = begin,
		.self_end = end,
	};
}

/* The first child from `low` on whose rows end after this position. */
static uint32_t seek_child(const struct forest *forest, uint32_t low, uint32_t high,
			   uint32_t position)
{
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (forest->segments.items[middle].end <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Moves a cursor at the end of its segment into each child that has samples of its. */
static bool enter_children(struct call_tree *tree, struct call_cursor rest)
{
	const struct forest *forest = &tree->query->forest;
	const struct segment *segment = &forest->segments.items[rest.segment];
	uint32_t end = segment->first_child + segment->child_count;

	for (uint32_t child = segment->first_child; child < end; child++) {
		/* A few self samples must not cost a visit to each of many children. */
		if (rest.only_self &&
		    (rest.self_begin == rest.self_end ||
		     (child = seek_child(forest, child, end,
					 tree->row->self_rows.items[rest.self_begin])) == end))
			break;
		struct occurrence start = { forest->segments.items[child].first, child };
		struct call_cursor cursor = cursor_at(tree, start, &rest);

		rest.self_begin = cursor.self_end;
		if (cursor.amount.samples && !array_push(&tree->next, cursor))
			return false;
	}
	return true;
}

/* Fills tree->next with where the cursors go. */
static bool advance(struct call_tree *tree, const struct call_cursor *cursors, size_t count)
{
	const struct stack_node *nodes = tree->query->stacks->nodes.items;
	bool upwards = tree->query->options.order == CALLEES_FIRST;

	tree->next.count = 0;
	for (const struct call_cursor *given = cursors; given < cursors + count; given++) {
		if (!upwards && given->stack == given->last) {
			if (!enter_children(tree, *given))
				return false;
			continue;
		}
		uint32_t stack = upwards ? nodes[given->stack].caller : given->stack + 1;

		if (stack == STACK_ROOT)
			continue;
		if (!array_push(&tree->next, *given))
			return false;
		tree->next.items[tree->next.count - 1].stack = stack;
	}
	return true;
}

/* Sorts tree->next into forks by step, and sets the node's own amount to what is left. */
static bool find_forks(struct call_tree *tree, struct call_node *node)
{
	const struct sites *sites = &tree->query->sites;
	const struct stack_node *nodes = tree->query->stacks->nodes.items;
	struct call_cursor *end = tree->next.items + tree->next.count;

	array_for (fork, &tree->forks)
		tree->fork_by_step.items[fork->step] = 0;
	tree->forks.count = 0;
	array_for (cursor, &tree->next) {
		if (end - cursor > PREFETCH_DISTANCE)
			__builtin_prefetch(&nodes[cursor[PREFETCH_DISTANCE].stack]);
		cursor->step = sites->step_by_frame.items[nodes[cursor->stack].frame];
		uint32_t *index = &tree->fork_by_step.items[cursor->step];

		if (unlikely(!*index)) {
			struct call_fork fork = { .step = cursor->step,
						  .text = step_text(sites, cursor->step) };

			if (!array_push(&tree->forks, fork))
				return false;
			*index = tree->forks.count;
		}
		amount_add(&tree->forks.items[*index - 1].amount, cursor->amount);
		tree->forks.items[*index - 1].cursor_count++;
	}
	node->own = node->all;
	array_for (fork, &tree->forks)
		node->own = amount_minus(node->own, fork->amount);
	return true;
}

static int compare_forks(const void *first, const void *second)
{
	const struct call_fork *a = first, *b = second;

	return COMPARE(b->amount.weight, a->amount.weight)
		       ?: strcmp(a->text, b->text) ?: COMPARE(a->step, b->step);
}

/* Makes a child of each fork that is heavy enough, and deals tree->next out to them. */
static bool add_children(struct call_tree *tree, uint32_t parent)
{
	if (!array_reserve(&tree->nodes, tree->nodes.count + tree->forks.count))
		return false;
	struct call_node *node = &tree->nodes.items[parent];
	double min_weight = tree->threshold.share * (node->all.weight - node->own.weight);

	array_sort(&tree->forks, compare_forks);
	node->first_child = tree->nodes.count;
	array_for (fork, &tree->forks) {
		tree->fork_by_step.items[fork->step] = fork - tree->forks.items + 1;
		if (fork->amount.weight < tree->threshold.weight ||
		    fork->amount.weight < min_weight)
			continue;
		if (!(fork->next = reallocarray(NULL, fork->cursor_count, sizeof *fork->next)))
			return false;
		tree->nodes.items[tree->nodes.count++] = (struct call_node){
			.all = fork->amount,
			.parent = parent,
			.cursors = fork->next,
			.cursor_count = fork->cursor_count,
		};
		node->child_count++;
	}
	for (size_t i = 0; node->child_count && i < tree->next.count; i++) {
		const struct call_cursor *cursor = &tree->next.items[i];
		struct call_fork *fork =
			&tree->forks.items[tree->fork_by_step.items[cursor->step] - 1];

		if (fork->next)
			*fork->next++ = *cursor;
	}
	return true;
}

bool call_tree_expand(struct call_tree *tree, uint32_t id)
{
	struct call_node *node = &tree->nodes.items[id];
	SCOPED_FREE struct call_cursor *dealt = MOVE(node->cursors);
	const struct call_cursor *cursors = dealt;
	size_t count = node->cursor_count;

	if (!dealt)
		return true;
	node->first_frame = frame_at(tree, dealt->stack);
	node->first_step = tree->steps.count;
	for (;;) {
		if (!array_push(&tree->steps, cursors->step) || !advance(tree, cursors, count) ||
		    !find_forks(tree, node))
			return false;
		node->step_count++;
		if (tree->forks.count != 1 || node->own.samples)
			return add_children(tree, id);
		typeof(tree->current) spare = tree->current;

		tree->current = tree->next;
		tree->next = spare;
		cursors = tree->current.items;
		count = tree->current.count;
	}
}

static bool start_downwards(struct call_tree *tree)
{
	const struct query_row *row = tree->row;
	struct call_cursor whole = { .segment = row->root, .self_end = row->self_rows.count };
	struct call_cursor rest = whole;

	whole.only_self = true;
	if (!enter_children(tree, whole))
		return false;
	array_for (occurrence, &row->occurrences) {
		struct call_cursor cursor = cursor_at(tree, *occurrence, &rest);

		rest.self_begin = cursor.self_end;
		if (cursor.amount.samples && !array_push(&tree->next, cursor))
			return false;
	}
	return true;
}

/* A sample starts at the innermost occurrence on its stack, so each occurrence is taken out of the
 * one that encloses it. tree->open lists the cursors that enclose the present one. */
static bool start_upwards(struct call_tree *tree)
{
	const struct query_row *row = tree->row;
	const struct forest *forest = &tree->query->forest;
	const struct call_cursor whole = { .self_end = row->self_rows.count };
	size_t kept = 0;

	tree->open.count = 0;
	array_for (at, &row->self_rows)
		if (!array_push(&tree->next,
				(struct call_cursor){ .amount = forest_amount(forest, *at, *at + 1),
						      .stack = forest->rows.items[*at].stack }))
			return false;
	array_for (occurrence, &row->occurrences) {
		struct call_cursor cursor = cursor_at(tree, *occurrence, &whole);

		for (; tree->open.count; tree->open.count--) {
			struct call_cursor *outer =
				&tree->next.items[tree->open.items[tree->open.count - 1]];

			if (forest->segments.items[cursor.segment].begin <
			    forest->segments.items[outer->segment].end) {
				outer->amount = amount_minus(outer->amount, cursor.amount);
				break;
			}
		}
		if (!array_push(&tree->open, tree->next.count) || !array_push(&tree->next, cursor))
			return false;
	}
	array_for (cursor, &tree->next)
		if (cursor->amount.samples && cursor->stack != STACK_ROOT)
			tree->next.items[kept++] = *cursor;
	tree->next.count = kept;
	return true;
}

static bool sum_self_rows(struct call_tree *tree)
{
	struct amount sum = { 0 };

	tree->self_sums.count = 0;
	array_for (at, &tree->row->self_rows) {
		if (!array_push(&tree->self_sums, sum))
			return false;
		amount_add(&sum, forest_amount(&tree->query->forest, *at, *at + 1));
	}
	return array_push(&tree->self_sums, sum);
}

static void drop_nodes(struct call_tree *tree)
{
	array_for (node, &tree->nodes)
		free(node->cursors);
	tree->nodes.count = tree->steps.count = 0;
}

bool call_tree_start(struct call_tree *tree, const struct query *query, const struct query_row *row,
		     struct call_threshold threshold)
{
	assert(query->options.order != CALLS_NONE);
	drop_nodes(tree);
	tree->query = query;
	tree->row = row;
	tree->threshold = threshold;
	tree->next.count = 0;
	return array_extend(&tree->fork_by_step, query->sites.steps.entries.count) &&
	       array_push(&tree->nodes, (struct call_node){ .all = row->total }) &&
	       sum_self_rows(tree) &&
	       (query->options.order == CALLEES_FIRST ? start_upwards(tree)
						      : start_downwards(tree)) &&
	       find_forks(tree, tree->nodes.items) && add_children(tree, 0);
}

bool call_tree_expand_all(struct call_tree *tree)
{
	for (uint32_t node = 0; node < tree->nodes.count; node++)
		if (!call_tree_expand(tree, node))
			return false;
	return true;
}

void call_tree_free(struct call_tree *tree)
{
	drop_nodes(tree);
	array_free(&tree->nodes);
	array_free(&tree->steps);
	array_free(&tree->self_sums);
	array_free(&tree->current);
	array_free(&tree->next);
	array_free(&tree->forks);
	array_free(&tree->fork_by_step);
	array_free(&tree->open);
}
