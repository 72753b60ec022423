#include "analysis/profile.h"

#include "analysis/inputs.h"
#include "analysis/summary.h"
#include "base/system.h"
#include "format/foreign_symbols.h"
#include "symbol/embedded/foreign.h"

/* The ordered pass cannot feed more than about this many. */
enum { MAX_DEFAULT_WORKERS = 12, MAX_WORKERS = 256 };

struct profile {
	struct profile_options options;
	struct profile_sink sink;
	name_list inputs;
	struct reader *first_reader;
	struct binaries *binaries;
	struct filter filter;
	struct events events;
	struct symbolizer naming;
	struct batches *batches;
	struct findings findings;
	struct profile_totals totals;
};

static struct reader *open_input(struct profile *profile, size_t index, struct reader *previous,
				 struct reel_error *err)
{
	struct reader_options options = {
		.by_time = true,
		.order_bytes = profile->options.order_bytes,
		.drops_aux = profile->options.order_bytes != 0,
		.notices = profile->options.notices,
		.is_followed = index + 1 < profile->inputs.count,
		.follows = previous,
	};
	struct reader *reader = reader_open(profile->inputs.items[index], &options, err);

	if (!reader || events_update(&profile->events, reader_metadata(reader), err))
		return reader;
	reader_close(reader);
	return NULL;
}

static bool choose_times(struct profile *profile, struct reel_error *err)
{
	const char *text = profile->options.filters.time;
	struct time_range span = { 0 };

	return !text || (time_ranges_parse(&profile->filter.times, text, span, err) &&
			 (!time_ranges_need_span(text) ||
			  (inputs_span(&profile->inputs, &span, err) &&
			   time_ranges_parse(&profile->filter.times, text, span, err))));
}

static bool is_on_monotonic_clock(const struct metadata *metadata)
{
	array_for (event, &metadata->events)
		if ((*event)->attr.use_clockid && (*event)->attr.clockid == CLOCK_MONOTONIC)
			return true;
	return false;
}

static bool check_for_cpus(const struct profile *profile, struct reel_error *err)
{
	if (!profile->options.filters.cpus.count)
		return true;
	array_for (event, &profile->events.all)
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

static bool prepare(struct profile *profile, struct reel_error *err)
{
	struct profile_options *options = &profile->options;

	options->symbols.notices = options->notices;
	profile->events = (struct events){ options, &profile->filter };
	array_for (path, &options->inputs)
		if (!array_push(&profile->inputs, *path))
			return fail_no_memory(err);
	if (!profile->inputs.count)
		return fail(err, REEL_INVALID, "there is no input");
	if (!filter_init(&profile->filter, &options->filters, err) || !choose_times(profile, err) ||
	    !inputs_sort(&profile->inputs, err) ||
	    !(profile->first_reader = open_input(profile, 0, NULL, err)))
		return false;
	options->symbols.is_monotonic = is_on_monotonic_clock(profile_metadata(profile));
	options->symbols.release = metadata_string(profile_metadata(profile), FEATURE_OSRELEASE);
	if (profile->inputs.count == 1)
		options->symbols.finished = reader_info(profile->first_reader)->modified;
	profile->binaries = binaries_new(&options->symbols, err);
	dso_table_init(&profile->naming.dsos, profile->binaries);
	return profile->binaries &&
	       (visit_foreign_symbols(profile_metadata(profile), add_foreign_symbol,
				      profile->binaries) ||
		fail_no_memory(err)) &&
	       check_for_cpus(profile, err) &&
	       (profile->inputs.count > 1 || events_check_names(&profile->events, err));
}

struct profile *profile_open(const struct profile_options *options, struct reel_error *err)
{
	SCOPED(profile_cleanup) struct profile *profile = NEW(struct profile, err);

	if (!profile)
		return NULL;
	profile->options = *options;
	return prepare(profile, err) ? MOVE(profile) : NULL;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	batches_free(profile->batches);
	frames_free(&profile->naming.frames);
	dso_table_free(&profile->naming.dsos);
	events_free(&profile->events);
	filter_free(&profile->filter);
	binaries_free(profile->binaries);
	reader_close(profile->first_reader);
	array_free(&profile->inputs);
	free(profile);
}

unsigned profile_workers(const struct profile *profile)
{
	unsigned workers = profile->options.workers ?: MIN(usable_cpus(), MAX_DEFAULT_WORKERS);

	return workers > 1 ? MIN(workers, MAX_WORKERS) : 0;
}

static bool start_workers(struct profile *profile, struct reel_error *err)
{
	struct batches_options options = {
		.workers = profile_workers(profile),
		.copies_records = profile->options.order_bytes != 0,
		.sink = &profile->sink,
		.filter = &profile->filter,
		.naming = &profile->naming,
		.totals = &profile->totals,
	};

	return frames_init(&profile->naming.frames, &profile->options, &profile->sink,
			   &profile->naming.dsos, err) &&
	       (profile->batches = batches_start(&options, err));
}

static bool read_input(struct profile *profile, struct reader *reader, const char *path,
		       struct reel_error *err)
{
	struct reel_error *damage = &profile->findings.damage, outcome;
	bool was_valid = damage->status == REEL_OK;
	struct pass_options pass = {
		.reader = reader,
		.is_stream = input_is_stream(path),
		.profile = &profile->options,
		.sink = &profile->sink,
		.filter = &profile->filter,
		.events = &profile->events,
		.naming = &profile->naming,
		.batches = profile->batches,
		.findings = &profile->findings,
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

static bool check_for_switches(const struct profile *profile, struct reel_error *err)
{
	if (profile->options.time_kind == TIME_CPU || profile->findings.switches)
		return true;
	array_for (event, &profile->events.all)
		if ((*event)->attr.context_switch)
			return true;
	fail(err, REEL_UNSUPPORTED, "the recording has no context switches, so no off-CPU time");
	return advise(err, "record with --off-cpu, or use --time-kind cpu");
}

/* The first stays open, for its metadata. */
static void close_later_input(const struct profile *profile, struct reader *reader)
{
	if (reader != profile->first_reader)
		reader_close(reader);
}

bool profile_read(struct profile *profile, const struct profile_sink *sink, struct reel_error *err)
{
	const name_list *inputs = &profile->inputs;
	struct reader *reader = profile->first_reader;

	profile->sink = *sink;
	bool ok = start_workers(profile, err) && read_input(profile, reader, inputs->items[0], err);

	for (size_t i = 1; ok && i < inputs->count; i++) {
		struct reader *previous = reader;

		reader = open_input(profile, i, previous, err);
		close_later_input(profile, previous);
		ok = reader && read_input(profile, reader, inputs->items[i], err);
	}
	close_later_input(profile, reader);
	profile->totals.lost = profile->findings.lost;
	return ok && events_check_names(&profile->events, err) && check_for_switches(profile, err);
}

bool profile_outcome(struct profile *profile, struct reel_error *err)
{
	summary_send(&profile->findings, &profile->totals, &profile->options.notices);
	binaries_warn_of_missing(profile->binaries);
	if (profile->findings.damage.status == REEL_OK)
		return true;
	*err = profile->findings.damage;
	return false;
}

const struct metadata *profile_metadata(const struct profile *profile)
{
	return reader_metadata(profile->first_reader);
}

struct reader *profile_reader(const struct profile *profile)
{
	return profile->first_reader;
}

struct binaries *profile_binaries(const struct profile *profile)
{
	return profile->binaries;
}

size_t profile_event_count(const struct profile *profile)
{
	return profile->options.time_kind == TIME_CPU ? profile->events.all.count : 1;
}

const struct profile_event *profile_event_at(const struct profile *profile, size_t index)
{
	return profile->options.time_kind == TIME_CPU ? profile->events.all.items[index]
						      : &profile->events.time;
}

const struct profile_totals *profile_totals(const struct profile *profile)
{
	return &profile->totals;
}
