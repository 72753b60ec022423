/* The names that events have as pprof sample types. Stores of profiles want an identifier, and know
 * time on a CPU as "cpu". */
#pragma once

#include "profile/profile.h"

/* The type that holds the number of samples. */
#define SAMPLE_COUNT_TYPE "samples"

static inline bool event_has_type(const struct profile_event *event)
{
	return event->is_selected || event->total.samples;
}

/* Call this for each such event in turn, with `taken` empty at first. The name differs from all the
 * earlier ones, and is kept in `taken`. NULL when memory runs out. */
const char *event_type_name(const struct profile *profile, uint32_t id, struct intern *taken);
/* Whether the type's name is the event's own, made an identifier. */
bool is_type_name_of(const char *type, const struct profile_event *event);
