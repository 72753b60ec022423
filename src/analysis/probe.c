#include "analysis/probe.h"

#include <stdio.h>

#include "base/kernel_names.h"
#include "base/stable_hash.h"
#include "format/ext_record.h"
#include "format/foreign_symbols.h"
#include "stream/read/resync.h"

static uint64_t hash_feature(const struct metadata *metadata, enum feature feature)
{
	const char *string = metadata_string(metadata, feature) ?: "";

	return hash_bytes(string, strlen(string));
}

/* The kernel never gives an event id twice in one boot, so the ids tell two runs apart. */
static uint64_t fingerprint_of(const struct metadata *metadata)
{
	struct string_iter words = metadata_command_line(metadata);
	struct clock_data clock;
	uint64_t hash = hash_pair(hash_feature(metadata, FEATURE_HOSTNAME),
				  hash_feature(metadata, FEATURE_OSRELEASE));

	for (const char *word; (word = next_string(&words));)
		hash = hash_pair(hash, hash_bytes(word, strlen(word)));
	/* Each of our files has clock data of its own, and perf's all have the same. */
	if (metadata->wall_clock.is_ours)
		hash = hash_pair(hash,
				 hash_bytes(&metadata->wall_clock.boot, sizeof(struct boot_id)));
	else if (metadata_clock(metadata, &clock))
		hash = hash_pair(hash, clock.wall_ns);
	array_for (entry, &metadata->events) {
		const struct event *event = *entry;

		hash = hash_pair(hash, hash_bytes(&event->attr, sizeof event->attr));
		hash = hash_pair(hash,
				 hash_bytes(event->ids.items, event->ids.count * sizeof(uint64_t)));
	}
	return hash;
}

static bool span_in_header(const struct metadata *metadata, struct time_range *span)
{
	return metadata_sample_times(metadata, &span->first, &span->last) && span->first &&
	       span->first <= span->last;
}

/* Stored summaries carry this, so it must give the same in every release. */
uint64_t recording_id(const struct metadata *metadata, uint64_t start, uint64_t size)
{
	uint64_t id = stable_hash_string(0, metadata_string(metadata, FEATURE_HOSTNAME) ?: "");
	struct time_range span;

	array_for (event, &metadata->events)
		array_for (event_id, &(*event)->ids)
			id = stable_hash_u64(id, *event_id);
	if (!span_in_header(metadata, &span))
		span = (struct time_range){ start, size };
	return stable_hash_u64(stable_hash_u64(id, span.first), span.last) ?: 1;
}

static void describe_run(const struct metadata *metadata, struct run_info *run)
{
	run->fingerprint = fingerprint_of(metadata);
	run->host = hash_feature(metadata, FEATURE_HOSTNAME);
	snprintf(run->release, sizeof run->release, "%s",
		 metadata_string(metadata, FEATURE_OSRELEASE) ?: "");
	run->arch = unwind_arch_named(metadata_arch(metadata) ?: "");
	run->is_local = metadata_is_from_this_host(metadata);
	run->is_64_bit = strstr(metadata_arch(metadata) ?: "", "64");
	run->has_clock =
		metadata_clock(metadata, &run->clock) && metadata->wall_clock.anchors.count;
	run->boot = metadata->wall_clock.boot;
	run->is_ours = starts_with(metadata_string(metadata, FEATURE_VERSION) ?: "", "perfreel ");
	array_for (event, &metadata->events) {
		run->has_times |= ((*event)->attr.sample_type & PERF_SAMPLE_TIME) != 0;
		run->reads_counters |= attr_reads_counters(&(*event)->attr);
		run->defers_callchains |= attr_defers_callchains(&(*event)->attr);
	}
}

static void find_kernel_id(const struct metadata *metadata, struct run_info *run)
{
	array_for (entry, &metadata->build_ids)
		if (entry->cpumode == PERF_RECORD_MISC_KERNEL &&
		    build_id_path_is_kernel_image(entry->path))
			run->kernel_id = entry->build_id;
}

bool runs_agree(const struct run_info *a, const struct run_info *b)
{
	return a->fingerprint == b->fingerprint &&
	       (!a->kernel_id.size || !b->kernel_id.size ||
		build_id_equal(&a->kernel_id, &b->kernel_id)) &&
	       (!a->kernel_address || !b->kernel_address || a->kernel_address == b->kernel_address);
}

static bool starts_zstd_stream(const struct record *record)
{
	struct cursor payload = record_body(record);

	if (record->type == RECORD_COMPRESSED2)
		take_u64(&payload);
	return starts_zstd_frame(payload.data + payload.at, cursor_left(&payload));
}

/* For a record that comes before the first sample. */
static void note_opening(const struct record *record, struct input_info *info)
{
	struct mmap_record mmap;
	struct ext_record ext;

	switch (record->type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		info->has_sideband = true;
		if (mmap_decode(record, &mmap) && mmap.pid == -1 &&
		    mmap_path_is_kernel_image(mmap.path)) {
			info->restates = true;
			info->run.kernel_address = mmap.file_offset;
			info->run.kernel_id = mmap.build_id;
		}
		break;
	case RECORD_COMM:
		info->has_sideband = true;
		info->restates |= !record->time;
		break;
	case RECORD_FINISHED_INIT:
		info->restates = true;
		break;
	default:
		info->has_symbols |= ext_record_decode(record, &ext) && ext.kind == EXT_NAMES;
	}
}

static void widen(struct time_range *span, uint64_t time)
{
	span->first = MIN(span->first, time);
	span->last = MAX(span->last, time);
}

/* Nothing in a round is older than the round two before it. */
enum { ROUNDS_TO_SETTLE = 2 };

static void scan_records(struct reader *reader, enum probe_depth depth, struct input_info *info)
{
	bool has_rounds = reader_info(reader)->format != FORMAT_DIRECTORY;
	bool is_compressed = false, has_sample = false;
	struct time_range all = { UINT64_MAX, 0 }, samples = all;
	const struct record *record;
	unsigned rounds = 0;

	while ((record = reader_next(reader))) {
		if (record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2) {
			if (!is_compressed && (info->continues_zstd = !starts_zstd_stream(record)))
				break;
			is_compressed = true;
		}
		if (!(has_sample |= record->type == RECORD_SAMPLE))
			note_opening(record, info);
		if (record->time && !time_is_sentinel(record->time)) {
			widen(&all, record->time);
			if (record->type == RECORD_SAMPLE)
				widen(&samples, record->time);
		}
		rounds += has_sample && has_rounds && record->type == RECORD_FINISHED_ROUND;
		if (has_sample &&
		    (info->has_span || (depth < PROBE_SPAN && rounds == ROUNDS_TO_SETTLE)))
			break;
	}
	if (info->has_span)
		widen(&all, info->span.first);
	info->start = all.last ? all.first : 0;
	if (info->has_span)
		return;
	info->span = samples;
	/* Only a complete file with timed samples, read to its end, has shown its whole span. */
	info->has_span =
		!record && reader_info(reader)->is_complete && (samples.last || !has_sample);
}

static bool stop_at_first(UNUSED void *context, UNUSED const struct foreign_symbol *symbol)
{
	return false;
}

bool probe_recording(struct reader *reader, enum probe_depth depth, struct input_info *info,
		     struct reel_error *err)
{
	const struct metadata *metadata = reader_metadata(reader);
	struct reel_error outcome;
	uint64_t done;

	*info = (struct input_info){ .mtime = reader_info(reader)->modified };
	reader_progress(reader, &done, &info->size);
	describe_run(metadata, &info->run);
	info->has_span = span_in_header(metadata, &info->span);
	if (!info->has_span)
		info->span = (struct time_range){ UINT64_MAX, 0 };
	info->has_symbols = !visit_foreign_symbols(metadata, stop_at_first, NULL);
	if (depth != PROBE_HEADER) {
		scan_records(reader, depth, info);
		if (!reader_outcome(reader, &outcome) && outcome.status == REEL_NO_MEMORY)
			return fail_no_memory(err);
		info->id = recording_id(metadata, info->start, info->size);
	}
	find_kernel_id(metadata, &info->run);
	info->wall = wall_clock_extent(&metadata->wall_clock, info->span.first, info->span.last);
	info->wall_start = wall_clock_convert(&metadata->wall_clock, info->start);
	return true;
}
