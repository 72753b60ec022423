#include "format/event_ids.h"

enum { MAX_UNLISTED_IDS = 1 << 16 };

const struct event *metadata_event_of(const struct metadata *metadata, uint64_t id)
{
	if (metadata->events.count == 1 || (metadata->events.count && id == 0))
		return metadata->events.items[0];
	return map_pointer(&metadata->events_by_id, id);
}

/* Returns whether giving the id to the event changes how earlier samples would decode. It does not
 * if the same attr is merely described again. */
static bool is_late_id(const struct metadata *m, const struct event *event, uint64_t id,
		       const struct event *owner)
{
	if (owner)
		return m->has_data_started &&
		       memcmp(&owner->attr, &event->attr, sizeof event->attr) != 0;
	return m->events.count > 1 && (m->has_untracked_samples || map_find(&m->unlisted_ids, id));
}

static bool add_id(struct metadata *m, struct event *event, uint64_t id, struct reel_error *err)
{
	if (m->id_count == MAX_IDS)
		return fail(err, REEL_UNSUPPORTED,
			    "the number of event ids exceeds the limit of %d", MAX_IDS);
	union map_value *owner = map_insert(&m->events_by_id, id);

	if (owner && owner->pointer == event)
		return true;
	if (!owner || !array_push(&event->ids, id))
		return fail_no_memory(err);
	m->late_id_count += is_late_id(m, event, id, owner->pointer);
	m->id_count++;
	owner->pointer = event;
	return true;
}

static bool add_id_if_unowned(struct metadata *m, struct event *event, uint64_t id,
			      struct reel_error *err)
{
	return map_pointer(&m->events_by_id, id) || add_id(m, event, id, err);
}

bool metadata_add_ids(struct metadata *m, struct event *event, struct cursor ids,
		      struct reel_error *err)
{
	while (cursor_left(&ids) >= sizeof(uint64_t))
		if (!add_id(m, event, take_u64(&ids), err))
			return false;
	return true;
}

bool metadata_add_unowned_ids(struct metadata *m, struct event *event, struct cursor ids,
			      struct reel_error *err)
{
	while (cursor_left(&ids) >= sizeof(uint64_t))
		if (!add_id_if_unowned(m, event, take_u64(&ids), err))
			return false;
	return true;
}

bool prepare_ids_for_event(struct metadata *m, struct reel_error *err)
{
	size_t listed = m->id_count;

	m->late_id_count += m->has_untracked_samples;
	if (m->events.count != 1)
		return true;
	map_for (unlisted, &m->unlisted_ids)
		if (!add_id_if_unowned(m, m->events.items[0], unlisted->key, err))
			return false;
	m->late_id_count += m->id_count - listed;
	return true;
}

void track_unlisted_id(struct metadata *m, const struct record *sample)
{
	if (!m->events.count) {
		m->has_untracked_samples = true;
		return;
	}
	uint64_t id = load_u64(sample->bytes + m->events.items[0]->layout.id_offset, m->swap);

	if (!id || map_find(&m->events_by_id, id))
		return;
	if (m->unlisted_ids.count == MAX_UNLISTED_IDS || !map_insert(&m->unlisted_ids, id))
		m->has_untracked_samples = true;
}
