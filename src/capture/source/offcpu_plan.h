/* The events that --off-cpu adds; format/offcpu_events.h says what each is for. */
#pragma once

#include "capture/options.h"
#include "events/plan.h"

/* Adds to options->events as many of them as this user may open, and says what will be missing. */
bool offcpu_add_events(struct record_options *options, const struct event_target *target,
		       struct reel_error *err);
enum offcpu_role offcpu_role_of(const struct event_spec *added);
