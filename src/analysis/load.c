/* Each shard is summed on a thread of its own. That thread then merges its profile with those of
 * its finished neighbours, so the merging is parallel too, and stays in input order. */
#include "analysis/load.h"

#include "analysis/intervals.h"
#include "analysis/server.h"
#include "analysis/shards.h"
#include "base/lock.h"
#include "base/pipeline.h"
#include "base/system.h"
#include "profile/type_names.h"
#include "query/narrow.h"

/* The sum of some consecutive shards, stored at the first of them. */
struct partial_sum {
	struct profile profile;
	size_t end;
	bool is_idle; /* no thread is working on it, so a neighbour may take it */
	struct partial_sum
		*ending_here; /* the sum that ends just before this shard, if it is idle */
};

struct load {
	struct analysis *analysis;
	struct profile_needs needs;
	shard_list shards;
	uint64_t size;
	pthread_mutex_t lock;
	ARRAY(struct partial_sum) sums; /* by shard, and one more for the end */
};

static void load_free(struct load *load)
{
	array_for (sum, &load->sums)
		profile_free(&sum->profile);
	array_free(&load->sums);
	shards_free(&load->shards);
}

static bool import_input(const struct load *load, struct input *input, struct profile *profile,
			 struct reel_error *err)
{
	struct analysis *analysis = load->analysis;
	const struct import_options options = { .span = analysis->options.filters.span,
						.time_quantum = load->needs.time_quantum,
						.skips_truncated = input->directory,
						.notices = analysis->options.notices };
	struct input_file *file = MOVE(input->file) ?: input_open_file(input, err);
	bool ok = file ? import_profile(file, input->format, profile, &options, err)
		       : input_has_vanished(input, err);

	if (ok && !file)
		analysis_add_stats(analysis, &(struct analysis_stats){ .pruned_files = 1 });
	input_file_close(file);
	return ok && analysis_add_progress(analysis, input->info.size, err);
}

static bool sum_shard(struct load *load, const struct shard *shard, struct profile *profile,
		      struct reel_error *err)
{
	if (shard->parts.count && shard->parts.items->input->format) {
		array_for (part, &shard->parts)
			if (!import_input(load, part->input, profile, err))
				return false;
		return true;
	}
	/* A shard that is a large part of the whole gets as large a part of the workers. */
	double share = load->size ? (double)shard->size / load->size : 1.0 / load->shards.count;
	unsigned workers = analysis_workers(load->analysis) * share + 0.25;

	return profile_build(profile, load->analysis, &shard->parts, workers > 1 ? workers : 0,
			     &load->needs, err);
}

/* Takes an idle neighbour of the sum, or else leaves the sum idle and returns NULL. */
static struct partial_sum *take_neighbour(struct load *load, struct partial_sum *sum)
{
	GUARD(&load->lock);
	struct partial_sum *next = &load->sums.items[sum->end];
	struct partial_sum *neighbour = sum->ending_here ?: next->is_idle ? next : NULL;
	struct partial_sum *changed = neighbour ?: sum;

	changed->is_idle = !neighbour;
	load->sums.items[changed->end].ending_here = neighbour ? NULL : sum;
	return neighbour;
}

static bool load_shard(void *context, UNUSED unsigned worker, void *job, struct reel_error *err)
{
	struct load *load = context;
	size_t index = (struct shard *)job - load->shards.items;
	struct partial_sum *sum = &load->sums.items[index];

	sum->end = index + 1;
	if (!sum_shard(load, job, &sum->profile, err))
		return false;
	for (struct partial_sum *neighbour; (neighbour = take_neighbour(load, sum));) {
		struct partial_sum *later = MAX(sum, neighbour);

		sum = MIN(sum, neighbour);
		sum->end = later->end;
		if (!profile_merge(&sum->profile, &later->profile, err))
			return false;
	}
	return true;
}

static bool load_shards(struct load *load, struct profile *profile, struct reel_error *err)
{
	size_t count = load->shards.count;
	const struct pipeline_options stages = {
		.workers = count > 1 ? MIN(analysis_workers(load->analysis), count) : 0,
		.depth = count,
		.context = load,
		.work = load_shard,
	};

	if (!array_extend(&load->sums, count + 1))
		return fail_no_memory(err);
	array_for (shard, &load->shards)
		load->size += shard->size;
	SCOPED(pipeline_cleanup) struct pipeline *pipeline = pipeline_start(&stages, err);

	for (size_t i = 0; pipeline && i < count; i++)
		if (!pipeline_submit(pipeline, &load->shards.items[i], err))
			return false;
	if (!pipeline || !pipeline_drain(pipeline, err))
		return false;
	assert(load->sums.items->end == count);
	*profile = load->sums.items->profile;
	load->sums.items->profile = (struct profile){ 0 };
	return true;
}

/* With no wall clock, the last sample is taken to be as old as its file. */
static struct wall_extent wall_time_of(const struct analysis *analysis)
{
	const struct metadata *metadata = analysis_metadata(analysis);
	const struct analysis_stats *stats = &analysis->stats;
	time_t mtime = analysis->inputs.first->info.mtime;
	uint64_t end = date_is_known(mtime) ? mtime * NS_PER_SECOND : clock_ns(CLOCK_REALTIME);
	uint64_t first, last;
	struct clock_data clock;

	if (stats->wall.first)
		return stats->wall;
	if (metadata_clock(metadata, &clock))
		end = clock.wall_ns;
	if (!stats->samples)
		return (struct wall_extent){ end, end };
	if (!metadata_sample_times(metadata, &first, &last) || !last)
		last = stats->last_time;
	return (struct wall_extent){ end + (stats->first_time - last),
				     end + (stats->last_time - last) };
}

static bool describe_origin(struct profile *profile, const struct analysis *analysis)
{
	const struct metadata *metadata = analysis_metadata(analysis);
	SCOPED_BUFFER command = { 0 };

	put_command_line(&command, metadata);
	profile->origin = (struct profile_origin){
		.input = profile_string(profile, reader_info(analysis_reader(analysis))->name),
		.command = profile_string(profile, buffer_string(&command)),
		.host = profile_string(profile, metadata_string(metadata, FEATURE_HOSTNAME) ?: ""),
		.wall = wall_time_of(analysis),
		.first_time = analysis->stats.first_time,
		.last_time = analysis->stats.last_time,
		.lost = analysis->stats.lost,
	};
	return profile->origin.input && profile->origin.command && profile->origin.host &&
	       !command.failed;
}

static bool load_recordings(struct profile *profile, struct analysis *analysis,
			    const struct profile_needs *needs, struct reel_error *err)
{
	SCOPED(load_free)
	struct load load = { .analysis = analysis,
			     .needs = *needs,
			     .lock = PTHREAD_MUTEX_INITIALIZER };

	load.needs.timeline &= !analysis->inputs.has_totals;
	load.needs.time_of_day |= analysis_is_on_wall_clock(analysis);
	if (load.needs.time_quantum && load.needs.time_of_day &&
	    !inputs_check_wall_clock(&analysis->inputs, "sorting by time of day", err))
		return false;
	if (!shard_recordings(&load.shards, analysis))
		return fail_no_memory(err);
	return load_shards(&load, profile, err) &&
	       (describe_origin(profile, analysis) || fail_no_memory(err));
}

/* A pprof type is the recorded event that we would export under its name. */
static bool adopt_event_names(struct profile *imported, const struct profile *recorded)
{
	SCOPED(intern_free) struct intern taken = { 0 };

	array_for (event, &recorded->events) {
		const char *type =
			event_has_type(event)
				? event_type_name(recorded, event - recorded->events.items, &taken)
				: "";

		if (!type)
			return false;
		array_for (twin, &imported->events)
			if (*type && twin->origin == EVENT_PPROF && !twin->unit &&
			    twin->weighs_time == event->weighs_time &&
			    strcmp(twin->name, type) == 0) {
				twin->name = event->name;
				twin->nth = event->nth;
				twin->origin = EVENT_RECORDED;
			}
	}
	return true;
}

static bool has_event_of_kind(const struct profile *profile, enum time_kind kind)
{
	array_for (event, &profile->events)
		if (event->time_kind == kind)
			return true;
	return false;
}

void select_imported_events(struct profile *imported, const struct analysis_options *options,
			    const struct filter *filter)
{
	/* A summary has every kind of time, and shows by default what its recording would. */
	bool takes_any_kind =
		options->time_kind == TIME_CPU &&
		(options->filters.events.count || !has_event_of_kind(imported, TIME_CPU));

	array_for (event, &imported->events)
		event->is_selected =
			(takes_any_kind || event->time_kind == options->time_kind) &&
			(!options->filters.events.count || is_any_event(options, event) ||
			 filter_names_event(filter, event->name));
}

static bool filter_imported(struct profile *imported, const struct analysis *analysis,
			    const struct filter *filter)
{
	const struct narrow_options narrowing = {
		.filter = filter,
		.max_stack = analysis->options.max_stack,
		.no_inline = analysis->options.no_inline,
	};

	select_imported_events(imported, &analysis->options, filter);
	return profile_narrow(imported, &narrowing);
}

/* Takes what `imported` has. */
static bool add_imported(struct profile *profile, struct profile *imported,
			 struct analysis *analysis, const struct filter *filter,
			 struct reel_error *err)
{
	if (!adopt_event_names(imported, profile) || !filter_imported(imported, analysis, filter))
		return fail_no_memory(err);
	if (!analysis_note_profile(analysis, imported, err))
		return false;
	if (!analysis->inputs.first && !profile->events.count) {
		profile_free(profile);
		*profile = *imported;
		*imported = (struct profile){ 0 };
		return true;
	}
	/* Its times are on the wall clock, and the recordings' are not. */
	if (analysis->inputs.first)
		imported->origin.first_time = imported->origin.last_time = 0;
	return profile_merge(profile, imported, err);
}

static bool load_profiles(struct profile *profile, struct analysis *analysis,
			  const struct profile_needs *needs, struct reel_error *err)
{
	SCOPED(load_free)
	struct load load = { .analysis = analysis,
			     .needs = *needs,
			     .lock = PTHREAD_MUTEX_INITIALIZER };
	SCOPED_PROFILE imported = { 0 };

	if (!shard_profiles(&load.shards, analysis, MAX(analysis_workers(analysis), 1)))
		return fail_no_memory(err);
	return load_shards(&load, &imported, err) &&
	       add_imported(profile, &imported, analysis, &analysis->filter, err);
}

static bool load_from_server(struct profile *profile, struct analysis *analysis, const char *url,
			     const struct profile_needs *needs, struct reel_error *err)
{
	struct server_query query = { .url = url,
				      .options = &analysis->options,
				      .filter = &analysis->filter,
				      .needs = needs,
				      .label_keys = &analysis->label_keys };
	struct filter rest = analysis->filter;
	SCOPED_PROFILE imported = { 0 };

	rest.conditions = (struct conditions){ 0 };
	return analysis->options.server->load(&query, &imported, err) &&
	       add_imported(profile, &imported, analysis, &rest, err);
}

static bool check_keys(const struct analysis *analysis, const struct profile_needs *needs,
		       struct reel_error *err)
{
	for (const char *const *key = needs->keys; key && *key; key++)
		if (!check_label_key(&analysis->label_keys, "--sort", *key, needs->other_keys, err))
			return false;
	return true;
}

bool profile_load(struct profile *profile, struct analysis *analysis,
		  const struct profile_needs *asked, struct reel_error *err)
{
	const struct inputs *inputs = &analysis->inputs;
	struct profile_needs own = *asked, *needs = &own;

	own.intervals = asked->intervals && inputs->has_totals &&
			interval_of_files(inputs, &own.time_quantum);
	/* A profile's keys are known only once it has been read. */
	if ((!inputs->has_totals && inputs->recordings.count &&
	     !check_keys(analysis, needs, err)) ||
	    (inputs->first && !load_recordings(profile, analysis, needs, err)) ||
	    (inputs->profiles.count && !load_profiles(profile, analysis, needs, err)))
		return false;
	array_for (server, &inputs->servers) {
		if (!load_from_server(profile, analysis, (*server)->path, needs, err))
			return false;
		own.time_quantum = own.time_quantum ?: profile->origin.interval;
	}
	profile->origin.interval = own.intervals ? own.time_quantum : 0;
	profile_freeze(profile);
	return analysis_check(analysis, err) &&
	       (analysis_span_is_empty(analysis) || check_keys(analysis, needs, err));
}
