/* The tracepoint fields of the samples in a profile's timeline, as text. */
#pragma once

#include "profile/profile.h"

/* A schema is an array of these. It is interned as bytes. */
struct profile_field {
	const char *name;
	uintptr_t is_number; /* its value is a decimal integer */
};

struct profile_fields {
	const uint8_t *values; /* a C string for each field; none if the sample had no data */
	uint32_t size;
	uint32_t schema;
};

/* These are like the other profile_add_* functions, but equal values are not shared. */
uint32_t profile_add_schema(struct profile *profile, const struct profile_field *fields,
			    size_t count);
uint32_t profile_add_fields(struct profile *profile, uint32_t schema, const void *values,
			    size_t size);

static inline const struct profile_field *profile_schema(const struct profile *profile,
							 uint32_t schema, size_t *count)
{
	*count = profile->schemas.entries.items[schema].size / sizeof(struct profile_field);
	return intern_bytes(&profile->schemas, schema);
}
