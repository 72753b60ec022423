#include "capture/stage/record_layout.h"

#include "capture/records.h"
#include "events/cpus.h"
#include "format/sample.h"

/* The EVENT_DESC feature lists every id, and pipe format needs it to fit one record. */
enum { MAX_LISTED_IDS = 4096 };
enum { SIDEBAND_SAMPLE_ID_SIZE = 24 };
_Static_assert(SIDEBAND_SAMPLE_ID_SIZE == 8 * __builtin_popcount(SIDEBAND_FIELDS),
	       "sideband_time() and put_sideband() must decode every field of SIDEBAND_FIELDS");

static size_t listed_event(const struct record_layout *layout, size_t event)
{
	return event < layout->count ? event : 0;
}

static bool list_id(struct record_layout *layout, size_t event, uint64_t id)
{
	union map_value *entry = map_insert(&layout->event_of_id, id);

	if (entry)
		entry->number = event;
	return entry && array_push(&layout->written[event].ids, id);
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
	map_for (entry, &layout->late_counters)
		free(entry->value.pointer);
	map_free(&layout->late_counters);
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

uint64_t record_layout_spare_id(const struct record_layout *layout, size_t event, int cpu)
{
	if (!layout->reads_counters || event >= layout->count)
		return record_layout_sample_id(layout, listed_event(layout, event)).id;
	return map_find(&layout->event_of_id, spare_id(event, cpu)) ? spare_id(event, cpu) : 0;
}

bool record_layout_add_id(struct record_layout *layout, const struct counter *counter,
			  struct reel_error *err)
{
	SCOPED_FREE struct counter *copy = NEW(struct counter, err);
	union map_value *entry = copy ? map_insert(&layout->late_counters, counter->id) : NULL;

	if (!entry)
		return fail_no_memory(err);
	*copy = *counter;
	entry->pointer = MOVE(copy);
	return true;
}

void record_layout_forget_id(struct record_layout *layout, uint64_t id)
{
	free(map_pointer(&layout->late_counters, id));
	map_remove(&layout->late_counters, id);
}

/* `value` may be NULL. */
static void translate_id(const struct record_layout *layout, uint8_t *id, uint8_t *value)
{
	const struct counter *late = map_pointer(&layout->late_counters, load_u64(id, false));

	if (late)
		store_u64(id, late->listed_id, false);
	if (late && value)
		store_u64(value, load_u64(value, false) + late->earlier_value, false);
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

		translate_id(layout, entry + 8,
			     attr->read_format & PERF_FORMAT_GROUP ? entry : start);
	}
}

void record_layout_translate(const struct record_layout *layout, uint8_t *records, size_t size)
{
	records_for (record, records, layout->late_counters.count ? size : 0) {
		uint8_t *id = record_layout_id_field(layout, &record);

		if (id)
			translate_id(layout, id, NULL);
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
