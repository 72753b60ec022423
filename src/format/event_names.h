/* Finding events' names. Over the years writers have kept them in six different places. */
#pragma once

#include "format/metadata.h"

/* Names the events that still have only their attr's name, puts them in their groups, and clears
 * names_are_stale. */
bool name_events(struct metadata *metadata, struct reel_error *err);
bool feature_names_events(unsigned feature);
bool event_descriptions_are_valid(struct cursor feature);
/* Some writers list an event's ids only in EVENT_DESC. */
bool add_described_ids(struct metadata *metadata, struct cursor feature, struct reel_error *err);
/* An EVENT_TYPE record's body, or an entry of a file's event_types section. */
bool note_event_type(struct metadata *metadata, struct cursor entry, struct reel_error *err);
/* In a pipe, perf's `script` misses the names in EVENT_DESC, so an EVENT_UPDATE repeats each. Ours
 * end in a signature, by which a rewrite knows that it can drop them. */
void put_name_update(struct buffer *b, uint64_t id, const char *name);
bool is_own_name_update(const struct record *record);
/* An EVENT_UPDATE record's body. */
bool name_event_from_update(struct metadata *metadata, struct cursor body, struct reel_error *err);
