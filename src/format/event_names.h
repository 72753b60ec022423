/* Resolves event names. Over the years, writers have stored them in six different places. */
#pragma once

#include "format/metadata.h"

/* Names the events that still have their default name, assigns events to their groups, and clears
 * names_are_stale. */
bool name_events(struct metadata *metadata, struct reel_error *err);
bool feature_names_events(unsigned feature);
bool event_descriptions_are_valid(struct cursor feature);
/* Some writers list an event's ids only in EVENT_DESC. */
bool add_described_ids(struct metadata *metadata, struct cursor feature, struct reel_error *err);
/* Parses the body of an EVENT_TYPE record, or an entry of a file's event_types section. */
bool add_event_type_name(struct metadata *metadata, struct cursor entry, struct reel_error *err);
/* In pipe format, `perf script` ignores the names in EVENT_DESC, so an EVENT_UPDATE repeats each.
 * Ours end with a signature, which tells a rewrite that it can drop them. */
void put_name_update(struct buffer *b, uint64_t id, const char *name);
bool is_own_name_update(const struct record *record);
/* Parses the body of an EVENT_UPDATE record. */
bool name_event_from_update(struct metadata *metadata, struct cursor body, struct reel_error *err);
