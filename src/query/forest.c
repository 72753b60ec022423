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
	uint32_t child, sibling, row;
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

static bool mark_callers(struct forest *f, const struct stack_node *nodes, uint32_t stack)
{
	for (;; stack = nodes[stack].caller) {
		bool joins_tree = is_in_tree(f, stack);

		if (!end_segment_at(f, stack))
			return false;
		if (joins_tree)
			return true;
		while (nodes[stack].caller == stack - 1 && !is_in_tree(f, stack - 1))
			f->marks.items[--stack] = f->first_mark;
	}
}

/* Any later row may split a segment, so its start is known only now. A stack inside a segment has
 * one callee in the tree, which is the next id. */
static void link_drafts(struct forest *f, const struct stack_node *nodes)
{
	for (size_t i = f->drafts.count; --i;) {
		struct draft_segment *draft = &f->drafts.items[i];
		uint32_t first = draft->last;

		while (f->marks.items[nodes[first].caller] == f->first_mark)
			first--;
		struct draft_segment *parent = draft_ending_at(f, nodes[first].caller);

		draft->first = first;
		draft->sibling = parent->child;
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
	for (uint32_t child = draft->child; child; child = f->drafts.items[child - 1].sibling)
		segment->child_count++;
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

static bool sum_rows(struct forest *f, const struct profile *profile)
{
	if (!array_extend(&f->sums, 1) || !array_reserve(&f->sums, f->rows.count + 1))
		return false;
	for (; f->sums.count <= f->rows.count; f->sums.count++) {
		struct amount *sum = &f->sums.items[f->sums.count];

		*sum = sum[-1];
		amount_add(sum, profile->rows.items[f->rows.items[f->sums.count - 1].row].amount);
	}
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
	    !array_extend(&f->next_row, count) || !end_segment_at(f, STACK_ROOT))
		return PROFILE_NONE;
	for (size_t i = 0; i < count; i++)
		if (!mark_callers(f, nodes, rows[i].stack))
			return PROFILE_NONE;
	for (size_t i = count; i--;) {
		struct draft_segment *draft = draft_ending_at(f, rows[i].stack);

		f->next_row.items[i] = draft->row;
		draft->row = i + 1;
	}
	link_drafts(f, nodes);
	uint32_t root = lay_out(f, rows, count);

	return root != PROFILE_NONE && sum_rows(f, profile) ? root : PROFILE_NONE;
}

void forest_freeze(struct forest *f)
{
	array_free(&f->marks);
	array_free(&f->drafts);
	array_free(&f->next_row);
	array_free(&f->path);
}

void forest_free(struct forest *f)
{
	forest_freeze(f);
	array_free(&f->segments);
	array_free(&f->rows);
	array_free(&f->sums);
}
