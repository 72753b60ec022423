#include "analysis/input_choice.h"

#include "analysis/server.h"
#include "import/summary_name.h"
#include "stream/read/peek.h"

static bool add_member(struct inputs *inputs, const char *root,
		       const struct directory_member *member)
{
	struct input input = { .path = member->path,
			       .directory = root,
			       .identity = member->identity,
			       .info.size = member->size };
	struct summary_name name;

	if (summary_name_parse(member->path, &name)) {
		input.format = IMPORT_PPROF;
		input.info.id = name.id;
		input.info.wall = (struct wall_extent){ name.first, name.last };
	}
	return array_push(&inputs->all, input);
}

static bool add_directory(struct inputs *inputs, const char *root, const struct notices *notices,
			  struct reel_error *err)
{
	member_list members = { 0 };
	bool ok = directory_list(root, &members, &inputs->paths, notices, err);

	array_for (member, &members)
		ok = ok && (add_member(inputs, root, member) || fail_no_memory(err));
	array_free(&members);
	return ok;
}

/* A file's waits and sideband go on after its last sample, and percentages are of every file. */
static bool can_skip_by_header(const struct analysis_options *options)
{
	return options->time_kind == TIME_CPU && !options->shows_sideband &&
	       !(options->time && time_ranges_need_span(options->time));
}

/* The last recording is always opened, so that there is a header even if the span is empty. */
static void skip_outside_span(struct inputs *inputs, const struct analysis_options *options)
{
	bool peeks = inputs->all.count > 1 && can_skip_by_header(options);
	struct input *last_recording = NULL;

	array_for (input, &inputs->all) {
		if (peeks && !input->format && !input->is_server && !input->is_stream)
			input->info.wall = peek_wall_extent(input->path);
		if (!input->info.wall.first)
			continue;
		if (!input->format)
			last_recording = input;
		if (!wall_span_meets(options->filters.span, input->info.wall))
			input->fate = FATE_OUTSIDE_SPAN;
		wall_extent_add(&inputs->wall, input->info.wall);
	}
	if (last_recording)
		last_recording->fate = FATE_READ;
}

bool inputs_list(struct inputs *inputs, const struct analysis_options *options,
		 struct reel_error *err)
{
	unsigned from_stdin = 0;

	array_for (path, &options->inputs) {
		struct input input = {
			.path = *path,
			.is_server = options->server && options->server->is_url(*path),
			.is_stream = input_is_stream(*path),
		};

		if (strcmp(*path, "-") == 0 && from_stdin++)
			return fail(err, REEL_INVALID,
				    "only one input can come from standard input");
		if (is_directory_of_inputs(*path)
			    ? !add_directory(inputs, *path, &options->notices, err)
			    : !(array_push(&inputs->all, input) || fail_no_memory(err)))
			return false;
	}
	if (wall_span_is_set(options->filters.span))
		skip_outside_span(inputs, options);
	return true;
}

static bool is_summary(const struct input *input)
{
	return input->format && input->info.id;
}

/* What a directory holds, whether or not it is to be read. */
struct census {
	const struct input *recording, *clocked, *summary, *pprof, *pruned;
};

static struct census count_members(const struct inputs *inputs, const char *directory)
{
	struct census found = { 0 };

	array_for (input, &inputs->all) {
		if (input->directory != directory)
			continue;
		if (input->fate == FATE_PRUNED)
			found.pruned = input;
		if (input->fate != FATE_READ && input->fate != FATE_OUTSIDE_SPAN)
			continue;
		if (input->format)
			*(is_summary(input) ? &found.summary : &found.pprof) = input;
		else
			found.recording = input;
		if (is_summary(input) || input->fate == FATE_OUTSIDE_SPAN ||
		    input_is_on_wall_clock(input))
			found.clocked = input;
	}
	return found;
}

static enum input_fate fate_of(const struct input *input, struct census found,
			       const struct analysis_options *options)
{
	if (!input->format)
		return wall_span_is_set(options->filters.span) && found.clocked &&
				       !input_is_on_wall_clock(input)
			       ? FATE_CLOCKLESS
			       : FATE_READ;
	/* Beside recordings or summaries, any other pprof is likely an export of them. */
	if (!is_summary(input) && (found.recording || found.summary))
		return FATE_FOREIGN;
	return found.recording && !takes_totals(options) ? FATE_TOTALS : FATE_READ;
}

static bool choose_members(struct inputs *inputs, const char *directory,
			   const struct analysis_options *options, struct reel_error *err)
{
	struct census found = count_members(inputs, directory);
	const struct input *profile = found.summary ?: found.pprof;

	if (!found.recording && !profile) {
		if (found.pruned)
			return fail_all_pruned(directory, err);
		fail(err, REEL_CORRUPT, "%.300s is a directory with no recordings or summaries",
		     directory);
		return advise(err, "name the one that 'record' or 'push' writes to");
	}
	if (!found.recording && !takes_totals(options))
		return fail_totals_only(profile->path, profile->format, options, err);
	array_for (input, &inputs->all)
		if (input->directory == directory && input->fate == FATE_READ)
			input->fate = fate_of(input, found, options);
	return true;
}

/* A recording goes before its summary, since it can be cut at any instant. */
static bool leave_out_repeats(struct inputs *inputs)
{
	SCOPED(map_free) struct map ids = { 0 };

	array_for (input, &inputs->recordings)
		if (inputs->profiles.count && (*input)->fate == FATE_READ &&
		    !map_insert(&ids, (*input)->info.id))
			return false;
	array_for (entry, &inputs->profiles) {
		struct input *input = *entry;

		if (input->fate != FATE_READ || !is_summary(input))
			continue;
		if (map_find(&ids, input->info.id))
			input->fate = FATE_REPEAT;
		else if (!map_insert(&ids, input->info.id))
			return false;
	}
	return true;
}

static void keep_chosen(input_list *list)
{
	size_t kept = 0;

	array_for (input, list)
		if ((*input)->fate == FATE_READ)
			list->items[kept++] = *input;
	list->count = kept;
}

static void report_left_out(const struct inputs *inputs, const struct notices *notices)
{
	static const struct {
		enum notice_level level;
		const char *reason;
	} fates[FATE_COUNT] = {
		[FATE_OUTSIDE_SPAN] = { NOTICE_DETAIL, "outside the span" },
		[FATE_REPEAT] = { NOTICE_DETAIL, "summarizing what another input has" },
		[FATE_FOREIGN] = { NOTICE_INFO, "neither recording nor summary" },
		[FATE_TOTALS] = { NOTICE_INFO, "with totals only" },
		[FATE_CLOCKLESS] = { NOTICE_WARNING, "with no wall clock for --since or --until" },
	};

	for (enum input_fate fate = 0; fate < FATE_COUNT; fate++) {
		const char *example = NULL;
		size_t count = 0;

		array_for (input, &inputs->all)
			if (fates[fate].reason && input->fate == fate && !count++)
				example = input->path;
		if (count)
			notify(notices, fates[fate].level, "leaving out %zu file%s, %s: %.300s%s",
			       count, count > 1 ? "s" : "", fates[fate].reason, example,
			       count > 1 ? "..." : "");
	}
}

bool inputs_choose(struct inputs *inputs, const struct analysis_options *options,
		   struct reel_error *err)
{
	const struct input *member = inputs->all.items, *end = member + inputs->all.count;

	/* Each named path has given itself as one input, or else its members, if any. */
	array_for (path, &options->inputs) {
		if (member < end && !member->directory && member->path == *path) {
			member++;
			continue;
		}
		if (!choose_members(inputs, *path, options, err))
			return false;
		while (member < end && member->directory == *path)
			member++;
	}
	if (!leave_out_repeats(inputs))
		return fail_no_memory(err);
	keep_chosen(&inputs->recordings);
	keep_chosen(&inputs->profiles);
	report_left_out(inputs, &options->notices);
	return true;
}
