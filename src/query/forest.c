/* A tree is made in three steps: walking up from each row finds where segments end, linking them
 * gives a draft, and the sizes of its subtrees give each segment and row its place in depth-first
 * order. No step follows a chain of links, so the cache misses of each overlap.
 *
 * marks[stack] is below first_mark if the stack is not in the present tree, first_mark if it lies
 * inside a segment, and else first_mark + 1 + the draft that ends there. So the marks of earlier
 * trees need no clearing. */
#include "query/forest.h"

#include "base/system.h"

struct draft_segment {
	uint32_t first, last;
	union {
		uint32_t caller, parent; /* in turn, as it is linked */
	};
	uint32_t child_count, own_rows, height;
	/* Of its subtree so far; once it has its place, where its next child's will start. */
	uint32_t rows, descendants;
	uint32_t next_child; /* at first, how many have been summed */
};

static bool is_in_tree(const struct forest *f, uint32_t stack)
{
	return f->marks.items[stack] >= f->first_mark;
}

static struct draft_segment *draft_ending_at(const struct forest *f, uint32_t stack)
{
	return &f->drafts.items[f->marks.items[stack] - f->first_mark - 1];
}

static bool end_segment_at(struct forest *f, uint32_t stack)
{
	if (f->marks.items[stack] > f->first_mark)
		return true;
	f->marks.items[stack] = f->first_mark + 1 + f->drafts.count;
	return array_push(&f->drafts, (struct draft_segment){ .last = stack });
}

/* Marks as far up as the ids are consecutive, and queues the caller beyond that. */
static bool mark_callers(struct forest *f, const struct stack_node *nodes, uint32_t stack)
{
	bool joins_tree = is_in_tree(f, stack);

	if (!end_segment_at(f, stack))
		return false;
	if (joins_tree)
		return true;
	while (nodes[stack].caller == stack - 1 && !is_in_tree(f, stack - 1))
		f->marks.items[--stack] = f->first_mark;
	return array_push(&f->callers, nodes[stack].caller);
}

static bool mark_rows(struct forest *f, const struct stack_node *nodes,
		      const struct forest_row *rows, size_t count)
{
	f->callers.count = 0;
	for (size_t i = 0; i < count; i++)
		if (!mark_callers(f, nodes, rows[i].stack))
			return false;
	for (size_t i = 0; i < f->callers.count; i++) {
		if (i + FOREST_PREFETCH < f->callers.count)
			__builtin_prefetch(&f->marks.items[f->callers.items[i + FOREST_PREFETCH]]);
		if (!mark_callers(f, nodes, f->callers.items[i]))
			return false;
	}
	return true;
}

/* Any later row may split a segment, so its start is known only now. A stack inside a segment has
 * one callee in the tree, which is the next id. In separate loops, the cache misses overlap. */
static void link_drafts(struct forest *f, const struct stack_node *nodes)
{
	struct draft_segment *drafts = f->drafts.items;
	const uint32_t *marks = f->marks.items;
	size_t count = f->drafts.count;

	for (size_t i = 1; i < count; i++) {
		uint32_t first = drafts[i].last,
			 ahead = drafts[MIN(i + FOREST_PREFETCH, count - 1)].last;

		__builtin_prefetch(&nodes[ahead]);
		__builtin_prefetch(&marks[ahead]);
		while (nodes[first].caller == first - 1 && marks[first - 1] == f->first_mark)
			first--;
		drafts[i].first = first;
		drafts[i].caller = nodes[first].caller;
	}
	for (size_t i = 1; i < count; i++)
		drafts[i].parent = draft_ending_at(f, drafts[i].caller) - drafts;
	for (size_t i = 1; i < count; i++)
		drafts[drafts[i].parent].child_count++;
}

/* The draft of a far one in this direction, and then the parent of a nearer one. */
static ALWAYS_INLINE void prefetch_drafts(const struct draft_segment *drafts, const uint32_t *at,
					  ptrdiff_t step)
{
	const struct draft_segment *far = &drafts[at[step * FOREST_PREFETCH]];
	const struct draft_segment *parent = &drafts[drafts[at[step * FOREST_PREFETCH / 2]].parent];

	__builtin_prefetch(far);
	__builtin_prefetch(&far->next_child);
	__builtin_prefetch(&parent->child_count);
	__builtin_prefetch(&parent->next_child);
}

/* Lists the drafts in f->order, each after its children. */
static void sum_subtrees(struct forest *f)
{
	struct draft_segment *drafts = f->drafts.items;
	uint32_t *order = f->order.items;
	size_t listed = 0;

	for (size_t i = 0; i < f->drafts.count; i++) {
		order[listed] = i;
		listed += !drafts[i].child_count;
	}
	for (size_t i = 0; order[i]; i++) {
		const struct draft_segment *draft = &drafts[order[i]];
		struct draft_segment *parent = &drafts[draft->parent];

		if (i + FOREST_PREFETCH < listed)
			prefetch_drafts(drafts, &order[i], 1);
		parent->rows += draft->own_rows + draft->rows;
		parent->descendants += 1 + draft->descendants;
		parent->height =
			MAX(parent->height, draft->last - draft->first + 1 + draft->height);
		order[listed] = draft->parent;
		listed += ++parent->next_child == parent->child_count;
	}
}

/* Takes its place, and those of all below it, from what `parent` has left. */
static ALWAYS_INLINE void place_segment(struct forest *f, struct draft_segment *draft,
					struct draft_segment *parent)
{
	uint32_t begin = parent->rows, first_child = parent->descendants;

	parent->rows += draft->own_rows + draft->rows;
	parent->descendants += draft->descendants;
	f->segments.items[parent->next_child++] = (struct segment){
		.first = draft->first,
		.last = draft->last,
		.first_child = first_child,
		.child_count = draft->child_count,
		.begin = begin,
		.end = parent->rows,
		.height = draft->height,
	};
	draft->rows = begin + draft->own_rows;
	draft->descendants = first_child + draft->child_count;
	draft->next_child = first_child;
	draft->own_rows = begin; /* from now on, where its next own row goes */
}

static uint32_t lay_out(struct forest *f, const struct forest_row *rows, size_t count)
{
	struct draft_segment *drafts = f->drafts.items;
	uint32_t root = f->segments.count;
	struct draft_segment above = { .rows = f->rows.count,
				       .descendants = root + 1,
				       .next_child = root };

	if (!array_expect(&f->segments, f->drafts.count) ||
	    !array_reserve(&f->rows, f->rows.count + count) ||
	    !array_reserve(&f->order, f->drafts.count + 1))
		return PROFILE_NONE;
	sum_subtrees(f);
	place_segment(f, drafts, &above);
	for (size_t i = f->drafts.count - 1; i--;) {
		struct draft_segment *draft = &drafts[f->order.items[i]];

		if (i >= FOREST_PREFETCH) {
			const struct draft_segment *near =
				&drafts[f->order.items[i - FOREST_PREFETCH / 4]];

			prefetch_drafts(drafts, &f->order.items[i], -1);
			__builtin_prefetch(&f->segments.items[drafts[near->parent].next_child], 1);
		}
		place_segment(f, draft, &drafts[draft->parent]);
	}
	for (size_t i = 0; i < count; i++)
		f->rows.items[drafts[f->draft_by_row.items[i]].own_rows++] = rows[i];
	f->segments.count += f->drafts.count;
	f->rows.count += count;
	return root;
}

static bool sum_rows(struct forest *f, const struct profile *profile)
{
	if (!array_extend(&f->sums, 1) || !array_reserve(&f->sums, f->rows.count + 1))
		return false;
	for (; f->sums.count <= f->rows.count; f->sums.count++) {
		struct amount *sum = &f->sums.items[f->sums.count];
		size_t later = MIN(f->sums.count + FOREST_PREFETCH, f->rows.count - 1);

		__builtin_prefetch(&profile->rows.items[f->rows.items[later].row].amount);
		*sum = sum[-1];
		amount_add(sum, profile->rows.items[f->rows.items[f->sums.count - 1].row].amount);
	}
	return true;
}

/* A row ends at most one segment and splits at most one, and most rows end one. */
static bool reserve_drafts(struct forest *f, size_t rows)
{
	return array_reserve(&f->drafts, 2 * rows + 1) && array_expect(&f->drafts, rows) &&
	       array_reserve(&f->callers, 2 * rows);
}

uint32_t forest_add_tree(struct forest *f, const struct profile *profile,
			 const struct stack_table *stacks, const struct forest_row *rows,
			 size_t count)
{
	const struct stack_node *nodes = stacks->nodes.items;

	/* Each tree takes a mark for each of its segments, and one more. */
	if (f->first_mark + f->drafts.count + stack_table_size(stacks) + 2 >= UINT32_MAX)
		return PROFILE_NONE;
	f->first_mark += f->drafts.count + 1;
	f->drafts.count = 0;
	if (!array_extend(&f->marks, stack_table_size(stacks)) || !reserve_drafts(f, count) ||
	    !array_extend(&f->draft_by_row, count) || !end_segment_at(f, STACK_ROOT) ||
	    !mark_rows(f, nodes, rows, count))
		return PROFILE_NONE;
	for (size_t i = 0; i < count; i++) {
		struct draft_segment *draft = draft_ending_at(f, rows[i].stack);

		f->draft_by_row.items[i] = draft - f->drafts.items;
		draft->own_rows++;
	}
	link_drafts(f, nodes);
	uint32_t root = lay_out(f, rows, count);

	return root != PROFILE_NONE && sum_rows(f, profile) ? root : PROFILE_NONE;
}

static void free_drafts(struct forest *f)
{
	array_free(&f->marks);
	array_free(&f->drafts);
	array_free(&f->draft_by_row);
	array_free(&f->callers);
	array_free(&f->order);
}

bool forest_freeze(struct forest *f)
{
	size_t count = 0;

	free_drafts(f);
	array_for (segment, &f->segments) {
		segment->amount = forest_amount(f, segment->begin, segment->end);
		segment->position = count;
		count += segment_length(segment);
	}
	if (count >= PROFILE_NONE || !array_reserve(&f->frames, count))
		return false;
	f->frames.count = count;
	return true;
}

void forest_list_frames(struct forest *f, const struct stack_table *stacks, uint32_t begin,
			uint32_t end)
{
	const struct stack_node *nodes = stacks->nodes.items;
	const struct segment *segment = &f->segments.items[begin],
			     *last = &f->segments.items[end - 1];
	uint32_t *frame = &f->frames.items[segment->position];

	prefault(frame, (last->position - segment->position) * sizeof *frame);
	for (; segment <= last; segment++) {
		const struct segment *later = segment + MIN(FOREST_PREFETCH, last - segment);

		__builtin_prefetch(&nodes[later->first].frame);
		__builtin_prefetch(&nodes[(later->first + later->last) / 2].frame);
		__builtin_prefetch(&nodes[later->last].frame);
		for (uint32_t stack = segment->first, stop = segment->last; stack <= stop; stack++)
			*frame++ = nodes[stack].frame;
	}
}

void forest_free(struct forest *f)
{
	free_drafts(f);
	array_free(&f->segments);
	array_free(&f->rows);
	array_free(&f->frames);
	array_free(&f->sums);
}
