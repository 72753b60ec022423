/* Stacks are numbered in preorder, and rows are sorted by stack. So the rows below any frame are
 * consecutive, and the page gets its total from two running sums.
 *
 * A stack is its site, flagged if the number of stacks that end before it follows. A row is how far
 * its stack is from the last row's, its series, and its self height, flagged if a function follows.
 */
#include "export/html/tables.h"

#include "query/sums.h"

enum { PREFETCH_DISTANCE = 24 };

struct table_builder {
	struct page_tables *tables;
	struct stack_table stacks; /* of sites */
	struct intern traits;
	struct sums rows; /* by stack and traits */
	uint32_t series_count;
};

static void table_builder_free(struct table_builder *b)
{
	stack_table_free(&b->stacks);
	intern_free(&b->traits);
	sums_free(&b->rows);
}

/* Every key but the time, which the slices have. */
static bool group_series(struct label_groups *series, const struct profile *profile)
{
	SCOPED(map_free) struct map seen = { 0 };

	for (uint32_t id = 0; id < profile->label_sets.entries.count; id++) {
		const struct label_set *set = label_set_at(&profile->label_sets, id);

		for (uint32_t i = 0; i < set->count; i++)
			if (!map_insert(&seen, (uintptr_t)set->labels[i].key))
				return false;
	}
	SCOPED_FREE const char **keys = calloc(seen.count + 1, sizeof *keys);
	size_t count = 0;

	map_for (entry, &seen)
		if (keys && (!profile->origin.interval ||
			     strcmp((const char *)(uintptr_t)entry->key, LABEL_TOD) != 0))
			keys[count++] = (const char *)(uintptr_t)entry->key;
	return keys && label_groups_build(series, profile, keys);
}

static uint32_t site_of_frame(struct page_tables *t, const struct profile *profile, uint32_t id)
{
	const struct profile_frame *frame = profile_frame(profile, id);
	struct page_site site = { .function = function_of(&t->functions, id) };

	if (!t->has_lines || site.function == INTERN_NONE)
		return site.function;
	if (frame->file && frame->line) {
		site.line = frame->line;
		site.file = intern_add(&t->files, frame->file, strlen(frame->file)) + 1;
		if (!site.file || (site.file > t->dso_by_file.count &&
				   !array_push(&t->dso_by_file, profile_dso_of(profile, frame))))
			return INTERN_NONE;
	}
	return intern_add(&t->sites, &site, sizeof site);
}

static uint32_t *add_site_stacks(struct table_builder *b, const struct profile *profile)
{
	SCOPED_FREE uint32_t *sites = malloc((profile->frames.count + 1) * sizeof *sites);

	if (!sites)
		return NULL;
	memset(sites, 0xff, profile->frames.count * sizeof *sites);
	for (size_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
		uint32_t frame = profile->stacks.nodes.items[stack].frame;

		if (sites[frame] == INTERN_NONE &&
		    (sites[frame] = site_of_frame(b->tables, profile, frame)) == INTERN_NONE)
			return NULL;
	}
	return stack_table_merge(&b->stacks, &profile->stacks, sites);
}

/* A wait's self frame may be any caller. Another's is missing only if its callchain was taken late.
 */
static bool find_self(struct page_tables *t, const struct profile *profile,
		      const struct profile_row *row, struct row_traits *traits)
{
	const struct stack_node *nodes = profile->stacks.nodes.items;
	uint32_t self = profile_self_frame(profile, row);
	uint32_t inlined =
		row->stack ? profile_frame(profile, nodes[row->stack].frame)->inline_depth : 0;
	uint32_t limit = label_set_is_wait(profile_labels_of(profile, row)) ? UINT32_MAX : inlined;

	for (uint32_t stack = row->stack, height = 0; stack != STACK_ROOT && height <= limit;
	     stack = nodes[stack].caller, height++) {
		traits->self_height = MIN(height, inlined);
		if (nodes[stack].frame == self) {
			traits->self_height = height;
			return true;
		}
	}
	return (traits->self_function = function_of(&t->functions, self) + 1);
}

static bool add_side(struct table_builder *b, size_t side)
{
	struct page_tables *t = b->tables;
	const struct profile *profile = &t->profiles[side];

	if (!function_index_bind(&t->functions, profile) ||
	    !group_series(&t->series[side], profile) ||
	    !array_extend(&t->row_by_row[side], profile->rows.count))
		return false;
	SCOPED_FREE uint32_t *stacks = add_site_stacks(b, profile);

	for (size_t i = 0; stacks && i < profile->rows.count; i++) {
		const struct profile_row *row = &profile->rows.items[i];
		struct row_traits traits = { b->series_count + group_of(&t->series[side], row) };

		if (i + PREFETCH_DISTANCE < profile->rows.count) {
			__builtin_prefetch(
				&profile->stacks.nodes.items[row[PREFETCH_DISTANCE].stack]);
			__builtin_prefetch(&stacks[row[PREFETCH_DISTANCE].stack]);
			sums_prefetch(&b->rows, stacks[row[PREFETCH_DISTANCE * 2 / 3].stack]);
			sums_prefetch_first(&b->rows, stacks[row[PREFETCH_DISTANCE / 3].stack]);
		}
		uint32_t id = find_self(t, profile, row, &traits)
				      ? intern_add(&b->traits, &traits, sizeof traits)
				      : INTERN_NONE;

		if (id == INTERN_NONE ||
		    (t->row_by_row[side].items[i] = sums_find(&b->rows, stacks[row->stack], id)) ==
			    PROFILE_NONE)
			return false;
	}
	b->series_count += group_count(&t->series[side]);
	return stacks;
}

/* Returns each stack's place in preorder. */
static uint32_t *put_stacks_in_preorder(struct buffer *out, const struct stack_table *stacks)
{
	const struct stack_node *nodes = stacks->nodes.items;
	size_t count = stack_table_size(stacks);
	SCOPED_FREE uint32_t *place = calloc(count, sizeof *place);
	/* First the number of stacks below each, and then the place for its next callee. */
	SCOPED_FREE uint32_t *next = calloc(count, sizeof *next);
	SCOPED_FREE struct stack_node *placed = calloc(count, sizeof *placed);

	if (!place || !next || !placed)
		return NULL;
	for (size_t stack = count - 1; stack > 0; stack--)
		next[nodes[stack].caller] += next[stack] + 1;
	next[STACK_ROOT] = 1;
	for (size_t stack = 1; stack < count; stack++) {
		uint32_t caller = nodes[stack].caller;

		place[stack] = next[caller];
		next[caller] += next[stack] + 1;
		next[stack] = place[stack] + 1;
		placed[place[stack]] = (struct stack_node){ place[caller], nodes[stack].frame };
	}
	for (uint32_t stack = 1; stack < count; stack++) {
		uint32_t ended = 0;

		for (uint32_t open = stack - 1; open != placed[stack].caller;
		     open = placed[open].caller)
			ended++;
		put_flagged(out, placed[stack].frame, ended);
		if (ended)
			put_uleb(out, ended);
	}
	return MOVE(place);
}

/* Sorts by counting. Returns each row's place. */
static uint32_t *put_rows_by_stack(const struct table_builder *b, const uint32_t *stack_place)
{
	struct page_tables *t = b->tables;
	const struct sum *rows = b->rows.all.items;
	SCOPED_FREE uint32_t *first = calloc(t->stack_count + 1, sizeof *first);
	SCOPED_FREE uint32_t *place = calloc(t->row_count + 1, sizeof *place);
	SCOPED_FREE uint32_t *order = calloc(t->row_count + 1, sizeof *order);

	if (!first || !place || !order)
		return NULL;
	for (size_t row = 0; row < t->row_count; row++)
		first[stack_place[rows[row].item] + 1]++;
	for (size_t stack = 1; stack < t->stack_count; stack++)
		first[stack] += first[stack - 1];
	for (size_t row = 0; row < t->row_count; row++)
		order[place[row] = first[stack_place[rows[row].item]]++] = row;
	for (size_t i = 0, last = 0; i < t->row_count; i++) {
		const struct sum *row = &rows[order[i]];
		const struct row_traits *traits = intern_bytes(&b->traits, row->group);

		put_uleb(&t->rows, stack_place[row->item] - last);
		last = stack_place[row->item];
		put_uleb(&t->rows, traits->series);
		put_flagged(&t->rows, traits->self_height, traits->self_function);
		if (traits->self_function)
			put_uleb(&t->rows, traits->self_function - 1);
	}
	return MOVE(place);
}

bool page_tables_build(struct page_tables *t)
{
	SCOPED(table_builder_free) struct table_builder b = { .tables = t };

	for (size_t side = 0; side < t->side_count; side++)
		if (!add_side(&b, side))
			return false;
	t->stack_count = stack_table_size(&b.stacks);
	t->row_count = b.rows.all.count;
	SCOPED_FREE uint32_t *stack_place = put_stacks_in_preorder(&t->stacks, &b.stacks);
	SCOPED_FREE uint32_t *row_place = stack_place ? put_rows_by_stack(&b, stack_place) : NULL;

	for (size_t side = 0; row_place && side < t->side_count; side++)
		array_for (row, &t->row_by_row[side])
			*row = row_place[*row];
	return row_place;
}

void page_tables_free(struct page_tables *t)
{
	function_index_free(&t->functions);
	intern_free(&t->sites);
	intern_free(&t->files);
	array_free(&t->dso_by_file);
	for (size_t side = 0; side < SIDE_COUNT; side++) {
		label_groups_free(&t->series[side]);
		array_free(&t->row_by_row[side]);
	}
	buffer_free(&t->stacks);
	buffer_free(&t->rows);
}
