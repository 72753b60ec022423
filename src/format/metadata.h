/* What a recording says about itself: its events, features and build-ids. */
#pragma once

#include "format/event.h"
#include "format/feature.h"
#include "format/sideband.h"

struct metadata {
	bool swap;
	ARRAY(struct event *) events;
	ARRAY(struct build_id_record) build_ids; /* from the feature and from records */
};

/* False if the recording lacks it. Tracing data is here however it travelled. */
bool metadata_feature(const struct metadata *metadata, enum feature feature, struct cursor *bytes);
/* HOSTNAME, OSRELEASE, VERSION, ARCH, CPUDESC or CPUID; NULL if absent. */
const char *metadata_text(const struct metadata *metadata, enum feature feature);
