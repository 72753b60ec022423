#include "format/identify.h"

#include "format/event_ids.h"

static uint8_t size_of_fields(uint64_t fields)
{
	return 8 * __builtin_popcountll(fields);
}

static bool is_common(uint64_t fields)
{
	const uint64_t required = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	const uint64_t optional = PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
				  PERF_SAMPLE_RAW |
				  (fields & PERF_SAMPLE_IDENTIFIER ?: PERF_SAMPLE_ID);

	return (fields & ~optional) == required;
}

struct event_layout event_layout_of(const struct perf_event_attr *attr)
{
	const uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	const uint64_t before_id = before_time | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	const uint64_t from_id = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	uint64_t fields = attr->sample_type;
	struct event_layout layout = {
		.fixed_size = RECORD_HEADER_SIZE +
			      size_of_fields(fields & (before_id | from_id | PERF_SAMPLE_PERIOD)),
		.sample_id_size = sample_id_size(attr),
		.is_common = is_common(fields),
	};

	if (fields & PERF_SAMPLE_IDENTIFIER) {
		layout.id_offset = RECORD_HEADER_SIZE;
		layout.id_from_end = 8;
	} else if (fields & PERF_SAMPLE_ID) {
		layout.id_offset = RECORD_HEADER_SIZE + size_of_fields(fields & before_id);
		layout.id_from_end = size_of_fields(fields & from_id);
	}
	if (fields & PERF_SAMPLE_IP)
		layout.ip_offset =
			RECORD_HEADER_SIZE + size_of_fields(fields & PERF_SAMPLE_IDENTIFIER);
	if (fields & PERF_SAMPLE_TIME) {
		layout.time_offset = RECORD_HEADER_SIZE + size_of_fields(fields & before_time);
		layout.time_from_end = layout.sample_id_size - (fields & PERF_SAMPLE_TID ? 8 : 0);
	}
	if (!attr->sample_id_all)
		layout.id_from_end = layout.time_from_end = 0;
	return layout;
}

bool sample_is_decodable(const struct record *record)
{
	struct sample sample;

	return sample_decode(record, &sample);
}

/* Returns the minimum size of a sideband record without its sample_id, or 0 if it is too short. */
static size_t size_before_sample_id(const struct record *record)
{
	static const struct {
		uint8_t fixed_size;
		bool ends_with_string;
	} bodies[] = {
		[RECORD_MMAP] = { 32, true },	 [RECORD_MMAP2] = { 64, true },
		[RECORD_COMM] = { 8, true },	 [RECORD_FORK] = { 16 },
		[RECORD_EXIT] = { 16 },		 [RECORD_LOST] = { 16 },
		[RECORD_LOST_SAMPLES] = { 8 },	 [RECORD_THROTTLE] = { 24 },
		[RECORD_UNTHROTTLE] = { 24 },	 [RECORD_SWITCH_CPU_WIDE] = { 8 },
		[RECORD_KSYMBOL] = { 16, true }, [RECORD_CGROUP] = { 8, true },
	};
	struct cursor c = record_body(record);

	if (record->type < ARRAY_SIZE(bodies)) {
		take_bytes(&c, bodies[record->type].fixed_size);
		if (bodies[record->type].ends_with_string)
			take_string(&c);
	}
	return c.failed ? 0 : RECORD_HEADER_SIZE + c.at;
}

bool identify_sideband(const struct metadata *metadata, struct record *record)
{
	size_t body_end = size_before_sample_id(record);

	if (!body_end || !metadata->events.count)
		return body_end;
	const struct event *event = metadata->events.items[0];
	const uint8_t *end = record->bytes + record->size;
	size_t room = record->size - body_end, id_back = event->layout.id_from_end;

	if (id_back && id_back <= room) {
		const struct event *owner =
			metadata_event_of(metadata, load_u64(end - id_back, record->swap));

		/* If all events share one sample_id layout, the time is readable even for an
		 * unknown id. */
		if (!owner && metadata->layouts_differ)
			return true;
		event = owner ?: event;
	}
	record->event = event;
	/* Some writers omit the sample_id from the records that they synthesize. */
	if (event->layout.time_from_end && event->layout.sample_id_size <= room)
		record->time = load_u64(end - event->layout.time_from_end, record->swap);
	if (record->time == UINT64_MAX)
		record->time = 0;
	return true;
}
