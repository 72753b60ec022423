#include "query/narrow.h"

struct narrowing {
	struct profile *profile;
	const struct narrow_options *options;
	struct stack_table stacks; /* the original ones, if they are being replaced */
	ARRAY(struct profile_row) rows;
	id_list real_by_frame; /* the location that --no-inline makes of a frame's, plus one */
	id_list frames;
	ARRAY(bool) is_dropped; /* by label set */
};

static void narrowing_free(struct narrowing *n)
{
	stack_table_free(&n->stacks);
	array_free(&n->rows);
	array_free(&n->real_by_frame);
	array_free(&n->frames);
	array_free(&n->is_dropped);
}

static bool takes_leaf(const struct profile *profile, const struct filter *filter, uint32_t leaf)
{
	const struct profile_frame *frame = profile_frame(profile, leaf);
	const struct profile_dso *dso = profile_dso_of(profile, frame);

	if (!filter_takes_dso(filter, dso->name, dso->path))
		return false;
	for (const struct profile_frame *real = frame + frame->inline_depth; frame <= real;
	     frame++) {
		const struct profile_function *function = profile_function_of(profile, frame);

		if (filter_takes_symbol(filter, function ? function->name : NULL))
			return true;
	}
	return false;
}

/* As in a recording, the real function gets the innermost source line. */
static uint32_t without_inlines(struct narrowing *n, uint32_t innermost)
{
	const struct profile_frame *frame = profile_frame(n->profile, innermost);

	if (!n->options->no_inline || !frame->inline_depth)
		return innermost;
	uint32_t *known = &n->real_by_frame.items[innermost];
	struct profile_frame real = frame[frame->inline_depth];

	real.file = frame->file;
	real.line = frame->line;
	*known = *known ?: profile_add_location(n->profile, &real, 1) + 1;
	return *known - 1;
}

static uint32_t shorten_stack(struct narrowing *n, uint32_t stack)
{
	const struct stack_node *nodes = n->stacks.nodes.items;
	size_t limit = n->options->max_stack ?: SIZE_MAX;

	for (n->frames.count = 0; stack != STACK_ROOT && n->frames.count < limit;) {
		uint32_t given = nodes[stack].frame, kept = without_inlines(n, given);
		unsigned levels =
			kept == given ? 1 : profile_frame(n->profile, given)->inline_depth + 1;

		if (kept == PROFILE_NONE || !array_push(&n->frames, kept))
			return STACK_NONE;
		while (levels--)
			stack = nodes[stack].caller;
	}
	return stack_table_add(&n->profile->stacks, n->frames.items, n->frames.count);
}

static bool narrow_row(struct narrowing *n, struct profile_row row)
{
	const struct filter *filter = n->options->filter;
	const struct label_set *set = profile_labels_of(n->profile, &row);
	struct profile_event *event = &n->profile->events.items[set->event];

	assert(row.labels < n->is_dropped.count);
	if (n->is_dropped.items[row.labels])
		return true;
	if ((row.leaf = without_inlines(n, row.leaf)) == PROFILE_NONE)
		return false;
	if (!filter_takes_thread(filter, label_id(set, LABEL_PID), label_id(set, LABEL_TID),
				 label_comm(set)) ||
	    !takes_leaf(n->profile, filter, row.leaf)) {
		amount_add(&event->hidden, row.amount);
		return true;
	}
	if (n->stacks.nodes.count && (row.stack = shorten_stack(n, row.stack)) == STACK_NONE)
		return false;
	return profile_add_row(n->profile, &row) != PROFILE_NONE;
}

static bool find_dropped_sets(struct narrowing *n)
{
	const struct filter *filter = n->options->filter;

	array_for (entry, &n->profile->label_sets.entries) {
		const struct label_set *set = entry->bytes;
		bool is_taken = n->profile->events.items[set->event].is_selected &&
				filter_takes_cpu(filter, label_id(set, LABEL_CPU)) &&
				conditions_hold(&filter->conditions, set->labels, set->count);

		if (!array_push(&n->is_dropped, !is_taken))
			return false;
	}
	return true;
}

bool profile_narrow(struct profile *profile, const struct narrow_options *options)
{
	const struct filter *filter = options->filter;
	bool shortens = options->max_stack || options->no_inline;
	bool drops = filter->tests_threads || filter->tests_leaves || filter->options->cpus.count ||
		     filter->conditions.list.count;
	SCOPED(narrowing_free) struct narrowing n = { .profile = profile, .options = options };

	assert(!profile->samples.count);
	array_for (event, &profile->events)
		drops |= !event->is_selected;
	if (!drops && !shortens)
		return true;
	if (!array_extend(&n.real_by_frame, profile->frames.count) || !find_dropped_sets(&n))
		return false;
	if (shortens) {
		n.stacks = profile->stacks;
		profile->stacks = (struct stack_table){ 0 };
	}
	n.rows.count = profile->rows.count;
	n.rows.items = profile_take_rows(profile);
	array_for (row, &n.rows)
		if (!narrow_row(&n, *row))
			return false;
	return true;
}
