/* An event of a recording: its attr, its name, and the ids that its records carry. */
#pragma once

#include "base/array.h"
#include "format/record.h"

/* Where things lie in an event's records. An offset of 0 means that they lack the field. */
struct event_layout {
	uint8_t id_offset, time_offset;
	uint8_t fixed_size;		    /* of a sample, up to its read values */
	uint8_t id_from_end, time_from_end; /* from the end */
	uint8_t sample_id_size;
};

/* Its members are `size` events in a row, from the leader's index on. */
struct event_group {
	const char *name; /* "{anon_group}" unless the user named it */
	uint32_t leader, size;
};

struct event {
	struct perf_event_attr attr; /* native order; what the writer lacked is zero */
	unsigned index;		     /* among the recording's events */
	const char *name;	     /* never NULL; made from the attr if the file gives none */
	ARRAY(uint64_t) ids;
	const uint8_t *stored_attr; /* as in the file, with any fields newer than ours */
	uint32_t stored_attr_size;
	bool is_named;		  /* by the file */
	struct event_group group; /* its size is 0 if it is in none */
	struct event_layout layout;
};
