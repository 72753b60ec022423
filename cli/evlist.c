#include <inttypes.h>

#include "input.h"
#include "message.h"
#include "tracepoint/tracepoint.h"
#include "view/attr_text.h"
#include "view/fields.h"
#include "view/header.h"

struct evlist_options {
	struct command_input input;
	bool with_attr, with_rate, with_fields, as_groups;
};

static const struct flag flags[] = {
	{ 'v', "verbose", NULL, set_true, offsetof(struct evlist_options, with_attr),
	  "show each event's attr" },
	{ 'F', "freq", NULL, set_true, offsetof(struct evlist_options, with_rate),
	  "show each event's frequency or period" },
	{ 0, "trace-fields", NULL, set_true, offsetof(struct evlist_options, with_fields),
	  "show the fields of tracepoints" },
	{ 'g', "group", NULL, set_true, offsetof(struct evlist_options, as_groups),
	  "show a group as one line" },
	{ 0 },
};

static void put_trace_fields(struct buffer *b, const struct tracepoint *tracepoint)
{
	put_text(b, " trace_fields: ");
	for (size_t i = tracepoint->common_count; i < tracepoint->field_count; i++) {
		put_text(b, i > tracepoint->common_count ? "," : "");
		put_name(b, tracepoint->fields[i].name);
	}
}

static void put_event(struct buffer *b, const struct evlist_options *options,
		      const struct event *event, const struct tracepoints *tracepoints)
{
	const struct metadata *metadata = reader_metadata(options->input.reader);
	const struct perf_event_attr *attr = &event->attr;
	const struct tracepoint *tracepoint = tracepoints ? tracepoint_of(tracepoints, attr) : NULL;

	put_name(b, event->name);
	if (options->with_attr) {
		put_text(b, ": ");
		put_attr_fields(b, metadata, event, ": ");
	} else if (options->with_rate) {
		put_format(b, ": sample_%s=%" PRIu64, attr->freq ? "freq" : "period",
			   (uint64_t)attr->sample_period);
	}
	if (tracepoint) {
		put_u8(b, options->with_attr || options->with_rate ? ',' : ':');
		put_trace_fields(b, tracepoint);
	} else if (tracepoints) {
		put_text(b, attr->type == PERF_TYPE_TRACEPOINT ? " (no format)"
							       : " (not a tracepoint)");
	}
	put_u8(b, '\n');
}

static bool list_events(struct evlist_options *options, struct reel_error *err)
{
	SCOPED(tracepoints_cleanup) struct tracepoints *tracepoints = NULL;
	struct notices notices = notices_up_to(NOTICE_WARNING);
	SCOPED_BUFFER text = { 0 };

	if (options->as_groups &&
	    (options->with_attr || options->with_rate || options->with_fields))
		return fail(err, REEL_INVALID,
			    "-g shows only names, and cannot be combined with -v, -F or "
			    "--trace-fields");
	if (!input_read_metadata(&options->input, err))
		return false;
	const struct metadata *metadata = reader_metadata(options->input.reader);

	if (options->with_fields && !(tracepoints = tracepoints_load(metadata, &notices, err)))
		return false;
	array_for (event, &metadata->events) {
		const struct event_group *group = &(*event)->group;

		if (!options->as_groups || !group->size) {
			put_event(&text, options, *event, tracepoints);
		} else if (group->leader == (*event)->index) {
			put_event_group(&text, metadata, group);
			put_u8(&text, '\n');
		}
	}
	return print_buffer(&text, err);
}

extern const struct command evlist_command;

static int run_evlist(int argc, char **argv)
{
	struct evlist_options options = { 0 };
	struct reel_error err;

	input_parse_flags(&evlist_command, argc, argv, &options, &options.input);
	return input_finish(&options.input, list_events(&options, &err), &err);
}

const struct command evlist_command = {
	.name = "evlist",
	.summary = "show the events of a recording",
	.usage = "[FLAGS] [FILE]",
	.groups = (const struct flag_group[]){ { "Input", input_flags,
						 offsetof(struct evlist_options, input) },
					       { "Output", flags },
					       { 0 } },
	.run = run_evlist,
};
