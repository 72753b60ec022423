/* Tracepoints as markers. A marker's data names a schema, which says how to show its fields. */
#pragma once

#include "base/json.h"
#include "profile/profile.h"

/* The schema object of the sample's event. */
void put_marker_schema(struct json *j, const struct profile *profile, uint32_t event,
		       const struct profile_sample *sample);
/* The members of a marker's data: its "type", which names the schema, and its fields. */
void put_marker_members(struct json *j, const struct profile *profile, uint32_t event,
			const struct profile_sample *sample);
