#include "query/query.h"

#include "base/pipeline.h"

enum { JOB_SEGMENTS = 1 << 13 };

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
	id_list roots; /* in the order of `groups` */
	size_t trees_begun;

	ARRAY(struct forest_row) sorted; /* the profile's rows, by group */
	id_list groups;			 /* by event */
	id_list group_ends;		 /* in `sorted`, by group */
};

static void weighing_free(struct weighing *w)
{
	array_free(&w->sites);
	array_free(&w->path);
	array_free(&w->path_sites);
	array_free(&w->roots);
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
static struct query_row *add_self(struct weighing *w, uint32_t leaf, struct amount amount)
{
	uint32_t site = w->query->sites.self_site_by_leaf.items[leaf];
	struct query_row *row = row_of_site(w, site);

	if (!row)
		return NULL;
	amount_add(&row->self, amount);
	if (!w->sites.items[site].on_path)
		amount_add(&row->total, amount);
	return row;
}

static bool add_occurrences(struct weighing *w, uint32_t id, uint32_t depth)
{
	const struct query *q = w->query;
	const struct segment segment = q->forest.segments.items[id];
	const enum call_order order = q->options.order;
	const uint32_t *frame = &q->forest.frames.items[segment.position];

	if (!array_reserve(&w->path_sites, depth))
		return false;
	for (uint32_t stack = segment.first; stack <= segment.last; stack++) {
		uint32_t site = q->sites.site_by_frame.items[*frame++];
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

static bool visit_segment(struct weighing *w, uint32_t id, uint32_t caller_depth)
{
	struct query *q = w->query;
	const struct segment *segment = &q->forest.segments.items[id];
	uint32_t depth = id == w->root ? 0 : caller_depth + segment_length(segment);

	while (w->path_sites.count > caller_depth)
		w->sites.items[w->path_sites.items[--w->path_sites.count]].on_path--;
	if (q->options.with_children && depth && !add_occurrences(w, id, depth))
		return false;
	for (uint32_t at = segment->begin; at < segment_own_end(&q->forest, segment); at++) {
		struct query_row *row = add_self(w, q->forest.rows.items[at].leaf,
						 forest_amount(&q->forest, at, at + 1));

		if (!row || (q->options.order && !array_push(&row->self_rows, at)))
			return false;
		row->longest_chain = MAX(row->longest_chain, depth);
	}
	return array_push(&w->path, (struct segment_visit){ .segment = id, .depth = depth });
}

/* Goes on, depth first, until the next segment would be `end` or a later one. */
static bool weigh_trees(struct weighing *w, uint32_t end)
{
	for (bool ok = true; ok;) {
		if (!w->path.count) {
			if (w->trees_begun == w->roots.count ||
			    w->roots.items[w->trees_begun] >= end)
				return true;
			w->root = w->roots.items[w->trees_begun];
			w->group = w->groups.items[w->trees_begun++];
			w->first_row = w->query->rows.count;
			ok = visit_segment(w, w->root, 0);
			continue;
		}
		struct segment_visit *visit = &w->path.items[w->path.count - 1];
		const struct segment *segment = &w->query->forest.segments.items[visit->segment];

		if (visit->next_child == segment->child_count)
			w->path.count--;
		else if (segment->first_child + visit->next_child >= end)
			return true;
		else
			ok = visit_segment(w, segment->first_child + visit->next_child++,
					   visit->depth);
	}
	return false;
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
								     : row->stack,
						     .leaf = row->leaf };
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
	/* In locals, or each store would make the compiler load them again. */
	const struct amount amount = given->amount;
	const uint32_t first_row = w->first_row;
	struct site_state *states = w->sites.items;
	struct query_row *rows = q->rows.items;

	states[q->sites.self_site_by_leaf.items[given->leaf]].seen_in = index + 1;
	for (const uint32_t *end = frame + flat_depth(q->options.flat, index); frame < end;
	     frame++) {
		struct site_state *state = &states[sites[*frame]];
		/* A branch would mispredict. */
		uint64_t mask = -(uint64_t)(state->seen_in != index + 1);

		if (unlikely(state->row <= first_row)) {
			if (!row_of_site(w, sites[*frame]))
				return false;
			rows = q->rows.items;
		}
		state->seen_in = index + 1;
		amount_add(&rows[state->row - 1].total,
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
		for (uint32_t at = group_begin(w, *group); at < w->group_ends.items[*group]; at++) {
			struct forest_row row = w->sorted.items[at];

			if (!add_self(w, row.leaf, w->query->profile->rows.items[row.row].amount) ||
			    (with_children && !add_to_callers(w, row.row)))
				return false;
		}
	}
	return true;
}

/* All trees are made first, so that the memory for making them is free again for the rows. */
static bool make_forest(struct weighing *w)
{
	struct query *q = w->query;

	array_for (group, &w->groups) {
		uint32_t begin = group_begin(w, *group),
			 root = forest_add_tree(&q->forest, q->profile, q->stacks,
						w->sorted.items + begin,
						w->group_ends.items[*group] - begin);

		if (root == PROFILE_NONE || !array_push(&w->roots, root))
			return false;
	}
	array_free(&w->sorted);
	return forest_freeze(&q->forest);
}

/* A job is the first of its segments. */
static uint32_t job_end(const struct forest *forest, const struct segment *job)
{
	return MIN(job - forest->segments.items + (size_t)JOB_SEGMENTS, forest->segments.count);
}

static bool list_job_frames(void *context, UNUSED unsigned worker, void *job,
			    UNUSED struct reel_error *err)
{
	struct query *q = ((struct weighing *)context)->query;

	forest_list_frames(&q->forest, q->stacks, (struct segment *)job - q->forest.segments.items,
			   job_end(&q->forest, job));
	return true;
}

static bool weigh_job(void *context, void *job, struct reel_error *err)
{
	struct weighing *w = context;

	return weigh_trees(w, job_end(&w->query->forest, job)) || fail_no_memory(err);
}

/* Listing frames is all cache misses, so workers do it ahead of the weighing, which meets the
 * segments roughly in the order of their ids. */
static bool weigh_forest(struct weighing *w, struct reel_error *err)
{
	struct forest *forest = &w->query->forest;
	const struct pipeline_options stages = {
		.workers =
			MIN(w->query->options.workers, forest->segments.count / JOB_SEGMENTS / 4),
		.context = w,
		.work = list_job_frames,
		.deliver = weigh_job,
	};
	SCOPED(pipeline_cleanup) struct pipeline *pipeline = pipeline_start(&stages, err);

	for (size_t id = 0; pipeline && id < forest->segments.count; id += JOB_SEGMENTS)
		if (!pipeline_submit(pipeline, &forest->segments.items[id], err))
			return false;
	return pipeline && pipeline_drain(pipeline, err);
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
	if (options->flat || !(options->with_children || options->order))
		return weigh_flat(&w) || fail_no_memory(err);
	return make_forest(&w) ? weigh_forest(&w, err) : fail_no_memory(err);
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
