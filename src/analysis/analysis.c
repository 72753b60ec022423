#include "analysis/analysis.h"

#include "base/lock.h"
#include "base/system.h"
#include "base/wall_time.h"
#include "symbol/stripped_advice.h"

enum { MAX_WORKERS = 256 };

unsigned analysis_workers(const struct analysis *analysis)
{
	unsigned workers = analysis->options.workers ?: usable_cpus();

	return workers > 1 ? MIN(workers, MAX_WORKERS) : 0;
}

bool analysis_note_events(struct analysis *analysis, const struct metadata *metadata,
			  struct reel_error *err)
{
	GUARD(&analysis->lock);

	array_for (event, &metadata->events) {
		analysis->has_cpus |= ((*event)->attr.sample_type & PERF_SAMPLE_CPU) != 0;
		analysis->has_switches |= (*event)->attr.context_switch;
		if (!intern_string(&analysis->event_names, (*event)->name))
			return fail_no_memory(err);
	}
	return add_label_keys(&analysis->label_keys, metadata) || fail_no_memory(err);
}

static bool add_profile_keys(struct intern *keys, const struct profile *profile)
{
	array_for (entry, &profile->label_sets.entries) {
		const struct label_set *set = entry->bytes;

		for (size_t i = 0; i < set->count; i++)
			if (!intern_string(keys, set->labels[i].key))
				return false;
	}
	/* A profile that happens to have no waits is not refused for that. */
	return intern_string(keys, LABEL_STATE);
}

bool analysis_note_profile(struct analysis *analysis, const struct profile *profile,
			   struct reel_error *err)
{
	GUARD(&analysis->lock);

	wall_extent_add(&analysis->whole_summaries, profile->origin.wall);
	wall_extent_add(&analysis->stats.seen, profile->origin.seen);
	analysis->stats.meets_span |= profile->origin.wall.first != 0;
	array_for (set, &profile->label_sets.entries)
		analysis->has_cpus |= label_find(set->bytes, LABEL_CPU) != NULL;
	array_for (event, &profile->events) {
		analysis->has_any_event |= is_any_event(&analysis->options, event);
		analysis->has_switches |= event->time_kind == analysis->options.time_kind;
		if (!intern_string(&analysis->event_names, event->name))
			return fail_no_memory(err);
	}
	return add_profile_keys(&analysis->label_keys, profile) || fail_no_memory(err);
}

void analysis_add_stats(struct analysis *analysis, const struct analysis_stats *stats)
{
	GUARD(&analysis->lock);

	stats_add(&analysis->stats, stats);
}

bool analysis_add_progress(struct analysis *analysis, uint64_t bytes, struct reel_error *err)
{
	const struct analysis_options *options = &analysis->options;
	uint64_t total = analysis->inputs.size;
	GUARD(&analysis->lock);

	analysis->bytes_done += bytes;
	if (options->progress.report)
		options->progress.report(options->progress.context,
					 MIN(analysis->bytes_done, total ?: UINT64_MAX), total);
	return !options->cancel || !*options->cancel ||
	       fail_errnum(err, ECANCELED, "reading stopped");
}

static bool check_event_name(const struct analysis *analysis, const char *typed,
			     struct reel_error *err)
{
	SCOPED_BUFFER names = { 0 };

	array_for (name, &analysis->event_names.entries) {
		if (event_name_matches(name->bytes, typed))
			return true;
		put_format(&names, "%s%s", names.size ? ", " : "", (const char *)name->bytes);
	}
	fail(err, REEL_INVALID, "--event: the recording has no event '%s'", typed);
	return advise(err, "it has %s", buffer_string(&names));
}

static bool check_filters(const struct analysis *analysis, struct reel_error *err)
{
	const struct filter_options *filters = &analysis->options.filters;

	if ((filters->pids.count &&
	     !check_label_key(&analysis->label_keys, "--pid", LABEL_PID, NULL, err)) ||
	    (filters->tids.count &&
	     !check_label_key(&analysis->label_keys, "--tid", LABEL_TID, NULL, err)))
		return false;
	if (filters->cpus.count && !analysis->has_cpus) {
		fail(err, REEL_INVALID, "--cpu: the recording does not have its samples' CPUs");
		return advise(err, "leave it out, or record again with --sample-cpu");
	}
	array_for (typed, &analysis->filter.events.entries)
		if (!analysis->has_any_event && !check_event_name(analysis, typed->bytes, err))
			return false;
	return conditions_check_keys(&analysis->filter.conditions, &analysis->label_keys, err);
}

bool analysis_check(const struct analysis *analysis, struct reel_error *err)
{
	if (analysis_span_is_empty(analysis))
		return true;
	if (!check_filters(analysis, err))
		return false;
	if ((analysis->options.min_wait || analysis->options.max_wait) &&
	    analysis->inputs.has_totals) {
		fail(err, REEL_UNSUPPORTED,
		     "--min-wait and --max-wait need single waits, and an input has only totals");
		return advise(err, "read the recordings themselves");
	}
	if (analysis->options.time_kind == TIME_CPU || analysis->has_switches ||
	    analysis->stats.switches)
		return true;
	fail(err, REEL_UNSUPPORTED, "the recording has no context switches, so no off-CPU time");
	return advise(err, "record with --off-cpu, or use --time-kind cpu");
}

static bool prepare_filter(struct analysis *analysis, struct reel_error *err)
{
	if (!filter_init(&analysis->filter, &analysis->options.filters, err))
		return false;
	array_for (condition, &analysis->filter.conditions.list)
		analysis->tested_labels |= label_mask_of(condition->key);
	return true;
}

static bool prepare(struct analysis *analysis, struct reel_error *err)
{
	struct analysis_options *options = &analysis->options;

	options->symbols.notices = options->notices;
	if (!options->inputs.count)
		return fail(err, REEL_INVALID, "there is no input");
	if ((options->min_wait || options->max_wait) && options->time_kind == TIME_CPU) {
		fail(err, REEL_INVALID, "--min-wait and --max-wait choose among waits");
		return advise(err, "add --time-kind off or --time-kind wall");
	}
	/* A profile's events are known only once it has been read. */
	return prepare_filter(analysis, err) && inputs_open(analysis, err) &&
	       (analysis->symbols =
			options->symbol_cache ?: symbol_cache_new(&options->symbols, err)) &&
	       (analysis->inputs.has_totals || !analysis->inputs.recordings.count ||
		check_filters(analysis, err));
}

struct analysis *analysis_open(const struct analysis_options *options, struct reel_error *err)
{
	SCOPED(analysis_cleanup) struct analysis *analysis = NEW(struct analysis, err);

	if (!analysis)
		return NULL;
	analysis->options = *options;
	analysis->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	return prepare(analysis, err) ? MOVE(analysis) : NULL;
}

void analysis_free(struct analysis *analysis)
{
	if (!analysis)
		return;
	inputs_free(&analysis->inputs);
	if (!analysis->options.symbol_cache)
		symbol_cache_free(analysis->symbols);
	filter_free(&analysis->filter);
	array_free(&analysis->times.list);
	intern_free(&analysis->event_names);
	intern_free(&analysis->label_keys);
	free(analysis);
}

static void report_span(const struct analysis *analysis)
{
	const struct notices *notices = &analysis->options.notices;
	struct wall_span span = analysis->options.filters.span;
	struct wall_extent all = analysis->inputs.wall, whole = analysis->whole_summaries;

	wall_extent_add(&all, analysis->stats.seen);
	if (analysis_span_is_empty(analysis))
		notify(notices, NOTICE_WARNING, "there are no samples %s; the input has %s%s",
		       describe_wall_span(span).text, all.first ? "samples " : "none at all",
		       all.first ? describe_wall_extent(all).text : "");
	else if (whole.first &&
		 !(wall_span_has(span, whole.first) && wall_span_has(span, whole.last)))
		notify(notices, NOTICE_INFO,
		       "a summary cannot be cut, so this has all the samples %s",
		       describe_wall_extent(whole).text);
}

/* An indented line continues the one before it. */
static void notify_of_side(void *context, enum notice_level level, const char *text)
{
	const struct analysis_options *options = context;

	if (options->side && *text != ' ')
		notify(&options->notices, level, "%s: %s", options->side, text);
	else
		notify(&options->notices, level, "%s", text);
}

bool analysis_outcome(struct analysis *analysis, struct reel_error *err)
{
	report_span(analysis);
	stats_report(&analysis->stats, &(struct notices){ notify_of_side, &analysis->options });
	if (!analysis->options.symbol_cache) {
		symbol_cache_warn_of_missing(analysis->symbols);
		symbol_cache_warn_of_stripped(analysis->symbols, analysis->stats.samples);
	}
	if (analysis->stats.corruption.status == REEL_OK)
		return true;
	*err = analysis->stats.corruption;
	return false;
}
