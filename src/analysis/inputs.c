#include "analysis/inputs.h"

#include <sys/stat.h>

#include "analysis/analysis.h"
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

/* Takes the file. */
static bool open_profile(const struct analysis *analysis, struct input *input,
			 struct input_file *file, struct reel_error *err)
{
	const struct analysis_options *options = &analysis->options;
	struct stat status;

	input->file = file;
	input->format = import_detect(file);
	if (!input->format)
		return input_file_fail_unknown(file, err);
	if (!options->accepts_profiles || options->time)
		return import_fail_totals_only(
			input_file_name(file), input->format,
			options->accepts_profiles ? "--time" : "this command", err);
	if (!input->is_stream) {
		input_file_close(MOVE(input->file));
		input->info.size = stat(input->path, &status) == 0 ? status.st_size : 0;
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

static bool probe_input(void *context, UNUSED unsigned worker, void *job, struct reel_error *err)
{
	const struct analysis *analysis = context;
	const struct analysis_options *options = &analysis->options;
	struct probe *probe = job;
	struct input *input = probe->input;

	input->is_stream = input_is_stream(input->path);
	if (input->is_stream && needs_span(options)) {
		fail(err, REEL_INVALID, "--time: the length of a pipe is not known ahead");
		return advise(err, "give START,STOP in seconds, or save the stream first");
	}
	struct input_file *file = input_file_open(input->path, err);

	if (!file || !input_file_is_recording(file))
		return file && open_profile(analysis, input, file, err);
	if (input->is_stream || (options->inputs.count == 1 && !needs_span(options))) {
		struct reader_options reading = input_reader_options(analysis, input);

		if ((input->reader = reader_open_file(file, &reading, err)))
			probe_recording(input->reader, PROBE_HEADER, &input->info);
		return input->reader;
	}
	const struct reader_options quiet = { .with_compressed = true,
					      .drops_aux = true,
					      .no_threads = true };

	if ((probe->reader = reader_open_file(file, &quiet, err)))
		probe_recording(probe->reader, needs_span(options) ? PROBE_SPAN : PROBE_START,
				&input->info);
	return probe->reader;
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

	if (!array_push(input->format ? &inputs->profiles : &inputs->recordings, input))
		return fail_no_memory(err);
	if (input->format)
		return true;
	struct run *run = find_run(inputs, &input->info, err);

	if (!(input->run = run))
		return false;
	if (input->info.run.kernel_id.size)
		run->info.kernel_id = input->info.run.kernel_id;
	run->info.kernel_address = run->info.kernel_address ?: input->info.run.kernel_address;
	run->mtime = MAX(run->mtime, input->info.mtime);
	return analysis_note_events(analysis, reader_metadata(probe->reader ?: input->reader), err);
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

static bool add_paths(struct inputs *inputs, const name_list *paths, struct reel_error *err)
{
	unsigned from_stdin = 0;

	array_for (path, paths) {
		if (strcmp(*path, "-") == 0 && from_stdin++)
			return fail(err, REEL_INVALID,
				    "only one input can come from standard input");
		if (!array_push(&inputs->all, (struct input){ .path = *path }))
			return fail_no_memory(err);
	}
	return true;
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

bool inputs_open(struct analysis *analysis, struct reel_error *err)
{
	struct inputs *inputs = &analysis->inputs;

	/* The first parse only checks the syntax, before any input is waited for. */
	if (!parse_times(analysis, err) || !add_paths(inputs, &analysis->options.inputs, err) ||
	    !probe_all(analysis, err) || !parse_times(analysis, err))
		return false;
	if (inputs->recordings.count &&
	    !inputs_put_in_order(inputs, &analysis->options, &analysis->times))
		return fail_no_memory(err);
	inputs->size = total_size(inputs);
	if (!inputs->first || inputs->first->reader)
		return true;
	struct reader_options reading = input_reader_options(analysis, inputs->first);

	return (inputs->first->reader = reader_open(inputs->first->path, &reading, err));
}

void inputs_free(struct inputs *inputs)
{
	array_for (input, &inputs->all) {
		input_file_close(input->file);
		reader_close(input->reader);
	}
	array_for (run, &inputs->runs)
		free(*run);
	array_free(&inputs->all);
	array_free(&inputs->runs);
	array_free(&inputs->recordings);
	array_free(&inputs->profiles);
}
