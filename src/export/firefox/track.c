#include "export/firefox/track.h"

#include "base/digits.h"
#include "export/firefox/markers.h"

/* The rows of one of a track's tables, for things that the profile has numbered. */
struct table {
	ARRAY(const void *) rows;
	struct map after_by_id; /* a row plus one */
};

/* Strings are the names of the functions, then of the resources, then of the markers. */
struct tables {
	const struct track_context *context;
	struct buffer *b;
	row_list *after_by_path; /* a row of the stack table plus one */
	row_list stacks;	 /* of paths */
	row_list callers;
	struct table frames;	/* of struct known_frame */
	struct table functions; /* of the first struct known_frame in each */
	struct table resources; /* of struct module */
	struct table events;	/* of struct stream_event, for markers */
};

static size_t row_of(struct tables *t, struct table *table, uint32_t id, const void *thing)
{
	union map_value *after =
		map_find(&table->after_by_id, id) ?: map_insert(&table->after_by_id, id);

	if (after && !after->number && array_push(&table->rows, thing))
		after->number = table->rows.count;
	if (likely(after && after->number))
		return after->number - 1;
	t->b->failed = true;
	return 0;
}

static void tables_free(struct tables *t)
{
	struct table *all[] = { &t->frames, &t->functions, &t->resources, &t->events };

	array_for (path, &t->stacks)
		t->after_by_path->items[*path] = 0;
	array_free(&t->stacks);
	array_free(&t->callers);
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		array_free(&all[i]->rows);
		map_free(&all[i]->after_by_id);
	}
}

void put_milliseconds(struct buffer *b, uint64_t ns)
{
	uint8_t *to = buffer_room(b, 2 * DIGITS_ROOM);

	if (unlikely(!to))
		return;
	to = write_decimal(to, ns / NS_PER_MS);
	*to++ = '.';
	b->size = write_decimal_digits(to, ns % NS_PER_MS, 6) - b->data;
}

static void open_table(struct buffer *b, const char *name, size_t length)
{
	put_format(b, ",\n\"%s\":{\"length\":%zu", name, length);
}

static void open_column(struct buffer *b, const char *name)
{
	put_format(b, ",\"%s\":[", name);
}

static void close_column(struct buffer *b)
{
	if (b->size && b->data[b->size - 1] == ',')
		b->size--;
	put_u8(b, ']');
}

/* Runs the statement, which puts one value, for each `item` of the array. */
#define PUT_COLUMN(b, name, item, array, ...) \
	do {                                  \
		open_column(b, name);         \
		array_for (item, array) {     \
			__VA_ARGS__;          \
			put_u8(b, ',');       \
		}                             \
		close_column(b);              \
	} while (0)

static void put_constant_column(struct buffer *b, const char *name, const char *value, size_t count)
{
	open_column(b, name);
	size_t size = count * (strlen(value) + 1), done = strlen(value) + 1;
	uint8_t *to = count ? buffer_extend(b, size) : NULL;

	if (to) {
		memcpy(to, value, done - 1);
		to[done - 1] = ',';
		for (; done < size; done *= 2)
			memcpy(to + done, to, MIN(done, size - done));
	}
	close_column(b);
}

/* A row comes after that of its caller. */
static bool add_stack_rows(struct tables *t, uint32_t path)
{
	uint32_t *after = t->after_by_path->items;

	for (; path != PATH_ROOT && !after[path]; path = t->context->paths.all.items[path].parent)
		if (!array_push(&t->callers, path))
			return false;
	while (t->callers.count) {
		path = t->callers.items[--t->callers.count];
		if (!array_push(&t->stacks, path))
			return false;
		after[path] = t->stacks.count;
	}
	return true;
}

static bool make_row(struct tables *t, uint32_t *path)
{
	if (!t->after_by_path->items[*path] && !add_stack_rows(t, *path))
		return false;
	*path = t->after_by_path->items[*path] - 1;
	return true;
}

static bool number_stacks(struct tables *t, struct track *track)
{
	const uint32_t *paths = t->context->path_by_stack.items;

	if (!array_extend(t->after_by_path, t->context->paths.all.count))
		return false;
	/* In a loop of their own, these loads all miss the cache at once. */
	array_for (sample, &track->samples)
		sample->stack = paths[sample->stack];
	array_for (sample, &track->samples)
		if (!make_row(t, &sample->stack))
			return false;
	array_for (marker, &track->markers) {
		marker->stack = paths[marker->stack];
		if (marker->event->has_stacks && !make_row(t, &marker->stack))
			return false;
	}
	return true;
}

static uint64_t ns_on_cpu(const struct stream_event *event, const struct track_sample *sample)
{
	if (!event->weighs_time)
		return NS_PER_SECOND / event->attr.sample_freq;
	return sample->is_running ? sample->weight : 0;
}

static void put_samples(struct buffer *b, const struct track *track,
			const struct track_context *context)
{
	const struct stream_event *event = track->event;

	open_table(b, "samples", track->samples.count);
	PUT_COLUMN(b, "stack", sample, &track->samples, put_decimal(b, sample->stack));
	PUT_COLUMN(b, "time", sample, &track->samples,
		   put_milliseconds(b, sample->time - context->origin));
	/* Without this the graph shows a thread as busy from each sample to the next. */
	if (event && (event->weighs_time || (event->attr.freq && event->attr.sample_freq)))
		PUT_COLUMN(b, "threadCPUDelta", sample, &track->samples,
			   put_decimal(b, ns_on_cpu(event, sample) / 1000));
	if (context->weighs_time) {
		PUT_COLUMN(b, "weight", sample, &track->samples,
			   put_milliseconds(b, sample->weight));
		put_text(b, ",\"weightType\":\"tracing-ms\"}");
	} else {
		put_text(b, ",\"weight\":null,\"weightType\":\"samples\"}");
	}
}

static enum category category_of(const struct known_frame *known)
{
	switch (known->frame->dso->kind) {
	case CODE_USER:
	case CODE_GUEST_USER:
		return CATEGORY_USER;
	case CODE_JIT:
		return CATEGORY_JIT;
	case CODE_PSEUDO:
		return CATEGORY_OTHER;
	default:
		return CATEGORY_KERNEL;
	}
}

static void put_caller(const struct tables *t, uint32_t path)
{
	uint32_t parent = t->context->paths.all.items[path].parent;

	if (parent == PATH_ROOT)
		put_text(t->b, "null");
	else
		put_decimal(t->b, t->after_by_path->items[parent] - 1);
}

static void put_stacks(struct tables *t)
{
	const struct known_frame *frames = t->context->frames.items;
	const struct path *paths = t->context->paths.all.items;
	struct buffer *b = t->b;

	open_table(b, "stackTable", t->stacks.count);
	PUT_COLUMN(b, "prefix", path, &t->stacks, put_caller(t, *path));
	PUT_COLUMN(b, "frame", path, &t->stacks,
		   put_decimal(b, row_of(t, &t->frames, paths[*path].step,
					 &frames[paths[*path].step])));
	PUT_COLUMN(b, "category", path, &t->stacks,
		   put_u8(b, '0' + category_of(&frames[paths[*path].step])));
	put_constant_column(b, "subcategory", "0", t->stacks.count);
	put_u8(b, '}');
}

static uint32_t library_after(const struct tables *t, const struct dso *dso)
{
	return t->context->library_by_dso.items[dso->id];
}

/* From the start of the image, which a linker that gives fixed addresses puts on a large page. */
static int64_t relative_address(const struct tables *t, const struct known_frame *known)
{
	const struct frame *frame = known->frame;
	uint64_t start = frame->dso->kind == CODE_USER
				 ? (frame->elf_address - frame->offset) & ~(2 * MIB - 1)
				 : frame->dso->start + (frame->elf_address - frame->offset);
	uint64_t address = frame->elf_address - start;

	return library_after(t, frame->dso) && address <= INT32_MAX ? (int64_t)address : -1;
}

static void put_frame_function(struct tables *t, const struct known_frame *known)
{
	put_decimal(t->b, row_of(t, &t->functions, known->label, known));
}

static void put_frames(struct tables *t)
{
	static const char *const absent[] = { "nativeSymbol", "innerWindowID", "implementation",
					      "line", "column" };
	struct buffer *b = t->b;
	size_t count = t->frames.rows.count;

	open_table(b, "frameTable", count);
	PUT_COLUMN(b, "func", row, &t->frames.rows, put_frame_function(t, *row));
	PUT_COLUMN(b, "address", row, &t->frames.rows, put_signed(b, relative_address(t, *row)));
	PUT_COLUMN(b, "inlineDepth", row, &t->frames.rows,
		   put_decimal(b, ((const struct known_frame *)*row)->frame->inline_depth));
	PUT_COLUMN(b, "category", row, &t->frames.rows, put_decimal(b, category_of(*row)));
	put_constant_column(b, "subcategory", "0", count);
	for (size_t i = 0; i < ARRAY_SIZE(absent); i++)
		put_constant_column(b, absent[i], "null", count);
	put_u8(b, '}');
}

static int64_t resource_of(struct tables *t, const struct known_frame *known)
{
	const struct dso *dso = known->frame->dso;

	return library_after(t, dso) ? (int64_t)row_of(t, &t->resources, dso->id, dso) : -1;
}

static void put_functions(struct tables *t)
{
	struct buffer *b = t->b;
	size_t count = t->functions.rows.count;

	open_table(b, "funcTable", count);
	PUT_COLUMN(b, "name", row, &t->functions.rows,
		   put_decimal(b, row - t->functions.rows.items));
	PUT_COLUMN(b, "resource", row, &t->functions.rows, put_signed(b, resource_of(t, *row)));
	put_constant_column(b, "isJS", "false", count);
	put_constant_column(b, "relevantForJS", "false", count);
	put_constant_column(b, "fileName", "null", count);
	put_constant_column(b, "lineNumber", "null", count);
	put_constant_column(b, "columnNumber", "null", count);
	put_u8(b, '}');
}

static void put_resources(struct tables *t)
{
	struct buffer *b = t->b;
	size_t count = t->resources.rows.count;

	open_table(b, "resourceTable", count);
	PUT_COLUMN(b, "lib", row, &t->resources.rows, put_decimal(b, library_after(t, *row) - 1));
	PUT_COLUMN(b, "name", row, &t->resources.rows,
		   put_decimal(b, t->functions.rows.count + (row - t->resources.rows.items)));
	put_constant_column(b, "host", "null", count);
	put_constant_column(b, "type", "1", count);
	put_text(b, "},\n\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],"
		    "\"name\":[],\"functionSize\":[]}");
}

static void put_marker_data(struct buffer *b, const struct track *track,
			    const struct track_marker *marker, size_t *fields_at)
{
	put_text(b, "{\"type\":");
	put_marker_type(b, marker->event);
	if (marker->fields_size)
		put_bytes(b, track->marker_fields.data + *fields_at, marker->fields_size);
	*fields_at += marker->fields_size;
	if (marker->event->has_stacks) {
		put_text(b, ",\"cause\":{\"stack\":");
		put_decimal(b, marker->stack);
		put_u8(b, '}');
	}
	put_u8(b, '}');
}

static void put_markers(struct tables *t, const struct track *track)
{
	struct buffer *b = t->b;
	size_t count = track->markers.count, fields_at = 0;
	size_t first_name = t->functions.rows.count + t->resources.rows.count;

	open_table(b, "markers", count);
	PUT_COLUMN(b, "name", marker, &track->markers,
		   put_decimal(b, first_name + row_of(t, &t->events, marker->event->index,
						      marker->event)));
	PUT_COLUMN(b, "startTime", marker, &track->markers,
		   put_milliseconds(b, marker->time - t->context->origin));
	PUT_COLUMN(b, "data", marker, &track->markers,
		   put_marker_data(b, track, marker, &fields_at));
	put_constant_column(b, "endTime", "null", count);
	put_constant_column(b, "phase", "0", count);
	put_constant_column(b, "category", (char[]){ '0' + CATEGORY_TRACEPOINT, 0 }, count);
	put_u8(b, '}');
}

static void put_string(struct buffer *b, const char *text)
{
	put_json_text(b, text);
	put_u8(b, ',');
}

static void put_strings(const struct tables *t)
{
	const struct label *labels = t->context->labels.all.items;

	open_column(t->b, "stringArray");
	array_for (row, &t->functions.rows)
		put_string(t->b, labels[((const struct known_frame *)*row)->label].name);
	array_for (row, &t->resources.rows)
		put_string(t->b, ((const struct dso *)*row)->name);
	array_for (row, &t->events.rows)
		put_string(t->b, ((const struct stream_event *)*row)->name);
	close_column(t->b);
}

static void put_identity(struct buffer *b, const struct track *track,
			 const struct track_context *context)
{
	const struct thread *thread = track->thread;
	const char *process = map_pointer(&context->process_names, thread->pid);
	SCOPED_BUFFER name = { 0 };

	put_text(&name, thread->comm);
	if (track->is_extra)
		put_format(&name, " (%s)", track->event->name);
	b->failed |= name.failed;
	put_text(b, "{\"name\":");
	put_json_text(b, buffer_string(&name));
	put_text(b, ",\"processName\":");
	put_json_text(b, process ?: thread->comm);
	put_format(b, ",\"pid\":\"%d\",\"tid\":\"%d", thread->pid, thread->tid);
	if (track->is_extra)
		put_format(b, ".%u", track->event->index);
	put_format(b, "\",\"isMainThread\":%s,\"showMarkersInTimeline\":%s",
		   thread->pid == thread->tid && !track->is_extra ? "true" : "false",
		   track->markers.count ? "true" : "false");
	put_text(b, ",\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":"
		    "null,\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[]");
}

static int compare_samples(const void *first, const void *second)
{
	const struct track_sample *a = first, *b = second;

	return COMPARE(a->time, b->time) ?: COMPARE(a->stack, b->stack);
}

/* They are in order already, unless inputs overlap or a recorder broke its rounds. */
static void sort_samples(struct track *track)
{
	for (size_t i = 1; i < track->samples.count; i++)
		if (track->samples.items[i].time < track->samples.items[i - 1].time) {
			array_sort(&track->samples, compare_samples);
			return;
		}
}

void put_track(struct buffer *b, struct track *track, const struct track_context *context,
	       row_list *scratch)
{
	SCOPED(tables_free) struct tables t = { context, b, scratch };

	sort_samples(track);
	if (!number_stacks(&t, track)) {
		b->failed = true;
		return;
	}
	put_identity(b, track, context);
	put_samples(b, track, context);
	/* Each table adds the rows of the next. */
	put_stacks(&t);
	put_frames(&t);
	put_functions(&t);
	put_resources(&t);
	put_markers(&t, track);
	put_strings(&t);
	put_u8(b, '}');
}

void track_free(struct track *track)
{
	array_free(&track->samples);
	array_free(&track->markers);
	buffer_free(&track->marker_fields);
}
