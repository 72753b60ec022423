/* Merging profiles. Each table refers only to those before it, so they are added in that order. */
#include "profile/fields.h"

/* For each table of `from`, the ids that its entries have in `into`. */
struct merge {
	struct profile *into;
	const struct profile *from;
	id_list dsos, functions, frames, events, labels, rows, schemas;
	uint32_t *stacks;
};

static bool push_id(id_list *ids, uint32_t id)
{
	return id != PROFILE_NONE && array_push(ids, id);
}

static uint32_t new_id(const id_list *ids, uint32_t old)
{
	assert(old < ids->count);
	return ids->items[old];
}

static void merge_free(struct merge *m)
{
	array_free(&m->dsos);
	array_free(&m->functions);
	array_free(&m->frames);
	array_free(&m->events);
	array_free(&m->labels);
	array_free(&m->rows);
	array_free(&m->schemas);
	free(m->stacks);
}

static bool merge_location(struct merge *m, const struct profile_frame *innermost)
{
	struct profile_frame frames[MAX_LOCATION_FRAMES];
	size_t count = innermost->inline_depth + 1;

	for (size_t i = 0; i < count; i++) {
		frames[i] = innermost[i];
		frames[i].dso = new_id(&m->dsos, frames[i].dso);
		if (frames[i].function != PROFILE_NONE)
			frames[i].function = new_id(&m->functions, frames[i].function);
	}
	uint32_t first = profile_add_location(m->into, frames, count);

	for (size_t i = 0; i < count; i++)
		if (first == PROFILE_NONE || !array_push(&m->frames, first + i))
			return false;
	return true;
}

static bool merge_code(struct merge *m)
{
	array_for (dso, &m->from->dsos)
		if (!push_id(&m->dsos, profile_add_dso(m->into, dso)))
			return false;
	array_for (given, &m->from->functions) {
		struct profile_function function = *given;

		function.dso = new_id(&m->dsos, function.dso);
		if (!push_id(&m->functions, profile_add_function(m->into, &function)))
			return false;
	}
	while (m->frames.count < m->from->frames.count)
		if (!merge_location(m, profile_frame(m->from, m->frames.count)))
			return false;
	return (m->stacks = stack_table_merge(&m->into->stacks, &m->from->stacks, m->frames.items));
}

static bool merge_labels(struct merge *m)
{
	array_for (event, &m->from->events) {
		uint32_t id = profile_add_event(m->into, event);

		if (!push_id(&m->events, id))
			return false;
		amount_add(&m->into->events.items[id].hidden, event->hidden);
	}
	array_for (entry, &m->from->label_sets.entries) {
		const struct label_set *set = entry->bytes;

		if (!push_id(&m->labels, profile_add_labels(m->into, new_id(&m->events, set->event),
							    set->labels, set->count)))
			return false;
	}
	return true;
}

static bool merge_rows(struct merge *m)
{
	array_for (given, &m->from->rows) {
		struct profile_row row = *given;

		row.stack = m->stacks[row.stack];
		row.leaf = new_id(&m->frames, row.leaf);
		row.labels = new_id(&m->labels, row.labels);
		if (!push_id(&m->rows, profile_add_row(m->into, &row)))
			return false;
	}
	return true;
}

static bool merge_timeline(struct merge *m)
{
	size_t count, earlier_fields = m->into->fields.count;

	for (uint32_t id = 0; id < m->from->schemas.entries.count; id++) {
		const struct profile_field *schema = profile_schema(m->from, id, &count);

		if (!push_id(&m->schemas, profile_add_schema(m->into, schema, count)))
			return false;
	}
	array_for (fields, &m->from->fields)
		if (profile_add_fields(m->into, new_id(&m->schemas, fields->schema), fields->values,
				       fields->size) == PROFILE_NONE)
			return false;
	array_for (given, &m->from->samples) {
		struct profile_sample sample = *given;

		sample.row = new_id(&m->rows, sample.row);
		sample.fields += sample.fields == PROFILE_NONE ? 0 : earlier_fields;
		if (!array_push(&m->into->samples, sample))
			return false;
	}
	array_for (task, &m->from->tasks)
		if (!profile_add_task(m->into, task))
			return false;
	return true;
}

/* Zero means unknown. */
static uint64_t earlier(uint64_t a, uint64_t b)
{
	return a && b ? MIN(a, b) : a | b;
}

static bool keep_first_string(struct profile *into, const char **own, const char *other)
{
	return *own || !other || (*own = profile_string(into, other));
}

static bool merge_origin(struct profile *into, const struct profile_origin *other)
{
	struct profile_origin *own = &into->origin;

	wall_extent_add(&own->wall, other->wall);
	wall_extent_add(&own->seen, other->seen);
	own->first_time = earlier(own->first_time, other->first_time);
	own->last_time = MAX(own->last_time, other->last_time);
	own->interval = MAX(own->interval, other->interval);
	own->lost += other->lost;
	own->id = own->input ? 0 : other->id;
	return keep_first_string(into, &own->input, other->input) &&
	       keep_first_string(into, &own->command, other->command) &&
	       keep_first_string(into, &own->host, other->host);
}

bool profile_check_unit(const struct profile *profile, const struct profile_event *event,
			struct reel_error *err)
{
	array_for (known, &profile->events) {
		if ((known->origin == EVENT_RECORDED && event->origin == EVENT_RECORDED) ||
		    known->nth != event->nth || strcmp(known->name, event->name) != 0 ||
		    strcmp(profile_event_unit(known), profile_event_unit(event)) == 0)
			continue;
		fail(err, REEL_UNSUPPORTED,
		     "the unit of '%.60s' is '%.60s' in one input and '%.60s' in another",
		     event->name, profile_event_unit(known), profile_event_unit(event));
		return advise(err, "these values cannot be added; read the files separately");
	}
	return true;
}

bool profile_merge(struct profile *into, struct profile *from, struct reel_error *err)
{
	SCOPED(merge_free) struct merge m = { .into = into, .from = from };
	bool ok = true;

	array_for (event, &from->events)
		ok = ok && profile_check_unit(into, event, err);
	ok = ok && ((merge_code(&m) && merge_labels(&m) && merge_rows(&m) && merge_timeline(&m) &&
		     merge_origin(into, &from->origin)) ||
		    fail_no_memory(err));
	profile_free(from);
	return ok;
}
