#include "analysis/inputs.h"

#include <sys/stat.h>

#include "format/feature_values.h"
#include "stream/read/reader.h"

bool input_is_stream(const char *path)
{
	struct stat status;

	return strcmp(path, "-") == 0 ||
	       (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

/* With no samples, first is left above last. Damage is left for the real reading to report. */
static bool find_span(const char *path, bool only_first, struct time_range *span,
		      struct reel_error *err)
{
	struct reader *reader = reader_open(path, &(struct reader_options){ 0 }, err);
	const struct record *record;

	if (!reader)
		return false;
	bool is_known = metadata_sample_times(reader_metadata(reader), &span->first, &span->last) &&
			span->first && span->first <= span->last;

	if (!is_known)
		*span = (struct time_range){ UINT64_MAX, 0 };
	while (!is_known && (record = reader_next(reader)))
		if (record->type == RECORD_SAMPLE) {
			span->first = MIN(span->first, record->time);
			span->last = MAX(span->last, record->time);
			is_known = only_first;
		}
	reader_close(reader);
	return true;
}

struct timed_input {
	const char *path;
	uint64_t time;
	size_t place;
};

static int compare_inputs(const void *first, const void *second)
{
	const struct timed_input *a = first, *b = second;

	return COMPARE(a->time, b->time) ?: COMPARE(a->place, b->place);
}

bool inputs_sort(name_list *paths, struct reel_error *err)
{
	struct time_range span;

	array_for (path, paths)
		if (paths->count == 1 || input_is_stream(*path))
			return true;
	SCOPED_FREE struct timed_input *inputs = allocate(paths->count, sizeof *inputs, err);

	if (!inputs)
		return false;
	for (size_t i = 0; i < paths->count; i++) {
		if (!find_span(paths->items[i], true, &span, err))
			return false;
		/* One that has no samples, or cannot be read alone, stays behind the one before. */
		if (span.first > span.last)
			span.first = i ? inputs[i - 1].time : 0;
		inputs[i] = (struct timed_input){ paths->items[i], span.first, i };
	}
	qsort(inputs, paths->count, sizeof *inputs, compare_inputs);
	for (size_t i = 0; i < paths->count; i++)
		paths->items[i] = inputs[i].path;
	return true;
}

bool inputs_span(const name_list *paths, struct time_range *span, struct reel_error *err)
{
	struct time_range part;

	*span = (struct time_range){ UINT64_MAX, 0 };
	array_for (path, paths) {
		if (input_is_stream(*path)) {
			fail(err, REEL_INVALID, "--time: the length of a pipe is not known ahead");
			return advise(err, "give START,STOP in seconds, or save the stream first");
		}
		if (!find_span(*path, false, &part, err))
			return false;
		span->first = MIN(span->first, part.first);
		span->last = MAX(span->last, part.last);
	}
	span->first = MIN(span->first, span->last);
	return true;
}
