#include "export/html/names.h"

#include <stdio.h>

void put_page_string(struct json *j, const char *string)
{
	SCOPED_BUFFER printable = { 0 };

	put_name(&printable, string ?: "");
	j->out->failed |= printable.failed;
	json_bytes(j, printable.data, printable.size);
}

static void put_flag_pair(struct json *j, const char *flag, const char *value)
{
	json_begin_array(j, JSON_INLINE);
	json_string(j, flag);
	put_page_string(j, value);
	json_end_array(j);
}

static void put_name_flags(struct json *j, const char *flag, const name_list *values)
{
	array_for (value, values)
		put_flag_pair(j, flag, *value);
}

static void put_id_flag(struct json *j, const char *flag, const int_list *ids)
{
	SCOPED_BUFFER text = { 0 };

	array_for (id, ids)
		put_format(&text, "%s%d", text.size ? "," : "", *id);
	if (ids->count)
		put_flag_pair(j, flag, buffer_string(&text));
}

static void put_time_flag(struct json *j, const char *flag, const char *prefix, uint64_t ns,
			  const char *unit)
{
	char text[48];
	int end = snprintf(text, sizeof text, "%s%" PRIu64 ".%09" PRIu64, prefix,
			   ns / NS_PER_SECOND, ns % NS_PER_SECOND);

	while (text[end - 1] == '0')
		end--;
	end -= text[end - 1] == '.';
	snprintf(text + end, sizeof text - end, "%s", unit);
	if (ns)
		put_flag_pair(j, flag, text);
}

/* As flags, so that the page can give the command for its view. */
static void put_filters(struct json *j, const struct analysis_options *options)
{
	const struct filter_options *filters = &options->filters;

	json_begin_array(json_key(j, "filters"), JSON_INLINE);
	put_name_flags(j, "--comms", &filters->comms);
	put_id_flag(j, "--pid", &filters->pids);
	put_id_flag(j, "--tid", &filters->tids);
	put_id_flag(j, "--cpu", &filters->cpus);
	put_name_flags(j, "--dsos", &filters->dsos);
	put_name_flags(j, "--symbols", &filters->symbols);
	put_name_flags(j, "--event", &filters->events);
	put_name_flags(j, "--where", &filters->where);
	put_name_flags(j, "--where", &filters->side_where);
	if (options->time)
		put_flag_pair(j, "--time", options->time);
	put_time_flag(j, "--since", "@", filters->span.since, "");
	put_time_flag(j, "--until", "@", filters->span.until, "");
	put_time_flag(j, "--min-wait", "", options->min_wait, "s");
	put_time_flag(j, "--max-wait", "", options->max_wait, "s");
	json_end_array(j);
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Sorted, so that the page does not depend on the order in which they were given. */
static void put_inputs(struct json *j, const name_list *given)
{
	name_list paths = { 0 };

	array_for (path, given)
		j->out->failed |= !array_push(&paths, *path);
	array_sort(&paths, compare_paths);
	json_begin_array(json_key(j, "inputs"), JSON_INLINE);
	array_for (path, &paths)
		put_page_string(j, *path);
	json_end_array(j);
	array_free(&paths);
}

static void put_side(struct json *j, const struct profile_origin *origin,
		     const struct analysis *analysis)
{
	const struct inputs *inputs = &analysis->inputs;

	json_begin_object(j, JSON_INLINE);
	put_page_string(json_key(j, "file"), origin->input);
	put_page_string(json_key(j, "command"), origin->command);
	json_uint(json_key(j, "date"), origin->wall.first / NS_PER_MS);
	json_uint(json_key(j, "lost"), origin->lost);
	json_uint(json_key(j, "fileCount"),
		  inputs->recordings.count + inputs->profiles.count + inputs->servers.count);
	put_inputs(j, &analysis->options.inputs);
	put_filters(j, &analysis->options);
	json_end_object(j);
}

static uint32_t string_id(struct json *j, struct intern *strings, const char *string)
{
	uint32_t id = intern_add(strings, string, strlen(string));

	j->out->failed |= id == INTERN_NONE;
	return id;
}

/* Each is a side, an event, and then keys and values, as indexes into the strings. */
static void put_series(struct json *j, const struct page_tables *tables)
{
	SCOPED(intern_free) struct intern strings = { 0 };
	char number[24];

	json_begin_array(json_key(j, "series"), JSON_INLINE);
	for (size_t side = 0; side < tables->side_count; side++)
		for (uint32_t id = 0; id < group_count(&tables->series[side]); id++) {
			const struct label_set *set = group_labels(&tables->series[side], id);

			separate_lines(j);
			json_begin_array(j, JSON_INLINE);
			json_uint(j, side);
			json_uint(j, set->event);
			for (const struct label *l = set->labels; l < set->labels + set->count;
			     l++) {
				snprintf(number, sizeof number, "%" PRId64, l->number);
				json_uint(j, string_id(j, &strings, l->key));
				json_uint(j, string_id(j, &strings, l->string ?: number));
			}
			json_end_array(j);
		}
	json_end_array(j);
	json_begin_array(json_key(j, "strings"), JSON_INLINE);
	array_for (string, &strings.entries) {
		separate_lines(j);
		put_page_string(j, string->bytes);
	}
	json_end_array(j);
}

static void put_events(struct json *j, const struct page_tables *tables,
		       const event_pair_list *events)
{
	static const char *const kinds[] = {
		[TIME_CPU] = "cpu", [TIME_OFF] = "off", [TIME_WALL] = "wall"
	};

	json_begin_array(json_key(j, "events"), JSON_INLINE);
	array_for (pair, events) {
		const struct profile_event *event =
			&tables->profiles->events.items[pair->events[SIDE_OLD]];
		uint64_t samples = 0;

		json_begin_object(j, JSON_INLINE);
		put_page_string(json_key(j, "name"), event->name);
		json_bool(json_key(j, "isTime"), pair->weighs_time);
		json_bool(json_key(j, "isTracepoint"), event->is_tracepoint);
		json_string(json_key(j, "timeKind"), kinds[event->time_kind]);
		json_begin_array(json_key(j, "bySide"), JSON_INLINE);
		for (size_t side = 0; side < tables->side_count; side++) {
			json_uint(j, pair->events[side]);
			samples += tables->profiles[side]
					   .events.items[pair->events[side]]
					   .total.samples;
		}
		json_end_array(j);
		json_uint(json_key(j, "samples"), samples);
		json_end_object(j);
	}
	json_end_array(j);
}

static void put_functions(struct json *j, const struct function_index *functions)
{
	static const char *const kinds[CODE_KIND_COUNT] = {
		[CODE_USER] = "user",	    [CODE_KERNEL] = "kernel",
		[CODE_JIT] = "jit",	    [CODE_HYPERVISOR] = "kernel",
		[CODE_GUEST_USER] = "user", [CODE_GUEST_KERNEL] = "kernel",
		[CODE_PSEUDO] = "mark",	    [CODE_PYTHON] = "python",
	};

	json_begin_array(json_key(j, "dsos"), JSON_INLINE);
	array_for (name, &functions->dso_names.entries)
		put_page_string(j, name->bytes);
	json_end_array(j);
	json_newline(j);
	json_begin_array(json_key(j, "functions"), JSON_INLINE);
	array_for (function, &functions->all) {
		separate_lines(j);
		json_begin_array(j, JSON_INLINE);
		put_page_string(j, function->name);
		json_uint(j, function->dso_name);
		json_string(j, kinds[function->kind]);
		json_uint(j, function->is_inlined);
		json_end_array(j);
	}
	json_end_array(j);
}

/* The origins are strings, since JavaScript's numbers lack the precision. Without a clock in the
 * recording, the time of day is a guess from the file's date. */
static void put_timeline(struct json *j, const struct profile_origin *origin,
			 const struct time_slices *slices, const struct analysis *analysis)
{
	bool is_wall = origin->interval || analysis->inputs.has_several_boots;

	json_begin_object(json_key(j, "timeline"), JSON_INLINE);
	json_uint(json_key(j, "width"), slices->width);
	json_uint(json_key(j, "length"), slices->width ? slices->length : 1);
	put_format(json_value(json_key(j, "origin")), "\"%" PRIu64 "\"", slices->origin);
	put_format(json_value(json_key(j, "wallOrigin")), "\"%" PRIu64 "\"",
		   slices->origin + (is_wall ? 0 : origin->wall.first - origin->first_time));
	json_bool(json_key(j, "isOnWallClock"), is_wall);
	json_bool(json_key(j, "hasWallClock"), is_wall || analysis->stats.wall.first);
	json_end_object(j);
}

void put_page_names(struct json *j, const struct page_tables *tables,
		    const struct time_slices *slices, const event_pair_list *events,
		    const struct html_options *options)
{
	json_begin_object(j, JSON_INLINE);
	json_begin_array(json_key(j, "sides"), JSON_INLINE);
	for (size_t side = 0; side < tables->side_count; side++)
		put_side(j, &tables->profiles[side].origin, options->analyses[side]);
	json_end_array(j);
	json_newline(j);
	put_events(j, tables, events);
	put_timeline(j, &tables->profiles->origin, slices, options->analyses[0]);
	json_uint(json_key(j, "stackCount"), tables->stack_count);
	json_uint(json_key(j, "rowCount"), tables->row_count);
	json_uint(json_key(j, "sumCount"), slices->sum_count);
	json_uint(json_key(j, "waitCount"), slices->wait_count);
	json_newline(j);
	put_functions(j, &tables->functions);
	json_newline(j);
	put_series(j, tables);
	if (options->source)
		put_page_source(j, tables, options);
	json_end_object(j);
}
