/* The perf.data header features that describe the host. */
#pragma once

#include "base/buffer.h"
#include "events/spec.h"
#include "format/feature.h"

/* Appends the payload of a feature that depends only on the host. Returns false, and appends
 * nothing, for any other feature and for one that has no data on this host. */
bool put_host_feature(struct buffer *b, enum feature feature, const struct event_sources *sources);
/* Appends the payload of TRACING_DATA, or nothing if none of the events is a tracepoint. */
bool put_specs_tracing_data(struct buffer *b, const struct event_specs *specs,
			    const struct event_sources *sources, struct reel_error *err);
