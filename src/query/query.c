#include "query/query.h"

/* A site's state while one group is weighed. */
struct site_state {
	uint32_t row;	  /* its index plus one; rows of earlier groups count as none */
	uint32_t on_path; /* how often it occurs between the root and the present stack */
	uint32_t seen_in; /* with flat stacks: the last row that passed through it, plus one */
};

struct segment_visit {
	uint32_t segment, next_child;
	uint32_t depth; /* of its last stack */
};

struct weighing {
	struct query *query;
	ARRAY(struct site_state) sites;
	ARRAY(struct segment_visit) path;
	id_list path_sites; /* one for each frame of the present stack */
	uint32_t group, root, first_row;

	ARRAY(struct forest_row) sorted; /* the profile's rows, by group */
	id_list groups;			 /* by event */
	id_list group_ends;		 /* in `sorted`, by group */
};

static void weighing_free(struct weighing *w)
{
	array_free(&w->sites);
	array_free(&w->path);
	array_free(&w->path_sites);
	array_free(&w->sorted);
	array_free(&w->groups);
	array_free(&w->group_ends);
}

static inline struct query_row *row_of_site(struct weighing *w, uint32_t site)
{
	struct site_state *state = &w->sites.items[site];

	if (unlikely(state->row <= w->first_row)) {
		struct query_row row = { .group = w->group, .site = site, .root = w->root };

		if (!array_push(&w->query->rows, row))
			return NULL;
		state->row = w->query->rows.count;
	}
	return &w->query->rows.items[state->row - 1];
}

/* A recursive function counts once: through its outermost occurrence if it is on the stack. */
static struct query_row *add_self(struct weighing *w, uint32_t index)
{
	const struct profile_row *given = &w->query->profile->rows.items[index];
	uint32_t site = w->query->sites.self_site_by_leaf.items[given->leaf];
	struct query_row *row = row_of_site(w, site);

	if (!row)
		return NULL;
	amount_add(&row->self, given->amount);
	if (!w->sites.items[site].on_path)
		amount_add(&row->total, given->amount);
	return row;
}

static bool add_occurrences(struct weighing *w, uint32_t id, uint32_t depth)
{
	const struct query *q = w->query;
	const struct segment segment = q->forest.segments.items[id];
	const enum call_order order = q->options.order;

	if (!array_reserve(&w->path_sites, depth))
		return false;
	for (uint32_t stack = segment.first; stack <= segment.last; stack++) {
		uint32_t site = q->sites.site_by_frame.items[q->stacks->nodes.items[stack].frame];
		bool is_outermost = !w->sites.items[site].on_path++;

		w->path_sites.items[w->path_sites.count++] = site;
		if (!is_outermost && order != CALLEES_FIRST)
			continue;
		struct query_row *row = row_of_site(w, site);
		uint32_t chain = order == CALLEES_FIRST ? w->path_sites.count
							: segment.last - stack + 1 + segment.height;

		if (!row ||
		    (order && !array_push(&row->occurrences, (struct occurrence){ stack, id })))
			return false;
		if (is_outermost)
			amount_add(&row->total, segment.amount);
		row->longest_chain = MAX(row->longest_chain, chain);
	}
	return true;
}

/* Segments are visited roughly in the order of their ids, but their stacks and rows lie anywhere.
 */
static ALWAYS_INLINE void prefetch_for_later_visits(const struct query *q, uint32_t id)
{
	const struct forest *f = &q->forest;
	const struct segment *later =
		&f->segments.items[MIN(id + FOREST_PREFETCH, f->segments.count - 1)];

	__builtin_prefetch(&q->stacks->nodes.items[later->first]);
	__builtin_prefetch(&q->stacks->nodes.items[(later->first + later->last) / 2]);
	__builtin_prefetch(&q->stacks->nodes.items[later->last]);
	for (uint32_t at = later->begin; at < MIN(later->end, later->begin + 3); at++) {
		const struct profile_row *row = &q->profile->rows.items[f->rows.items[at].row];

		__builtin_prefetch(&row->leaf);
		__builtin_prefetch(&row->amount.samples);
	}
}

static bool visit_segment(struct weighing *w, uint32_t id, uint32_t caller_depth)
{
	struct query *q = w->query;
	const struct segment *segment = &q->forest.segments.items[id];
	uint32_t depth = id == w->root ? 0 : caller_depth + segment->last - segment->first + 1;

	prefetch_for_later_visits(q, id);
	while (w->path_sites.count > caller_depth)
		w->sites.items[w->path_sites.items[--w->path_sites.count]].on_path--;
	if (q->options.order == CALLERS_FIRST && !forest_list_frames(&q->forest, q->stacks, id))
		return false;
	if (q->options.with_children && depth && !add_occurrences(w, id, depth))
		return false;
	for (uint32_t at = segment->begin; at < segment_own_end(&q->forest, segment); at++) {
		struct query_row *row = add_self(w, q->forest.rows.items[at].row);

		if (!row || (q->options.order && !array_push(&row->self_rows, at)))
			return false;
		row->longest_chain = MAX(row->longest_chain, depth);
	}
	return array_push(&w->path, (struct segment_visit){ .segment = id, .depth = depth });
}

static bool weigh_tree(struct weighing *w)
{
	bool ok = visit_segment(w, w->root, 0);

	while (ok && w->path.count) {
		struct segment_visit *visit = &w->path.items[w->path.count - 1];
		const struct segment *segment = &w->query->forest.segments.items[visit->segment];

		if (visit->next_child < segment->child_count)
			ok = visit_segment(w, segment->first_child + visit->next_child++,
					   visit->depth);
		else
			w->path.count--;
	}
	return ok;
}

static bool is_shown(const struct query *q, const struct profile_row *row)
{
	return !q->options.hide_unresolved || frame_has_symbol(q->profile, row->leaf);
}

/* Returns the new id of each of the profile's stacks. */
static uint32_t *drop_unresolved_frames(struct query *q)
{
	const struct profile *profile = q->profile;
	SCOPED_FREE uint32_t *frames = calloc(profile->frames.count + 1, sizeof *frames);

	for (uint32_t id = 0; frames && id < profile->frames.count; id++)
		frames[id] = frame_has_symbol(profile, id) ? id : STACK_NONE;
	q->stacks = &q->resolved_stacks;
	return frames ? stack_table_merge(&q->resolved_stacks, &profile->stacks, frames) : NULL;
}

static size_t source_count(const struct query *q)
{
	return q->options.subset ? q->options.subset->count : q->profile->rows.count;
}

static const struct profile_row *source_row(const struct query *q, size_t index)
{
	return &q->profile->rows.items[q->options.subset ? q->options.subset->items[index] : index];
}

/* A counting sort. */
static bool sort_rows_by_group(struct weighing *w)
{
	struct query *q = w->query;
	bool drops_frames = q->options.hide_unresolved && !q->options.flat;
	SCOPED_FREE uint32_t *stacks = drops_frames ? drop_unresolved_frames(q) : NULL;
	uint32_t count = 0;

	if ((drops_frames && !stacks) || !array_extend(&w->group_ends, group_count(&q->groups)))
		return false;
	for (size_t i = 0; i < source_count(q); i++)
		w->group_ends.items[group_of(&q->groups, source_row(q, i))] +=
			is_shown(q, source_row(q, i));
	array_for (end, &w->group_ends) {
		uint32_t size = *end;

		*end = count;
		count += size;
	}
	if (!array_extend(&w->sorted, count))
		return false;
	for (size_t i = 0; i < source_count(q); i++) {
		const struct profile_row *row = source_row(q, i);

		if (is_shown(q, row))
			w->sorted.items[w->group_ends.items[group_of(&q->groups, row)]++] =
				(struct forest_row){ .row = row - q->profile->rows.items,
						     .stack = stacks ? stacks[row->stack]
								     : row->stack };
	}
	return true;
}

static int compare_groups(const void *first, const void *second, void *groups)
{
	uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;

	return COMPARE(group_labels(groups, a)->event, group_labels(groups, b)->event)
		       ?: COMPARE(a, b);
}

static bool sort_groups_by_event(struct weighing *w)
{
	for (uint32_t group = 0; group < w->group_ends.count; group++)
		if (!array_push(&w->groups, group))
			return false;
	if (w->groups.count && w->query->profile->events.count > 1)
		qsort_r(w->groups.items, w->groups.count, sizeof *w->groups.items, compare_groups,
			&w->query->groups);
	return true;
}

static uint32_t group_begin(const struct weighing *w, uint32_t group)
{
	return group ? w->group_ends.items[group - 1] : 0;
}

/* Adds the row to the totals of its callers. Its own site has had it from add_self. */
static bool add_to_callers(struct weighing *w, uint32_t index)
{
	const struct query *q = w->query;
	const struct profile_row *given = &q->profile->rows.items[index];
	const uint32_t *frame = flat_frames(q->options.flat, index),
		       *sites = q->sites.site_by_frame.items;
	const struct amount amount = given->amount;

	w->sites.items[q->sites.self_site_by_leaf.items[given->leaf]].seen_in = index + 1;
	for (const uint32_t *end = frame + flat_depth(q->options.flat, index); frame < end;
	     frame++) {
		struct site_state *state = &w->sites.items[sites[*frame]];
		struct query_row *row = row_of_site(w, sites[*frame]);
		uint64_t mask =
			-(uint64_t)(state->seen_in != index + 1); /* a branch would mispredict */

		if (!row)
			return false;
		state->seen_in = index + 1;
		amount_add(&row->total,
			   (struct amount){ amount.weight & mask, amount.samples & mask });
	}
	return true;
}

static bool weigh_flat(struct weighing *w)
{
	bool with_children = w->query->options.with_children;

	array_for (group, &w->groups) {
		w->group = *group;
		w->first_row = w->query->rows.count;
		for (uint32_t at = group_begin(w, *group); at < w->group_ends.items[*group]; at++)
			if (!add_self(w, w->sorted.items[at].row) ||
			    (with_children && !add_to_callers(w, w->sorted.items[at].row)))
				return false;
	}
	return true;
}

/* All trees are made first, so that the memory for making them is free again for the rows. */
static bool weigh_stacks(struct weighing *w)
{
	struct query *q = w->query;
	SCOPED_FREE uint32_t *roots = calloc(w->groups.count + 1, sizeof *roots);

	for (uint32_t group = 0; roots && group < w->groups.count; group++) {
		uint32_t begin = group_begin(w, group);

		roots[group] =
			forest_add_tree(&q->forest, q->profile, q->stacks, w->sorted.items + begin,
					w->group_ends.items[group] - begin);
		if (roots[group] == PROFILE_NONE)
			return false;
	}
	forest_freeze(&q->forest);
	array_free(&w->sorted);
	array_for (group, &w->groups) {
		w->group = *group;
		w->root = roots ? roots[*group] : PROFILE_NONE;
		w->first_row = q->rows.count;
		if (!roots || !weigh_tree(w))
			return false;
	}
	return true;
}

bool query_run(struct query *q, const struct profile *profile, const struct query_options *options,
	       struct reel_error *err)
{
	SCOPED(weighing_free) struct weighing w = { .query = q };

	*q = (struct query){ .profile = profile, .options = *options, .stacks = &profile->stacks };
	if (!label_groups_build(&q->groups, profile, options->label_keys) ||
	    !sites_build(&q->sites, profile, &options->sites, options->order || options->flat) ||
	    !array_extend(&w.sites, q->sites.sites.entries.count) || !sort_rows_by_group(&w) ||
	    !sort_groups_by_event(&w))
		return fail_no_memory(err);
	if (!w.sorted.count)
		return true;
	return (!options->flat && (options->with_children || options->order) ? weigh_stacks(&w)
									     : weigh_flat(&w)) ||
	       fail_no_memory(err);
}

void query_free(struct query *q)
{
	array_for (row, &q->rows) {
		array_free(&row->self_rows);
		array_free(&row->occurrences);
	}
	array_free(&q->rows);
	label_groups_free(&q->groups);
	sites_free(&q->sites);
	stack_table_free(&q->resolved_stacks);
	forest_free(&q->forest);
}
