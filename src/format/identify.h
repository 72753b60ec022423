/* Matches a kernel record to its event, and extracts its time. Every record passes through here, so
 * the path for samples is inline. */
#pragma once

#include "format/metadata.h"
#include "format/sample.h"

struct event_layout event_layout_of(const struct perf_event_attr *attr);
bool identify_sideband(const struct metadata *metadata, struct record *record);
bool sample_is_decodable(const struct record *record);

static ALWAYS_INLINE bool identify_sample(const struct metadata *metadata, struct record *record)
{
	if (unlikely(!metadata->events.count))
		return true;
	const struct event *event = metadata->events.items[0];
	unsigned id_at = event->layout.id_offset;

	if (metadata->events.count > 1 && id_at) {
		if (unlikely(record->size < id_at + 8))
			return false;
		uint64_t id = load_u64(record->bytes + id_at, record->swap);

		if (likely(id) && unlikely(!(event = map_pointer(&metadata->events_by_id, id))))
			return true;
	}
	record->event = event;
	if (unlikely(record->size < event->layout.fixed_size))
		return false;
	if (likely(event->layout.time_offset))
		record->time = load_u64(record->bytes + event->layout.time_offset, record->swap);
	return true;
}

/* Sets the event and the time of a kernel record, which must start as NULL and 0. Returns false if
 * the record is too short for its type. */
static ALWAYS_INLINE bool identify_record(const struct metadata *metadata, struct record *record)
{
	if (likely(record->type == RECORD_SAMPLE))
		return identify_sample(metadata, record);
	return identify_sideband(metadata, record);
}

/* Returns whether sample_decode would succeed. The sample must have been identified. */
static ALWAYS_INLINE bool sample_fits(const struct record *record)
{
	const uint64_t simple = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
				PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
				PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	uint64_t others = record->event->attr.sample_type & ~simple;
	const uint8_t *rest = record->bytes + record->event->layout.fixed_size;
	size_t left = record->size - record->event->layout.fixed_size;

	if (others == PERF_SAMPLE_CALLCHAIN)
		return left >= 8 && load_u64(rest, record->swap) < left / 8;
	if (others == PERF_SAMPLE_RAW)
		return left >= 4 && load_u32(rest, record->swap) <= left - 4;
	/* With a copy, the caller's record can stay in registers. */
	return !others || sample_is_decodable((struct record[]){ *record });
}

/* A faster sample_decode, for the fields that `perf record` takes by default and with -g. The
 * sample must fit, be in our byte order and have a layout that is_common. `sample` must hold an
 * earlier one of the same sample_type. */
static ALWAYS_INLINE void sample_decode_common(const struct record *record, struct sample *sample)
{
	const struct event *event = record->event;
	const uint64_t fields = event->attr.sample_type;
	const uint8_t *at = record->bytes + event->layout.ip_offset;

	sample->ip = load_u64(at, false);
	sample->pid = load_u32(at + 8, false);
	sample->tid = load_u32(at + 12, false);
	sample->time = load_u64(at + 16, false);
	if (event->layout.id_offset)
		sample->id = load_u64(record->bytes + event->layout.id_offset, false);
	if (fields & PERF_SAMPLE_CPU)
		sample->cpu = load_u32(at + (fields & PERF_SAMPLE_ID ? 32 : 24), false);
	at = record->bytes + event->layout.fixed_size;
	sample->period =
		fields & PERF_SAMPLE_PERIOD ? load_u64(at - 8, false) : event->attr.sample_period;
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		sample->callchain = (struct u64_array){ at + 8, load_u64(at, false) };
		at += 8 + 8 * sample->callchain.count;
	}
	if (fields & PERF_SAMPLE_RAW) {
		sample->raw_size = load_u32(at, false);
		sample->raw = at + 4;
	}
}
