#include "export/firefox/firefox.h"

#include "base/pipeline.h"
#include "export/firefox/markers.h"
#include "export/firefox/track.h"
#include "export/spool.h"
#include "export/strands.h"
#include "export/wall_clock.h"
#include "format/feature_values.h"

struct firefox {
	struct analysis *analysis;
	struct track_context shared;
	struct intern names; /* of processes */
	struct strands strands;
	ARRAY(uint32_t) track_by_strand;
	struct intern track_keys;
	ARRAY(struct track) tracks;
	const struct stream_event *main_event; /* the first that is no tracepoint */
	struct map events_with_schema;
	struct buffer schemas;
	ARRAY(row_list) scratch_by_worker;
	struct spool spool;
};

static void firefox_free(struct firefox *f)
{
	labels_free(&f->shared.labels);
	array_free(&f->shared.frames);
	paths_free(&f->shared.paths);
	array_free(&f->shared.path_by_stack);
	array_free(&f->shared.library_by_dso);
	map_free(&f->shared.process_names);
	intern_free(&f->names);
	strands_free(&f->strands);
	array_free(&f->track_by_strand);
	intern_free(&f->track_keys);
	array_for (track, &f->tracks)
		track_free(track);
	array_free(&f->tracks);
	map_free(&f->events_with_schema);
	buffer_free(&f->schemas);
	array_for (scratch, &f->scratch_by_worker)
		array_free(scratch);
	array_free(&f->scratch_by_worker);
	spool_free(&f->spool);
}

static bool is_marker(const struct stream_event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT;
}

static bool choose_main_event(void *context, UNUSED struct reel_error *err)
{
	struct firefox *f = context;

	for (size_t i = 0; !f->main_event && i < analysis_event_count(f->analysis); i++) {
		const struct stream_event *event = analysis_event_at(f->analysis, i);

		if (event->is_selected && !is_marker(event))
			f->main_event = event;
	}
	return true;
}

static bool name_process(struct firefox *f, const struct thread *thread)
{
	if (thread->pid != thread->tid || !thread->is_named)
		return true;
	union map_value *name = map_insert(&f->shared.process_names, thread->pid);

	return name && (name->pointer = (void *)intern_string(&f->names, thread->comm));
}

/* A process's main thread may have no samples. */
static bool add_record(void *context, const struct sideband_event *record, struct reel_error *err)
{
	uint32_t type = record->record->type;

	return (type != RECORD_COMM && type != RECORD_FORK) ||
	       name_process(context, record->thread) || fail_no_memory(err);
}

static bool add_schema(struct firefox *f, const struct stream_event *event)
{
	if (map_find(&f->events_with_schema, event->index))
		return true;
	if (f->schemas.size)
		put_u8(&f->schemas, ',');
	put_marker_schema(&f->schemas, event);
	return map_insert(&f->events_with_schema, event->index) && !f->schemas.failed;
}

/* A thread keeps its track when it takes another name. */
static bool add_strand(struct firefox *f, const struct resolved_sample *sample)
{
	const struct stream_event *event = sample->event;
	bool is_extra = !is_marker(event) && event != f->main_event;
	const int32_t key[] = { sample->thread->pid, sample->thread->tid,
				is_extra ? (int32_t)event->index : -1 };
	uint32_t number = intern_add(&f->track_keys, key, sizeof key);

	if (number == INTERN_NONE || !array_extend(&f->tracks, (size_t)number + 1))
		return false;
	f->tracks.items[number].event = is_extra ? event : f->main_event;
	f->tracks.items[number].is_extra = is_extra;
	return array_push(&f->track_by_strand, number) && name_process(f, sample->thread) &&
	       (!is_marker(event) || add_schema(f, event));
}

static NOINLINE bool learn_frame(struct track_context *shared, const struct frame *frame)
{
	uint32_t label = label_of(&shared->labels, frame);

	if (label == INTERN_NONE || !array_extend(&shared->frames, (size_t)frame->id + 1))
		return false;
	shared->frames.items[frame->id] = (struct known_frame){ frame, label };
	return true;
}

static bool learn_stack(struct track_context *shared, const struct stack *stack)
{
	uint32_t path = PATH_ROOT;

	for (uint32_t i = stack->depth; i--;) {
		const struct frame *frame = stack->frames[i];
		bool is_known =
			frame->id < shared->frames.count && shared->frames.items[frame->id].frame;

		if ((!is_known && !learn_frame(shared, frame)) ||
		    !(path = path_child(&shared->paths, path, frame->id)))
			return false;
	}
	return array_push(&shared->path_by_stack, path);
}

static bool add_marker(struct track *track, const struct resolved_sample *sample)
{
	size_t start = track->marker_fields.size;

	put_marker_fields(&track->marker_fields, sample);
	struct track_marker marker = { sample->time, sample->event, sample->stack->id,
				       track->marker_fields.size - start };

	return !track->marker_fields.failed && array_push(&track->markers, marker);
}

static bool place_sample(struct firefox *f, const struct resolved_sample *sample)
{
	uint32_t strand = strand_of(&f->strands, sample), stack = sample->stack->id;

	if (strand == INTERN_NONE ||
	    (strand == f->track_by_strand.count && !add_strand(f, sample)) ||
	    (stack == f->shared.path_by_stack.count && !learn_stack(&f->shared, sample->stack)))
		return false;
	struct track *track = &f->tracks.items[f->track_by_strand.items[strand]];
	bool is_running = sample->state == THREAD_RUNNING;

	track->thread = sample->thread;
	if (is_marker(sample->event))
		return add_marker(track, sample);
	return array_push(&track->samples,
			  (struct track_sample){ sample->time, sample->weight, stack, is_running });
}

static bool add_sample(void *context, const struct resolved_sample *sample, struct reel_error *err)
{
	return place_sample(context, sample) || fail_no_memory(err);
}

static uint64_t sampling_interval(const struct firefox *f)
{
	const struct stream_event *event = f->main_event;

	if (event && event->attr.freq && event->attr.sample_freq)
		return MAX(NS_PER_SECOND / event->attr.sample_freq, 1);
	if (event && event->weighs_time && event->samples && !f->shared.weighs_time)
		return MAX(event->weight / event->samples, 1);
	return NS_PER_MS;
}

static void put_categories(struct buffer *b)
{
	static const char *const categories[][2] = {
		[CATEGORY_OTHER] = { "Other", "grey" },
		[CATEGORY_USER] = { "User", "yellow" },
		[CATEGORY_KERNEL] = { "Kernel", "orange" },
		[CATEGORY_JIT] = { "JIT", "green" },
		[CATEGORY_TRACEPOINT] = { "Tracepoint", "blue" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(categories); i++)
		put_format(b, "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			   i ? "," : "", categories[i][0], categories[i][1]);
}

static void put_meta(struct buffer *b, const struct firefox *f)
{
	const struct metadata *metadata = analysis_metadata(f->analysis);
	SCOPED_BUFFER command = { 0 };

	put_command_line(&command, metadata);
	put_text(b, "{\"meta\":{\"preprocessedProfileVersion\":49,\"version\":24,\"processType\":0,"
		    "\"symbolicated\":true,\"usesOnlyOneStackType\":true,"
		    "\"doesNotUseFrameImplementation\":true,\"sourceCodeIsNotOnSearchfox\":true,"
		    "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\","
		    "\"threadCPUDelta\":\"µs\"},\"importedFrom\":\"perfreel\",\"product\":");
	put_json_text(b, f->main_event ? f->main_event->name : "tracepoints");
	put_text(b, ",\"arguments\":");
	put_json_text(b, buffer_string(&command));
	put_text(b, ",\"interval\":");
	put_milliseconds(b, sampling_interval(f));
	/* The profiler cannot work with a span of no length, as one marker or none would give. */
	put_text(b, ",\"profilingStartTime\":0,\"profilingEndTime\":");
	put_milliseconds(b, analysis_totals(f->analysis)->last_time - f->shared.origin +
				    sampling_interval(f));
	put_text(b, ",\"startTime\":");
	put_milliseconds(b, wall_clock_at(f->analysis, f->shared.origin));
	put_text(b, ",\n\"categories\":[");
	put_categories(b);
	put_text(b, "],\n\"markerSchema\":[");
	put_bytes(b, f->schemas.data, f->schemas.size);
	put_text(b, "]}");
}

/* Breakpad's form: the first 16 bytes, read as a little-endian GUID, and an age of zero. */
static void put_breakpad_id(struct buffer *b, const struct build_id *id)
{
	static const uint8_t order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		put_format(b, "%02X", id->bytes[order[i]]);
	put_u8(b, '0');
}

static void put_library(struct buffer *b, const struct dso *dso)
{
	const char *const texts[][2] = {
		{ "name", dso->name },
		{ "debugName", dso->name },
		{ "path", dso->path },
		{ "debugPath", dso->path },
	};

	put_text(b, "{\"arch\":null");
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		put_format(b, ",\"%s\":", texts[i][0]);
		put_json_text(b, texts[i][1]);
	}
	put_format(b, ",\"codeId\":\"%s\",\"breakpadId\":\"",
		   describe_build_id(&dso->build_id).text);
	put_breakpad_id(b, &dso->build_id);
	put_text(b, "\"}");
}

static bool put_libraries(struct buffer *b, struct track_context *shared)
{
	uint32_t count = 0;

	put_text(b, ",\n\"libs\":[");
	array_for (known, &shared->frames) {
		const struct dso *dso = known->frame ? known->frame->dso : NULL;

		if (dso && !array_extend(&shared->library_by_dso, (size_t)dso->id + 1))
			return false;
		if (!dso || dso->is_unknown || dso->kind == CODE_JIT ||
		    shared->library_by_dso.items[dso->id])
			continue;
		put_text(b, count ? ",\n" : "");
		put_library(b, dso);
		shared->library_by_dso.items[dso->id] = ++count;
	}
	put_u8(b, ']');
	return true;
}

struct track_job {
	struct track *track;
	struct buffer text;
};

static bool format_track(void *context, unsigned worker, void *job, struct reel_error *err)
{
	const struct firefox *f = context;
	struct track_job *j = job;

	put_text(&j->text, j->track == f->tracks.items ? "\n" : ",\n");
	put_track(&j->text, j->track, &f->shared, &f->scratch_by_worker.items[worker]);
	track_free(j->track);
	return buffer_check(&j->text, err);
}

static bool write_track(void *context, void *job, struct reel_error *err)
{
	return spool_write(&((struct firefox *)context)->spool, &((struct track_job *)job)->text,
			   err);
}

static void free_track_job(UNUSED void *context, void *job)
{
	buffer_free(&((struct track_job *)job)->text);
	free(job);
}

static bool write_tracks(struct firefox *f, struct reel_error *err)
{
	const struct pipeline_options stages = {
		.workers = analysis_workers(f->analysis),
		.context = f,
		.work = format_track,
		.deliver = write_track,
		.release = free_track_job,
	};

	if (!array_extend(&f->scratch_by_worker, MAX(stages.workers, 1)))
		return fail_no_memory(err);
	struct pipeline *pipeline = pipeline_start(&stages, err);
	bool ok = pipeline;

	for (size_t i = 0; ok && i < f->tracks.count; i++) {
		struct track_job *job = NEW(struct track_job, err);

		if (job)
			job->track = &f->tracks.items[i];
		ok = job && pipeline_submit(pipeline, job, err);
	}
	ok = ok && pipeline_drain(pipeline, err);
	pipeline_free(pipeline);
	return ok;
}

/* The profiler needs a thread to show. */
static bool ensure_a_track(struct firefox *f, struct reel_error *err)
{
	static const struct thread nobody = { .comm = "no samples" };

	return f->tracks.count || array_push(&f->tracks, (struct track){ &nobody }) ||
	       fail_no_memory(err);
}

bool firefox_export(struct analysis *analysis, const struct firefox_options *options,
		    struct output_file *out, struct reel_error *err)
{
	SCOPED(firefox_free) struct firefox f = { .analysis = analysis, .spool.out = out };
	const struct profile_sink sink = {
		.context = &f,
		.add = add_sample,
		.add_record = add_record,
		.events_changed = choose_main_event,
	};

	if (!analysis_read(analysis, &sink, err) || !ensure_a_track(&f, err) ||
	    (options->gzip && !spool_start_gzip(&f.spool, analysis_workers(analysis), err)))
		return false;
	f.shared.origin = analysis_totals(analysis)->first_time;
	f.shared.weighs_time = options->time_kind != TIME_CPU;
	put_meta(&f.spool.text, &f);
	if (!put_libraries(&f.spool.text, &f.shared))
		return fail_no_memory(err);
	put_text(&f.spool.text, ",\n\"threads\":[");
	if (!write_tracks(&f, err))
		return false;
	put_text(&f.spool.text, "]}\n");
	return spool_finish(&f.spool, err);
}
