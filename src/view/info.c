#include "view/info.h"

#include <inttypes.h>

#include "base/units.h"
#include "format/feature_values.h"
#include "view/attr_text.h"
#include "view/fields.h"

static const char *const format_names[] = {
	[FORMAT_FILE] = "file",
	[FORMAT_PIPE] = "pipe",
	[FORMAT_DIRECTORY] = "directory",
};

static const char *byte_order(const struct metadata *metadata)
{
	return metadata->swap == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__) ? "little" : "big";
}

/* Appends the tool that wrote the file, if known: "perf 6.1", "simpleperf 1.build.7820434". */
static void put_writer(struct buffer *b, const struct metadata *metadata)
{
	const char *version = metadata_string(metadata, FEATURE_VERSION);
	const char *simpleperf = metadata_simpleperf_meta_info(metadata, "simpleperf_version");
	struct cursor unused;

	if (simpleperf)
		put_format(b, "simpleperf %s", simpleperf);
	else if (version && *version)
		put_format(b, "%s%s", starts_with(version, "perf") ? "" : "perf ", version);
	else if (metadata_feature(metadata, FEATURE_HIPERF_RECORD_TIME, &unused))
		put_text(b, "hiperf");
}

static void put_feature_name(struct buffer *b, unsigned feature)
{
	if (feature_name(feature))
		put_text(b, feature_name(feature));
	else
		put_format(b, "UNKNOWN_%u", feature);
}

static void put_label(struct buffer *b, const char *label)
{
	put_format(b, "%-13s", label);
}

static void put_line(struct buffer *b, const char *label, const char *text)
{
	if (!text || !*text)
		return;
	put_label(b, label);
	put_name(b, text);
	put_u8(b, '\n');
}

static void put_container_lines(struct buffer *b, const struct reader *reader)
{
	const struct reader_info *info = reader_info(reader);
	const struct metadata *metadata = reader_metadata(reader);
	struct compression compression;

	put_line(b, "recording", info->name);
	put_label(b, "format");
	put_format(b, "%s, %s-endian", format_names[info->format], byte_order(metadata));
	if (info->wrapper_format)
		put_format(b, ", inside %s", info->wrapper_format);
	put_u8(b, '\n');
	put_line(b, "state",
		 info->is_complete	? "complete"
		 : info->damaged_places ? "damaged"
					: "unfinished or cut");
	if (!info->compressed_size)
		return;
	put_label(b, "compression");
	put_text(b, "zstd");
	if (metadata_compression(metadata, &compression))
		put_format(b, " level %" PRId32, (int32_t)compression.level);
	put_format(b, ", %s to %s (%.1f times)\n", describe_size(info->uncompressed_size).text,
		   describe_size(info->compressed_size).text,
		   (double)info->uncompressed_size / info->compressed_size);
}

static void put_machine_lines(struct buffer *b, const struct metadata *metadata)
{
	SCOPED_BUFFER writer = { 0 };
	SCOPED_BUFFER command = { 0 };
	uint32_t available, online;
	uint64_t kib;

	put_writer(&writer, metadata);
	put_line(b, "written by", buffer_string(&writer));
	put_command_line(&command, metadata);
	put_line(b, "command", buffer_string(&command));
	put_line(b, "host", metadata_string(metadata, FEATURE_HOSTNAME));
	put_line(b, "kernel", metadata_string(metadata, FEATURE_OSRELEASE));
	put_line(b, "arch", metadata_arch(metadata));
	put_line(b, "processor", metadata_string(metadata, FEATURE_CPUDESC));
	if (metadata_cpus(metadata, &available, &online)) {
		put_label(b, "CPUs");
		put_format(b, "%" PRIu32 " of %" PRIu32 " online\n", online, available);
	}
	if (metadata_memory(metadata, &kib))
		put_line(b, "memory", describe_size(kib * KIB).text);
}

static void put_total_lines(struct buffer *b, const struct summary *summary)
{
	put_label(b, "samples");
	put_format(b, "%" PRIu64, summary->samples);
	if (summary->last_time)
		put_format(b, " in %.3f s",
			   (double)(summary->last_time - summary->first_time) / NS_PER_SECOND);
	put_u8(b, '\n');
	put_label(b, "lost");
	put_format(b, "%" PRIu64, lost_samples(&summary->loss));
	if (summary->loss.sideband)
		put_format(b, ", and %" PRIu64 " sideband records", summary->loss.sideband);
	put_u8(b, '\n');
	put_label(b, "build-ids");
	put_format(b, "%zu\n", summary->build_ids.count);
}

static void put_event_line(struct buffer *b, const struct event *event, uint64_t samples)
{
	uint64_t rate = event->attr.sample_period;

	put_format(b, "%11" PRIu64 "  ", samples);
	put_name(b, event->name);
	put_format(b, event->attr.freq ? " (%" PRIu64 " Hz; " : " (period %" PRIu64 "; ", rate);
	put_sample_type(b, event->attr.sample_type);
	put_text(b, ")\n");
}

void put_info_text(struct buffer *b, const struct reader *reader, const struct summary *summary)
{
	const struct metadata *metadata = reader_metadata(reader);

	put_container_lines(b, reader);
	put_machine_lines(b, metadata);
	put_total_lines(b, summary);
	put_text(b, "\n    samples  event\n");
	array_for (event, &metadata->events)
		put_event_line(b, *event, summary->events.items[(*event)->index].samples);
	put_text(b, "\n    records  type\n");
	array_for (type, &summary->types)
		put_format(b, "%11" PRIu64 "  %s\n", type->count,
			   describe_record_type(type->type).text);
}

static void put_json_or_null(struct buffer *b, const char *text)
{
	if (text && *text)
		put_json_text(b, text);
	else
		put_text(b, "null");
}

static void put_key(struct buffer *b, const char *key)
{
	put_format(b, ",\n  \"%s\": ", key);
}

static void put_text_member(struct buffer *b, const char *key, const char *text)
{
	put_key(b, key);
	put_json_or_null(b, text);
}

static void put_number_member(struct buffer *b, const char *key, bool is_known, uint64_t number)
{
	put_key(b, key);
	if (is_known)
		put_format(b, "%" PRIu64, number);
	else
		put_text(b, "null");
}

/* Starts an array element or an object member, with a comma unless it is the first. */
static void put_comma(struct buffer *b, const char *space)
{
	if (b->size && b->data[b->size - 1] != '[' && b->data[b->size - 1] != '{')
		put_format(b, ",%s", *space ? "" : " ");
	put_text(b, space);
}

static void put_compression_member(struct buffer *b, const struct reader *reader)
{
	const struct reader_info *info = reader_info(reader);
	struct compression compression;
	bool is_declared =
		metadata_compression(reader_metadata(reader), &compression) && compression.kind;

	put_key(b, "compression");
	if (!is_declared && !info->compressed_size) {
		put_text(b, "null");
		return;
	}
	put_text(b, "{\"type\": \"zstd\", \"level\": ");
	if (is_declared)
		put_format(b, "%" PRId32, (int32_t)compression.level);
	else
		put_text(b, "null");
	put_format(b, ", \"compressed_bytes\": %" PRIu64 ", \"uncompressed_bytes\": %" PRIu64 "}",
		   info->compressed_size, info->uncompressed_size);
}

static void put_machine_members(struct buffer *b, const struct metadata *metadata)
{
	SCOPED_BUFFER writer = { 0 };
	struct string_iter words = metadata_command_line(metadata);
	uint32_t available, online;
	uint64_t kib;
	bool has_cpus = metadata_cpus(metadata, &available, &online);
	bool has_memory = metadata_memory(metadata, &kib);

	put_writer(&writer, metadata);
	put_text_member(b, "writer", buffer_string(&writer));
	put_text_member(b, "arch", metadata_arch(metadata));
	put_text_member(b, "hostname", metadata_string(metadata, FEATURE_HOSTNAME));
	put_text_member(b, "os_release", metadata_string(metadata, FEATURE_OSRELEASE));
	put_text_member(b, "cpu_description", metadata_string(metadata, FEATURE_CPUDESC));
	put_text_member(b, "cpu_id", metadata_string(metadata, FEATURE_CPUID));
	put_number_member(b, "cpus_available", has_cpus, available);
	put_number_member(b, "cpus_online", has_cpus, online);
	put_number_member(b, "memory_bytes", has_memory, kib * KIB);
	put_key(b, "command_line");
	put_u8(b, '[');
	for (const char *word; (word = next_string(&words));) {
		put_comma(b, "");
		put_json_text(b, word);
	}
	put_u8(b, ']');
}

static void put_features_member(struct buffer *b, const struct metadata *metadata)
{
	struct cursor unused;

	put_key(b, "features");
	put_u8(b, '[');
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
		if (!metadata_feature(metadata, feature, &unused))
			continue;
		put_comma(b, "");
		put_u8(b, '"');
		put_feature_name(b, feature);
		put_u8(b, '"');
	}
	put_u8(b, ']');
}

static void put_event_object(struct buffer *b, const struct event *event,
			     const struct event_summary *counts)
{
	const struct perf_event_attr *attr = &event->attr;

	put_text(b, "{\"name\": ");
	put_json_or_null(b, event->name);
	put_format(b, ", \"samples\": %" PRIu64 ", \"lost\": %" PRIu64, counts->samples,
		   lost_samples(&counts->loss));
	put_format(b, ", \"type\": %" PRIu32 ", \"config\": %" PRIu64 ", \"%s\": %" PRIu64,
		   attr->type, (uint64_t)attr->config, attr->freq ? "frequency" : "period",
		   (uint64_t)attr->sample_period);
	put_text(b, ", \"sample_type\": \"");
	put_sample_type(b, attr->sample_type);
	put_text(b, "\"}");
}

static void put_list_members(struct buffer *b, const struct metadata *metadata,
			     const struct summary *summary)
{
	put_text(b, ",\n  \"events\": [");
	array_for (event, &metadata->events) {
		put_comma(b, "\n    ");
		put_event_object(b, *event, &summary->events.items[(*event)->index]);
	}
	put_text(b, "\n  ],\n  \"build_ids\": [");
	array_for (entry, &summary->build_ids) {
		put_comma(b, "\n    ");
		put_format(b, "{\"build_id\": \"%s\", \"path\": ",
			   describe_build_id(&entry->build_id).text);
		put_json_text(b, entry->path);
		put_u8(b, '}');
	}
	put_text(b, "\n  ],\n  \"records\": {");
	array_for (type, &summary->types) {
		put_comma(b, "\n    ");
		put_format(b, "\"%s\": %" PRIu64, describe_record_type(type->type).text,
			   type->count);
	}
	put_text(b, "\n  }");
}

void put_info_json(struct buffer *b, const struct reader *reader, const struct summary *summary)
{
	const struct reader_info *info = reader_info(reader);
	const struct metadata *metadata = reader_metadata(reader);

	put_format(b, "{\n  \"format\": \"%s\"", format_names[info->format]);
	put_text_member(b, "byte_order", byte_order(metadata));
	put_text_member(b, "wrapper", info->wrapper_format);
	put_compression_member(b, reader);
	put_key(b, "complete");
	put_text(b, info->is_complete ? "true" : "false");
	put_number_member(b, "damaged_places", true, info->damaged_places);
	put_number_member(b, "samples", true, summary->samples);
	put_number_member(b, "lost", true, lost_samples(&summary->loss));
	put_number_member(b, "lost_sideband", true, summary->loss.sideband);
	put_number_member(b, "first_sample_ns", summary->last_time, summary->first_time);
	put_number_member(b, "last_sample_ns", summary->last_time, summary->last_time);
	put_machine_members(b, metadata);
	put_features_member(b, metadata);
	put_list_members(b, metadata, summary);
	put_text(b, "\n}\n");
}
