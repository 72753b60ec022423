/* Maps sample ids to events. A stream may declare an id after samples have already used it. Those
 * samples would then decode differently on a second read; `late_id_count` counts such cases. */
#pragma once

#include "format/metadata.h"

/* Returns NULL for an unknown id. With a single event, every id maps to it. Id 0 maps to the first
 * event. */
const struct event *metadata_event_of(const struct metadata *metadata, uint64_t id);

/* These fail only when out of memory or over a limit. Ids are in the cursor's byte order. */

/* An id that belongs to another event moves to this one, as in perf. */
bool metadata_add_ids(struct metadata *metadata, struct event *event, struct cursor ids,
		      struct reel_error *err);
/* An id that belongs to another event is left there. */
bool metadata_add_unowned_ids(struct metadata *metadata, struct event *event, struct cursor ids,
			      struct reel_error *err);
/* Call before adding an event. If there was only one, it keeps the ids that its samples used. */
bool prepare_ids_for_event(struct metadata *metadata, struct reel_error *err);

/* Returns whether an event declared later could change which event this sample belongs to. */
static inline bool sample_may_be_unlisted(const struct metadata *metadata,
					  const struct record *sample)
{
	return !sample->event || (sample->event->layout.id_offset && metadata->events.count == 1);
}

void track_unlisted_id(struct metadata *metadata, const struct record *sample);
