#include "export/firefox/track.h"

#include "export/firefox/markers.h"
#include "export/firefox/track_tables.h"

enum { NUMBER_ROOM = DIGITS_ROOM + 8 };

static ALWAYS_INLINE uint8_t *write_milliseconds(uint8_t *to, uint64_t ns)
{
	to = write_decimal(to, ns / NS_PER_MS);
	*to++ = '.';
	return write_decimal_digits(to, ns % NS_PER_MS, 6);
}

static ALWAYS_INLINE uint8_t *write_digit(uint8_t *to, unsigned digit)
{
	*to = '0' + digit;
	return to + 1;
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

/* The text is doubled until it is long enough, which is far faster than a value at a time. */
static void put_constants(struct buffer *out, const char *value, size_t count)
{
	size_t done = strlen(value) + 1, size = count * done;
	uint8_t *to = buffer_extend(out, size);

	if (!to)
		return;
	*(uint8_t *)mempcpy(to, value, done - 1) = ',';
	for (; done < size; done *= 2)
		memcpy(to + done, to, MIN(done, size - done));
}

void put_column_part(struct buffer *out, const struct column_part *part)
{
	if (part->put)
		part->put(part->tables, part->ids->items + part->first, part->end - part->first,
			  out);
	else
		put_constants(out, part->constant, part->end - part->first);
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

static void put_parts(const char *name, struct column_part part)
{
	const struct track_tables *t = part.tables;

	json_begin_array(json_key(t->j, name), JSON_INLINE);
	for (; part.first < part.ids->count; part.first = part.end) {
		part.end = MIN(part.first + COLUMN_PART_ROWS, part.ids->count);
		if (t->queue)
			t->queue->add(t->queue->context, t->j->out, &part);
		else
			put_column_part(t->j->out, &part);
	}
	json_end_array(t->j);
}

/* Other threads may put the values, so the ids and their rows must not change from now on. */
static void put_column(const struct track_tables *t, const char *name, const id_list *ids,
		       values_writer *put)
{
	put_parts(name, (struct column_part){ .tables = t, .put = put, .ids = ids });
}

static void put_constant_column(const struct track_tables *t, const char *name, const id_list *ids,
				const char *value)
{
	put_parts(name, (struct column_part){ .tables = t, .constant = value, .ids = ids });
}

static uint64_t cpu_delta(const struct track_tables *t, uint32_t id)
{
	if (!t->event->weighs_time)
		return NS_PER_SECOND / t->event->frequency / 1000;
	if (t->context->weighs_time && row_of_sample(t, id).is_wait)
		return 0;
	return sample_at(t, id)->weight / 1000;
}

DEFINE_NUMBERS(put_row_numbers, write_decimal(to, *id))
DEFINE_NUMBERS(put_times,
	       write_milliseconds(to, sample_at(t, *id)->time - t->profile->origin.first_time))
DEFINE_NUMBERS(put_weights, write_milliseconds(to, sample_at(t, *id)->weight))
DEFINE_NUMBERS(put_cpu_deltas, write_decimal(to, cpu_delta(t, *id)))

/* Here and below, rows are numbered while the workers put the columns that do not need them. */
static bool put_samples(struct track_tables *t, struct track *track)
{
	const id_list *samples = &track->samples;
	struct json *j = t->j;

	begin_table(j, "samples", samples->count);
	put_column(t, "time", samples, put_times);
	/* Without this, the graph shows a thread as busy from each sample to the next. */
	if (t->event && (t->event->weighs_time || t->event->frequency))
		put_column(t, "threadCPUDelta", samples, put_cpu_deltas);
	if (t->context->weighs_time)
		put_column(t, "weight", samples, put_weights);
	else
		json_literal(json_key(j, "weight"), "null");
	if (!number_stacks(t, track))
		return false;
	put_column(t, "stack", &track->sample_stacks, put_row_numbers);
	json_string(json_key(j, "weightType"), t->context->weighs_time ? "tracing-ms" : "samples");
	json_end_object(j);
	return true;
}

static ALWAYS_INLINE uint8_t *write_prefix(uint8_t *to, uint32_t row)
{
	return row == UINT32_MAX ? mempcpy(to, "null", 4) : write_decimal(to, row);
}

static uint32_t frame_row_of(const struct track_tables *t, uint32_t stack)
{
	return table_row(&t->frames, node_of(t, stack).frame);
}

DEFINE_NUMBERS(put_prefixes, write_prefix(to, table_row(&t->stacks, node_of(t, *id).caller)))
DEFINE_NUMBERS(put_frame_rows, write_decimal(to, frame_row_of(t, *id)))
DEFINE_NUMBERS(put_categories, write_digit(to, t->categories.items[frame_row_of(t, *id)]))

static bool put_stacks(struct track_tables *t)
{
	const id_list *stacks = &t->stacks.rows;

	begin_table(t->j, "stackTable", stacks->count);
	put_column(t, "prefix", stacks, put_prefixes);
	if (!number_frames(t))
		return false;
	put_column(t, "frame", stacks, put_frame_rows);
	put_column(t, "category", stacks, put_categories);
	put_constant_column(t, "subcategory", stacks, "0");
	json_end_object(t->j);
	return true;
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

DEFINE_NUMBERS(put_addresses, write_signed(to, relative_address(t, *id)))
DEFINE_NUMBERS(put_inline_depths, write_decimal(to, profile_frame(t->profile, *id)->inline_depth))
DEFINE_NUMBERS(put_frame_categories,
	       write_digit(to, t->categories.items[id - t->frames.rows.items]))
DEFINE_NUMBERS(put_function_rows,
	       write_decimal(to, table_row(&t->functions, function_of_frame(t, *id))))

static bool put_frames(struct track_tables *t)
{
	static const char *const absent[] = { "nativeSymbol", "innerWindowID", "implementation",
					      "line", "column" };
	const id_list *frames = &t->frames.rows;

	begin_table(t->j, "frameTable", frames->count);
	put_column(t, "address", frames, put_addresses);
	put_column(t, "inlineDepth", frames, put_inline_depths);
	put_column(t, "category", frames, put_frame_categories);
	put_constant_column(t, "subcategory", frames, "0");
	for (size_t i = 0; i < ARRAY_SIZE(absent); i++)
		put_constant_column(t, absent[i], frames, "null");
	if (!number_functions(t))
		return false;
	put_column(t, "func", frames, put_function_rows);
	json_end_object(t->j);
	return true;
}

/* The strings are the names of the functions, then of the resources, then of the markers. */
static size_t resource_name(const struct track_tables *t, uint32_t dso)
{
	return t->functions.rows.count + table_row(&t->resources, dso);
}

static size_t marker_name(const struct track_tables *t, uint32_t id)
{
	return t->functions.rows.count + t->resources.rows.count +
	       table_row(&t->events, event_of_sample(t, id));
}

static int64_t resource_of(const struct track_tables *t, uint32_t function)
{
	return (int64_t)t->resource_by_function.items[table_row(&t->functions, function)] - 1;
}

DEFINE_NUMBERS(put_function_names, write_decimal(to, table_row(&t->functions, *id)))
DEFINE_NUMBERS(put_resource_names, write_decimal(to, resource_name(t, *id)))
DEFINE_NUMBERS(put_marker_names, write_decimal(to, marker_name(t, *id)))
DEFINE_NUMBERS(put_resource_rows, write_signed(to, resource_of(t, *id)))
DEFINE_NUMBERS(put_library_rows, write_decimal(to, t->context->library_by_dso.items[*id] - 1))

static void put_functions(const struct track_tables *t)
{
	const id_list *functions = &t->functions.rows;

	begin_table(t->j, "funcTable", functions->count);
	put_column(t, "name", functions, put_function_names);
	put_column(t, "resource", functions, put_resource_rows);
	put_constant_column(t, "isJS", functions, "false");
	put_constant_column(t, "relevantForJS", functions, "false");
	put_constant_column(t, "fileName", functions, "null");
	put_constant_column(t, "lineNumber", functions, "null");
	put_constant_column(t, "columnNumber", functions, "null");
	json_end_object(t->j);
}

static void put_resources(const struct track_tables *t)
{
	static const char *const symbol_columns[] = { "libIndex", "address", "name",
						      "functionSize" };
	const id_list *dsos = &t->resources.rows;
	struct json *j = t->j;

	begin_table(j, "resourceTable", dsos->count);
	put_column(t, "lib", dsos, put_library_rows);
	put_column(t, "name", dsos, put_resource_names);
	put_constant_column(t, "host", dsos, "null");
	put_constant_column(t, "type", dsos, "1");
	json_end_object(j);
	begin_table(j, "nativeSymbols", 0);
	for (size_t i = 0; i < ARRAY_SIZE(symbol_columns); i++)
		json_literal(json_key(j, symbol_columns[i]), "[]");
	json_end_object(j);
}

static void put_marker_data(const struct track_tables *t, struct json *j, uint32_t id)
{
	json_begin_object(j, JSON_INLINE);
	put_marker_members(j, t->profile, event_of_sample(t, id), sample_at(t, id));
	if (marker_has_stack(t, id)) {
		json_begin_object(json_key(j, "cause"), JSON_INLINE);
		json_uint(json_key(j, "stack"), table_row(&t->stacks, row_of_sample(t, id).stack));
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

static bool put_markers(struct track_tables *t, const struct track *track)
{
	static const char category[] = { '0' + CATEGORY_TRACEPOINT, 0 };
	const id_list *markers = &track->markers;

	begin_table(t->j, "markers", markers->count);
	put_column(t, "startTime", markers, put_times);
	put_column(t, "data", markers, put_markers_data);
	if (!number_events(t, track))
		return false;
	put_column(t, "name", markers, put_marker_names);
	put_constant_column(t, "endTime", markers, "null");
	put_constant_column(t, "phase", markers, "0");
	put_constant_column(t, "category", markers, category);
	json_end_object(t->j);
	return true;
}

static void put_strings(const struct track_tables *t)
{
	struct json *j = t->j;

	json_begin_array(json_key(j, "stringArray"), JSON_INLINE);
	array_for (function, &t->functions.rows)
		json_string(j, t->context->functions.all.items[*function].name);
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

static bool put_tables(struct track_tables *t, struct track *track)
{
	if (!put_samples(t, track) || !put_stacks(t) || !put_frames(t))
		return false;
	put_functions(t);
	put_resources(t);
	if (!put_markers(t, track))
		return false;
	put_strings(t);
	return true;
}

void put_track(struct json *j, struct track *track, const struct track_context *context,
	       struct track_scratch *scratch, const struct part_queue *queue)
{
	const struct profile *profile = context->profile;
	SCOPED(track_tables_free)
	struct track_tables t = {
		.context = context,
		.profile = profile,
		.event = track->event == PROFILE_NONE ? NULL : &profile->events.items[track->event],
		.j = j,
		.queue = queue,
	};

	if (track->is_unordered)
		sort_by_time(&t, track);
	json_begin_object(j, JSON_INLINE);
	put_identity(j, track, t.profile);
	if (!track_tables_init(&t, scratch) || !put_tables(&t, track))
		j->out->failed = true;
	json_end_object(j);
	if (queue)
		queue->wait(queue->context);
}

void track_scratch_free(struct track_scratch *scratch)
{
	array_free(&scratch->stacks);
	array_free(&scratch->frames);
	array_free(&scratch->functions);
	array_free(&scratch->resources);
	array_free(&scratch->events);
}

void track_free(struct track *track)
{
	array_free(&track->samples);
	array_free(&track->markers);
	array_free(&track->sample_stacks);
}
