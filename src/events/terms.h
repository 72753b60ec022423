/* Event terms (between the slashes) and modifiers (the letters after the event). */
#pragma once

#include "events/pmu.h"

/* Applies terms such as "period=1000,umask=0x3". `pmu` supplies formats and aliases, or is NULL. */
bool apply_terms(struct event_spec *spec, const char *terms, const struct pmu *pmu,
		 struct arena *strings, struct reel_error *err);

bool are_modifiers(const char *letters);
/* Applies modifiers such as "upp". A group's modifiers add to those of its members. */
bool apply_modifiers(struct event_spec *spec, const char *letters, struct reel_error *err);
