#include "fleet/clickhouse/decode.h"

#include "import/importer.h"
#include "import/names.h"

void reply_decoder_free(struct reply_decoder *d)
{
	array_free(&d->sums);
	map_free(&d->labels_by_series);
	array_free(&d->wanted_stacks);
	array_free(&d->wanted_locations);
	array_free(&d->chains);
	map_free(&d->chain_by_stack);
	map_free(&d->frame_by_location);
}

static bool set_number(struct map *map, uint64_t key, uint64_t number)
{
	union map_value *value = map_insert(map, key);

	if (value)
		value->number = number;
	return value;
}

/* Lists a hash the first time that it is seen, and maps it to `placeholder`. */
static bool want(hash_list *wanted, struct map *map, uint64_t hash, uint64_t placeholder)
{
	return map_find(map, hash) ||
	       (array_push(wanted, hash) && set_number(map, hash, placeholder));
}

static size_t take_count(struct cursor *rows, size_t max)
{
	uint64_t count = take_uleb(rows);

	rows->failed |= count > max;
	return rows->failed ? 0 : count;
}

/* Returns the table's copy: "" if the cursor fails, and NULL when memory runs out. */
static const char *take_text(struct cursor *rows, struct intern *strings)
{
	struct cursor text = take_row_bytes(rows);

	rows->failed |= text.data && memchr(text.data, 0, text.size);
	if (rows->failed || !text.size)
		return intern_string(strings, "");
	uint32_t id = intern_add(strings, text.data, text.size);

	return id == INTERN_NONE ? NULL : intern_bytes(strings, id);
}

/* False when memory runs out. */
static bool take_texts(struct cursor *rows, struct intern *strings, const char **texts,
		       size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!(texts[i] = take_text(rows, strings)))
			return false;
	return true;
}

static void take_same_count(struct cursor *rows, size_t count)
{
	uint64_t given = take_uleb(rows);

	rows->failed |= given != count;
}

static bool take_event(struct profile *profile, struct cursor *rows, uint32_t *id,
		       struct reel_error *err)
{
	const char *name = take_text(rows, &profile->strings);
	const char *unit = take_text(rows, &profile->strings);

	if (!name || !unit)
		return fail_no_memory(err);
	if (!check_rows(rows, err))
		return false;
	struct profile_event event = {
		.name = name,
		.origin = EVENT_PPROF,
		.weighs_time = strcmp(unit, "nanoseconds") == 0,
		.is_selected = true,
	};

	if (event.weighs_time)
		event.time_kind = strcmp(name, "off_cpu") == 0 ? TIME_OFF
				  : strcmp(name, "wall") == 0  ? TIME_WALL
							       : TIME_CPU;
	else if (strcmp(unit, "count") != 0)
		event.unit = unit;
	return profile_check_unit(profile, &event, err) &&
	       ((*id = profile_add_event(profile, &event)) != PROFILE_NONE || fail_no_memory(err));
}

bool decode_events(void *decoder, struct cursor rows, struct reel_error *err)
{
	struct reply_decoder *d = decoder;
	const char *keys[MAX_LABELS];
	uint32_t event;

	while (take_row(&rows)) {
		if (!take_event(d->profile, &rows, &event, err))
			return false;
		if (!take_texts(&rows, d->label_keys, keys, take_count(&rows, MAX_LABELS)))
			return fail_no_memory(err);
	}
	return check_rows(&rows, err);
}

bool decode_sums(void *decoder, struct cursor rows, struct reel_error *err)
{
	struct reply_decoder *d = decoder;

	while (take_row(&rows)) {
		struct stored_sum sum;

		sum.series = take_u64(&rows);
		sum.stack = take_u64(&rows) ^ sum.series;
		sum.amount.samples = take_u64(&rows);
		sum.amount.weight = take_u64(&rows);
		rows.failed |= !sum.amount.samples || !sum.amount.weight;
		if (!array_push(&d->sums, sum) ||
		    !want(&d->wanted_stacks, &d->chain_by_stack, sum.stack, UINT64_MAX))
			return fail_no_memory(err);
	}
	return check_rows(&rows, err);
}

/* Undoes put_name, if that can have made this text. NULL when memory runs out. */
static const char *raw_value(struct profile *profile, const char *shown)
{
	SCOPED_BUFFER raw = { 0 };
	SCOPED_BUFFER again = { 0 };

	put_unescaped(&raw, cursor_over(shown, strlen(shown), false), "");
	put_name(&again, buffer_string(&raw));
	bool is_ours = strcmp(buffer_string(&again), shown) == 0;

	if (raw.failed || again.failed)
		return NULL;
	return is_ours ? profile_string(profile, buffer_string(&raw)) : shown;
}

/* PROFILE_NONE when memory runs out. */
static uint32_t take_labels(struct profile *profile, struct cursor *rows, uint32_t event)
{
	const char *keys[MAX_LABELS], *values[MAX_LABELS];
	struct label labels[MAX_LABELS];
	size_t count = take_count(rows, MAX_LABELS);

	if (!take_texts(rows, &profile->strings, keys, count))
		return PROFILE_NONE;
	take_same_count(rows, count);
	if (!take_texts(rows, &profile->strings, values, count))
		return PROFILE_NONE;
	for (size_t i = 0; i < count; i++) {
		labels[i] =
			(struct label){ .key = keys[i], .string = raw_value(profile, values[i]) };
		if (!labels[i].string)
			return PROFILE_NONE;
	}
	uint64_t time = take_u64(rows);

	rows->failed |= time != UINT64_MAX && count == MAX_LABELS;
	if (time != UINT64_MAX && !rows->failed)
		labels[count++] = (struct label){ .key = LABEL_TOD, .number = time };
	return profile_add_labels(profile, event, labels, count);
}

bool decode_series(void *decoder, struct cursor rows, struct reel_error *err)
{
	struct reply_decoder *d = decoder;

	while (take_row(&rows)) {
		uint64_t series = take_u64(&rows);
		uint32_t event;

		if (!take_event(d->profile, &rows, &event, err))
			return false;
		uint32_t labels = take_labels(d->profile, &rows, event);

		if (labels == PROFILE_NONE || !set_number(&d->labels_by_series, series, labels))
			return fail_no_memory(err);
	}
	return check_rows(&rows, err);
}

bool decode_stacks(void *decoder, struct cursor rows, struct reel_error *err)
{
	struct reply_decoder *d = decoder;

	while (take_row(&rows)) {
		union map_value *chain = map_find(&d->chain_by_stack, take_u64(&rows));
		size_t depth = take_count(&rows, MAX_IMPORT_DEPTH);

		rows.failed |= !depth;
		if (!chain) {
			take_array(&rows, depth, sizeof(uint64_t));
			continue;
		}
		chain->number = d->chains.count;
		if (!array_push(&d->chains, depth))
			return fail_no_memory(err);
		while (depth-- && !rows.failed) {
			uint64_t location = take_u64(&rows);

			if (!array_push(&d->chains, location) ||
			    !want(&d->wanted_locations, &d->frame_by_location, location,
				  PROFILE_NONE))
				return fail_no_memory(err);
		}
	}
	return check_rows(&rows, err);
}

static struct build_id take_build_id(struct cursor *rows)
{
	struct cursor hex = take_row_bytes(rows);
	struct build_id id = { 0 };

	while (cursor_left(&hex) >= 2 && id.size < BUILD_ID_MAX_SIZE) {
		int byte = hex_pair_value(take_bytes(&hex, 2));

		rows->failed |= byte < 0;
		id.bytes[id.size++] = byte;
	}
	rows->failed |= cursor_left(&hex) != 0;
	return id;
}

static uint32_t take_dso(struct profile *profile, struct cursor *rows)
{
	uint8_t kind = take_u8(rows);
	struct profile_dso dso = { 0 };

	rows->failed |= kind >= CODE_KIND_COUNT;
	dso.kind = rows->failed ? CODE_USER : kind;
	/* Addresses in a file are offsets, so its mapping starts at 0. */
	dso.end = dso.kind == CODE_USER;
	dso.name = take_text(rows, &profile->strings);
	dso.path = take_text(rows, &profile->strings);
	dso.build_id = take_build_id(rows);
	if (!dso.name || !dso.path)
		return PROFILE_NONE;
	return *dso.path ? profile_add_dso(profile, &dso) : import_unknown_dso(profile, dso.kind);
}

/* PROFILE_NONE when memory runs out. */
static uint32_t take_location(struct profile *profile, struct cursor *rows)
{
	const char *functions[MAX_LOCATION_FRAMES], *files[MAX_LOCATION_FRAMES];
	struct profile_frame place = { .dso = take_dso(profile, rows), .function = PROFILE_NONE };
	struct profile_frame frames[MAX_LOCATION_FRAMES];

	place.offset = place.elf_address = take_u64(rows);
	size_t count = take_count(rows, MAX_LOCATION_FRAMES);

	if (place.dso == PROFILE_NONE || !take_texts(rows, &profile->strings, functions, count))
		return PROFILE_NONE;
	take_same_count(rows, count);
	if (!take_texts(rows, &profile->strings, files, count))
		return PROFILE_NONE;
	take_same_count(rows, count);
	frames[0] = place;
	for (size_t i = 0; i < count; i++) {
		const struct profile_function function = { .name = functions[i],
							   .dso = place.dso,
							   .is_inlined = i + 1 < count };

		frames[i] = place;
		frames[i].file = *files[i] ? files[i] : NULL;
		frames[i].line = take_u32(rows);
		if ((frames[i].function = profile_add_function(profile, &function)) == PROFILE_NONE)
			return PROFILE_NONE;
	}
	return profile_add_location(profile, frames, MAX(count, 1));
}

bool decode_locations(void *decoder, struct cursor rows, struct reel_error *err)
{
	struct reply_decoder *d = decoder;

	while (take_row(&rows)) {
		uint64_t location = take_u64(&rows);
		uint32_t frame = take_location(d->profile, &rows);

		if (frame == PROFILE_NONE || !set_number(&d->frame_by_location, location, frame))
			return fail_no_memory(err);
	}
	return check_rows(&rows, err);
}

/* Stands for a stack or a location that has no row. */
static uint32_t add_missing_frame(struct profile *profile)
{
	struct profile_frame frame = { .dso = import_unknown_dso(profile, CODE_PSEUDO) };
	const struct profile_function function = { .name = "[truncated: not stored]",
						   .dso = frame.dso };

	if (frame.dso == PROFILE_NONE ||
	    (frame.function = profile_add_function(profile, &function)) == PROFILE_NONE)
		return PROFILE_NONE;
	return profile_add_location(profile, &frame, 1);
}

/* What a stack's hash comes to in the profile. */
struct decoded_stack {
	uint32_t id;
	bool has_callers, lacks_names;
};

static bool add_stack(struct reply_decoder *d, uint64_t hash, struct decoded_stack *stack)
{
	struct profile *profile = d->profile;
	uint64_t at = map_find(&d->chain_by_stack, hash)->number;
	const uint64_t *chain = at == UINT64_MAX ? NULL : &d->chains.items[at];
	size_t depth = chain ? chain[0] : 1;

	*stack = (struct decoded_stack){ .id = STACK_ROOT, .has_callers = depth > 1 };
	for (; depth; depth--) {
		uint32_t first = chain ? map_find(&d->frame_by_location, chain[depth])->number
				       : PROFILE_NONE;

		stack->lacks_names |= first == PROFILE_NONE;
		if (first == PROFILE_NONE && (first = add_missing_frame(profile)) == PROFILE_NONE)
			return false;
		for (uint32_t level = profile_frame(profile, first)->inline_depth + 1; level--;)
			if ((stack->id = stack_table_callee(&profile->stacks, stack->id,
							    first + level)) == STACK_NONE)
				return false;
	}
	return true;
}

static bool add_sum(struct reply_decoder *d, const struct stored_sum *sum,
		    struct decoded_stack stack, struct reel_error *err)
{
	struct profile *profile = d->profile;
	const union map_value *labels = map_find(&d->labels_by_series, sum->series);

	if (!labels) {
		fail(err, REEL_SYSTEM, "summaries were removed during the query");
		return advise(err, "try again");
	}
	if (!import_total_fits(profile->total, sum->amount)) {
		fail(err, REEL_UNSUPPORTED, "the weights add up to more than 2^63 - 1");
		return advise(err, "ask for a shorter span, or for one event");
	}
	const struct profile_row row = {
		.stack = stack.id,
		.leaf = profile->stacks.nodes.items[stack.id].frame,
		.labels = labels->number,
		.amount = sum->amount,
		.variance = sampling_variance(sum->amount),
	};

	profile->events.items[profile_labels_of(profile, &row)->event].has_stacks |=
		stack.has_callers;
	d->nameless_samples += stack.lacks_names ? sum->amount.samples : 0;
	return profile_add_row(profile, &row) != PROFILE_NONE || fail_no_memory(err);
}

static int compare_sums(const void *first, const void *second)
{
	const struct stored_sum *a = first, *b = second;

	return COMPARE(a->stack, b->stack) ?: COMPARE(a->series, b->series);
}

bool reply_decoder_finish(struct reply_decoder *d, struct reel_error *err)
{
	struct decoded_stack stack = { 0 };

	array_sort(&d->sums, compare_sums);
	array_for (sum, &d->sums) {
		if ((sum == d->sums.items || sum->stack != sum[-1].stack) &&
		    !add_stack(d, sum->stack, &stack))
			return fail_no_memory(err);
		if (!add_sum(d, sum, stack, err))
			return false;
	}
	return true;
}
