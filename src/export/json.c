#include "export/json.h"

#include <time.h>

#include "analysis/sample_stream.h"
#include "base/json.h"

struct json_export {
	struct output_file *out;
	bool with_cpu;
	bool has_samples;
};

/* Samples are written as literal text between their values. The JSON writer would work out each
 * comma and indent anew, and that costs more than the values do. */
#define SAMPLE_KEY(name) "\n\t\t\t\"" name "\": "
#define FRAME_KEY(name) "\n\t\t\t\t\t\"" name "\": "

void json_prepare(struct analysis_options *options)
{
	/* The schema has one entry for each address. */
	options->no_inline = true;
	options->with_off_cpu_event = true;
}

static void put_header_string(struct json *j, const char *key, const char *string)
{
	json_string(json_key(j, key), string ?: "");
}

static void put_file_members(struct json *j, const struct reader_info *input)
{
	char date[32] = "";
	struct tm parts;

	if (date_is_known(input->modified) && gmtime_r(&input->modified, &parts))
		strftime(date, sizeof date, "%FT%TZ", &parts);
	put_header_string(j, "captured-on", date);
	json_uint(json_key(j, "data-offset"), input->data_offset);
	json_uint(json_key(j, "data-size"), input->data_size);
	json_uint(json_key(j, "feat-offset"), input->data_offset + input->data_size);
}

static void put_machine_members(struct json *j, const struct metadata *metadata)
{
	uint32_t available = 0, online = 0;
	struct clock_data clock;

	put_header_string(j, "hostname", metadata_string(metadata, FEATURE_HOSTNAME));
	put_header_string(j, "os-release", metadata_string(metadata, FEATURE_OSRELEASE));
	put_header_string(j, "arch", metadata_arch(metadata));
	put_header_string(j, "cpu-desc", metadata_string(metadata, FEATURE_CPUDESC));
	put_header_string(j, "cpuid", metadata_string(metadata, FEATURE_CPUID));
	metadata_cpus(metadata, &available, &online);
	json_uint(json_key(j, "nrcpus-online"), online);
	json_uint(json_key(j, "nrcpus-avail"), available);
	if (metadata_clock(metadata, &clock)) {
		json_uint(json_key(j, "clockid"), clock.clock);
		json_uint(json_key(j, "clock-time"), clock.clock_ns);
		json_uint(json_key(j, "real-time"), clock.wall_ns);
	}
}

static void put_opening(struct json *j, const struct reader *reader)
{
	const struct metadata *metadata = reader_metadata(reader);
	struct string_iter words = metadata_command_line(metadata);

	json_begin_object(j, JSON_MULTILINE);
	json_uint(json_key(j, "linux-perf-json-version"), 1);
	json_begin_object(json_key(j, "headers"), JSON_MULTILINE);
	json_uint(json_key(j, "header-version"), 1);
	put_file_members(j, reader_info(reader));
	put_machine_members(j, metadata);
	put_header_string(j, "perf-version", metadata_string(metadata, FEATURE_VERSION));
	json_begin_array(json_key(j, "cmdline"), JSON_MULTILINE);
	for (const char *word; (word = next_string(&words));)
		json_string(j, word);
	json_end_array(j);
	json_end_object(j);
	json_begin_array(json_key(j, "samples"), JSON_MULTILINE);
}

static void put_json_string(struct buffer *out, const char *string)
{
	json_string(&(struct json){ .out = out }, string);
}

/* What follows a callchain entry's address. */
static void format_frame(UNUSED void *context, const struct frame *frame, struct buffer *out)
{
	put_u8(out, '"');
	if (frame->function) {
		put_text(out, "," FRAME_KEY("symbol"));
		put_json_string(out, frame->function->name);
		put_text(out, "," FRAME_KEY("dso"));
		put_json_string(out, frame->dso->info.name);
	}
	put_text(out, "\n\t\t\t\t}");
}

static void put_callchain(struct buffer *out, const struct stack *stack, const uint64_t *addresses)
{
	put_text(out, "," SAMPLE_KEY("callchain") "[");
	for (uint32_t i = 0; i < stack->depth; i++) {
		if (i)
			put_u8(out, ',');
		put_text(out, "\n\t\t\t\t{" FRAME_KEY("ip") "\"0x");
		put_hex(out, addresses[i]);
		put_bytes(out, stack->frames[i]->text, stack->frames[i]->text_size);
	}
	put_text(out, "\n\t\t\t]");
}

static bool is_sample_key(const char *name)
{
	static const char *const keys[] = { "timestamp", "pid", "tid", "cpu", "comm", "callchain" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (name[0] == keys[i][0] && strcmp(name, keys[i]) == 0)
			return true;
	return false;
}

static void put_field(struct buffer *out, const struct field *field, const struct sample *sample)
{
	/* A field's name is an identifier and numbers are digits, so only text needs escapes. */
	put_text(out, ",\n\t\t\t\"");
	if (is_sample_key(field->name))
		put_text(out, "field_");
	put_text(out, field->name);
	if (field->kind == FIELD_TEXT) {
		struct field_bytes text = field_text(field, sample->raw, sample->raw_size);

		put_text(out, "\": ");
		json_bytes(&(struct json){ .out = out }, text.data, text.size);
	} else {
		put_text(out, "\": \"");
		put_field_value(out, field, sample->raw, sample->raw_size);
		put_u8(out, '"');
	}
}

static void format_sample(void *context, const struct resolved_sample *sample,
			  const struct sample_details *details, struct buffer *out)
{
	const struct json_export *export = context;
	const struct tracepoint *tracepoint = sample->event->tracepoint;

	put_text(out, ",\n\t\t{" SAMPLE_KEY("timestamp"));
	put_decimal(out, sample->time);
	put_text(out, "," SAMPLE_KEY("pid"));
	put_signed(out, sample->thread->pid);
	put_text(out, "," SAMPLE_KEY("tid"));
	put_signed(out, sample->thread->tid);
	if (export->with_cpu) {
		put_text(out, "," SAMPLE_KEY("cpu"));
		put_signed(out, sample->cpu);
	}
	put_text(out, "," SAMPLE_KEY("comm"));
	put_json_string(out, sample->thread->comm);
	put_callchain(out, &sample->stack, details->addresses);
	if (tracepoint && details->fields->raw_size)
		for (size_t i = tracepoint->common_count; i < tracepoint->field_count; i++)
			put_field(out, &tracepoint->fields[i], details->fields);
	put_text(out, "\n\t\t}");
}

static bool write_samples(void *context, const void *bytes, size_t size, struct reel_error *err)
{
	struct json_export *export = context;
	/* Every sample starts with a comma, which the first must lose. */
	size_t comma = !export->has_samples;

	export->has_samples = true;
	return output_file_write(export->out, (const char *)bytes + comma, size - comma, err);
}

static bool note_events(void *context, const event_list *events, UNUSED struct reel_error *err)
{
	struct json_export *export = context;

	array_for (event, events)
		export->with_cpu |= ((*event)->attr.sample_type & PERF_SAMPLE_CPU) != 0;
	return true;
}

bool json_export(struct analysis *analysis, struct output_file *out, struct reel_error *err)
{
	struct json_export export = { .out = out };
	const struct sample_needs needs = {
		.unnamed_functions = true,
		.sentinel_times = true,
		.text_only = true,
		.formatter = {
			.context = &export,
			.sample = format_sample,
			.frame = format_frame,
			.events_changed = note_events,
		},
	};
	SCOPED(sample_stream_cleanup)
	struct sample_stream *stream = sample_stream_open(analysis, &needs, err);
	SCOPED_BUFFER text = { 0 };
	struct json json = { .out = &text, .indent = 1, .with_tabs = true };

	put_opening(&json, analysis_reader(analysis));
	if (!stream || !output_file_flush(out, &text, err) ||
	    !sample_stream_write(stream, write_samples, &export, err))
		return false;
	json_end_array(&json);
	json_end_object(&json);
	put_u8(&text, '\n');
	return output_file_flush(out, &text, err);
}
