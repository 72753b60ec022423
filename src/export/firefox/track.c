#include "export/firefox/track.h"

#include "export/firefox/markers.h"

enum { PREFETCH_DISTANCE = 16, MAX_SWEPT_PER_SAMPLE = 16, NUMBER_ROOM = DIGITS_ROOM + 8 };

/* One of a track's tables, whose rows are things that the profile has numbered. */
struct track_table {
	id_list rows;
	struct map row_by_key; /* a row plus one */
};

/* The strings are the names of the functions, then of the resources, then of the markers. */
struct track_tables {
	const struct track_context *context;
	const struct profile *profile;
	const struct profile_event *event; /* of its samples; or NULL */
	struct json *j;
	const struct part_queue *queue;
	id_list *row_by_stack, *row_by_frame; /* see track_scratch */
	id_list stacks;
	id_list prefixes;   /* of each stack: the row of its caller plus one */
	id_list frame_rows; /* and that of its frame */
	id_list callers;    /* scratch */
	id_list frames;
	ARRAY(uint8_t) categories;    /* of the frames */
	struct track_table functions; /* each row is the function's first frame */
	struct track_table resources; /* DSOs */
	struct track_table events;    /* of markers */
};

static size_t table_row(struct track_tables *t, struct track_table *table, uint32_t key,
			uint32_t id)
{
	union map_value *row =
		map_find(&table->row_by_key, key) ?: map_insert(&table->row_by_key, key);

	if (row && !row->number && array_push(&table->rows, id))
		row->number = table->rows.count;
	if (likely(row && row->number))
		return row->number - 1;
	t->j->out->failed = true;
	return 0;
}

static void tables_free(struct track_tables *t)
{
	struct track_table *all[] = { &t->functions, &t->resources, &t->events };

	array_for (stack, &t->stacks)
		t->row_by_stack->items[*stack] = 0;
	array_for (frame, &t->frames)
		t->row_by_frame->items[*frame] = 0;
	array_free(&t->stacks);
	array_free(&t->prefixes);
	array_free(&t->frame_rows);
	array_free(&t->frames);
	array_free(&t->categories);
	array_free(&t->callers);
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		array_free(&all[i]->rows);
		map_free(&all[i]->row_by_key);
	}
}

static ALWAYS_INLINE uint8_t *write_milliseconds(uint8_t *to, uint64_t ns)
{
	to = write_decimal(to, ns / NS_PER_MS);
	*to++ = '.';
	return write_decimal_digits(to, ns % NS_PER_MS, 6);
}

void json_milliseconds(struct json *j, uint64_t ns)
{
	struct buffer *b = json_value(j);
	uint8_t *to = buffer_room(b, NUMBER_ROOM);

	if (likely(to))
		b->size = write_milliseconds(to, ns) - b->data;
}

static void begin_table(struct json *j, const char *name, size_t length)
{
	json_newline(j);
	json_begin_object(json_key(j, name), JSON_INLINE);
	json_uint(json_key(j, "length"), length);
}

/* Runs the statement, which puts one value, for each `item` of the array. */
#define PUT_COLUMN(j, name, item, array, ...)                     \
	do {                                                      \
		json_begin_array(json_key(j, name), JSON_INLINE); \
		array_for (item, array)                           \
			__VA_ARGS__;                              \
		json_end_array(j);                                \
	} while (0)

void put_column_part(struct buffer *out, const struct column_part *part)
{
	part->put(part->tables, part->ids->items + part->first, part->end - part->first, out);
	if (part->end == part->ids->count && !out->failed)
		out->size--; /* the column's last comma */
}

/* Defines a values_writer, from an expression that writes the value for `id` at `to` and gives its
 * end. There are millions, so they bypass the JSON writer. */
#define DEFINE_NUMBERS(name, ...)                                                                \
	static void name(UNUSED const struct track_tables *t, const uint32_t *ids, size_t count, \
			 struct buffer *out)                                                     \
	{                                                                                        \
		uint8_t *to = buffer_room(out, count * NUMBER_ROOM);                             \
                                                                                                 \
		if (!to)                                                                         \
			return;                                                                  \
		for (const uint32_t *id = ids; id < ids + count; id++, *to++ = ',')              \
			to = __VA_ARGS__;                                                        \
		out->size = to - out->data;                                                      \
	}

/* For values that change no table, and so can be put on any thread. */
static void put_long_column(const struct track_tables *t, const char *name, const id_list *ids,
			    values_writer *put)
{
	json_begin_array(json_key(t->j, name), JSON_INLINE);
	for (size_t first = 0; first < ids->count; first += COLUMN_PART_ROWS) {
		const struct column_part part = { t, put, ids, first,
						  MIN(first + COLUMN_PART_ROWS, ids->count) };

		if (t->queue)
			t->queue->add(t->queue->context, t->j->out, &part);
		else
			put_column_part(t->j->out, &part);
	}
	json_end_array(t->j);
}

/* The text is doubled until it is long enough, which is far faster than a value at a time. */
static void put_constant_column(struct json *j, const char *name, const char *value, size_t count)
{
	size_t done = strlen(value) + 1, size = count * done;

	json_begin_array(json_key(j, name), JSON_INLINE);
	uint8_t *to = count ? buffer_room(j->out, size) : NULL;

	if (to) {
		*(uint8_t *)mempcpy(to, value, done - 1) = ',';
		for (; done < size; done *= 2)
			memcpy(to + done, to, MIN(done, size - done));
		j->out->size += size - 1;
	}
	json_end_array(j);
}

static const struct profile_sample *sample_at(const struct track_tables *t, uint32_t id)
{
	return &t->profile->samples.items[id];
}

static struct track_row row_of_sample(const struct track_tables *t, uint32_t id)
{
	return t->context->rows.items[sample_at(t, id)->row];
}

static uint32_t event_of_sample(const struct track_tables *t, uint32_t id)
{
	return profile_labels_of(t->profile, &t->profile->rows.items[sample_at(t, id)->row])->event;
}

static struct stack_node node_of(const struct track_tables *t, uint32_t stack)
{
	return t->profile->stacks.nodes.items[stack];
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

static bool add_stack_row(struct track_tables *t, uint32_t stack)
{
	struct stack_node node = node_of(t, stack);
	uint32_t *frame_row = &t->row_by_frame->items[node.frame];

	if (unlikely(!*frame_row)) {
		if (!array_push(&t->frames, node.frame) ||
		    !array_push(&t->categories, category_of(t, node.frame)))
			return false;
		*frame_row = t->frames.count;
	}
	if (!array_push(&t->stacks, stack))
		return false;
	t->row_by_stack->items[stack] = t->stacks.count;
	return array_push(&t->prefixes, t->row_by_stack->items[node.caller]) &&
	       array_push(&t->frame_rows, *frame_row - 1);
}

/* A row comes after that of its caller. */
static bool add_stack_rows(struct track_tables *t, uint32_t stack)
{
	const uint32_t *rows = t->row_by_stack->items;

	for (; stack != STACK_ROOT && !rows[stack]; stack = node_of(t, stack).caller)
		if (!array_push(&t->callers, stack))
			return false;
	while (t->callers.count)
		if (!add_stack_row(t, t->callers.items[--t->callers.count]))
			return false;
	return true;
}

/* A caller's id is below its callees', so two sweeps of the profile's stacks find the track's and
 * number them. That reads memory in order, and pays where the track has a fair share of them. */
static bool add_stack_rows_by_sweep(struct track_tables *t, const id_list *stacks)
{
	uint32_t *rows = t->row_by_stack->items;
	size_t end = stack_table_size(&t->profile->stacks), count = 0;

	array_for (stack, stacks)
		rows[*stack] = 1;
	for (size_t stack = end; --stack != STACK_ROOT; count += rows[stack])
		rows[node_of(t, stack).caller] |= rows[stack];
	rows[STACK_ROOT] = 0;
	bool ok = array_expect(&t->stacks, count) && array_expect(&t->prefixes, count) &&
		  array_expect(&t->frame_rows, count);

	for (size_t stack = STACK_ROOT + 1; ok && stack < end; stack++)
		ok = !rows[stack] || add_stack_row(t, stack);
	if (!ok)
		memset(rows, 0, end * sizeof *rows);
	return ok;
}

static ALWAYS_INLINE void prefetch_stacks(const struct track_tables *t, const uint32_t *stacks)
{
	__builtin_prefetch(&t->row_by_stack->items[stacks[2 * PREFETCH_DISTANCE]]);
	if (!t->row_by_stack->items[stacks[PREFETCH_DISTANCE]])
		__builtin_prefetch(&t->profile->stacks.nodes.items[stacks[PREFETCH_DISTANCE]]);
}

static bool marker_has_stack(const struct track_tables *t, uint32_t id)
{
	return t->profile->events.items[event_of_sample(t, id)].has_stacks;
}

static bool number_stacks(struct track_tables *t, struct track *track)
{
	if (!array_extend(t->row_by_stack, stack_table_size(&t->profile->stacks)) ||
	    !array_extend(t->row_by_frame, t->profile->frames.count))
		return false;
	if (track->sample_stacks.count * MAX_SWEPT_PER_SAMPLE > t->row_by_stack->count &&
	    !add_stack_rows_by_sweep(t, &track->sample_stacks))
		return false;
	array_for (stack, &track->sample_stacks) {
		if (track->sample_stacks.items + track->sample_stacks.count - stack >
		    2 * PREFETCH_DISTANCE)
			prefetch_stacks(t, stack);
		if (!t->row_by_stack->items[*stack] && !add_stack_rows(t, *stack))
			return false;
		*stack = t->row_by_stack->items[*stack] - 1;
	}
	array_for (id, &track->markers)
		if (marker_has_stack(t, *id) && !add_stack_rows(t, row_of_sample(t, *id).stack))
			return false;
	return true;
}

static uint64_t cpu_delta(const struct track_tables *t, uint32_t id)
{
	if (!t->event->weighs_time)
		return NS_PER_SECOND / t->event->frequency / 1000;
	if (t->context->weighs_time && row_of_sample(t, id).is_wait)
		return 0;
	return sample_at(t, id)->weight / 1000;
}

DEFINE_NUMBERS(put_zeros, mempcpy(to, "0", 1))
DEFINE_NUMBERS(put_nulls, mempcpy(to, "null", 4))
DEFINE_NUMBERS(put_row_numbers, write_decimal(to, *id))
DEFINE_NUMBERS(put_times,
	       write_milliseconds(to, sample_at(t, *id)->time - t->profile->origin.first_time))
DEFINE_NUMBERS(put_weights, write_milliseconds(to, sample_at(t, *id)->weight))
DEFINE_NUMBERS(put_cpu_deltas, write_decimal(to, cpu_delta(t, *id)))
DEFINE_NUMBERS(put_prefixes, *id ? write_decimal(to, *id - 1) : mempcpy(to, "null", 4))
DEFINE_NUMBERS(put_categories, write_decimal_digits(to, t->categories.items[*id], 1))

static void put_samples(const struct track_tables *t, const struct track *track)
{
	const id_list *samples = &track->samples;
	struct json *j = t->j;

	begin_table(j, "samples", samples->count);
	put_long_column(t, "stack", &track->sample_stacks, put_row_numbers);
	put_long_column(t, "time", samples, put_times);
	/* Without this, the graph shows a thread as busy from each sample to the next. */
	if (t->event && (t->event->weighs_time || t->event->frequency))
		put_long_column(t, "threadCPUDelta", samples, put_cpu_deltas);
	if (t->context->weighs_time)
		put_long_column(t, "weight", samples, put_weights);
	else
		json_literal(json_key(j, "weight"), "null");
	json_string(json_key(j, "weightType"), t->context->weighs_time ? "tracing-ms" : "samples");
	json_end_object(j);
}

static void put_stacks(struct track_tables *t)
{
	struct json *j = t->j;

	begin_table(j, "stackTable", t->stacks.count);
	put_long_column(t, "prefix", &t->prefixes, put_prefixes);
	put_long_column(t, "frame", &t->frame_rows, put_row_numbers);
	put_long_column(t, "category", &t->frame_rows, put_categories);
	put_long_column(t, "subcategory", &t->stacks, put_zeros);
	json_end_object(j);
}

static bool has_library(const struct track_tables *t, uint32_t dso)
{
	return t->context->library_by_dso.items[dso];
}

/* From the start of the image, which a linker that gives fixed addresses puts on a large page. */
static int64_t relative_address(const struct track_tables *t, uint32_t id)
{
	const struct profile_frame *frame = profile_frame(t->profile, id);
	const struct profile_dso *dso = profile_dso_of(t->profile, frame);
	uint64_t start = dso->kind == CODE_USER
				 ? (frame->elf_address - frame->offset) & ~(2 * MIB - 1)
				 : dso->start + (frame->elf_address - frame->offset);
	uint64_t address = frame->elf_address - start;

	return has_library(t, frame->dso) && address <= INT32_MAX ? (int64_t)address : -1;
}

static uint8_t *write_address(uint8_t *to, int64_t address)
{
	return address < 0 ? mempcpy(to, "-1", 2) : write_decimal(to, address);
}

DEFINE_NUMBERS(put_addresses, write_address(to, relative_address(t, *id)))
DEFINE_NUMBERS(put_inline_depths, write_decimal(to, profile_frame(t->profile, *id)->inline_depth))
DEFINE_NUMBERS(put_frame_categories,
	       write_decimal_digits(to, t->categories.items[id - t->frames.items], 1))

static uint32_t known_function(const struct track_tables *t, uint32_t frame)
{
	return t->context->functions.by_frame.items[frame] - 1;
}

static void put_frames(struct track_tables *t)
{
	static const char *const absent[] = { "nativeSymbol", "innerWindowID", "implementation",
					      "line", "column" };
	const id_list *frames = &t->frames;
	struct json *j = t->j;

	begin_table(j, "frameTable", frames->count);
	PUT_COLUMN(j, "func", frame, frames,
		   json_uint(j, table_row(t, &t->functions, known_function(t, *frame), *frame)));
	put_long_column(t, "address", frames, put_addresses);
	put_long_column(t, "inlineDepth", frames, put_inline_depths);
	put_long_column(t, "category", frames, put_frame_categories);
	put_long_column(t, "subcategory", frames, put_zeros);
	for (size_t i = 0; i < ARRAY_SIZE(absent); i++)
		put_long_column(t, absent[i], frames, put_nulls);
	json_end_object(j);
}

static int64_t resource_of(struct track_tables *t, uint32_t frame)
{
	uint32_t dso = profile_frame(t->profile, frame)->dso;

	return has_library(t, dso) ? (int64_t)table_row(t, &t->resources, dso, dso) : -1;
}

static void put_functions(struct track_tables *t)
{
	const id_list *functions = &t->functions.rows;
	struct json *j = t->j;

	begin_table(j, "funcTable", functions->count);
	PUT_COLUMN(j, "name", frame, functions, json_uint(j, frame - functions->items));
	PUT_COLUMN(j, "resource", frame, functions, json_int(j, resource_of(t, *frame)));
	put_constant_column(j, "isJS", "false", functions->count);
	put_constant_column(j, "relevantForJS", "false", functions->count);
	put_constant_column(j, "fileName", "null", functions->count);
	put_constant_column(j, "lineNumber", "null", functions->count);
	put_constant_column(j, "columnNumber", "null", functions->count);
	json_end_object(j);
}

static void put_resources(struct track_tables *t)
{
	static const char *const symbol_columns[] = { "libIndex", "address", "name",
						      "functionSize" };
	const id_list *dsos = &t->resources.rows;
	struct json *j = t->j;

	begin_table(j, "resourceTable", dsos->count);
	PUT_COLUMN(j, "lib", dso, dsos, json_uint(j, t->context->library_by_dso.items[*dso] - 1));
	PUT_COLUMN(j, "name", dso, dsos,
		   json_uint(j, t->functions.rows.count + (dso - dsos->items)));
	put_constant_column(j, "host", "null", dsos->count);
	put_constant_column(j, "type", "1", dsos->count);
	json_end_object(j);
	begin_table(j, "nativeSymbols", 0);
	for (size_t i = 0; i < ARRAY_SIZE(symbol_columns); i++)
		put_constant_column(j, symbol_columns[i], "", 0);
	json_end_object(j);
}

static void put_marker_data(const struct track_tables *t, struct json *j, uint32_t id)
{
	json_begin_object(j, JSON_INLINE);
	put_marker_members(j, t->profile, event_of_sample(t, id), sample_at(t, id));
	if (marker_has_stack(t, id)) {
		json_begin_object(json_key(j, "cause"), JSON_INLINE);
		json_uint(json_key(j, "stack"),
			  t->row_by_stack->items[row_of_sample(t, id).stack] - 1);
		json_end_object(j);
	}
	json_end_object(j);
}

static void put_markers_data(const struct track_tables *t, const uint32_t *ids, size_t count,
			     struct buffer *out)
{
	for (size_t i = 0; i < count; i++) {
		put_marker_data(t, &(struct json){ .out = out }, ids[i]);
		put_u8(out, ',');
	}
}

static size_t marker_name(struct track_tables *t, uint32_t id)
{
	uint32_t event = event_of_sample(t, id);

	return t->functions.rows.count + t->resources.rows.count +
	       table_row(t, &t->events, event, event);
}

static void put_markers(struct track_tables *t, const id_list *markers)
{
	struct json *j = t->j;

	begin_table(j, "markers", markers->count);
	PUT_COLUMN(j, "name", id, markers, json_uint(j, marker_name(t, *id)));
	put_long_column(t, "startTime", markers, put_times);
	put_long_column(t, "data", markers, put_markers_data);
	put_constant_column(j, "endTime", "null", markers->count);
	put_constant_column(j, "phase", "0", markers->count);
	put_constant_column(j, "category", (char[]){ '0' + CATEGORY_TRACEPOINT, 0 },
			    markers->count);
	json_end_object(j);
}

static void put_strings(const struct track_tables *t)
{
	struct json *j = t->j;

	json_begin_array(json_key(j, "stringArray"), JSON_INLINE);
	array_for (frame, &t->functions.rows)
		json_string(j, t->context->functions.all.items[known_function(t, *frame)].name);
	array_for (dso, &t->resources.rows)
		json_string(j, t->profile->dsos.items[*dso].name);
	array_for (event, &t->events.rows)
		json_string(j, t->profile->events.items[*event].name);
	json_end_array(j);
}

/* Times count from the first sample, and what began before it starts there. */
static void put_lifetime(struct json *j, const char *start_key, const char *end_key,
			 const struct profile_task *task, uint64_t origin)
{
	json_milliseconds(json_key(j, start_key), task ? MAX(task->start, origin) - origin : 0);
	if (task && task->end)
		json_milliseconds(json_key(j, end_key), MAX(task->end, origin) - origin);
	else
		json_literal(json_key(j, end_key), "null");
}

static void put_identity(struct json *j, const struct track *track, const struct profile *profile)
{
	const struct profile_task *thread = profile_find_task(profile, track->pid, track->tid);
	const struct profile_task *leader = profile_find_task(profile, track->pid, track->pid);
	const char *process = leader ? leader->cmdline ?: leader->comm : NULL;
	struct profile_task whole = leader ? *leader : (struct profile_task){ 0 };
	SCOPED_BUFFER name = { 0 };

	put_text(&name, track->comm);
	if (track->is_extra)
		put_format(&name, " (%s)", profile->events.items[track->event].name);
	j->out->failed |= name.failed;
	json_bytes(json_key(j, "name"), name.data, name.size);
	json_string(json_key(j, "processName"), process ?: track->comm);
	put_format(json_value(json_key(j, "pid")), "\"%d\"", track->pid);
	put_format(json_value(json_key(j, "tid")), "\"%d", track->tid);
	if (track->is_extra)
		put_format(j->out, ".%u", track->event);
	put_u8(j->out, '"');
	json_bool(json_key(j, "isMainThread"), track->pid == track->tid && !track->is_extra);
	json_bool(json_key(j, "showMarkersInTimeline"), track->markers.count);
	/* A main thread may exit before the others. */
	whole.end = whole.end && thread && thread->end ? MAX(whole.end, thread->end) : 0;
	json_literal(json_key(j, "processType"), "\"default\"");
	put_lifetime(j, "processStartupTime", "processShutdownTime", &whole,
		     profile->origin.first_time);
	put_lifetime(j, "registerTime", "unregisterTime", thread, profile->origin.first_time);
	json_literal(json_key(j, "pausedRanges"), "[]");
}

static int compare_times(const void *first, const void *second, void *timeline)
{
	const struct profile_sample *samples = timeline;
	uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;

	return COMPARE(samples[a].time, samples[b].time) ?: COMPARE(a, b);
}

static void sort_by_time(const struct track_tables *t, struct track *track)
{
	id_list *lists[] = { &track->samples, &track->markers };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (lists[i]->count)
			qsort_r(lists[i]->items, lists[i]->count, sizeof(uint32_t), compare_times,
				t->profile->samples.items);
	for (size_t i = 0; i < track->samples.count; i++)
		track->sample_stacks.items[i] = row_of_sample(t, track->samples.items[i]).stack;
}

void put_track(struct json *j, struct track *track, const struct track_context *context,
	       struct track_scratch *scratch, const struct part_queue *queue)
{
	const struct profile *profile = context->profile;
	SCOPED(tables_free)
	struct track_tables t = {
		.context = context,
		.profile = profile,
		.event = track->event == PROFILE_NONE ? NULL : &profile->events.items[track->event],
		.j = j,
		.queue = queue,
		.row_by_stack = &scratch->row_by_stack,
		.row_by_frame = &scratch->row_by_frame,
	};

	if (track->is_unordered)
		sort_by_time(&t, track);
	if (!number_stacks(&t, track)) {
		j->out->failed = true;
		return;
	}
	json_begin_object(j, JSON_INLINE);
	put_identity(j, track, t.profile);
	put_samples(&t, track);
	/* Each table adds the rows of the next. */
	put_stacks(&t);
	put_frames(&t);
	put_functions(&t);
	put_resources(&t);
	put_markers(&t, &track->markers);
	put_strings(&t);
	json_end_object(j);
	if (queue)
		queue->wait(queue->context);
}

void track_free(struct track *track)
{
	array_free(&track->samples);
	array_free(&track->markers);
	array_free(&track->sample_stacks);
}
