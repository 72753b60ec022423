#include "capture/stage/record_layout.h"

#include "capture/records.h"

/* The EVENT_DESC feature lists every id, and pipe format needs it to fit one record. */
enum { MAX_LISTED_IDS = 4096 };
enum { SIDEBAND_SAMPLE_ID_SIZE = 24 };
_Static_assert(SIDEBAND_SAMPLE_ID_SIZE == 8 * __builtin_popcount(SIDEBAND_FIELDS),
	       "sideband_time() and put_sideband() must decode every field of SIDEBAND_FIELDS");

static bool collect_ids(struct record_layout *layout, const struct counter_set *counters)
{
	array_for (counter, &counters->list) {
		size_t event = counter->event < layout->count ? counter->event : 0;

		if (layout->plan->events.items[counter->event].ring == RING_SIDEBAND)
			continue;
		union map_value *entry = map_insert(&layout->event_of_id, counter->id);
		if (!entry || !array_push(&layout->written[event].ids, counter->id))
			return false;
		entry->number = event;
	}
	return true;
}

bool record_layout_init(struct record_layout *layout, const struct counter_set *counters,
			struct reel_error *err)
{
	const struct event_plan *plan = counters->plan;
	uint64_t in_all = UINT64_MAX, in_any = 0;

	layout->plan = plan;
	if (!(layout->opened = allocate(plan->listed, sizeof *layout->opened, err)) ||
	    !(layout->written = allocate(plan->listed, sizeof *layout->written, err)))
		return false;
	layout->count = plan->listed;
	for (unsigned i = 0; i < layout->count; i++) {
		const struct planned_event *event = &plan->events.items[i];

		layout->opened[i] = (struct event){ .attr = event->attr, .index = i };
		layout->written[i] = (struct event){ .attr = plan_written_attr(plan, i),
						     .index = i,
						     .name = event->spec.name };
		in_all &= event->attr.sample_type;
		in_any |= event->attr.sample_type;
	}
	if (!collect_ids(layout, counters))
		return fail_no_memory(err);

	/* Readers track a :S group's counter values by id, so those ids must not be merged. */
	layout->merges_ids =
		layout->event_of_id.count > MAX_LISTED_IDS && !(in_any & PERF_SAMPLE_READ);
	for (size_t i = 0; layout->merges_ids && i < layout->count; i++)
		layout->written[i].ids.count = MIN(layout->written[i].ids.count, 1);
	if (in_all & PERF_SAMPLE_TIME)
		layout->time_offset =
			RECORD_HEADER_SIZE +
			8 * __builtin_popcountll(in_all & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP |
							   PERF_SAMPLE_TID));
	return true;
}

void record_layout_free(struct record_layout *layout)
{
	for (size_t i = 0; i < layout->count; i++)
		array_free(&layout->written[i].ids);
	free(layout->written);
	free(layout->opened);
	map_free(&layout->event_of_id);
}

uint8_t *record_layout_id_field(const struct record_layout *layout, const struct record *record)
{
	if (!(layout->opened[0].attr.sample_type & PERF_SAMPLE_IDENTIFIER) ||
	    record->type >= RECORD_FIRST_USER_TYPE)
		return NULL;
	return record_editable(record) +
	       (record->type == RECORD_SAMPLE ? RECORD_HEADER_SIZE : record->size - 8);
}

const struct event *record_layout_event_of(const struct record_layout *layout,
					   const struct record *record)
{
	const uint8_t *id = record_layout_id_field(layout, record);
	union map_value *event = id ? map_find(&layout->event_of_id, load_u64(id, false)) : NULL;

	return &layout->opened[event ? event->number : 0];
}

struct sample_id record_layout_sample_id(const struct record_layout *layout, size_t event)
{
	const struct event *written = &layout->written[event];

	return (struct sample_id){
		.attr = &written->attr,
		.id = written->ids.count ? written->ids.items[0] : 0,
	};
}

uint64_t sideband_time(const struct record *record)
{
	if (record->type >= RECORD_FIRST_USER_TYPE)
		return 0;
	return load_u64(record->bytes + record->size - SIDEBAND_SAMPLE_ID_SIZE + 8, false);
}

void put_sideband(struct buffer *out, const struct record_layout *layout, const uint8_t *records,
		  size_t size)
{
	struct sample_id sample_id = record_layout_sample_id(layout, 0);

	records_for (record, records, size) {
		if (record.type >= RECORD_FIRST_USER_TYPE) {
			put_bytes(out, record.bytes, record.size);
			continue;
		}
		struct cursor body = record_body(&record);
		size_t start = record_begin(out, record.type, record.misc);
		size_t kept = cursor_left(&body) - SIDEBAND_SAMPLE_ID_SIZE;

		put_bytes(out, take_bytes(&body, kept), kept);
		sample_id.pid = take_u32(&body);
		sample_id.tid = take_u32(&body);
		sample_id.time = take_u64(&body);
		sample_id.cpu = take_u32(&body);
		put_sample_id(out, &sample_id);
		record_end(out, start);
	}
}
