/* What adjusts an event: the terms between its slashes, and the modifiers after it. */
#pragma once

#include "events/pmu.h"

/* Applies "period=1000,umask=0x3". The PMU, whose own terms and aliases count too, may be NULL. */
bool apply_terms(struct event_spec *spec, const char *terms, const struct pmu *pmu,
		 struct arena *strings, struct reel_error *err);

bool are_modifiers(const char *letters);
/* Applies "upp". A group's modifiers add to those of its members. */
bool apply_modifiers(struct event_spec *spec, const char *letters, struct reel_error *err);
