/* The features that describe this machine. */
#pragma once

#include "base/buffer.h"
#include "events/spec.h"
#include "format/feature.h"

/* Puts the payload of a feature that depends on the machine alone. False, with nothing put, for any
 * other feature, and for one that this machine has nothing to say about. */
bool put_host_feature(struct buffer *b, enum feature feature, const struct event_sources *sources);
/* Puts the payload of TRACING_DATA, or nothing if none of the events is a tracepoint. */
bool put_specs_tracing_data(struct buffer *b, const struct event_specs *specs,
			    const struct event_sources *sources, struct reel_error *err);
