#include "profile/fields.h"

uint32_t profile_add_schema(struct profile *profile, const struct profile_field *fields,
			    size_t count)
{
	SCOPED_BUFFER key = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct profile_field field = { profile_string(profile, fields[i].name),
					       fields[i].is_number };

		key.failed |= !field.name;
		put_bytes(&key, &field, sizeof field);
	}
	return key.failed ? PROFILE_NONE : intern_add(&profile->schemas, key.data, key.size);
}

uint32_t profile_add_fields(struct profile *profile, uint32_t schema, const void *values,
			    size_t size)
{
	struct profile_fields fields = {
		.values = arena_copy(&profile->field_values, values, size),
		.size = size,
		.schema = schema,
	};

	return fields.values && profile->fields.count < PROFILE_NONE &&
			       array_push(&profile->fields, fields)
		       ? profile->fields.count - 1
		       : PROFILE_NONE;
}
