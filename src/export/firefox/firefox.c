#include "export/firefox/firefox.h"

#include "export/firefox/markers.h"
#include "export/firefox/track_jobs.h"
#include "query/groups.h"

enum { PREFETCH_DISTANCE = 32 };

/* The first marker of an event, which gives its schema. */
struct first_marker {
	uint32_t event, sample;
};

struct firefox {
	const struct profile *profile;
	struct track_context shared;
	struct label_groups threads;
	id_list track_by_thread;
	struct intern track_keys;
	track_list tracks;
	uint32_t main_event; /* the first that is no tracepoint; or PROFILE_NONE */
	ARRAY(struct first_marker) schemas;
	ARRAY(bool) has_schema; /* by event */
	struct spool spool;
};

static void firefox_free(struct firefox *f)
{
	array_free(&f->shared.rows);
	function_index_free(&f->shared.functions);
	array_free(&f->shared.library_by_dso);
	label_groups_free(&f->threads);
	array_free(&f->track_by_thread);
	intern_free(&f->track_keys);
	array_for (track, &f->tracks)
		track_free(track);
	array_free(&f->tracks);
	array_free(&f->schemas);
	array_free(&f->has_schema);
	spool_free(&f->spool);
}

static uint32_t find_main_event(const struct profile *profile)
{
	array_for (event, &profile->events)
		if (event->is_selected && !event->is_tracepoint)
			return event - profile->events.items;
	return PROFILE_NONE;
}

/* A thread keeps its track when its comm changes. */
static bool add_thread(struct firefox *f, const struct label_set *labels)
{
	bool is_extra = !f->profile->events.items[labels->event].is_tracepoint &&
			labels->event != f->main_event;
	struct track track = {
		.pid = label_id(labels, LABEL_PID),
		.tid = label_id(labels, LABEL_TID),
		.event = is_extra ? labels->event : f->main_event,
		.is_extra = is_extra,
	};
	const uint32_t key[] = { track.pid, track.tid, track.event };
	uint32_t id = intern_add(&f->track_keys, key, sizeof key);

	return id != INTERN_NONE && (id < f->tracks.count || array_push(&f->tracks, track)) &&
	       array_push(&f->track_by_thread, id);
}

static bool add_marker(struct firefox *f, struct track *track, uint32_t event, uint32_t sample)
{
	bool is_first = !f->has_schema.items[event];

	f->has_schema.items[event] = true;
	return array_push(&track->markers, sample) &&
	       (!is_first ||
		array_push(&f->schemas, (struct first_marker){ .event = event, .sample = sample }));
}

/* Also makes room for each track's samples. */
static bool add_track_rows(struct firefox *f)
{
	const struct profile *profile = f->profile;
	SCOPED_FREE size_t *counts = calloc(f->tracks.count + 1, sizeof *counts);

	if (!counts || !array_expect(&f->shared.rows, profile->rows.count))
		return false;
	array_for (row, &profile->rows) {
		const struct label_set *labels = profile_labels_of(profile, row);
		uint32_t thread = group_of(&f->threads, row);

		f->shared.rows.items[f->shared.rows.count++] = (struct track_row){
			.stack = row->stack,
			.thread = thread,
			.is_wait = f->shared.weighs_time && label_set_is_wait(labels),
		};
		if (!profile->events.items[labels->event].is_tracepoint)
			counts[f->track_by_thread.items[thread]] += row->amount.samples;
	}
	array_for (track, &f->tracks) {
		size_t count = counts[track - f->tracks.items];

		if (!array_expect(&track->samples, count) ||
		    !array_expect(&track->sample_stacks, count))
			return false;
	}
	return true;
}

static bool deal_samples(struct firefox *f)
{
	const struct profile *profile = f->profile;
	SCOPED_FREE uint32_t *last_thread = calloc(f->tracks.count + 1, sizeof *last_thread);

	for (uint32_t id = 0; last_thread && id < profile->samples.count; id++) {
		const struct profile_sample *sample = &profile->samples.items[id];
		struct track_row row = f->shared.rows.items[sample->row];
		uint32_t index = f->track_by_thread.items[row.thread];
		struct track *track = &f->tracks.items[index];

		if (profile->samples.count - id > PREFETCH_DISTANCE)
			__builtin_prefetch(&f->shared.rows.items[sample[PREFETCH_DISTANCE].row]);
		last_thread[index] = row.thread;
		track->is_unordered |= sample->time < track->last_time;
		track->last_time = sample->time;
		if (sample->fields == PROFILE_NONE
			    ? !array_push(&track->samples, id) ||
				      !array_push(&track->sample_stacks, row.stack)
			    : !add_marker(f, track, group_labels(&f->threads, row.thread)->event,
					  id))
			return false;
	}
	for (size_t i = 0; last_thread && i < f->tracks.count; i++)
		f->tracks.items[i].comm = label_comm(group_labels(&f->threads, last_thread[i]));
	return last_thread;
}

static bool make_tracks(struct firefox *f)
{
	const struct profile *profile = f->profile;

	if (!label_groups_build(&f->threads, profile, THREAD_LABELS) ||
	    !array_extend(&f->has_schema, profile->events.count))
		return false;
	for (uint32_t thread = 0; thread < group_count(&f->threads); thread++)
		if (!add_thread(f, group_labels(&f->threads, thread)))
			return false;
	/* The profiler needs a thread to show. */
	return add_track_rows(f) && deal_samples(f) &&
	       (f->tracks.count || array_push(&f->tracks, (struct track){ .comm = "no samples",
									  .event = PROFILE_NONE }));
}

static bool index_functions(struct firefox *f)
{
	const struct stack_table *stacks = &f->profile->stacks;

	f->shared.functions.match = MATCH_NAME_AND_DSO;
	if (!function_index_bind(&f->shared.functions, f->profile) ||
	    !array_extend(&f->shared.library_by_dso, f->profile->dsos.count))
		return false;
	for (size_t stack = 1; stack < stacks->nodes.count; stack++)
		if (function_of(&f->shared.functions, stacks->nodes.items[stack].frame) ==
		    INTERN_NONE)
			return false;
	return true;
}

static uint64_t sampling_interval(const struct firefox *f)
{
	if (f->main_event == PROFILE_NONE)
		return NS_PER_MS;
	const struct profile_event *event = &f->profile->events.items[f->main_event];

	if (event->frequency)
		return MAX(NS_PER_SECOND / event->frequency, 1);
	if (event->weighs_time && event->total.samples && !f->shared.weighs_time)
		return MAX(event->total.weight / event->total.samples, 1);
	return NS_PER_MS;
}

static void put_categories(struct json *j)
{
	static const char *const categories[][2] = {
		[CATEGORY_OTHER] = { "Other", "grey" },
		[CATEGORY_USER] = { "User", "yellow" },
		[CATEGORY_KERNEL] = { "Kernel", "orange" },
		[CATEGORY_JIT] = { "JIT", "green" },
		[CATEGORY_TRACEPOINT] = { "Tracepoint", "blue" },
		[CATEGORY_PYTHON] = { "Python", "magenta" },
	};

	json_begin_array(json_key(j, "categories"), JSON_INLINE);
	for (size_t i = 0; i < ARRAY_SIZE(categories); i++) {
		json_begin_object(j, JSON_INLINE);
		json_string(json_key(j, "name"), categories[i][0]);
		json_string(json_key(j, "color"), categories[i][1]);
		json_literal(json_key(j, "subcategories"), "[\"Other\"]");
		json_end_object(j);
	}
	json_end_array(j);
}

static void put_meta(struct json *j, const struct firefox *f)
{
	static const char *const constants[][2] = {
		{ "preprocessedProfileVersion", "49" },
		{ "version", "24" },
		{ "processType", "0" },
		{ "symbolicated", "true" },
		{ "usesOnlyOneStackType", "true" },
		{ "doesNotUseFrameImplementation", "true" },
		{ "sourceCodeIsNotOnSearchfox", "true" },
		{ "sampleUnits",
		  "{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"µs\"}" },
		{ "importedFrom", "\"perfreel\"" },
	};
	const struct profile *profile = f->profile;
	const struct profile_origin *origin = &profile->origin;

	json_begin_object(json_key(j, "meta"), JSON_INLINE);
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		json_literal(json_key(j, constants[i][0]), constants[i][1]);
	json_string(json_key(j, "product"), f->main_event == PROFILE_NONE
						    ? "tracepoints"
						    : profile->events.items[f->main_event].name);
	json_string(json_key(j, "arguments"), origin->command ?: "");
	json_milliseconds(json_key(j, "interval"), sampling_interval(f));
	json_uint(json_key(j, "profilingStartTime"), 0);
	/* The profiler cannot work with a span of no length, as one marker or none would give. */
	json_milliseconds(json_key(j, "profilingEndTime"),
			  origin->last_time - origin->first_time + sampling_interval(f));
	json_milliseconds(json_key(j, "startTime"), origin->wall.first);
	json_newline(j);
	put_categories(j);
	json_newline(j);
	json_begin_array(json_key(j, "markerSchema"), JSON_INLINE);
	array_for (first, &f->schemas)
		put_marker_schema(j, profile, first->event, &profile->samples.items[first->sample]);
	json_end_array(j);
	json_end_object(j);
}

/* Breakpad's form: the first 16 bytes, read as a little-endian GUID, and an age of zero. */
static void put_breakpad_id(struct buffer *b, const struct build_id *id)
{
	static const uint8_t order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };

	put_u8(b, '"');
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		put_format(b, "%02X", id->bytes[order[i]]);
	put_text(b, "0\"");
}

static void put_library(struct json *j, const struct profile_dso *dso)
{
	json_begin_object(j, JSON_INLINE);
	json_literal(json_key(j, "arch"), "null");
	json_string(json_key(j, "name"), dso->name);
	json_string(json_key(j, "debugName"), dso->name);
	json_string(json_key(j, "path"), dso->path);
	json_string(json_key(j, "debugPath"), dso->path);
	json_string(json_key(j, "codeId"), describe_build_id(&dso->build_id).text);
	put_breakpad_id(json_value(json_key(j, "breakpadId")), &dso->build_id);
	json_end_object(j);
}

/* Those that some stack passes through. */
static void put_libraries(struct json *j, struct track_context *shared)
{
	const struct profile *profile = shared->profile;
	uint32_t count = 0;

	json_begin_array(json_key(j, "libs"), JSON_INLINE);
	for (uint32_t id = 0; id < profile->frames.count; id++) {
		const struct profile_frame *frame = profile_frame(profile, id);
		const struct profile_dso *dso = profile_dso_of(profile, frame);

		if (!shared->functions.by_frame.items[id] || dso->is_unknown ||
		    dso->kind == CODE_JIT || dso->kind == CODE_PYTHON ||
		    shared->library_by_dso.items[frame->dso])
			continue;
		if (count)
			json_newline(j);
		put_library(j, dso);
		shared->library_by_dso.items[frame->dso] = ++count;
	}
	json_end_array(j);
}

bool firefox_export(const struct profile *profile, const struct firefox_options *options,
		    struct output_file *out, struct reel_error *err)
{
	SCOPED(firefox_free)
	struct firefox f = {
		.profile = profile,
		.shared.profile = profile,
		.shared.weighs_time =
			profile->events.count && profile->events.items->time_kind != TIME_CPU,
		.main_event = find_main_event(profile),
		.spool.out = out,
	};
	struct json json = { .out = &f.spool.text }, *j = &json;

	assert(profile->samples.count == profile->total.samples);
	if (profile->samples.count >= UINT32_MAX || !make_tracks(&f) || !index_functions(&f))
		return fail_no_memory(err);
	if (options->gzip && !spool_start_gzip(&f.spool, options->workers, err))
		return false;
	json_begin_object(j, JSON_INLINE);
	put_meta(j, &f);
	json_newline(j);
	put_libraries(j, &f.shared);
	json_newline(j);
	json_begin_array(json_key(j, "threads"), JSON_INLINE);
	if (!write_tracks(&f.spool, &f.tracks, &f.shared, options->workers, err))
		return false;
	json_end_array(j);
	json_end_object(j);
	put_u8(j->out, '\n');
	return spool_finish(&f.spool, err);
}
