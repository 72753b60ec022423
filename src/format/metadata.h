/* A recording's metadata: its events, features and build-ids. format/feature_values.h decodes the
 * structured features, and format/event_ids.h maps ids to events. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "format/build_id_set.h"
#include "format/event.h"
#include "format/feature.h"
#include "format/sideband.h"
#include "format/user_labels.h"
#include "format/wall_clock.h"

enum {
	MAX_EVENTS = 1 << 16,
	MAX_IDS = 1 << 24,
	MAX_ATTR_SIZE = 4096,
	MAX_SECTION_SIZE = 1 << 30,
};

/* A zeroed struct is empty. */
struct metadata {
	bool swap;
	ARRAY(struct event *) events;
	struct build_id_set build_ids; /* from the feature and from records */
	struct notices notices;	       /* receives warnings about malformed sections */
	/* The reader sets this at the first data record. From then on, ATTR and EVENT_DESC add no
	 * ids to an existing event, because a rewrite could not preserve them. */
	bool has_data_started;
	uint64_t late_id_count;

	struct cursor features[FEATURE_COUNT]; /* data is NULL if the feature is absent */
	bool bad_features[FEATURE_COUNT];
	struct wall_clock wall_clock; /* from CLOCK_DATA, and the EXT_ANCHORS records so far */
	struct cursor user_labels;    /* the body of the EXT_LABELS record */
	struct map events_by_id;
	struct map unlisted_ids;    /* ids that samples used before any event declared them */
	bool has_untracked_samples; /* some such ids are missing from unlisted_ids */
	size_t id_count, replaced_size;
	bool layouts_differ, names_are_stale;
	struct map names_by_config; /* from EVENT_TYPE, which old perf versions wrote */
	struct buffer split_record; /* the fragments so far of a simpleperf SPLIT record */
	struct arena storage;
};

/* Returns false if the feature is absent. Tracing data is here even if it came as a record. */
bool metadata_feature(const struct metadata *metadata, enum feature feature, struct cursor *bytes);
/* Returns HOSTNAME, OSRELEASE, VERSION, ARCH, CPUDESC or CPUID, or NULL if it is absent. */
const char *metadata_string(const struct metadata *metadata, enum feature feature);

static inline void metadata_user_labels(const struct metadata *metadata, struct user_labels *labels)
{
	user_labels_decode(metadata->user_labels, labels);
}

/* These fail only when out of memory or over a limit. They copy their input, which is in the
 * recording's byte order. */
struct event *metadata_add_event(struct metadata *metadata, const uint8_t *attr, size_t size,
				 struct reel_error *err);
/* A malformed feature is ignored, with a warning. */
bool metadata_add_feature(struct metadata *metadata, unsigned feature, struct cursor bytes,
			  struct reel_error *err);
void metadata_warn_bad_feature(struct metadata *metadata, unsigned feature);
/* Adds any metadata that a user-type record carries, and sets record->is_metadata. */
bool metadata_add_record(struct metadata *metadata, struct record *record, struct reel_error *err);
void metadata_free(struct metadata *metadata);
/* Whether the recording has the hostname of this machine. */
bool metadata_is_from_this_host(const struct metadata *m);
