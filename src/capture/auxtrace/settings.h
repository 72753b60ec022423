/* The constraints that AUX area tracing puts on a recording's options and event plan. */
#pragma once

#include "capture/source/plan.h"

/* Validates the options, resolves the sizes, and enables the records that decoders need. */
bool aux_resolve_options(struct record_options *options, const struct event_target *target,
			 struct reel_error *err);
/* Sets up an event whose ring is RING_AUX. It takes no samples, so sampling flags do not apply. */
bool aux_plan_event(struct planned_event *event, const struct record_options *options,
		    struct reel_error *err);
/* Call this with the size that was found to fit, before the events are opened. */
void aux_set_area_size(struct event_plan *plan, struct record_options *options, uint64_t size);
