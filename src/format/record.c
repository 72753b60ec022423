#include "format/record.h"

#include <inttypes.h>
#include <stdio.h>

const char *record_type_name(uint32_t type)
{
	switch (type) {
#define X(name, number) \
	case number:    \
		return #name;
		RECORD_TYPES(X)
		SIMPLEPERF_RECORD_TYPES(X)
#undef X
	default:
		return NULL;
	}
}

struct record_type_text describe_record_type(uint32_t type)
{
	const char *name = record_type_name(type);
	struct record_type_text result;

	if (name)
		snprintf(result.text, sizeof result.text, "%s", name);
	else if (type - RECORD_VENDOR_BASE <= RECORD_COMPRESSED)
		snprintf(result.text, sizeof result.text, "VENDOR_%" PRIu32,
			 type - RECORD_VENDOR_BASE);
	else
		snprintf(result.text, sizeof result.text, "UNKNOWN_%" PRIu32, type);
	return result;
}
