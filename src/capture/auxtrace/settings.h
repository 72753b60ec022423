/* What tracing to an AUX area demands of a recording's options and of its plan. */
#pragma once

#include "capture/source/plan.h"

/* Checks the options, settles the sizes, and asks for the records that decoders need. */
bool aux_resolve_options(struct record_options *options, const struct event_target *target,
			 struct reel_error *err);
/* For an event whose ring is RING_AUX. It takes no samples, so the flags for those pass it by. */
bool aux_plan_event(struct planned_event *event, const struct record_options *options,
		    struct reel_error *err);
