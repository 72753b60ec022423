#include "capture/stage/record_layout.h"

#include "capture/records.h"
#include "events/cpus.h"
#include "format/sample.h"

/* The EVENT_DESC feature lists every id, and pipe format needs it to fit one record. */
enum { MAX_LISTED_IDS = 4096 };
enum { SIDEBAND_SAMPLE_ID_SIZE = 24 };
_Static_assert(SIDEBAND_SAMPLE_ID_SIZE == 8 * __builtin_popcount(SIDEBAND_FIELDS),
	       "sideband_time() and put_sideband() must decode every field of SIDEBAND_FIELDS");

/* Readers subtract consecutive values, so a counter must go on from the one that it replaces. */
struct running_total {
	uint64_t id; /* of the counter that was last seen */
	uint64_t base, last;
};

static size_t listed_event(const struct record_layout *layout, size_t event)
{
	return event < layout->count ? event : 0;
}

static bool list_id(struct record_layout *layout, size_t event, uint64_t id)
{
	union map_value *entry = map_insert(&layout->event_of_id, id);

	if (!entry || !array_push(&layout->written[event].ids, id))
		return false;
	entry->number = event;
	if (!layout->reads_counters || !layout->plan->events.items[event].is_cpu_wide)
		return true;
	entry = map_insert(&layout->running_totals, id);
	return entry &&
	       (entry->pointer = arena_alloc(&layout->totals, sizeof(struct running_total)));
}

/* The kernel counts its ids up from 1, so it never reaches these. */
static uint64_t spare_id(size_t event, int cpu)
{
	return UINT64_C(1) << 62 | (uint64_t)event << 32 | (uint32_t)cpu;
}

/* Every event needs an id, even if none of its CPUs is online. Readers track a :S group's values by
 * id, so there each CPU that may come online needs its own. */
static bool list_spare_ids(struct record_layout *layout, struct reel_error *err)
{
	int_list possible = { 0 };
	bool ok = !layout->reads_counters || cpus_read("possible", &possible, err);

	for (size_t i = 0; ok && i < layout->count; i++) {
		const struct planned_event *event = &layout->plan->events.items[i];

		array_for (cpu, &possible)
			if (event->is_cpu_wide && !int_list_has(event->cpus, *cpu))
				ok = ok &&
				     (list_id(layout, i, spare_id(i, *cpu)) || fail_no_memory(err));
		if (!layout->written[i].ids.count)
			ok = ok && (list_id(layout, i, spare_id(i, -1)) || fail_no_memory(err));
	}
	array_free(&possible);
	return ok;
}

static bool collect_ids(struct record_layout *layout, const struct counter_set *counters,
			struct reel_error *err)
{
	array_for (counter, &counters->list)
		if (layout->plan->events.items[counter->event].ring != RING_SIDEBAND &&
		    !list_id(layout, listed_event(layout, counter->event), counter->id))
			return fail_no_memory(err);
	return list_spare_ids(layout, err);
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
	layout->reads_counters = in_any & PERF_SAMPLE_READ;
	if (!collect_ids(layout, counters, err))
		return false;

	/* Readers track a :S group's counter values by id, so those ids must not be merged. */
	layout->merges_ids = layout->event_of_id.count > MAX_LISTED_IDS && !layout->reads_counters;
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
	map_free(&layout->listed_ids);
	map_free(&layout->running_totals);
	arena_free(&layout->totals);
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
	const struct event *events = is_unwound_sample(record) ? layout->written : layout->opened;

	return &events[event ? event->number : 0];
}

struct sample_id record_layout_sample_id(const struct record_layout *layout, size_t event)
{
	const struct event *written = &layout->written[event];

	return (struct sample_id){
		.attr = &written->attr,
		.id = written->ids.count ? written->ids.items[0] : 0,
	};
}

uint64_t record_layout_spare_id(const struct record_layout *layout, size_t event, int cpu)
{
	if (!layout->reads_counters || event >= layout->count)
		return record_layout_sample_id(layout, listed_event(layout, event)).id;
	return map_find(&layout->event_of_id, spare_id(event, cpu)) ? spare_id(event, cpu) : 0;
}

bool record_layout_add_id(struct record_layout *layout, const struct counter *counter,
			  struct reel_error *err)
{
	union map_value *entry = map_insert(&layout->listed_ids, counter->id);

	if (entry)
		entry->number = counter->listed_id;
	return entry || fail_no_memory(err);
}

void record_layout_forget_id(struct record_layout *layout, uint64_t id)
{
	map_remove(&layout->listed_ids, id);
}

static void translate_id(const struct record_layout *layout, uint8_t *id)
{
	const union map_value *listed = map_find(&layout->listed_ids, load_u64(id, false));

	if (listed)
		store_u64(id, listed->number, false);
}

static void translate_value(const struct record_layout *layout, uint8_t *id, uint8_t *value)
{
	uint64_t own_id = load_u64(id, false);

	translate_id(layout, id);
	struct running_total *total = map_pointer(&layout->running_totals, load_u64(id, false));

	if (!total)
		return;
	if (total->id != own_id)
		*total = (struct running_total){ .id = own_id, .base = total->last };
	total->last = total->base + load_u64(value, false);
	store_u64(value, total->last, false);
}

static void translate_read_values(const struct record_layout *layout, struct record *record)
{
	struct sample sample;

	record->event = record_layout_event_of(layout, record);
	if (!sample_decode(record, &sample) || !sample.read_values.count)
		return;
	const struct perf_event_attr *attr = &record->event->attr;
	uint8_t *start = (uint8_t *)sample.read_values.bytes;
	uint8_t *end = start + 8 * sample.read_values.count;
	size_t stride = attr->read_format & PERF_FORMAT_LOST ? 24 : 16;

	/* The data ends with a value, an id and perhaps a lost count for each member. Outside a
	 * group, times may come between the value and the id. */
	for (size_t i = read_value_count(attr, &sample.read_values); i > 0; i--) {
		uint8_t *entry = end - i * stride;

		translate_value(layout, entry + 8,
				attr->read_format & PERF_FORMAT_GROUP ? entry : start);
	}
}

void record_layout_translate(const struct record_layout *layout, uint8_t *records, size_t size)
{
	if (!layout->listed_ids.count && !layout->running_totals.count)
		return;
	records_for (record, records, size) {
		uint8_t *id = record_layout_id_field(layout, &record);

		if (id)
			translate_id(layout, id);
		if (layout->reads_counters && record.type == RECORD_SAMPLE)
			translate_read_values(layout, &record);
	}
}

uint64_t sideband_time(const struct record *record)
{
	if (record->type >= RECORD_FIRST_USER_TYPE)
		return 0;
	return load_u64(record->bytes + record->size - SIDEBAND_SAMPLE_ID_SIZE + 8, false);
}

void put_sideband_at(struct buffer *out, const struct record *record, uint64_t time)
{
	put_bytes(out, record->bytes, record->size);
	if (!out->failed)
		store_u64(out->data + out->size - SIDEBAND_SAMPLE_ID_SIZE + 8, time, false);
}

void put_sideband(struct buffer *out, const struct record_layout *layout, const uint8_t *records,
		  size_t size)
{
	struct sample_id sample_id = record_layout_sample_id(layout, 0);

	records_for (record, records, size) {
		if (record.type == RECORD_CORRECTION)
			continue;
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
