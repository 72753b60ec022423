/* What a recording says about itself: its events, features and build-ids. format/feature_values.h
 * reads the features that have structure, and format/event_ids.h keeps the ids. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "format/build_id_set.h"
#include "format/event.h"
#include "format/feature.h"
#include "format/sideband.h"

enum {
	MAX_EVENTS = 1 << 16,
	MAX_IDS = 1 << 24,
	MAX_ATTR_SIZE = 4096,
	MAX_SECTION_SIZE = 1 << 30,
};

/* Zeroed means empty. */
struct metadata {
	bool swap;
	ARRAY(struct event *) events;
	struct build_id_set build_ids; /* from the feature and from records */
	struct notices notices;	       /* told of sections that make no sense */
	/* Set by whoever reads a stream, once its data has begun. From then on an event gets no
	 * more ids from ATTR or EVENT_DESC, since a rewrite could not pass them on. */
	bool is_past_opening;
	uint64_t late_claims;

	struct cursor features[FEATURE_COUNT]; /* data is NULL where absent */
	bool bad_features[FEATURE_COUNT];
	struct map events_by_id;
	struct map unlisted_ids;    /* that samples carried while no event had them */
	bool has_untracked_samples; /* whose ids are missing from those */
	size_t id_count, replaced_size;
	bool layouts_differ, names_are_stale;
	struct map names_by_config; /* as old versions of perf gave them */
	struct buffer split_record; /* the pieces so far of one that simpleperf cut up */
	struct arena storage;
};

/* False if the recording lacks it. Tracing data is here however it travelled. */
bool metadata_feature(const struct metadata *metadata, enum feature feature, struct cursor *bytes);
/* HOSTNAME, OSRELEASE, VERSION, ARCH, CPUDESC or CPUID; NULL if absent. */
const char *metadata_string(const struct metadata *metadata, enum feature feature);

/* These fail only for want of memory or past a limit. They copy what they are given, which is in
 * the recording's byte order. */
struct event *metadata_add_event(struct metadata *metadata, const uint8_t *attr, size_t size,
				 struct reel_error *err);
/* A malformed one is left out, with a warning. */
bool metadata_add_feature(struct metadata *metadata, unsigned feature, struct cursor bytes,
			  struct reel_error *err);
void metadata_warn_of_feature(struct metadata *metadata, unsigned feature);
/* Takes in whatever a record of a user type says, and sets its is_metadata. */
bool metadata_absorb(struct metadata *metadata, struct record *record, struct reel_error *err);
void metadata_free(struct metadata *metadata);
