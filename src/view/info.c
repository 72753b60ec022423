#include "view/info.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/units.h"
#include "base/wall_time.h"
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
	struct user_labels labels;
	uint32_t available, online;
	uint64_t kib;

	put_writer(&writer, metadata);
	put_line(b, "written by", buffer_string(&writer));
	put_command_line(&command, metadata);
	put_line(b, "command", buffer_string(&command));
	put_line(b, "host", metadata_string(metadata, FEATURE_HOSTNAME));
	if (boot_id_is_known(&metadata->wall_clock.boot))
		put_line(b, "boot", describe_boot_id(&metadata->wall_clock.boot).text);
	metadata_user_labels(metadata, &labels);
	for (size_t i = 0; i < labels.count; i++) {
		put_label(b, "label");
		put_format(b, "%s=", labels.items[i].key);
		put_name(b, labels.items[i].value);
		put_u8(b, '\n');
	}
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

static struct wall_extent wall_time_of(const struct metadata *metadata,
				       const struct summary *summary)
{
	return wall_clock_extent(&metadata->wall_clock, summary->first_time, summary->last_time);
}

static void put_total_lines(struct buffer *b, const struct summary *summary,
			    struct wall_extent wall)
{
	if (wall.first)
		put_line(b, "time", describe_wall_extent(wall).text);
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
	put_total_lines(b, summary, wall_time_of(metadata, summary));
	put_text(b, "\n    samples  event\n");
	array_for (event, &metadata->events)
		put_event_line(b, *event, summary->events.items[(*event)->index].samples);
	put_text(b, "\n    records  type\n");
	array_for (type, &summary->types)
		put_format(b, "%11" PRIu64 "  %s\n", type->count,
			   describe_record_type(type->type).text);
}

static void put_string_or_null(struct json *j, const char *key, const char *string)
{
	if (string && *string)
		json_string(json_key(j, key), string);
	else
		json_literal(json_key(j, key), "null");
}

static void put_number_or_null(struct json *j, const char *key, bool is_known, uint64_t number)
{
	if (is_known)
		json_uint(json_key(j, key), number);
	else
		json_literal(json_key(j, key), "null");
}

/* Leaves the buffer empty. */
static void put_buffer(struct json *j, struct buffer *text)
{
	json_string(j, buffer_string(text));
	j->out->failed |= text->failed;
	text->size = 0;
}

static void put_compression_member(struct json *j, const struct reader *reader)
{
	const struct reader_info *info = reader_info(reader);
	struct compression compression;
	bool is_declared =
		metadata_compression(reader_metadata(reader), &compression) && compression.kind;

	json_key(j, "compression");
	if (!is_declared && !info->compressed_size) {
		json_literal(j, "null");
		return;
	}
	json_begin_object(j, JSON_INLINE);
	json_string(json_key(j, "type"), "zstd");
	if (is_declared)
		json_int(json_key(j, "level"), (int32_t)compression.level);
	else
		json_literal(json_key(j, "level"), "null");
	json_uint(json_key(j, "compressed_bytes"), info->compressed_size);
	json_uint(json_key(j, "uncompressed_bytes"), info->uncompressed_size);
	json_end_object(j);
}

static void put_machine_members(struct json *j, const struct metadata *metadata)
{
	SCOPED_BUFFER writer = { 0 };
	struct string_iter words = metadata_command_line(metadata);
	const struct boot_id *boot = &metadata->wall_clock.boot;
	uint32_t available, online;
	uint64_t kib;
	bool has_cpus = metadata_cpus(metadata, &available, &online);
	bool has_memory = metadata_memory(metadata, &kib);

	put_writer(&writer, metadata);
	put_string_or_null(j, "writer", buffer_string(&writer));
	put_string_or_null(j, "arch", metadata_arch(metadata));
	put_string_or_null(j, "hostname", metadata_string(metadata, FEATURE_HOSTNAME));
	put_string_or_null(j, "boot_id",
			   boot_id_is_known(boot) ? describe_boot_id(boot).text : NULL);
	put_string_or_null(j, "os_release", metadata_string(metadata, FEATURE_OSRELEASE));
	put_string_or_null(j, "cpu_description", metadata_string(metadata, FEATURE_CPUDESC));
	put_string_or_null(j, "cpu_id", metadata_string(metadata, FEATURE_CPUID));
	put_number_or_null(j, "cpus_available", has_cpus, available);
	put_number_or_null(j, "cpus_online", has_cpus, online);
	put_number_or_null(j, "memory_bytes", has_memory, kib * KIB);
	json_begin_array(json_key(j, "command_line"), JSON_INLINE);
	for (const char *word; (word = next_string(&words));)
		json_string(j, word);
	json_end_array(j);
}

static void put_labels_member(struct json *j, const struct metadata *metadata)
{
	struct user_labels labels;

	metadata_user_labels(metadata, &labels);
	json_begin_object(json_key(j, "labels"), JSON_INLINE);
	for (size_t i = 0; i < labels.count; i++)
		json_string(json_key(j, labels.items[i].key), labels.items[i].value);
	json_end_object(j);
}

static void put_features_member(struct json *j, const struct metadata *metadata)
{
	SCOPED_BUFFER name = { 0 };
	struct cursor unused;

	json_begin_array(json_key(j, "features"), JSON_INLINE);
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
		if (metadata_feature(metadata, feature, &unused)) {
			put_feature_name(&name, feature);
			put_buffer(j, &name);
		}
	json_end_array(j);
}

static void put_event_object(struct json *j, const struct event *event,
			     const struct event_summary *counts)
{
	const struct perf_event_attr *attr = &event->attr;
	SCOPED_BUFFER sample_type = { 0 };

	json_begin_object(j, JSON_INLINE);
	put_string_or_null(j, "name", event->name);
	json_uint(json_key(j, "samples"), counts->samples);
	json_uint(json_key(j, "lost"), lost_samples(&counts->loss));
	json_uint(json_key(j, "type"), attr->type);
	json_uint(json_key(j, "config"), attr->config);
	json_uint(json_key(j, attr->freq ? "frequency" : "period"), attr->sample_period);
	put_sample_type(&sample_type, attr->sample_type);
	put_buffer(json_key(j, "sample_type"), &sample_type);
	json_end_object(j);
}

static void put_list_members(struct json *j, const struct metadata *metadata,
			     const struct summary *summary)
{
	json_begin_array(json_key(j, "events"), JSON_MULTILINE);
	array_for (event, &metadata->events)
		put_event_object(j, *event, &summary->events.items[(*event)->index]);
	json_end_array(j);
	json_begin_array(json_key(j, "build_ids"), JSON_MULTILINE);
	array_for (entry, &summary->build_ids) {
		json_begin_object(j, JSON_INLINE);
		json_string(json_key(j, "build_id"), describe_build_id(&entry->build_id).text);
		json_string(json_key(j, "path"), entry->path);
		json_end_object(j);
	}
	json_end_array(j);
	json_begin_object(json_key(j, "records"), JSON_MULTILINE);
	array_for (type, &summary->types)
		json_uint(json_key(j, describe_record_type(type->type).text), type->count);
	json_end_object(j);
}

void put_info_json(struct buffer *b, const struct reader *reader, const struct summary *summary)
{
	const struct reader_info *info = reader_info(reader);
	const struct metadata *metadata = reader_metadata(reader);
	struct wall_extent wall = wall_time_of(metadata, summary);
	struct json json = { .out = b, .indent = 2 }, *j = &json;

	json_begin_object(j, JSON_MULTILINE);
	json_string(json_key(j, "format"), format_names[info->format]);
	put_string_or_null(j, "byte_order", byte_order(metadata));
	put_string_or_null(j, "wrapper", info->wrapper_format);
	put_compression_member(j, reader);
	json_bool(json_key(j, "complete"), info->is_complete);
	json_uint(json_key(j, "damaged_places"), info->damaged_places);
	json_uint(json_key(j, "samples"), summary->samples);
	json_uint(json_key(j, "lost"), lost_samples(&summary->loss));
	json_uint(json_key(j, "lost_sideband"), summary->loss.sideband);
	put_number_or_null(j, "first_sample_ns", summary->last_time, summary->first_time);
	put_number_or_null(j, "last_sample_ns", summary->last_time, summary->last_time);
	put_number_or_null(j, "first_sample_wall_ns", wall.first, wall.first);
	put_number_or_null(j, "last_sample_wall_ns", wall.first, wall.last);
	put_machine_members(j, metadata);
	put_labels_member(j, metadata);
	put_features_member(j, metadata);
	put_list_members(j, metadata, summary);
	json_end_object(j);
	put_u8(b, '\n');
}
