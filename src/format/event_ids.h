/* The ids by which records name their event. A stream may list one only after samples have carried
 * it. Those samples then read differently before and after, which is counted in `late_claims`. */
#pragma once

#include "format/metadata.h"

/* NULL for an id that no event has. A lone event has them all, and 0 means the first. */
const struct event *metadata_event_of(const struct metadata *metadata, uint64_t id);

/* These fail only for want of memory or past a limit. Ids are in their cursor's byte order. */

/* An id that another event has becomes this one's, as in perf. */
bool metadata_add_ids(struct metadata *metadata, struct event *event, struct cursor ids,
		      struct reel_error *err);
/* An id that another event has stays there. */
bool metadata_offer_ids(struct metadata *metadata, struct event *event, struct cursor ids,
			struct reel_error *err);
/* Before an event is added. A lone one keeps the ids that its samples have carried. */
bool prepare_ids_for_event(struct metadata *metadata, struct reel_error *err);

/* Whether an event that is described later could change whose sample this is. */
static inline bool sample_may_be_unlisted(const struct metadata *metadata,
					  const struct record *sample)
{
	return !sample->event || (sample->event->layout.id_offset && metadata->events.count == 1);
}

void note_if_unlisted(struct metadata *metadata, const struct record *sample);
