#include "format/event_names.h"

#include "format/encode.h"
#include "format/event_ids.h"
#include "format/feature_values.h"
#include "format/tracing_data.h"

enum { EVENT_UPDATE_NAME = 2 };

static bool set_name(struct metadata *m, struct event *event, const char *name, size_t length)
{
	if (!length)
		return true;
	const char *copy = arena_copy(&m->storage, name, length);

	if (copy) {
		event->name = copy;
		event->is_named = true;
	}
	return copy;
}

static bool set_name_if_unnamed(struct metadata *m, struct event *event, const char *name,
				size_t length)
{
	return !event || event->is_named || set_name(m, event, name, length);
}

static struct event *event_at(const struct metadata *m, size_t index)
{
	return index < m->events.count ? m->events.items[index] : NULL;
}

/* Consumes the next EVENT_DESC entry. Returns its name, and sets *ids. */
static const char *take_description(struct cursor *c, uint32_t attr_size, struct cursor *ids)
{
	take_bytes(c, attr_size);
	uint32_t id_count = take_u32(c);
	const char *name = take_feature_string(c);

	*ids = take_part(c, (uint64_t)id_count * sizeof(uint64_t));
	return name;
}

bool event_descriptions_are_valid(struct cursor c)
{
	uint32_t left = take_u32(&c), attr_size = take_u32(&c);

	for (struct cursor ids; left && !c.failed; left--)
		take_description(&c, attr_size, &ids);
	return !c.failed || !c.size;
}

bool add_described_ids(struct metadata *m, struct cursor c, struct reel_error *err)
{
	uint32_t count = take_u32(&c), attr_size = take_u32(&c);
	struct cursor ids;

	for (size_t index = 0; index < MIN(count, m->events.count); index++) {
		struct event *event = m->events.items[index];

		take_description(&c, attr_size, &ids);
		if (!event->ids.count && !metadata_add_unowned_ids(m, event, ids, err))
			return false;
	}
	return true;
}

static bool name_from_descriptions(struct metadata *m)
{
	struct cursor c = m->features[FEATURE_EVENT_DESC];
	uint32_t count = take_u32(&c), attr_size = take_u32(&c);

	for (uint32_t index = 0; index < count; index++) {
		struct cursor ids;
		const char *name = take_description(&c, attr_size, &ids);
		uint64_t id = take_u64(&ids);
		struct event *event = id ? map_pointer(&m->events_by_id, id) : NULL;

		if (!set_name_if_unnamed(m, event ?: event_at(m, index), name, strlen(name)))
			return false;
	}
	return true;
}

static bool is_generic(const struct event *event)
{
	uint32_t type = event->attr.type;

	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_SOFTWARE ||
	       type == PERF_TYPE_HW_CACHE;
}

/* simpleperf lists one "name,type,config" line per event. Generic events keep perf's names. */
static bool name_from_simpleperf(struct metadata *m)
{
	const char *line = metadata_simpleperf_meta_info(m, "event_type_info");

	for (size_t index = 0; line && *line && index < m->events.count; index++) {
		const char *end = strchrnul(line, '\n'), *comma = memrchr(line, ',', end - line);

		comma = comma ? memrchr(line, ',', comma - line) : NULL;
		struct event *event = m->events.items[index];

		if (comma && !is_generic(event) &&
		    !set_name_if_unnamed(m, event, line, comma - line))
			return false;
		line = end + (*end != 0);
	}
	return true;
}

static void name_by_config(struct metadata *m, const struct map *names, bool tracepoints_only)
{
	array_for (slot, &m->events) {
		struct event *event = *slot;
		const char *name = map_pointer(names, event->attr.config);

		if (name && !event->is_named &&
		    (!tracepoints_only || event->attr.type == PERF_TYPE_TRACEPOINT)) {
			event->name = name;
			event->is_named = true;
		}
	}
}

static bool has_unnamed_tracepoint(const struct metadata *m)
{
	array_for (event, &m->events)
		if (!(*event)->is_named && (*event)->attr.type == PERF_TYPE_TRACEPOINT)
			return true;
	return false;
}

static bool name_tracepoints(struct metadata *m)
{
	SCOPED(map_free) struct map names = { 0 };
	struct tracepoint_iter iter = tracepoint_iter_start(m->features[FEATURE_TRACING_DATA]);
	SCOPED_BUFFER name = { 0 };

	for (uint64_t id; tracepoint_iter_next(&iter, &id, &name); name.size = 0) {
		union map_value *slot = map_insert(&names, id);

		if (!slot || name.failed ||
		    !(slot->pointer = arena_copy(&m->storage, name.data, name.size)))
			return false;
	}
	name_by_config(m, &names, true);
	return true;
}

static void assign_groups(struct metadata *m)
{
	struct cursor c = m->features[FEATURE_GROUP_DESC];
	size_t next = 0;

	for (uint32_t left = take_u32(&c); left; left--) {
		struct event_group group = { .name = take_feature_string(&c) };

		group.leader = take_u32(&c);
		group.size = take_u32(&c);
		if (group.leader < next || group.leader >= m->events.count)
			continue;
		group.size = MIN(group.size, m->events.count - group.leader);
		for (next = group.leader; next < group.leader + group.size; next++)
			m->events.items[next]->group = group;
	}
}

bool feature_names_events(unsigned feature)
{
	return feature == FEATURE_EVENT_DESC || feature == FEATURE_TRACING_DATA ||
	       feature == FEATURE_GROUP_DESC || feature == FEATURE_SIMPLEPERF_META_INFO;
}

bool name_events(struct metadata *m, struct reel_error *err)
{
	m->names_are_stale = false;
	assign_groups(m);
	if (!name_from_descriptions(m) || !name_from_simpleperf(m) ||
	    (has_unnamed_tracepoint(m) && !name_tracepoints(m)))
		return fail_no_memory(err);
	/* A config identifies an event only among tracepoints, or if there is a single event. */
	name_by_config(m, &m->names_by_config, m->events.count > 1);
	return true;
}

bool add_event_type_name(struct metadata *m, struct cursor entry, struct reel_error *err)
{
	uint64_t config = take_u64(&entry);
	size_t room = cursor_left(&entry);
	const char *name = (const char *)take_bytes(&entry, room);

	if (!name || !room || !*name || map_find(&m->names_by_config, config))
		return true;
	union map_value *slot = map_insert(&m->names_by_config, config);

	m->names_are_stale = true;
	return (slot && (slot->pointer = arena_copy(&m->storage, name, strnlen(name, room)))) ||
	       fail_no_memory(err);
}

bool name_event_from_update(struct metadata *m, struct cursor body, struct reel_error *err)
{
	if (take_u64(&body) != EVENT_UPDATE_NAME)
		return true;
	const struct event *event = metadata_event_of(m, take_u64(&body));
	const char *name = take_string(&body);

	return !event || strcmp(event->name, name) == 0 ||
	       set_name(m, event_at(m, event->index), name, strlen(name)) || fail_no_memory(err);
}

static const char signature[8] = { 'P', 'E', 'R', 'F', 'R', 'E', 'E', 'L' };

void put_name_update(struct buffer *b, uint64_t id, const char *name)
{
	size_t start = record_begin(b, RECORD_EVENT_UPDATE, 0);

	put_u64(b, EVENT_UPDATE_NAME);
	put_u64(b, id);
	put_padded_string(b, name);
	put_bytes(b, signature, sizeof signature);
	record_end(b, start);
}

bool is_own_name_update(const struct record *record)
{
	const uint8_t *tail = record->bytes + record->size - sizeof signature;

	return memcmp(tail, signature, sizeof signature) == 0;
}
