#include "import/import.h"

#include "import/importer.h"

enum import_format import_detect(struct input_file *file)
{
	if (input_file_is_recording(file))
		return IMPORT_NONE;
	struct cursor head = input_file_peek(file, MAX_PEEK_SIZE);

	if (pprof_detect(head))
		return IMPORT_PPROF;
	return folded_detect(head, head.size < MAX_PEEK_SIZE) ? IMPORT_FOLDED : IMPORT_NONE;
}

const char *import_format_name(enum import_format format)
{
	assert(format != IMPORT_NONE);
	return format == IMPORT_PPROF ? "a pprof profile" : "folded stacks";
}

bool import_fail_totals_only(const char *name, const char *what, const char *needed_by,
			     struct reel_error *err)
{
	fail(err, REEL_UNSUPPORTED, "%.300s is %s, with totals only, and %s needs single samples",
	     name, what, needed_by);
	return advise(err, "give the recording that it was made from; totals suit report, diff, "
			   "and convert to html, pprof or folded, without --time");
}

bool import_check_time(const struct import_job *job, uint64_t start)
{
	if (start || (!wall_span_is_set(job->span) && !job->time_quantum))
		return true;
	fail(job->err, REEL_INVALID, "%.300s does not say when it was taken", job->name);
	return advise(job->err, "leave out %s, or give the recording or its summary",
		      job->time_quantum ? "the key time" : "--since and --until");
}

bool import_profile(struct input_file *file, enum import_format format, struct profile *into,
		    const struct import_options *options, struct reel_error *err)
{
	SCOPED_BUFFER bytes = { 0 };

	assert(format != IMPORT_NONE);
	if (!input_file_read_all(file, MAX_IMPORT_SIZE, &bytes, err)) {
		if (err->status == REEL_CORRUPT && options->skips_truncated) {
			notify(&options->notices, NOTICE_WARNING, "%s; leaving it out",
			       err->message);
			return true;
		}
		if (err->status == REEL_CORRUPT && !err->advice[0])
			advise(err, "copy or export it again");
		return false;
	}
	const struct import_job job = {
		.name = input_file_name(file),
		.bytes = cursor_over(bytes.data, bytes.size, false),
		.into = into,
		.span = options->span,
		.time_quantum = options->time_quantum,
		.notices = &options->notices,
		.err = err,
	};

	if (!into->origin.input && !(into->origin.input = profile_string(into, job.name)))
		return fail_no_memory(err);
	return format == IMPORT_PPROF ? pprof_import(&job)
				      : import_check_time(&job, 0) && folded_import(&job);
}
