#include "analysis/sample_stream.h"
#include "api/api.h"

struct reel_symbolizer {
	struct listener listener;
	struct arena strings; /* copies of the caller's, which the analysis refers to */
	name_list paths;
	struct analysis *analysis;
	struct sample_stream *stream;

	bool has_ended;
	struct reel_error outcome; /* once it has ended */

	struct reel_symbolized_sample sample;
	ARRAY(struct reel_frame) frames;
	ARRAY(const struct reel_frame *) frame_pointers;
};

/* The remedy for missing binaries names the command's flags, which a program does not have. */
static void pass_notice(void *listener, enum notice_level level, const char *text)
{
	struct notices warnings = warnings_for(listener);

	if (starts_with(text, "to symbolize that code, "))
		text = "to symbolize that code, set the symfs option to a directory with copies of "
		       "the recorded builds, or run 'perfreel inject --symbols' where it was "
		       "recorded";
	warnings.receive(warnings.context, level, text);
}

static bool add_path(struct reel_symbolizer *s, const char *path, struct reel_error *err)
{
	const char *copy = arena_strdup(&s->strings, path);

	return (copy && array_push(&s->paths, copy)) || fail_no_memory(err);
}

static bool copy_paths(struct reel_symbolizer *s, const struct reel_symbolizer_options *options,
		       struct reel_error *err)
{
	if (options->paths && !options->path_count)
		return fail(err, REEL_INVALID, "the options have paths, but path_count is 0");
	for (size_t i = 0; i < options->path_count; i++) {
		if (!options->paths || !options->paths[i])
			return fail(err, REEL_INVALID, "path %zu of the options is NULL", i);
		if (!add_path(s, options->paths[i], err))
			return false;
	}
	return s->paths.count || add_path(s, "perf.data", err);
}

static bool check_only_recordings(const struct analysis *analysis, struct reel_error *err)
{
	if (!analysis->inputs.profiles.count)
		return true;
	const struct input *input = analysis->inputs.profiles.items[0];

	fail(err, REEL_UNSUPPORTED, "%.300s holds %s, with totals but no single samples",
	     input->file ? input_file_name(input->file) : input->path,
	     import_format_name(input->format));
	return advise(err, "open the recording that it was made from");
}

static bool start_stream(struct reel_symbolizer *s, const struct reel_symbolizer_options *chosen,
			 struct reel_error *err)
{
	struct analysis_options options = {
		.inputs = s->paths,
		.accepts_profiles =
			true, /* so that they are refused here, in the library's words */
		.no_inline = chosen->flags & REEL_SYMBOLIZE_NO_INLINE,
		.source_lines = chosen->flags & REEL_SYMBOLIZE_LINES,
		.notices = { .receive = pass_notice, .context = &s->listener },
	};

	if (chosen->symfs && !(options.symbols.symfs = arena_strdup(&s->strings, chosen->symfs)))
		return fail_no_memory(err);
	/* A thread that reads ahead could block on a pipe, and closing would have to wait for it.
	 */
	array_for (path, &s->paths)
		if (input_is_stream(*path))
			options.workers = 1;
	return (s->analysis = analysis_open(&options, err)) &&
	       check_only_recordings(s->analysis, err) &&
	       (s->stream = sample_stream_open(s->analysis, &(struct sample_needs){ 0 }, err));
}

struct reel_symbolizer *reel_symbolizer_open(const struct reel_symbolizer_options *options,
					     struct reel_error *err)
{
	struct reel_symbolizer_options chosen = { 0 };
	DEFAULT_ERROR(err);

	if (!take_options(&chosen, sizeof chosen, options, err))
		return NULL;
	if (chosen.flags & ~(uint64_t)(REEL_SYMBOLIZE_LINES | REEL_SYMBOLIZE_NO_INLINE)) {
		fail(err, REEL_UNSUPPORTED, "the symbolizer's options have an unknown flag");
		return NULL;
	}
	struct reel_symbolizer *s = NEW(struct reel_symbolizer, err);

	if (!s)
		return NULL;
	s->listener = (struct listener){ .warn = chosen.warn, .context = chosen.context };
	if (copy_paths(s, &chosen, err) && start_stream(s, &chosen, err))
		return s;
	reel_symbolizer_close(s);
	return NULL;
}

void reel_symbolizer_close(struct reel_symbolizer *s)
{
	if (!s)
		return;
	sample_stream_close(s->stream);
	analysis_free(s->analysis);
	array_free(&s->paths);
	arena_free(&s->strings);
	array_free(&s->frames);
	array_free(&s->frame_pointers);
	free(s);
}

static bool publish_sample(struct reel_symbolizer *s, const struct resolved_sample *sample,
			   struct reel_error *err)
{
	size_t depth = sample->stack.depth;

	if (!array_reserve(&s->frames, depth) || !array_reserve(&s->frame_pointers, depth))
		return fail_no_memory(err);
	for (size_t i = 0; i < depth; i++) {
		const struct frame *frame = sample->stack.frames[i];

		s->frames.items[i] = (struct reel_frame){
			.function = frame->function ? frame->function->name : NULL,
			.dso = frame->dso->info.is_unknown ? NULL : frame->dso->info.path,
			.file = frame->file,
			.line = frame->line,
			.inlined = frame->inline_depth,
		};
		s->frame_pointers.items[i] = &s->frames.items[i];
	}
	s->sample = (struct reel_symbolized_sample){
		.time = sample->time,
		.weight = sample->weight,
		.pid = sample->thread->pid,
		.tid = sample->thread->tid,
		.cpu = sample->cpu,
		.comm = sample->thread->comm,
		.event = sample->event->name,
		.frames = s->frame_pointers.items,
		.frame_count = depth,
	};
	return true;
}

const struct reel_symbolized_sample *reel_symbolizer_next(struct reel_symbolizer *s,
							  struct reel_error *err)
{
	if (!s->has_ended) {
		const struct resolved_sample *sample = sample_stream_next(s->stream);

		if (sample && publish_sample(s, sample, &s->outcome))
			return &s->sample;
		s->has_ended = true;
		if (!sample && sample_stream_finish(s->stream, &s->outcome) &&
		    analysis_outcome(s->analysis, &s->outcome))
			s->outcome =
				(struct reel_error){ .status = REEL_OK, .offset = REEL_NO_OFFSET };
	}
	if (err)
		*err = s->outcome;
	return NULL;
}
