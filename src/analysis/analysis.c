#include "analysis/analysis.h"

#include "analysis/inputs.h"
#include "analysis/summary.h"
#include "base/system.h"
#include "format/foreign_symbols.h"
#include "symbol/embedded/foreign.h"

/* The ordered pass cannot feed more than about this many. */
enum { MAX_DEFAULT_WORKERS = 12, MAX_WORKERS = 256 };

struct analysis {
	struct analysis_options options;
	struct profile_sink sink;
	name_list inputs;
	struct reader *first_reader;
	struct binaries *binaries;
	struct filter filter;
	struct events events;
	struct symbolizer naming;
	struct batches *batches;
	struct findings findings;
	struct analysis_totals totals;
};

static struct reader *open_input(struct analysis *analysis, size_t index, struct reader *previous,
				 struct reel_error *err)
{
	struct reader_options options = {
		.by_time = true,
		.order_bytes = analysis->options.order_bytes,
		.drops_aux = analysis->options.order_bytes != 0,
		.notices = analysis->options.notices,
		.is_followed = index + 1 < analysis->inputs.count,
		.follows = previous,
	};
	struct reader *reader = reader_open(analysis->inputs.items[index], &options, err);

	if (!reader || events_update(&analysis->events, reader_metadata(reader), err))
		return reader;
	reader_close(reader);
	return NULL;
}

static bool choose_times(struct analysis *analysis, struct reel_error *err)
{
	const char *text = analysis->options.filters.time;
	struct time_range span = { 0 };

	return !text || (time_ranges_parse(&analysis->filter.times, text, span, err) &&
			 (!time_ranges_need_span(text) ||
			  (inputs_span(&analysis->inputs, &span, err) &&
			   time_ranges_parse(&analysis->filter.times, text, span, err))));
}

static bool is_on_monotonic_clock(const struct metadata *metadata)
{
	array_for (event, &metadata->events)
		if ((*event)->attr.use_clockid && (*event)->attr.clockid == CLOCK_MONOTONIC)
			return true;
	return false;
}

static bool check_for_cpus(const struct analysis *analysis, struct reel_error *err)
{
	if (!analysis->options.filters.cpus.count)
		return true;
	array_for (event, &analysis->events.all)
		if ((*event)->attr.sample_type & PERF_SAMPLE_CPU)
			return true;
	fail(err, REEL_INVALID, "--cpu: the recording does not say on which CPU its samples fell");
	return advise(err, "leave it out, or record again with --sample-cpu");
}

static bool add_foreign_symbol(void *binaries, const struct foreign_symbol *symbol)
{
	return binaries_add_foreign_symbol(binaries, symbol->path, symbol->name, symbol->start,
					   symbol->size);
}

static bool prepare(struct analysis *analysis, struct reel_error *err)
{
	struct analysis_options *options = &analysis->options;

	options->symbols.notices = options->notices;
	analysis->events = (struct events){ options, &analysis->filter };
	array_for (path, &options->inputs)
		if (!array_push(&analysis->inputs, *path))
			return fail_no_memory(err);
	if (!analysis->inputs.count)
		return fail(err, REEL_INVALID, "there is no input");
	if (!filter_init(&analysis->filter, &options->filters, err) ||
	    !choose_times(analysis, err) || !inputs_sort(&analysis->inputs, err) ||
	    !(analysis->first_reader = open_input(analysis, 0, NULL, err)))
		return false;
	options->symbols.is_monotonic = is_on_monotonic_clock(analysis_metadata(analysis));
	options->symbols.release = metadata_string(analysis_metadata(analysis), FEATURE_OSRELEASE);
	if (analysis->inputs.count == 1)
		options->symbols.finished = reader_info(analysis->first_reader)->modified;
	analysis->binaries = binaries_new(&options->symbols, err);
	dso_table_init(&analysis->naming.dsos, analysis->binaries);
	return analysis->binaries &&
	       (visit_foreign_symbols(analysis_metadata(analysis), add_foreign_symbol,
				      analysis->binaries) ||
		fail_no_memory(err)) &&
	       check_for_cpus(analysis, err) &&
	       (analysis->inputs.count > 1 || events_check_names(&analysis->events, err));
}

struct analysis *analysis_open(const struct analysis_options *options, struct reel_error *err)
{
	SCOPED(analysis_cleanup) struct analysis *analysis = NEW(struct analysis, err);

	if (!analysis)
		return NULL;
	analysis->options = *options;
	return prepare(analysis, err) ? MOVE(analysis) : NULL;
}

void analysis_free(struct analysis *analysis)
{
	if (!analysis)
		return;
	batches_free(analysis->batches);
	frames_free(&analysis->naming.frames);
	dso_table_free(&analysis->naming.dsos);
	events_free(&analysis->events);
	filter_free(&analysis->filter);
	binaries_free(analysis->binaries);
	reader_close(analysis->first_reader);
	array_free(&analysis->inputs);
	free(analysis);
}

unsigned analysis_workers(const struct analysis *analysis)
{
	unsigned workers = analysis->options.workers ?: MIN(usable_cpus(), MAX_DEFAULT_WORKERS);

	return workers > 1 ? MIN(workers, MAX_WORKERS) : 0;
}

static bool start_workers(struct analysis *analysis, struct reel_error *err)
{
	struct batches_options options = {
		.workers = analysis_workers(analysis),
		.copies_records = analysis->options.order_bytes != 0,
		.sink = &analysis->sink,
		.filter = &analysis->filter,
		.naming = &analysis->naming,
		.totals = &analysis->totals,
	};

	return frames_init(&analysis->naming.frames, &analysis->options, &analysis->sink,
			   &analysis->naming.dsos, err) &&
	       (analysis->batches = batches_start(&options, err));
}

static bool read_input(struct analysis *analysis, struct reader *reader, const char *path,
		       struct reel_error *err)
{
	struct reel_error *damage = &analysis->findings.damage, outcome;
	bool was_valid = damage->status == REEL_OK;
	struct pass_options pass = {
		.reader = reader,
		.is_stream = input_is_stream(path),
		.analysis = &analysis->options,
		.sink = &analysis->sink,
		.filter = &analysis->filter,
		.events = &analysis->events,
		.naming = &analysis->naming,
		.batches = analysis->batches,
		.findings = &analysis->findings,
	};

	if (!pass_run(&pass, err))
		return false;
	bool is_valid = reader_outcome(reader, &outcome);

	/* That is our failure and not the input's, so what was read must not pass for all of it. */
	if (!is_valid && (outcome.status == REEL_NO_MEMORY || outcome.status == REEL_SYSTEM)) {
		*err = outcome;
		return false;
	}
	if (!was_valid)
		return true;
	if (!is_valid)
		*damage = outcome;
	else if (damage->status != REEL_OK)
		error_prefix(damage, "%s", reader_info(reader)->name);
	return true;
}

static bool check_for_switches(const struct analysis *analysis, struct reel_error *err)
{
	if (analysis->options.time_kind == TIME_CPU || analysis->findings.switches)
		return true;
	array_for (event, &analysis->events.all)
		if ((*event)->attr.context_switch)
			return true;
	fail(err, REEL_UNSUPPORTED, "the recording has no context switches, so no off-CPU time");
	return advise(err, "record with --off-cpu, or use --time-kind cpu");
}

/* The first stays open, for its metadata. */
static void close_later_input(const struct analysis *analysis, struct reader *reader)
{
	if (reader != analysis->first_reader)
		reader_close(reader);
}

bool analysis_read(struct analysis *analysis, const struct profile_sink *sink,
		   struct reel_error *err)
{
	const name_list *inputs = &analysis->inputs;
	struct reader *reader = analysis->first_reader;

	analysis->sink = *sink;
	bool ok =
		start_workers(analysis, err) && read_input(analysis, reader, inputs->items[0], err);

	for (size_t i = 1; ok && i < inputs->count; i++) {
		struct reader *previous = reader;

		reader = open_input(analysis, i, previous, err);
		close_later_input(analysis, previous);
		ok = reader && read_input(analysis, reader, inputs->items[i], err);
	}
	close_later_input(analysis, reader);
	analysis->totals.lost = analysis->findings.lost;
	return ok && events_check_names(&analysis->events, err) &&
	       check_for_switches(analysis, err);
}

bool analysis_outcome(struct analysis *analysis, struct reel_error *err)
{
	summary_send(&analysis->findings, &analysis->totals, &analysis->options.notices);
	binaries_warn_of_missing(analysis->binaries);
	if (analysis->findings.damage.status == REEL_OK)
		return true;
	*err = analysis->findings.damage;
	return false;
}

const struct metadata *analysis_metadata(const struct analysis *analysis)
{
	return reader_metadata(analysis->first_reader);
}

struct reader *analysis_reader(const struct analysis *analysis)
{
	return analysis->first_reader;
}

struct binaries *analysis_binaries(const struct analysis *analysis)
{
	return analysis->binaries;
}

size_t analysis_event_count(const struct analysis *analysis)
{
	return analysis->options.time_kind == TIME_CPU ? analysis->events.all.count : 1;
}

const struct stream_event *analysis_event_at(const struct analysis *analysis, size_t index)
{
	return analysis->options.time_kind == TIME_CPU ? analysis->events.all.items[index]
						       : &analysis->events.time;
}

const struct analysis_totals *analysis_totals(const struct analysis *analysis)
{
	return &analysis->totals;
}
