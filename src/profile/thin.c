#include "profile/thin.h"

enum { KEPT = 7, OUT_OF = 8 };

/* By an id of `from`: the id in `into` plus one, or 0 until it is needed. */
struct thinning {
	struct profile *into;
	const struct profile *from;
	id_list frames, stacks, labels;
	id_list events; /* all are added, so these are plain ids */
	id_list path;	/* scratch */
};

static void thinning_free(struct thinning *t)
{
	array_free(&t->frames);
	array_free(&t->stacks);
	array_free(&t->labels);
	array_free(&t->events);
	array_free(&t->path);
}

static uint32_t copy_frame(struct thinning *t, uint32_t id)
{
	const struct profile_frame *all = t->from->frames.items;
	struct profile_frame frames[MAX_LOCATION_FRAMES];
	uint32_t first = id;

	if (t->frames.items[id])
		return t->frames.items[id] - 1;
	while (first && all[first - 1].inline_depth)
		first--;
	uint32_t count = all[first].inline_depth + 1;
	uint32_t dso = profile_add_dso(t->into, profile_dso_of(t->from, &all[id]));

	for (uint32_t i = 0; i < count; i++) {
		const struct profile_function *given =
			profile_function_of(t->from, &all[first + i]);
		struct profile_function function = given ? *given : (struct profile_function){ 0 };

		frames[i] = all[first + i];
		frames[i].dso = function.dso = dso;
		if (dso == PROFILE_NONE || (given && (frames[i].function = profile_add_function(
							      t->into, &function)) == PROFILE_NONE))
			return PROFILE_NONE;
	}
	uint32_t copy = profile_add_location(t->into, frames, count);

	for (uint32_t i = 0; copy != PROFILE_NONE && i < count; i++)
		t->frames.items[first + i] = copy + i + 1;
	return t->frames.items[id] - 1;
}

static uint32_t copy_stack(struct thinning *t, uint32_t id)
{
	const struct stack_node *nodes = t->from->stacks.nodes.items;

	for (; !t->stacks.items[id]; id = nodes[id].caller)
		if (!array_push(&t->path, id))
			return STACK_NONE;
	uint32_t copy = t->stacks.items[id] - 1;

	while (t->path.count && copy != STACK_NONE) {
		uint32_t frame = copy_frame(t, nodes[id = t->path.items[--t->path.count]].frame);

		copy = frame == PROFILE_NONE ? STACK_NONE
					     : stack_table_callee(&t->into->stacks, copy, frame);
		t->stacks.items[id] = copy + 1;
	}
	return copy;
}

static uint32_t copy_labels(struct thinning *t, uint32_t id)
{
	const struct label_set *set = label_set_at(&t->from->label_sets, id);

	if (!t->labels.items[id])
		t->labels.items[id] = profile_add_labels(t->into, t->events.items[set->event],
							 set->labels, set->count) +
				      1;
	return t->labels.items[id] - 1;
}

static struct amount scaled(struct amount amount, uint64_t samples)
{
	return (struct amount){ amount.samples ? (double)amount.weight * samples / amount.samples
					       : 0,
				samples };
}

static bool copy_events(struct thinning *t)
{
	array_for (event, &t->from->events) {
		uint32_t id = profile_add_event(t->into, event);

		if (id == PROFILE_NONE || !array_push(&t->events, id))
			return false;
		amount_add(&t->into->events.items[id].hidden,
			   scaled(event->hidden, event->hidden.samples * KEPT / OUT_OF));
	}
	return true;
}

bool profile_add_thinned(struct profile *into, const struct profile *from, uint64_t seed)
{
	SCOPED(thinning_free) struct thinning t = { .into = into, .from = from };

	if (!array_extend(&t.frames, from->frames.count) ||
	    !array_extend(&t.stacks, stack_table_size(&from->stacks)) ||
	    !array_extend(&t.labels, from->label_sets.entries.count) || !copy_events(&t))
		return false;
	t.stacks.items[STACK_ROOT] = STACK_ROOT + 1;
	into->origin.lost += from->origin.lost;
	array_for (given, &from->rows) {
		/* The rounding is random, so that a row of one sample has a fair chance too. */
		uint64_t dither = hash_pair(given - from->rows.items, seed) >> 32;
		uint64_t samples = (given->amount.samples * KEPT + dither % OUT_OF) / OUT_OF;
		struct profile_row row = { .amount = scaled(given->amount, samples) };

		if (samples && ((row.stack = copy_stack(&t, given->stack)) == STACK_NONE ||
				(row.leaf = copy_frame(&t, given->leaf)) == PROFILE_NONE ||
				(row.labels = copy_labels(&t, given->labels)) == PROFILE_NONE ||
				profile_add_row(into, &row) == PROFILE_NONE))
			return false;
	}
	return true;
}
