/* The event names of CPU vendors, such as br_misp_retired.all_branches, from libpfm4. That library
 * keeps global state, so these are not thread-safe. */
#pragma once

#include "events/names.h"

/* What an event is on one PMU. */
struct vendor_encoding {
	uint32_t type;
	uint64_t config, config1, config2;
};

static inline void set_vendor_encoding(struct perf_event_attr *attr,
				       const struct vendor_encoding *encoding)
{
	attr->type = encoding->type;
	attr->config = encoding->config;
	attr->config1 = encoding->config1;
	attr->config2 = encoding->config2;
}

enum { MAX_VENDOR_ENCODINGS = 64 };

/* Gives an encoding for each of this machine's PMUs that has the event, and returns their count.
 * That is 0 too if libpfm4 cannot be loaded. */
size_t vendor_encode(const char *name, struct vendor_encoding encodings[MAX_VENDOR_ENCODINGS]);
/* Fails if libpfm4 cannot be loaded. */
bool visit_vendor_events(event_visitor *visit, void *context, struct reel_error *err);
