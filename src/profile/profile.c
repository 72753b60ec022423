#include "profile/profile.h"

// NOLINTNEXTLINE(misc-redundant-expression): three names for one value
_Static_assert(PROFILE_NONE == INTERN_NONE && PROFILE_NONE == STACK_NONE, "failures pass through");

/* Replaces a string that may be NULL by the profile's copy. */
static bool own_string(struct profile *profile, const char **string)
{
	return !*string || (*string = profile_string(profile, *string));
}

uint32_t profile_add_dso(struct profile *profile, const struct profile_dso *given)
{
	struct profile_dso dso = *given;
	SCOPED_BUFFER key = { 0 };

	put_dso_identity(&key, &dso);
	uint32_t id =
		key.failed ? PROFILE_NONE : intern_add(&profile->dso_keys, key.data, key.size);

	if (id == profile->dsos.count &&
	    !(own_string(profile, &dso.path) && own_string(profile, &dso.name) &&
	      array_push(&profile->dsos, dso)))
		return PROFILE_NONE;
	return id;
}

uint32_t profile_add_function(struct profile *profile, const struct profile_function *given)
{
	struct profile_function function = *given;

	assert(function.dso < profile->dsos.count);
	if (!own_string(profile, &function.name))
		return PROFILE_NONE;
	uint32_t id = intern_add(&profile->function_keys, &function, sizeof function);

	return id != profile->functions.count || array_push(&profile->functions, function)
		       ? id
		       : PROFILE_NONE;
}

/* Another process may map more of a DSO than the first did, and JIT code has no mapping at all. */
static void widen_to_cover(struct profile_dso *dso, uint64_t offset)
{
	uint64_t address = offset + dso->bias;

	if (dso->start == dso->end)
		dso->start = dso->end = address;
	if (address < dso->start) {
		if (dso->kind == CODE_USER && !dso->is_unknown)
			dso->file_offset = offset;
		dso->start = address;
	}
	if (address >= dso->end)
		dso->end = address + (address < UINT64_MAX);
}

/* Puts the frames after the last, but does not count them yet. NULL when memory runs out. */
static struct profile_frame *stage_location(struct profile *profile,
					    const struct profile_frame *given, size_t count)
{
	size_t first = profile->frames.count;

	assert(count && count <= MAX_LOCATION_FRAMES && given->dso < profile->dsos.count);
	if (first + count >= PROFILE_NONE || !array_reserve(&profile->frames, first + count))
		return NULL;
	struct profile_frame *frames = &profile->frames.items[first];

	for (size_t i = 0; i < count; i++) {
		frames[i] = given[i];
		frames[i].inline_depth = count - 1 - i;
		if (!own_string(profile, &frames[i].file))
			return NULL;
	}
	return frames;
}

static uint32_t keep_staged(struct profile *profile, const struct profile_frame *frames)
{
	widen_to_cover(&profile->dsos.items[frames->dso], frames->offset);
	profile->frames.count += frames->inline_depth + 1;
	return frames - profile->frames.items;
}

/* Returns the id of the equal location that was indexed first. */
static uint32_t index_location(struct profile *profile, uint32_t first)
{
	const struct profile_frame *frames = profile->frames.items, *own = &frames[first];
	size_t size = (own->inline_depth + 1) * sizeof *own;

	for (uint64_t hash = hash_bytes(own, size);; hash++) {
		union map_value *slot = map_insert(&profile->locations, hash);

		if (!slot)
			return PROFILE_NONE;
		slot->number = slot->number ?: first + 1;
		const struct profile_frame *known = &frames[slot->number - 1];

		if (known->inline_depth == own->inline_depth && memcmp(known, own, size) == 0)
			return slot->number - 1;
	}
}

uint32_t profile_add_location(struct profile *profile, const struct profile_frame *given,
			      size_t count)
{
	const struct profile_frame *frames = stage_location(profile, given, count);
	size_t end = profile->frames.count;

	if (!frames)
		return PROFILE_NONE;
	for (size_t *at = &profile->indexed_frames; *at < end;
	     *at += profile_frame(profile, *at)->inline_depth + 1)
		if (index_location(profile, *at) == PROFILE_NONE)
			return PROFILE_NONE;
	uint32_t first = index_location(profile, end);

	if (first != end)
		return first;
	profile->indexed_frames += count;
	return keep_staged(profile, frames);
}

uint32_t profile_append_location(struct profile *profile, const struct profile_frame *given,
				 size_t count)
{
	const struct profile_frame *frames = stage_location(profile, given, count);

	return frames ? keep_staged(profile, frames) : PROFILE_NONE;
}

uint32_t profile_add_event(struct profile *profile, const struct profile_event *given)
{
	struct profile_event event = *given;

	if (!own_string(profile, &event.name) || !own_string(profile, &event.unit))
		return PROFILE_NONE;
	const uintptr_t key[] = { (uintptr_t)event.name, event.nth, event.time_kind };
	uint32_t id = intern_add(&profile->event_keys, key, sizeof key);

	if (id < profile->events.count) {
		profile->events.items[id].is_selected |= event.is_selected;
		profile->events.items[id].has_stacks |= event.has_stacks;
		return id;
	}
	event.total = event.hidden = (struct amount){ 0 };
	return id != INTERN_NONE && array_push(&profile->events, event) ? id : PROFILE_NONE;
}

uint32_t profile_add_labels(struct profile *profile, uint32_t event, const struct label *labels,
			    size_t count)
{
	struct label sorted[MAX_LABELS];

	assert(count <= MAX_LABELS && event < profile->events.count);
	for (size_t i = 0; i < count; i++) {
		struct label label = labels[i];
		size_t at = i;

		if (!own_string(profile, &label.key) || !own_string(profile, &label.string))
			return PROFILE_NONE;
		for (; at && strcmp(sorted[at - 1].key, label.key) > 0; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = label;
	}
	return label_set_intern(&profile->label_sets, event, sorted, count);
}

/* The stack nearly always implies the leaf, and then it and the labels fit one 64-bit key. Other
 * pairs of leaf and labels are numbered, downwards so as not to meet the ids of label sets. */
static bool make_row_key(struct profile *profile, const struct profile_row *row, uint64_t *key)
{
	uint32_t rest = row->labels;

	if (unlikely(profile->stacks.nodes.items[row->stack].frame != row->leaf)) {
		const uint32_t pair[] = { row->leaf, row->labels };
		uint32_t skid = intern_add(&profile->skid_keys, pair, sizeof pair);

		if (skid == INTERN_NONE)
			return false;
		rest = ~skid;
	}
	*key = (uint64_t)row->stack << 32 | rest;
	return true;
}

/* Returns its id plus one, or 0 when memory runs out. */
static uint32_t new_row(struct profile *profile, const struct profile_row *given)
{
	struct profile_row row = { .stack = given->stack,
				   .leaf = given->leaf,
				   .labels = given->labels };

	return profile->rows.count < PROFILE_NONE && array_push(&profile->rows, row)
		       ? profile->rows.count
		       : 0;
}

/* Likewise. */
static uint32_t find_or_add_row(struct profile *profile, const struct profile_row *given)
{
	uint64_t key;

	if (!array_extend(&profile->first_row_by_stack, stack_table_size(&profile->stacks)))
		return 0;
	uint32_t *first = &profile->first_row_by_stack.items[given->stack];

	if (!*first)
		return *first = new_row(profile, given);
	const struct profile_row *row = &profile->rows.items[*first - 1];

	if (row->leaf == given->leaf && row->labels == given->labels)
		return *first;
	union map_value *later =
		make_row_key(profile, given, &key) ? map_insert(&profile->later_rows, key) : NULL;

	if (later && !later->number)
		later->number = new_row(profile, given);
	return later ? later->number : 0;
}

uint32_t profile_add_row(struct profile *profile, const struct profile_row *given)
{
	assert(!profile->is_frozen && given->stack != STACK_ROOT && given->amount.samples);
	uint32_t id = find_or_add_row(profile, given) - 1;

	if (id != PROFILE_NONE)
		profile_add_to_row(profile, id, given->amount, given->variance);
	return id;
}

void profile_prefetch_row(const struct profile *profile, uint32_t stack, uint32_t labels)
{
	if (stack >= profile->first_row_by_stack.count)
		return;
	__builtin_prefetch(&profile->first_row_by_stack.items[stack]);
	map_prefetch(&profile->later_rows, (uint64_t)stack << 32 | labels);
}

static uint64_t task_key(int32_t pid, int32_t tid)
{
	return (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid;
}

/* Threads that get the same ids in turn share one entry, from the first's start to the last's end.
 */
bool profile_add_task(struct profile *profile, const struct profile_task *news)
{
	union map_value *number = map_insert(&profile->task_by_ids, task_key(news->pid, news->tid));

	if (!number ||
	    (!number->number &&
	     !array_push(&profile->tasks, (struct profile_task){ news->pid, news->tid })))
		return false;
	number->number = number->number ?: profile->tasks.count;
	struct profile_task *task = &profile->tasks.items[number->number - 1];

	task->start = task->start || task->end ? task->start : news->start;
	task->end = news->end ?: news->start ? 0 : task->end;
	return (!news->comm || (task->comm = profile_string(profile, news->comm))) &&
	       (!news->cmdline || (task->cmdline = profile_string(profile, news->cmdline)));
}

const struct profile_task *profile_find_task(const struct profile *profile, int32_t pid,
					     int32_t tid)
{
	const union map_value *number = map_find(&profile->task_by_ids, task_key(pid, tid));

	return number ? &profile->tasks.items[number->number - 1] : NULL;
}

struct profile_row *profile_take_rows(struct profile *profile)
{
	array_for (event, &profile->events)
		event->total = (struct amount){ 0 };
	profile->total = (struct amount){ 0 };
	profile->rows.count = profile->rows.capacity = 0;
	array_free(&profile->first_row_by_stack);
	map_free(&profile->later_rows);
	return MOVE(profile->rows.items);
}

void profile_freeze(struct profile *profile)
{
	intern_free(&profile->dso_keys);
	intern_free(&profile->function_keys);
	intern_free(&profile->event_keys);
	intern_free(&profile->skid_keys);
	map_free(&profile->locations);
	array_free(&profile->first_row_by_stack);
	map_free(&profile->later_rows);
	map_free(&profile->stacks.branches);
	profile->is_frozen = true;
}

void profile_free(struct profile *profile)
{
	profile_freeze(profile);
	intern_free(&profile->strings);
	array_free(&profile->dsos);
	array_free(&profile->functions);
	array_free(&profile->frames);
	stack_table_free(&profile->stacks);
	array_free(&profile->events);
	intern_free(&profile->label_sets);
	array_free(&profile->rows);
	array_free(&profile->samples);
	intern_free(&profile->schemas);
	array_free(&profile->fields);
	arena_free(&profile->field_values);
	array_free(&profile->tasks);
	map_free(&profile->task_by_ids);
	*profile = (struct profile){ 0 };
}
