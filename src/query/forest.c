/* A tree is made in three steps: walking up from each row finds where segments end, linking them
 * gives a draft, and a depth-first walk of the draft lays the segments and the rows out.
 *
 * marks[stack] is below first_mark if the stack is not in the present tree, first_mark if it lies
 * inside a segment, and else first_mark + 1 + the draft that ends there. So the marks of earlier
 * trees need no clearing. */
#include "query/forest.h"

/* Links are indexes plus one. */
struct draft_segment {
	uint32_t first, last;
	uint32_t child, row;
	uint32_t second_child; /* only to prefetch it */
	union {
		uint32_t caller, parent, sibling; /* in turn, as it is linked */
	};
};

struct draft_visit {
	uint32_t segment;
	uint32_t next_draft, next_segment; /* its next child, in both forms */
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
 * one callee in the tree, which is the next id. In three loops, the cache misses overlap. */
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
	for (size_t i = count; --i;) {
		struct draft_segment *parent = &drafts[drafts[i].parent];

		drafts[i].sibling = parent->second_child = parent->child;
		parent->child = i + 1;
	}
}

/* Lists the draft's own rows, and makes room for its children. */
static bool enter_segment(struct forest *f, const struct forest_row *rows, uint32_t id,
			  const struct draft_segment *draft)
{
	struct segment *segment = &f->segments.items[id];

	*segment = (struct segment){
		.first = draft->first,
		.last = draft->last,
		.first_child = f->segments.count,
		.begin = f->rows.count,
	};
	for (uint32_t row = draft->row; row; row = f->next_row.items[row - 1])
		f->rows.items[f->rows.count++] = rows[row - 1];
	for (uint32_t child = draft->child; child; child = f->drafts.items[child - 1].sibling) {
		const struct draft_segment *next = &f->drafts.items[child - 1];

		__builtin_prefetch(&f->drafts.items[next->child] - 1);
		__builtin_prefetch(&f->drafts.items[next->second_child] - 1);
		__builtin_prefetch(&rows[next->row] - 1);
		__builtin_prefetch(&f->next_row.items[next->row] - 1);
		segment->child_count++;
	}
	f->segments.count += segment->child_count;
	return array_push(&f->path, (struct draft_visit){ .segment = id,
							  .next_draft = draft->child,
							  .next_segment = segment->first_child });
}

static void leave_segment(struct forest *f)
{
	struct segment *segment = &f->segments.items[f->path.items[--f->path.count].segment];

	segment->end = f->rows.count;
	if (!f->path.count)
		return;
	struct segment *parent = &f->segments.items[f->path.items[f->path.count - 1].segment];

	parent->height = MAX(parent->height, segment->last - segment->first + 1 + segment->height);
}

static uint32_t lay_out(struct forest *f, const struct forest_row *rows, size_t count)
{
	if (!array_reserve(&f->segments, f->segments.count + f->drafts.count) ||
	    !array_reserve(&f->rows, f->rows.count + count))
		return PROFILE_NONE;
	uint32_t root = f->segments.count++;
	bool ok = enter_segment(f, rows, root, f->drafts.items);

	while (ok && f->path.count) {
		struct draft_visit *visit = &f->path.items[f->path.count - 1];

		if (!visit->next_draft) {
			leave_segment(f);
			continue;
		}
		const struct draft_segment *child = &f->drafts.items[visit->next_draft - 1];

		visit->next_draft = child->sibling;
		ok = enter_segment(f, rows, visit->next_segment++, child);
	}
	return ok ? root : PROFILE_NONE;
}

static bool sum_rows(struct forest *f, const struct profile *profile, uint32_t root)
{
	if (!array_extend(&f->sums, 1) || !array_reserve(&f->sums, f->rows.count + 1))
		return false;
	for (; f->sums.count <= f->rows.count; f->sums.count++) {
		struct amount *sum = &f->sums.items[f->sums.count];

		*sum = sum[-1];
		amount_add(sum, profile->rows.items[f->rows.items[f->sums.count - 1].row].amount);
	}
	for (struct segment *s = f->segments.items + root;
	     s < f->segments.items + f->segments.count; s++)
		s->amount = forest_amount(f, s->begin, s->end);
	return true;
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
	if (!array_extend(&f->marks, stack_table_size(stacks)) ||
	    !array_extend(&f->next_row, count) || !end_segment_at(f, STACK_ROOT) ||
	    !mark_rows(f, nodes, rows, count))
		return PROFILE_NONE;
	for (size_t i = count; i--;) {
		struct draft_segment *draft = draft_ending_at(f, rows[i].stack);

		f->next_row.items[i] = draft->row;
		draft->row = i + 1;
	}
	link_drafts(f, nodes);
	uint32_t root = lay_out(f, rows, count);

	return root != PROFILE_NONE && sum_rows(f, profile, root) ? root : PROFILE_NONE;
}

bool forest_list_frames(struct forest *f, const struct stack_table *stacks, uint32_t id)
{
	struct segment *segment = &f->segments.items[id];
	size_t count = f->frames.count + segment->last - segment->first + 1;

	if (count >= PROFILE_NONE ||
	    !array_reserve(&f->frames, MAX(count, stack_table_size(stacks))))
		return false;
	segment->position = f->frames.count;
	for (uint32_t stack = segment->first; stack <= segment->last; stack++)
		f->frames.items[f->frames.count++] = stacks->nodes.items[stack].frame;
	return true;
}

void forest_freeze(struct forest *f)
{
	array_free(&f->marks);
	array_free(&f->drafts);
	array_free(&f->next_row);
	array_free(&f->callers);
	array_free(&f->path);
}

void forest_free(struct forest *f)
{
	forest_freeze(f);
	array_free(&f->segments);
	array_free(&f->rows);
	array_free(&f->frames);
	array_free(&f->sums);
}
