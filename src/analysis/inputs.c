#include "analysis/inputs.h"

#include <sys/stat.h>

#include "analysis/analysis.h"
#include "analysis/boots.h"
#include "analysis/input_choice.h"
#include "analysis/input_order.h"
#include "base/pipeline.h"

bool input_is_stream(const char *path)
{
	struct stat status;

	return strcmp(path, "-") == 0 ||
	       (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

struct reader_options input_reader_options(const struct analysis *analysis,
					   const struct input *input)
{
	uint64_t limit = analysis->options.order_bytes;

	return (struct reader_options){
		.by_time = true,
		.order_bytes = limit / MAX(analysis->inputs.max_open, 1),
		.drops_aux = limit != 0,
		.notices = analysis->options.notices,
		.is_followed = input->is_followed,
	};
}

struct input_file *input_open_file(const struct input *input, struct reel_error *err)
{
	return directory_open_member(input->path, input->identity, err);
}

struct reader *input_open_reader(const struct input *input, const struct reader_options *options,
				 struct reel_error *err)
{
	struct input_file *file = input_open_file(input, err);

	return file ? reader_open_file(file, options, err) : NULL;
}

bool fail_totals_only(const char *name, enum import_format format,
		      const struct analysis_options *options, struct reel_error *err)
{
	return import_fail_totals_only(name, format ? import_format_name(format) : "a server",
				       options->accepts_profiles ? "--time" : "this command", err);
}

bool fail_all_pruned(const char *directory, struct reel_error *err)
{
	fail_errnum(err, ENOENT, "the files of %.300s were all pruned before they could be read",
		    directory);
	return advise(err, "ask again, or have the recorder keep more files");
}

static uint64_t size_of_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_size : 0;
}

/* Takes the file. */
static bool open_profile(const struct analysis *analysis, struct input *input,
			 struct input_file *file, struct reel_error *err)
{
	const struct analysis_options *options = &analysis->options;

	input->file = file;
	input->format = import_detect(file);
	/* Any text with a number at the end of its lines passes for folded stacks. */
	if (input->directory && input->format != IMPORT_PPROF)
		input->fate = FATE_FOREIGN;
	else if (!input->format)
		return input_file_fail_unknown(file, err);
	else if (!input->directory && !takes_totals(options))
		return fail_totals_only(input_file_name(file), input->format, options, err);
	if (!input->is_stream) {
		input_file_close(MOVE(input->file));
		input->info.size = size_of_file(input->path);
	}
	return true;
}

static bool needs_span(const struct analysis_options *options)
{
	return options->time && time_ranges_need_span(options->time);
}

/* A job. */
struct probe {
	struct input *input;
	struct reader *reader; /* until its events have been noted */
};

static bool probe_file(const struct analysis *analysis, struct probe *probe, struct reel_error *err)
{
	const struct analysis_options *options = &analysis->options;
	struct input *input = probe->input;

	if (input->is_stream && needs_span(options)) {
		fail(err, REEL_INVALID, "--time: the length of a pipe is not known ahead");
		return advise(err, "give START,STOP in seconds, or save the stream first");
	}
	struct input_file *file = input_open_file(input, err);

	if (!file || !input_file_is_recording(file))
		return file && open_profile(analysis, input, file, err);
	if (input->is_stream || (analysis->inputs.all.count == 1 && !needs_span(options))) {
		struct reader_options reading = input_reader_options(analysis, input);

		return (input->reader = reader_open_file(file, &reading, err)) &&
		       probe_recording(input->reader, PROBE_HEADER, &input->info, err);
	}
	const struct reader_options quiet = { .with_compressed = true,
					      .drops_aux = true,
					      .no_threads = true };

	return (probe->reader = reader_open_file(file, &quiet, err)) &&
	       probe_recording(probe->reader, needs_span(options) ? PROBE_SPAN : PROBE_START,
			       &input->info, err);
}

static bool probe_input(void *context, UNUSED unsigned worker, void *job, struct reel_error *err)
{
	const struct analysis *analysis = context;
	struct input *input = ((struct probe *)job)->input;

	if (input->is_server)
		return takes_totals(&analysis->options) ||
		       fail_totals_only("ClickHouse", IMPORT_NONE, &analysis->options, err);
	/* A summary is known by its name. */
	if (input->format) {
		input->info.size = size_of_file(input->path) ?: 1;
		return true;
	}
	if (probe_file(analysis, job, err))
		return true;
	if (!input->directory || err->status == REEL_NO_MEMORY || err->errnum == EMFILE)
		return false;
	input->fate = input_has_vanished(input, err) ? FATE_PRUNED : FATE_UNREADABLE;
	if (input->fate == FATE_UNREADABLE)
		notify(&analysis->options.notices, NOTICE_WARNING, "%s; leaving it out",
		       err->message);
	return true;
}

static struct run *find_run(struct inputs *inputs, const struct input_info *info,
			    struct reel_error *err)
{
	/* The files of a run are usually given together, so search from the end. */
	for (size_t i = inputs->runs.count; i--;)
		if (runs_agree(&inputs->runs.items[i]->info, &info->run))
			return inputs->runs.items[i];
	SCOPED_FREE struct run *run = NEW(struct run, err);

	if (!run)
		return NULL;
	*run = (struct run){ .index = inputs->runs.count, .info = info->run };
	if (array_push(&inputs->runs, run))
		return MOVE(run);
	fail_no_memory(err);
	return NULL;
}

static bool register_input(void *context, void *job, struct reel_error *err)
{
	struct analysis *analysis = context;
	struct inputs *inputs = &analysis->inputs;
	const struct probe *probe = job;
	struct input *input = probe->input;
	input_list *list = input->is_server ? &inputs->servers
			   : input->format  ? &inputs->profiles
					    : &inputs->recordings;

	if (input->fate != FATE_READ)
		return true;
	if (!array_push(list, input))
		return fail_no_memory(err);
	if (list != &inputs->recordings)
		return true;
	const struct metadata *metadata = reader_metadata(probe->reader ?: input->reader);
	struct run *run = find_run(inputs, &input->info, err);

	if (!(input->run = run))
		return false;
	if (input->info.run.kernel_id.size)
		run->info.kernel_id = input->info.run.kernel_id;
	run->info.kernel_address = run->info.kernel_address ?: input->info.run.kernel_address;
	run->mtime = MAX(run->mtime, input->info.mtime);
	wall_extent_add(&inputs->wall, input->info.wall);
	return (run_add_anchors(run, &metadata->wall_clock) || fail_no_memory(err)) &&
	       analysis_note_events(analysis, metadata, err);
}

static void free_probe(UNUSED void *context, void *job)
{
	reader_close(((struct probe *)job)->reader);
	free(job);
}

static bool probe_all(struct analysis *analysis, struct reel_error *err)
{
	enum { MAX_PROBES = 8 }; /* each holds descriptors until it is registered */
	struct inputs *inputs = &analysis->inputs;
	const struct pipeline_options stages = {
		.workers = inputs->all.count > 2 ? MIN(analysis_workers(analysis), MAX_PROBES) : 0,
		.context = analysis,
		.work = probe_input,
		.deliver = register_input,
		.release = free_probe,
	};
	SCOPED(pipeline_cleanup) struct pipeline *pipeline = pipeline_start(&stages, err);

	for (size_t i = 0; pipeline && i < inputs->all.count; i++) {
		if (inputs->all.items[i].fate != FATE_READ)
			continue;
		struct probe *probe = NEW(struct probe, err);

		if (!probe)
			return false;
		probe->input = &inputs->all.items[i];
		if (!pipeline_submit(pipeline, probe, err))
			return false;
	}
	return pipeline && pipeline_drain(pipeline, err);
}

static bool parse_times(struct analysis *analysis, struct reel_error *err)
{
	struct time_range span = { UINT64_MAX, 0 };

	array_for (input, &analysis->inputs.recordings) {
		span.first = MIN(span.first, (*input)->info.span.first);
		span.last = MAX(span.last, (*input)->info.span.last);
	}
	span.first = MIN(span.first, span.last);
	return !analysis->options.time ||
	       time_ranges_parse(&analysis->times, analysis->options.time, span, err);
}

static uint64_t total_size(const struct inputs *inputs)
{
	const input_list *lists[] = { &inputs->recordings, &inputs->profiles };
	uint64_t size = 0;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		array_for (input, lists[i]) {
			if (!(*input)->info.size)
				return 0;
			size += (*input)->info.size;
		}
	return size;
}

/* The oldest file of a directory is the next to be pruned. */
static bool open_first(struct analysis *analysis, struct reel_error *err)
{
	struct inputs *inputs = &analysis->inputs;

	for (size_t next = 1; inputs->first && !inputs->first->reader; next++) {
		struct reader_options reading = input_reader_options(analysis, inputs->first);

		if ((inputs->first->reader = input_open_reader(inputs->first, &reading, err)))
			break;
		if (!input_has_vanished(inputs->first, err))
			return false;
		if (next >= inputs->recordings.count)
			return fail_all_pruned(inputs->first->directory, err);
		inputs->first = inputs->recordings.items[next];
	}
	return true;
}

bool inputs_open(struct analysis *analysis, struct reel_error *err)
{
	const struct analysis_options *options = &analysis->options;
	struct inputs *inputs = &analysis->inputs;

	/* The first parse only checks the syntax, before any input is waited for. */
	if (!parse_times(analysis, err) || !inputs_list(inputs, options, err) ||
	    !probe_all(analysis, err) || !inputs_choose(inputs, options, err) ||
	    !parse_times(analysis, err) ||
	    (wall_span_is_set(options->filters.span) &&
	     !inputs_check_wall_clock(inputs, "--since or --until", err)))
		return false;
	inputs->has_totals =
		inputs->profiles.count || inputs->servers.count || !inputs->recordings.count;
	if (inputs->recordings.count && !inputs_put_in_order(inputs, options, &analysis->times))
		return fail_no_memory(err);
	inputs->size = total_size(inputs);
	return open_first(analysis, err);
}

bool inputs_check_wall_clock(const struct inputs *inputs, const char *user, struct reel_error *err)
{
	array_for (input, &inputs->all) {
		if (input->fate != FATE_READ || !input->run || input_is_on_wall_clock(input))
			continue;
		fail(err, REEL_INVALID, "%.300s has no wall clock, which %s needs",
		     strcmp(input->path, "-") == 0 ? "standard input" : input->path, user);
		if (!input->info.run.has_times)
			return advise(err, "its samples have no times; record them with -T");
		return advise(err, "record with this perfreel, or with 'perf record -k monotonic'; "
				   "--time takes seconds since boot");
	}
	return true;
}

void inputs_free(struct inputs *inputs)
{
	array_for (input, &inputs->all) {
		input_file_close(input->file);
		reader_close(input->reader);
	}
	array_for (run, &inputs->runs) {
		wall_clock_free(&(*run)->wall_clock);
		wall_clock_free(&(*run)->boot_clock);
		free(*run);
	}
	array_free(&inputs->all);
	array_free(&inputs->runs);
	array_free(&inputs->recordings);
	array_free(&inputs->profiles);
	array_free(&inputs->servers);
	arena_free(&inputs->paths);
}
