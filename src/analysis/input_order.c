#include "analysis/input_order.h"

#include "analysis/boots.h"

/* Nothing depends on the order of the arguments, except the place of a file that shows no time. */
static int compare_starts(const void *first, const void *second)
{
	const struct input *a = *(struct input *const *)first, *b = *(struct input *const *)second;
	const struct input *x = a->placed_by, *y = b->placed_by;

	return COMPARE(a->start, b->start) ?: COMPARE(x->info.span.last, y->info.span.last)
	       ?: (x->info.start ? strcmp(x->path, y->path) : 0) ?: COMPARE(a, b);
}

/* A file that shows no time stays behind the one that was given before it. A stream has not been
 * looked at, so it is merged from the start. */
static void sort_by_start(input_list *recordings)
{
	const struct input *previous = NULL;

	array_for (entry, recordings) {
		struct input *input = *entry;

		input->start = run_merge_time(input->run, input->info.start);
		input->placed_by = input;
		if (!input->start && previous && !input->is_stream) {
			input->placed_by = previous->placed_by;
			input->start = previous->start;
			/* The last file of a perf that was killed has no header to match. */
			if (input->info.continues_zstd)
				input->run = previous->run;
			input->follows = input->run == previous->run;
		}
		previous = input;
	}
	array_sort(recordings, compare_starts);
	for (size_t i = 0; i < recordings->count; i++) {
		struct input *input = recordings->items[i],
			     *before = i ? recordings->items[i - 1] : NULL;

		input->rank = i;
		input->follows |= input->info.continues_zstd && before && before->run == input->run;
		assert(before || !input->follows);
		if (input->follows)
			before->is_followed = true;
	}
}

/* What a walk through the recordings knows of one run. */
struct run_cursor {
	const struct input *neighbour; /* the run's file that the walk passed last */
	bool has_state;		       /* there are threads or maps to inherit */
	bool is_needed;
};

static void find_inheritance(const input_list *recordings, struct run_cursor *runs)
{
	array_for (entry, recordings) {
		struct input *input = *entry;
		struct run_cursor *run = &runs[input->run->index];
		bool stands_alone = input->is_stream || (input->info.restates && !input->follows);

		input->inherits = run->neighbour && !stands_alone;
		run->neighbour = input;
	}
}

/* The time that a file accounts for. Its waits and its sideband go on after its last sample, until
 * the run's next file starts. */
static struct time_range extent_of(const struct input *input, const struct input *next,
				   const struct analysis_options *options)
{
	struct time_range span = input->info.span;

	if (!input->info.has_span || (options->time_kind != TIME_CPU && !input->run->info.is_ours))
		return (struct time_range){ 0, UINT64_MAX };
	if (options->time_kind == TIME_CPU && !options->shows_sideband)
		return span;
	span.first = input->info.start;
	span.last =
		next && next->info.has_span ? MAX(span.last, next->info.span.first) : UINT64_MAX;
	return span;
}

static bool is_in_span(const struct input *input, const struct input *next,
		       const struct analysis_options *options, const struct time_ranges *times)
{
	struct time_range extent = extent_of(input, next, options);
	struct wall_extent wall = input->info.wall;

	if (extent.first < input->info.span.first)
		wall.first = extent.first ? MIN(wall.first - 1, input->info.wall_start) : 0;
	if (extent.last == UINT64_MAX)
		wall.last = UINT64_MAX;
	else if (extent.last > input->info.span.last)
		wall.last = MAX(wall.last, next->info.wall.last);
	return time_ranges_meet(times, extent) &&
	       wall_span_meets(options->filters.span,
			       input->info.has_span ? wall : (struct wall_extent){ 0, UINT64_MAX });
}

static bool needs_predecessor(const struct input *input, const struct run_cursor *run)
{
	return input->run->info.reads_counters || (input->inherits && run->has_state);
}

/* Walks backwards, since a file that is read may need the one before it. */
static void drop_unneeded(input_list *recordings, struct run_cursor *runs,
			  const struct analysis_options *options, const struct time_ranges *times)
{
	size_t kept_from = recordings->count;
	bool is_followed = false;

	array_for (input, recordings) {
		runs[(*input)->run->index].has_state |= (*input)->info.has_sideband;
		runs[(*input)->run->index].neighbour = NULL;
	}
	for (size_t i = recordings->count; i--;) {
		struct input *input = recordings->items[i];
		struct run_cursor *run = &runs[input->run->index];
		bool is_kept = is_followed || run->is_needed ||
			       is_in_span(input, run->neighbour, options, times);

		run->neighbour = input;
		run->is_needed = is_kept && needs_predecessor(input, run);
		is_followed = is_kept && input->follows;
		if (is_kept)
			recordings->items[--kept_from] = input;
	}
	recordings->count -= kept_from;
	memmove(recordings->items, recordings->items + kept_from,
		recordings->count * sizeof *recordings->items);
}

/* An input whose end is unknown is taken to end where the next starts. */
static unsigned count_overlap(const input_list *recordings)
{
	unsigned max = 1;

	for (size_t i = 0; i < recordings->count; i++) {
		const struct input *input = recordings->items[i];
		uint64_t end = input->info.has_span
				       ? run_merge_time(input->run, input->info.span.last)
				       : 0;
		size_t later = i + 1;

		while (later < recordings->count && recordings->items[later]->start < end)
			later++;
		max = MAX(max, later - i);
	}
	return max;
}

bool inputs_put_in_order(struct inputs *inputs, const struct analysis_options *options,
			 const struct time_ranges *times)
{
	SCOPED_FREE struct run_cursor *runs = calloc(inputs->runs.count, sizeof *runs);
	input_list *recordings = &inputs->recordings;

	if (!runs || !inputs_align_clocks(inputs))
		return false;
	sort_by_start(recordings);
	find_inheritance(recordings, runs);
	inputs->first = recordings->items[0];
	if (options->time || wall_span_is_set(options->filters.span))
		drop_unneeded(recordings, runs, options, times);
	if (recordings->count)
		inputs->first = recordings->items[0];
	if (options->order_bytes)
		inputs->max_open = count_overlap(recordings);
	return true;
}
