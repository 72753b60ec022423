#include "format/metadata.h"

#include <sys/utsname.h>

#include "format/attr.h"
#include "format/event_ids.h"
#include "format/event_names.h"
#include "format/identify.h"
#include "format/tracing_data.h"

/* Google's perf 3.3 sent each feature as a record whose type is the feature's number plus 66. */
enum { VENDOR_FEATURE_BASE = RECORD_VENDOR_BASE + 66 };

#define MAX_REPLACED_BYTES (64 * MIB)

bool metadata_feature(const struct metadata *metadata, enum feature feature, struct cursor *bytes)
{
	*bytes = (unsigned)feature < FEATURE_COUNT ? metadata->features[feature]
						   : (struct cursor){ 0 };
	return bytes->data;
}

const char *metadata_string(const struct metadata *metadata, enum feature feature)
{
	struct cursor c;

	if (!metadata_feature(metadata, feature, &c))
		return NULL;
	const char *text = take_feature_string(&c);
	return c.failed ? NULL : text;
}

struct event *metadata_add_event(struct metadata *m, const uint8_t *attr, size_t size,
				 struct reel_error *err)
{
	SCOPED_BUFFER name = { 0 };

	if (m->events.count == MAX_EVENTS) {
		fail(err, REEL_UNSUPPORTED, "the number of events exceeds the limit of %d",
		     MAX_EVENTS);
		return NULL;
	}
	if (!prepare_ids_for_event(m, err))
		return NULL;
	struct event event = {
		.index = m->events.count,
		.stored_attr = arena_copy(&m->storage, attr, size),
		.stored_attr_size = size,
	};
	attr_decode(attr, size, m->swap, &event.attr);
	event.layout = event_layout_of(&event.attr);
	put_attr_name(&name, &event.attr);
	event.name = arena_strdup(&m->storage, buffer_string(&name));

	struct event *stored = arena_copy(&m->storage, &event, sizeof event);
	if (!event.stored_attr || !event.name || !stored || !array_push(&m->events, stored)) {
		fail_no_memory(err);
		return NULL;
	}
	m->names_are_stale = true;
	m->layouts_differ |=
		memcmp(&event.layout, &m->events.items[0]->layout, sizeof event.layout) != 0;
	return stored;
}

/* Returns false at the end of the feature, or at a bad entry, which also fails the cursor. */
static bool take_build_id_entry(struct cursor *c, bool has_pid, struct build_id_record *entry)
{
	if (!cursor_left(c))
		return false;
	take_u32(c);
	uint16_t misc = take_u16(c);
	struct cursor body = take_part(c, (uint64_t)take_u16(c) - RECORD_HEADER_SIZE);

	c->failed |= !build_id_take(&body, misc, has_pid, entry);
	return !c->failed;
}

void metadata_warn_bad_feature(struct metadata *m, unsigned feature)
{
	if (m->bad_features[feature])
		return;
	m->bad_features[feature] = true;
	notify(&m->notices, NOTICE_WARNING, "feature section %u (%s) is damaged and was ignored",
	       feature, feature_name(feature) ?: "unknown");
}

static bool add_build_id_feature(struct metadata *m, struct cursor c, struct reel_error *err)
{
	struct build_id_record entry;
	struct cursor probe = c;
	bool has_pid = true;

	/* If entries have no pid field, parsing one eats the first four bytes of the kernel's
	 * name. */
	while (has_pid && take_build_id_entry(&probe, true, &entry))
		has_pid = strcmp(entry.path, "nel.kallsyms]") != 0;
	while (take_build_id_entry(&c, has_pid, &entry))
		if (!build_id_set_add(&m->build_ids, &entry, err))
			return false;
	if (c.failed)
		metadata_warn_bad_feature(m, FEATURE_BUILD_ID);
	return true;
}

bool metadata_add_feature(struct metadata *m, unsigned feature, struct cursor bytes,
			  struct reel_error *err)
{
	struct cursor *stored = &m->features[feature];
	size_t size = cursor_left(&bytes);
	const uint8_t *data = take_bytes(&bytes, size);

	bytes = cursor_over(data, size, m->swap);
	if (stored->data &&
	    (!size || (stored->size == size && memcmp(stored->data, data, size) == 0)))
		return true;
	/* A replaced feature stays in memory, since its bytes must not move. */
	if (stored->data && (m->replaced_size += size) > MAX_REPLACED_BYTES)
		return true;
	if (!feature_is_valid(feature, bytes) ||
	    (feature == FEATURE_EVENT_DESC && !event_descriptions_are_valid(bytes)) ||
	    (feature == FEATURE_TRACING_DATA && size && !has_tracing_data_magic(data, size))) {
		metadata_warn_bad_feature(m, feature);
		return true;
	}
	bytes.data = arena_copy(&m->storage, data, size);
	if (!bytes.data)
		return fail_no_memory(err);
	*stored = bytes;
	m->names_are_stale |= feature_names_events(feature);
	if (feature == FEATURE_CLOCK_DATA)
		return wall_clock_take_feature(&m->wall_clock, bytes) || fail_no_memory(err);
	if (feature == FEATURE_EVENT_DESC && !m->has_data_started)
		return add_described_ids(m, bytes, err);
	return feature != FEATURE_BUILD_ID || add_build_id_feature(m, bytes, err);
}

/* Returns the event that this ATTR record continues, or NULL. When an event's ids fill one record,
 * the rest follow in another with the same attr. */
static struct event *event_continued_by(const struct metadata *m, const uint8_t *attr, size_t size)
{
	struct event *last = m->events.count ? m->events.items[m->events.count - 1] : NULL;
	size_t full = (RECORD_MAX_PADDED_SIZE - RECORD_HEADER_SIZE - size) / sizeof(uint64_t);

	if (m->has_data_started || !last || !last->ids.count || last->ids.count % full ||
	    last->stored_attr_size != size)
		return NULL;
	return memcmp(last->stored_attr, attr, size) == 0 ? last : NULL;
}

static bool parse_attr(struct metadata *m, struct record *record, struct reel_error *err)
{
	struct cursor c = record_body(record), peek = c;

	take_u32(&peek);
	uint32_t size = take_u32(&peek) ?: PERF_ATTR_SIZE_VER0;
	const uint8_t *attr = take_bytes(&c, size);

	if (!attr || size < PERF_ATTR_SIZE_VER0 || size > MAX_ATTR_SIZE)
		return fail_corrupt(err, record->offset, "an ATTR record has an incomplete attr");
	record->is_metadata = true;

	struct event *event =
		event_continued_by(m, attr, size) ?: metadata_add_event(m, attr, size, err);
	return event && metadata_add_ids(m, event, c, err);
}

static bool parse_feature(struct metadata *m, struct record *record, struct reel_error *err)
{
	struct cursor c = record_body(record);
	uint64_t feature = take_u64(&c);

	if (c.failed || feature == 0 || feature >= FEATURE_COUNT)
		return true;
	record->is_metadata = true;
	/* perf ends the list with an empty feature, numbered one past the last that it knows. */
	if (!cursor_left(&c) && feature != FEATURE_BRANCH_STACK && feature != FEATURE_STAT)
		return true;
	return metadata_add_feature(m, feature, c, err);
}

static bool parse_tracing_data(struct metadata *m, struct record *record, struct reel_error *err)
{
	struct cursor c = record_body(record);
	uint32_t size = take_u32(&c);

	record->is_metadata = record->type == RECORD_TRACING_DATA;
	/* simpleperf stores the data inside the record instead of after it. */
	c = record->payload_size
		    ? cursor_over(record->bytes + record->size, record->payload_size, m->swap)
		    : take_part(&c, MIN(size, cursor_left(&c)));
	return !c.size || metadata_add_feature(m, FEATURE_TRACING_DATA, c, err);
}

static bool parse_event_ids(struct metadata *m, const struct record *record, struct reel_error *err)
{
	struct cursor c = record_body(record);

	for (uint64_t left = take_u64(&c); left && cursor_left(&c) >= 16; left--) {
		uint64_t index = take_u64(&c);

		if (index >= m->events.count)
			return fail_corrupt(err, record->offset,
					    "an EVENT_ID record refers to an unknown event");
		if (!metadata_add_unowned_ids(m, m->events.items[index], take_part(&c, 8), err))
			return false;
	}
	return true;
}

/* Of the records that simpleperf may split, only tracing data is metadata. */
static bool parse_split_record(struct metadata *m, struct reel_error *err)
{
	SCOPED_BUFFER joined = m->split_record;

	m->split_record = (struct buffer){ 0 };
	if (joined.size < RECORD_HEADER_SIZE || joined.failed)
		return buffer_check(&joined, err);
	struct record whole = { .bytes = joined.data, .size = joined.size, .swap = m->swap };
	uint32_t type = load_u32(joined.data, m->swap);

	return (type != RECORD_TRACING_DATA && type != RECORD_SIMPLEPERF_TRACING_DATA) ||
	       parse_tracing_data(m, &whole, err);
}

/* The record stays among the data, where a rewrite keeps it. */
static bool parse_ext_record(struct metadata *m, const struct record *record,
			     struct reel_error *err)
{
	struct ext_record ext;

	if (!ext_record_decode(record, &ext))
		return true;
	if (ext.kind == EXT_ANCHORS && m->wall_clock.is_ours)
		return wall_clock_take_anchors(&m->wall_clock, ext.body) || fail_no_memory(err);
	if (ext.kind != EXT_LABELS || m->has_data_started || m->user_labels.data)
		return true;
	const uint8_t *body = arena_copy(&m->storage, ext.body.data, ext.body.size);

	m->user_labels = cursor_over(body, body ? ext.body.size : 0, m->swap);
	return body || fail_no_memory(err);
}

bool metadata_add_record(struct metadata *m, struct record *record, struct reel_error *err)
{
	struct cursor body = record_body(record);
	struct build_id_record entry;

	switch (record->type) {
	case RECORD_ATTR:
		return parse_attr(m, record, err);
	case RECORD_FEATURE:
		return parse_feature(m, record, err);
	case RECORD_TRACING_DATA:
	case RECORD_SIMPLEPERF_TRACING_DATA:
		return parse_tracing_data(m, record, err);
	case RECORD_BUILD_ID:
		record->is_metadata = build_id_decode(record, &entry);
		return !record->is_metadata || build_id_set_add(&m->build_ids, &entry, err);
	case RECORD_FINISHED_ROUND:
		return parse_ext_record(m, record, err);
	case RECORD_EVENT_TYPE:
		return add_event_type_name(m, body, err);
	case RECORD_EVENT_UPDATE:
		record->is_metadata = is_own_name_update(record);
		return name_event_from_update(m, body, err);
	case RECORD_SIMPLEPERF_EVENT_ID:
		return parse_event_ids(m, record, err);
	case RECORD_SIMPLEPERF_SPLIT:
		if (m->split_record.size < MAX_SECTION_SIZE)
			put_bytes(&m->split_record, body.data, body.size);
		return true;
	case RECORD_SIMPLEPERF_SPLIT_END:
		return parse_split_record(m, err);
	case VENDOR_FEATURE_BASE + FEATURE_HOSTNAME... VENDOR_FEATURE_BASE + FEATURE_NUMA_TOPOLOGY:
		return metadata_add_feature(m, record->type - VENDOR_FEATURE_BASE, body, err);
	default:
		return true;
	}
}

void metadata_free(struct metadata *m)
{
	array_for (event, &m->events)
		array_free(&(*event)->ids);
	array_free(&m->events);
	build_id_set_free(&m->build_ids);
	map_free(&m->events_by_id);
	map_free(&m->unlisted_ids);
	map_free(&m->names_by_config);
	buffer_free(&m->split_record);
	wall_clock_free(&m->wall_clock);
	arena_free(&m->storage);
}

bool metadata_is_from_this_host(const struct metadata *m)
{
	const char *hostname = metadata_string(m, FEATURE_HOSTNAME);
	struct utsname ours;

	return hostname && uname(&ours) == 0 && strcmp(hostname, ours.nodename) == 0;
}
