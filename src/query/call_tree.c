/* Under the nodes lies a burst trie of steps. A cursor walks along a stack and down the trie, and
 * is parked at the first fork that is still light. Expanding a node sends the cursors of its forks
 * on. So most stacks are read once, and only as far as anyone looks. Going towards callees, one
 * cursor stands for a whole subtree of the forest. */
#include "query/call_tree.h"

/* Cursors pass through a fork once it has this many samples, and this part of the threshold. */
enum { BURST_SAMPLES = 8, BURST_DIVISOR = 6 };
enum { QUEUE_LENGTH = 16, MAX_WAITING = 256 };

struct call_cursor {
	struct amount amount;
	uint32_t fork; /* where it is in the trie; once parked, the next one's index plus one */
	uint32_t next; /* a stack; towards callees, a position in the forest's frames */

	/* Towards callees. The row's self samples below the cursor are a range of its self_rows. A
	 * cursor that started at the root counts only those, and any other counts only the rest. */
	uint32_t end, first_child; /* of the segment */
	uint32_t child_count;
	uint32_t self_begin, self_end;
	bool only_self;
};

/* One step after those of its parent. The first is the root, so 0 also means none. */
struct call_fork {
	struct amount amount;		 /* complete once its parent's cursors have been sent on */
	uint32_t near_steps[2], near[2]; /* its first children; the others are in far_forks */
	uint32_t last_child, previous_sibling;
	uint32_t frame;
	uint32_t parked; /* an index plus one */
};

static uint32_t step_of(const struct call_tree *tree, uint32_t frame)
{
	return tree->step_by_frame[frame];
}

static bool add_fork(struct call_tree *tree, uint32_t frame)
{
	return tree->forks.count < UINT32_MAX &&
	       array_push(&tree->forks,
			  (struct call_fork){ .near_steps = { PROFILE_NONE, PROFILE_NONE },
					      .frame = frame });
}

/* Returns 0 when memory runs out. */
static NOINLINE uint32_t find_or_add_fork(struct call_tree *tree, uint32_t parent_id,
					  uint32_t frame)
{
	uint32_t step = step_of(tree, frame), id = tree->forks.count;

	if (tree->forks.items[parent_id].near[1]) {
		union map_value *far =
			map_insert(&tree->far_forks, stack_branch_key(parent_id, step));

		if (!far || far->number)
			return far ? far->number : 0;
		far->number = id;
	}
	if (!add_fork(tree, frame))
		return 0;
	struct call_fork *parent = &tree->forks.items[parent_id];
	size_t slot = parent->near[0] != 0;

	if (!parent->near[slot]) {
		parent->near[slot] = id;
		parent->near_steps[slot] = step;
	}
	tree->forks.items[id].previous_sibling = parent->last_child;
	return parent->last_child = id;
}

static bool park(struct call_tree *tree, const struct call_cursor *cursor, uint32_t fork,
		 uint32_t next)
{
	uint32_t link = tree->free_slots;

	if (link)
		tree->free_slots = tree->parked.items[link - 1].fork;
	else if (tree->parked.count < UINT32_MAX &&
		 array_reserve(&tree->parked, tree->parked.count + 1))
		link = ++tree->parked.count;
	else
		return false;
	struct call_cursor *slot = &tree->parked.items[link - 1];

	__builtin_prefetch(slot + FOREST_PREFETCH, 1);
	*slot = *cursor;
	slot->next = next;
	slot->fork = tree->forks.items[fork].parked;
	tree->forks.items[fork].parked = link;
	return true;
}

/* Adds the amount to the child of this fork for the frame, and returns that; 0 when memory runs
 * out. */
static ALWAYS_INLINE uint32_t take_step(struct call_tree *tree, uint32_t fork, uint32_t frame,
					struct amount amount)
{
	const struct call_fork *parent = &tree->forks.items[fork];
	uint32_t step = step_of(tree, frame);
	size_t slot = parent->near_steps[1] == step; /* a branch here would mispredict */

	fork = likely(parent->near_steps[slot] == step) ? parent->near[slot]
							: find_or_add_fork(tree, fork, frame);
	amount_add(&tree->forks.items[fork].amount, amount);
	return fork;
}

static inline bool has_burst(const struct call_tree *tree, uint32_t fork)
{
	struct amount amount = tree->forks.items[fork].amount;

	return amount.weight >= tree->burst_weight && amount.samples >= BURST_SAMPLES;
}

/* The first of the self rows from `low` to `high` that is at `position` in the forest or later. It
 * is usually `low` or near it, so the search gallops. */
static inline uint32_t seek_self(const struct call_tree *tree, uint32_t low, uint32_t high,
				 uint32_t position)
{
	for (uint32_t reach = 0; low < high; reach = reach * 2 + 1) {
		uint32_t probe = low + MIN(reach, (high - low) / 2);

		if (tree->row->self_rows.items[probe] < position)
			low = probe + 1;
		else
			high = probe;
	}
	return low;
}

/* A cursor before a stack of a segment. The self rows below it are among those of `outer`. */
static ALWAYS_INLINE struct call_cursor cursor_at(const struct call_tree *tree, uint32_t stack,
						  const struct segment *segment,
						  const struct call_cursor *outer)
{
	uint32_t begin = outer->self_begin, end = outer->self_end;
	struct amount self = { 0 };

	if (begin != end) {
		begin = seek_self(tree, begin, end, segment->begin);
		end = seek_self(tree, begin, end, segment->end);
		self = amount_minus(tree->self_sums.items[end], tree->self_sums.items[begin]);
	}
	return (struct call_cursor){
		.amount = outer->only_self ? self : amount_minus(segment->amount, self),
		.fork = outer->fork,
		.next = segment->position + stack - segment->first,
		.end = segment->position + segment_length(segment),
		.first_child = segment->first_child,
		.child_count = segment->child_count,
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

/* Splits a cursor at the end of its segment among the children that have samples of its. */
static bool enter_children(struct call_tree *tree, const struct call_cursor *parent, uint32_t fork)
{
	const struct forest *forest = &tree->query->forest;
	uint32_t first = parent->first_child, end = first + parent->child_count;
	struct call_cursor rest = { .fork = fork,
				    .only_self = parent->only_self,
				    .self_begin = parent->self_begin,
				    .self_end = parent->self_end };

	if (!array_reserve(&tree->walking, tree->walking.count + end - first))
		return false;
	for (uint32_t child = first; child < end; child++) {
		/* A few self samples must not cost a visit to each of many children. */
		if (rest.only_self &&
		    (rest.self_begin == rest.self_end ||
		     (child = seek_child(forest, child, end,
					 tree->row->self_rows.items[rest.self_begin])) == end))
			break;
		const struct segment *segment = &forest->segments.items[child];
		struct call_cursor *cursor = &tree->walking.items[tree->walking.count];

		*cursor = cursor_at(tree, segment->first, segment, &rest);
		rest.self_begin = cursor->self_end;
		tree->walking.count += cursor->amount.samples != 0;
	}
	return true;
}

static ALWAYS_INLINE bool walk_segment(struct call_tree *tree, const struct call_cursor *cursor)
{
	const uint32_t *frames = tree->query->forest.frames.items;
	const struct amount amount = cursor->amount;
	uint32_t fork = cursor->fork;

	for (uint32_t next = cursor->next, end = cursor->end; next < end;) {
		if (!(fork = take_step(tree, fork, frames[next++], amount)))
			return false;
		if (!has_burst(tree, fork))
			return park(tree, cursor, fork, next);
	}
	return !cursor->child_count || enter_children(tree, cursor, fork);
}

static bool walk_to_callers(struct call_tree *tree, const struct call_cursor *cursor)
{
	const struct stack_node *nodes = tree->query->stacks->nodes.items;
	uint32_t fork = cursor->fork;

	for (uint32_t stack = cursor->next; stack != STACK_ROOT; stack = nodes[stack].caller) {
		if (!(fork = take_step(tree, fork, nodes[stack].frame, cursor->amount)))
			return false;
		if (!has_burst(tree, fork))
			return park(tree, cursor, fork, nodes[stack].caller);
	}
	return true;
}

/* Its first frames, its fork, and its first two children. */
static ALWAYS_INLINE void prefetch_for_walk(const struct call_tree *tree,
					    const struct call_cursor *cursor)
{
	const struct forest *forest = &tree->query->forest;
	const struct segment *children = &forest->segments.items[cursor->first_child];

	__builtin_prefetch(&forest->frames.items[cursor->next]);
	__builtin_prefetch(&forest->frames.items[MIN(cursor->next + 8, cursor->end)]);
	__builtin_prefetch(&tree->forks.items[cursor->fork].near);
	__builtin_prefetch(children);
	__builtin_prefetch(children + 1);
	__builtin_prefetch(&children[1].end);
}

/* The cursors pass through a short queue, so that their cache misses overlap. */
static bool walk_to_callees(struct call_tree *tree)
{
	struct call_cursor queue[QUEUE_LENGTH];

	for (size_t head = 0, tail = 0;; head++) {
		while (tree->walking.count && tail - head < QUEUE_LENGTH) {
			const struct call_cursor *cursor =
				&tree->walking.items[--tree->walking.count];

			prefetch_for_walk(tree, cursor);
			queue[tail++ % QUEUE_LENGTH] = *cursor;
		}
		if (head == tail)
			return true;
		if (!walk_segment(tree, &queue[head % QUEUE_LENGTH]))
			return false;
	}
}

/* Takes each cursor of tree->walking at least one step on, unless its stacks end here. */
static bool walk(struct call_tree *tree)
{
	if (tree->query->options.order != CALLEES_FIRST)
		return walk_to_callees(tree);
	array_for (cursor, &tree->walking)
		if (cursor->amount.samples && !walk_to_callers(tree, cursor))
			return false;
	tree->walking.count = 0;
	return true;
}

static inline bool walk_soon(struct call_tree *tree, struct call_cursor cursor)
{
	return array_push(&tree->walking, cursor) &&
	       (tree->walking.count < MAX_WAITING || walk(tree));
}

/* Completes the amounts of the fork's children. */
static bool send_on(struct call_tree *tree, uint32_t fork)
{
	for (uint32_t link; (link = tree->forks.items[fork].parked);) {
		struct call_cursor *slot = &tree->parked.items[link - 1], cursor = *slot;

		tree->forks.items[fork].parked = cursor.fork;
		slot->fork = tree->free_slots;
		tree->free_slots = link;
		cursor.fork = fork;
		if (!walk_soon(tree, cursor))
			return false;
	}
	return walk(tree);
}

static int compare_nodes(const void *first, const void *second, void *context)
{
	const struct call_tree *tree = context;
	const struct call_node *a = first, *b = second;
	uint32_t x = step_of(tree, a->first_frame), y = step_of(tree, b->first_frame);

	return COMPARE(b->all.weight, a->all.weight)
		       ?: strcmp(step_text(&tree->query->sites, x), step_text(&tree->query->sites, y)) ?: COMPARE(x, y);
}

/* Ends the node at this fork, and makes a child of each next one that is heavy enough. */
static bool add_children(struct call_tree *tree, uint32_t parent, uint32_t last_fork)
{
	const struct call_fork *forks = tree->forks.items;
	struct amount passing = { 0 };
	size_t first = tree->nodes.count;

	for (uint32_t id = forks[last_fork].last_child; id; id = forks[id].previous_sibling)
		amount_add(&passing, forks[id].amount);
	for (uint32_t id = forks[last_fork].last_child; id; id = forks[id].previous_sibling) {
		struct call_node child = { .all = forks[id].amount,
					   .parent = parent,
					   .first_frame = forks[id].frame,
					   .fork = id };

		if (child.all.weight >= tree->threshold.weight &&
		    child.all.weight >= tree->threshold.share * passing.weight &&
		    !array_push(&tree->nodes, child))
			return false;
	}
	struct call_node *node = &tree->nodes.items[parent];

	node->own = amount_minus(node->all, passing);
	node->first_child = first;
	node->child_count = tree->nodes.count - first;
	qsort_r(tree->nodes.items + first, node->child_count, sizeof *node, compare_nodes, tree);
	return true;
}

bool call_tree_expand(struct call_tree *tree, uint32_t id)
{
	struct call_node *node = &tree->nodes.items[id];

	if (!node->fork || node->step_count)
		return true;
	node->first_step = tree->steps.count;
	for (uint32_t fork = node->fork, next;; fork = next) {
		if (!array_push(&tree->steps, step_of(tree, tree->forks.items[fork].frame)) ||
		    !send_on(tree, fork))
			return false;
		node->step_count++;
		next = tree->forks.items[fork].last_child;
		if (!next || tree->forks.items[next].amount.samples != node->all.samples)
			return add_children(tree, id, fork);
	}
}

static bool start_downwards(struct call_tree *tree)
{
	const struct query_row *row = tree->row;
	const struct forest *forest = &tree->query->forest;
	struct call_cursor rest = { .self_end = row->self_rows.count }, self = rest;

	self.only_self = true;
	self.first_child = forest->segments.items[row->root].first_child;
	self.child_count = forest->segments.items[row->root].child_count;
	if (!walk_soon(tree, self))
		return false;
	for (size_t i = 0; i < row->occurrences.count; i++) {
		const struct occurrence *place = &row->occurrences.items[i];

		if (i + FOREST_PREFETCH < row->occurrences.count) {
			__builtin_prefetch(&forest->segments.items[place[FOREST_PREFETCH].segment]);
			__builtin_prefetch(
				&forest->segments.items[place[FOREST_PREFETCH].segment].end);
		}
		struct call_cursor cursor = cursor_at(
			tree, place->stack, &forest->segments.items[place->segment], &rest);

		rest.self_begin = cursor.self_end;
		if (cursor.amount.samples && !walk_soon(tree, cursor))
			return false;
	}
	return walk(tree);
}

/* A sample starts at the innermost occurrence on its stack, so each occurrence is taken out of the
 * one that encloses it. tree->open lists the occurrences that enclose the present one. */
static bool start_upwards(struct call_tree *tree)
{
	const struct query_row *row = tree->row;
	const struct forest *forest = &tree->query->forest;
	struct call_cursor whole = { .self_end = row->self_rows.count };

	tree->open.count = 0;
	array_for (at, &row->self_rows)
		if (!array_push(&tree->walking,
				(struct call_cursor){ .amount = forest_amount(forest, *at, *at + 1),
						      .next = forest->rows.items[*at].stack }))
			return false;
	array_for (occurrence, &row->occurrences) {
		const struct segment *segment = &forest->segments.items[occurrence->segment];
		struct call_cursor cursor = cursor_at(tree, occurrence->stack, segment, &whole);

		cursor.next = occurrence->stack;
		whole.self_begin = cursor.self_begin;
		for (; tree->open.count; tree->open.count--) {
			uint32_t outer = tree->open.items[tree->open.count - 1];
			struct amount *amount =
				&tree->walking.items[row->self_rows.count + outer].amount;

			if (segment->begin <
			    forest->segments.items[row->occurrences.items[outer].segment].end) {
				*amount = amount_minus(*amount, cursor.amount);
				break;
			}
		}
		if (!array_push(&tree->open, occurrence - row->occurrences.items) ||
		    !array_push(&tree->walking, cursor))
			return false;
	}
	return walk(tree);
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

bool call_tree_start(struct call_tree *tree, const struct query *query, const struct query_row *row,
		     struct call_threshold threshold)
{
	assert(query->options.order != CALLS_NONE);
	tree->query = query;
	tree->row = row;
	tree->threshold = threshold;
	tree->burst_weight = threshold.weight / BURST_DIVISOR;
	tree->step_by_frame = query->sites.step_by_frame.items;
	tree->nodes.count = tree->steps.count = tree->forks.count = 0;
	tree->walking.count = tree->parked.count = tree->free_slots = 0;
	map_free(&tree->far_forks);
	return array_push(&tree->nodes, (struct call_node){ .all = row->total }) &&
	       add_fork(tree, PROFILE_NONE) && sum_self_rows(tree) &&
	       (query->options.order == CALLEES_FIRST ? start_upwards(tree)
						      : start_downwards(tree)) &&
	       add_children(tree, 0, 0);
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
	array_free(&tree->nodes);
	array_free(&tree->steps);
	array_free(&tree->self_sums);
	array_free(&tree->forks);
	map_free(&tree->far_forks);
	array_free(&tree->walking);
	array_free(&tree->parked);
	array_free(&tree->open);
}
