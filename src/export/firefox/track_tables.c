#include "export/firefox/track_tables.h"

enum { PREFETCH_DISTANCE = 16, MAX_SWEPT_PER_SAMPLE = 16 };

static bool table_init(struct track_table *table, id_list *row_by_id, size_t id_count)
{
	table->row_by_id = row_by_id;
	return array_extend(row_by_id, id_count);
}

static bool table_has(const struct track_table *table, uint32_t id)
{
	return table->row_by_id->items[id];
}

static ALWAYS_INLINE bool table_add(struct track_table *table, uint32_t id)
{
	if (likely(table_has(table, id)))
		return true;
	if (!array_push(&table->rows, id))
		return false;
	table->row_by_id->items[id] = table->rows.count;
	return true;
}

static void table_free(struct track_table *table)
{
	array_for (id, &table->rows)
		table->row_by_id->items[*id] = 0;
	array_free(&table->rows);
}

bool track_tables_init(struct track_tables *t, struct track_scratch *scratch)
{
	const struct profile *profile = t->profile;

	return table_init(&t->stacks, &scratch->stacks, stack_table_size(&profile->stacks)) &&
	       table_init(&t->frames, &scratch->frames, profile->frames.count) &&
	       table_init(&t->functions, &scratch->functions, t->context->functions.all.count) &&
	       table_init(&t->resources, &scratch->resources, profile->dsos.count) &&
	       table_init(&t->events, &scratch->events, profile->events.count);
}

void track_tables_free(struct track_tables *t)
{
	table_free(&t->stacks);
	table_free(&t->frames);
	table_free(&t->functions);
	table_free(&t->resources);
	table_free(&t->events);
	array_free(&t->categories);
	array_free(&t->resource_by_function);
	array_free(&t->callers);
}

/* A row comes after that of its caller. */
static bool add_stack_rows(struct track_tables *t, uint32_t stack)
{
	for (; stack != STACK_ROOT && !table_has(&t->stacks, stack);
	     stack = node_of(t, stack).caller)
		if (!array_push(&t->callers, stack))
			return false;
	while (t->callers.count)
		if (!table_add(&t->stacks, t->callers.items[--t->callers.count]))
			return false;
	return true;
}

/* A caller's id is below its callees', so two sweeps of the profile's stacks find the track's and
 * number them. That reads memory in order, and pays where the track has a fair share of them. */
static bool add_stack_rows_by_sweep(struct track_tables *t, const id_list *stacks)
{
	uint32_t *rows = t->stacks.row_by_id->items;
	size_t end = stack_table_size(&t->profile->stacks), count = 0;

	array_for (stack, stacks)
		rows[*stack] = 1;
	for (size_t stack = end; --stack != STACK_ROOT; count += rows[stack])
		rows[node_of(t, stack).caller] |= rows[stack];
	rows[STACK_ROOT] = 0;
	if (!array_expect(&t->stacks.rows, count + 1)) {
		memset(rows, 0, end * sizeof *rows);
		return false;
	}
	uint32_t *listed = t->stacks.rows.items;

	/* With no branch to mispredict: a stack that is not marked is overwritten by the next. */
	for (uint32_t stack = STACK_ROOT + 1, row = 0; stack < end; stack++) {
		listed[row] = stack;
		row += rows[stack];
		rows[stack] *= row;
	}
	t->stacks.rows.count = count;
	return true;
}

static ALWAYS_INLINE void prefetch_stacks(const struct track_tables *t, const uint32_t *stacks)
{
	__builtin_prefetch(&t->stacks.row_by_id->items[stacks[2 * PREFETCH_DISTANCE]]);
	if (!table_has(&t->stacks, stacks[PREFETCH_DISTANCE]))
		__builtin_prefetch(&t->profile->stacks.nodes.items[stacks[PREFETCH_DISTANCE]]);
}

bool number_stacks(struct track_tables *t, struct track *track)
{
	id_list *stacks = &track->sample_stacks;

	if (stacks->count * MAX_SWEPT_PER_SAMPLE > stack_table_size(&t->profile->stacks) &&
	    !add_stack_rows_by_sweep(t, stacks))
		return false;
	array_for (stack, stacks) {
		if (stacks->items + stacks->count - stack > 2 * PREFETCH_DISTANCE)
			prefetch_stacks(t, stack);
		if (!table_has(&t->stacks, *stack) && !add_stack_rows(t, *stack))
			return false;
		*stack = table_row(&t->stacks, *stack);
	}
	array_for (id, &track->markers)
		if (marker_has_stack(t, *id) && !add_stack_rows(t, row_of_sample(t, *id).stack))
			return false;
	return true;
}

static enum category category_of(const struct track_tables *t, uint32_t frame)
{
	switch (profile_dso_of(t->profile, profile_frame(t->profile, frame))->kind) {
	case CODE_USER:
	case CODE_GUEST_USER:
		return CATEGORY_USER;
	case CODE_JIT:
		return CATEGORY_JIT;
	case CODE_PYTHON:
		return CATEGORY_PYTHON;
	case CODE_PSEUDO:
		return CATEGORY_OTHER;
	default:
		return CATEGORY_KERNEL;
	}
}

bool number_frames(struct track_tables *t)
{
	const id_list *frames = &t->frames.rows;

	array_for (stack, &t->stacks.rows)
		if (!table_add(&t->frames, node_of(t, *stack).frame))
			return false;
	if (!array_extend(&t->categories, frames->count))
		return false;
	for (size_t row = 0; row < frames->count; row++)
		t->categories.items[row] = category_of(t, frames->items[row]);
	return true;
}

bool number_functions(struct track_tables *t)
{
	array_for (frame, &t->frames.rows) {
		if (table_has(&t->functions, function_of_frame(t, *frame)))
			continue;
		uint32_t dso = profile_frame(t->profile, *frame)->dso;

		if (!table_add(&t->functions, function_of_frame(t, *frame)) ||
		    (has_library(t, dso) && !table_add(&t->resources, dso)) ||
		    !array_push(&t->resource_by_function, table_row(&t->resources, dso) + 1))
			return false;
	}
	return true;
}

bool number_events(struct track_tables *t, const struct track *track)
{
	array_for (id, &track->markers)
		if (!table_add(&t->events, event_of_sample(t, *id)))
			return false;
	return true;
}
