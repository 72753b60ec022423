#include "export/json.h"

#include <inttypes.h>
#include <time.h>

#include "base/digits.h"
#include "format/feature_values.h"
#include "stream/read/reader.h"

struct json {
	struct analysis *analysis;
	struct output_file *out;
	bool with_cpu;
	bool has_samples;
};

void json_prepare(struct analysis_options *options)
{
	/* The schema has one entry for each address. */
	options->no_inline = true;
	options->with_off_cpu_event = true;
}

static void put_header_text(struct buffer *b, const char *key, const char *text)
{
	put_format(b, ",\n\t\t\"%s\": ", key);
	put_json_text(b, text ?: "");
}

static void put_header_number(struct buffer *b, const char *key, uint64_t number)
{
	put_format(b, ",\n\t\t\"%s\": %" PRIu64, key, number);
}

static void put_layout(struct buffer *b, const struct reader *reader)
{
	const struct reader_info *input = reader_info(reader);
	char date[32] = "";
	struct tm parts;

	if (gmtime_r(&input->modified, &parts))
		strftime(date, sizeof date, "%FT%TZ", &parts);
	put_header_text(b, "captured-on", date);
	put_header_number(b, "data-offset", input->data_offset);
	put_header_number(b, "data-size", input->data_size);
	put_header_number(b, "feat-offset", input->data_offset + input->data_size);
}

static void put_machine(struct buffer *b, const struct metadata *metadata)
{
	uint32_t available = 0, online = 0;
	struct clock_data clock;

	put_header_text(b, "hostname", metadata_string(metadata, FEATURE_HOSTNAME));
	put_header_text(b, "os-release", metadata_string(metadata, FEATURE_OSRELEASE));
	put_header_text(b, "arch", metadata_arch(metadata));
	put_header_text(b, "cpu-desc", metadata_string(metadata, FEATURE_CPUDESC));
	put_header_text(b, "cpuid", metadata_string(metadata, FEATURE_CPUID));
	metadata_cpus(metadata, &available, &online);
	put_header_number(b, "nrcpus-online", online);
	put_header_number(b, "nrcpus-avail", available);
	if (metadata_clock(metadata, &clock)) {
		put_header_number(b, "clockid", clock.clock);
		put_header_number(b, "clock-time", clock.clock_ns);
		put_header_number(b, "real-time", clock.wall_ns);
	}
}

static void put_opening(struct buffer *b, const struct analysis *analysis)
{
	const struct metadata *metadata = analysis_metadata(analysis);
	struct string_iter words = metadata_command_line(metadata);
	const char *comma = "";

	put_text(b, "{\n\t\"linux-perf-json-version\": 1,\n\t\"headers\": {\n"
		    "\t\t\"header-version\": 1");
	put_layout(b, analysis_reader(analysis));
	put_machine(b, metadata);
	put_header_text(b, "perf-version", metadata_string(metadata, FEATURE_VERSION));
	put_text(b, ",\n\t\t\"cmdline\": [");
	for (const char *word; (word = next_string(&words)); comma = ",") {
		put_format(b, "%s\n\t\t\t", comma);
		put_json_text(b, word);
	}
	put_text(b, "\n\t\t]\n\t},\n\t\"samples\": [");
}

/* What follows a callchain entry's address. */
static void label_frame(UNUSED void *context, const struct frame *frame, struct buffer *out)
{
	put_u8(out, '"');
	if (frame->function) {
		put_text(out, ",\n\t\t\t\t\t\"symbol\": ");
		put_json_text(out, frame->function->name);
		put_text(out, ",\n\t\t\t\t\t\"dso\": ");
		put_json_text(out, frame->dso->name);
	}
	put_text(out, "\n\t\t\t\t}");
}

static void put_callchain(struct buffer *b, const struct resolved_sample *sample)
{
	put_text(b, ",\n\t\t\t\"callchain\": [");
	for (uint32_t i = 0; i < sample->stack->depth; i++) {
		const struct frame *frame = sample->stack->frames[i];

		if (i)
			put_u8(b, ',');
		put_text(b, "\n\t\t\t\t{\n\t\t\t\t\t\"ip\": \"0x");
		put_hex(b, sample->addresses[i]);
		put_bytes(b, frame->label, frame->label_size);
	}
	put_text(b, "\n\t\t\t]");
}

static bool is_sample_key(const char *name)
{
	static const char *const keys[] = { "timestamp", "pid", "tid", "cpu", "comm", "callchain" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (strcmp(name, keys[i]) == 0)
			return true;
	return false;
}

static void put_tracepoint_fields(struct buffer *b, const struct tracepoint *tracepoint,
				  const struct sample *sample)
{
	for (size_t i = tracepoint->common_count; i < tracepoint->field_count; i++) {
		const struct field *field = &tracepoint->fields[i];

		/* A field's name is an identifier, so it needs no escapes. */
		put_text(b, is_sample_key(field->name) ? ",\n\t\t\t\"field_" : ",\n\t\t\t\"");
		put_text(b, field->name);
		put_text(b, "\": ");
		put_field_as_json_string(b, field, sample->raw, sample->raw_size);
	}
}

static void format_sample(void *context, const struct resolved_sample *sample, struct buffer *out)
{
	const struct json *json = context;

	put_text(out, ",\n\t\t{\n\t\t\t\"timestamp\": ");
	put_decimal(out, sample->time);
	put_text(out, ",\n\t\t\t\"pid\": ");
	put_signed(out, sample->thread->pid);
	put_text(out, ",\n\t\t\t\"tid\": ");
	put_signed(out, sample->thread->tid);
	if (json->with_cpu) {
		put_text(out, ",\n\t\t\t\"cpu\": ");
		put_signed(out, sample->cpu);
	}
	put_text(out, ",\n\t\t\t\"comm\": ");
	put_json_text(out, sample->thread->comm);
	put_callchain(out, sample);
	if (sample->event->tracepoint && sample->fields->raw_size)
		put_tracepoint_fields(out, sample->event->tracepoint, sample->fields);
	put_text(out, "\n\t\t}");
}

static bool write_samples(void *context, const void *bytes, size_t size, struct reel_error *err)
{
	struct json *json = context;
	/* Every sample starts with a comma, which the first must lose. */
	size_t comma = size && !json->has_samples;

	json->has_samples |= size != 0;
	return output_file_write(json->out, (const char *)bytes + comma, size - comma, err);
}

static bool note_events(void *context, UNUSED struct reel_error *err)
{
	struct json *json = context;

	for (size_t i = 0; i < analysis_event_count(json->analysis); i++)
		if (analysis_event_at(json->analysis, i)->attr.sample_type & PERF_SAMPLE_CPU)
			json->with_cpu = true;
	return true;
}

bool json_export(struct analysis *analysis, struct output_file *out, struct reel_error *err)
{
	static const char closing[] = "\n\t]\n}\n";
	struct json json = { .analysis = analysis, .out = out };
	const struct profile_sink sink = {
		.context = &json,
		.with_sentinel_times = true,
		.format = format_sample,
		.write = write_samples,
		.label = label_frame,
		.events_changed = note_events,
	};
	SCOPED_BUFFER opening = { 0 };

	put_opening(&opening, analysis);
	return buffer_check(&opening, err) &&
	       output_file_write(out, opening.data, opening.size, err) &&
	       analysis_read(analysis, &sink, err) &&
	       output_file_write(out, closing, strlen(closing), err);
}
