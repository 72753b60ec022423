/* An event of a recording: its attr, its name, and the ids that its records carry. */
#pragma once

#include "base/array.h"
#include "format/record.h"

struct event {
	struct perf_event_attr attr; /* native order; what the writer lacked is zero */
	unsigned index;		     /* among the recording's events */
	const char *name;	     /* never NULL; made from the attr if the file gives none */
	ARRAY(uint64_t) ids;
	const uint8_t *stored_attr; /* as in the file, with any fields newer than ours */
	uint32_t stored_attr_size;
};
