/* An event of a recording: its attr, its name, and the ids that its records carry. */
#pragma once

#include "base/array.h"
#include "format/record.h"

/* The offsets of fields in an event's records. An offset of 0 means that the field is absent. */
struct event_layout {
	uint8_t id_offset, ip_offset, time_offset;
	uint8_t fixed_size;		    /* of a sample, up to its read values */
	uint8_t id_from_end, time_from_end; /* in the sample_id of other records */
	uint8_t sample_id_size;
	bool is_common; /* see sample_decode_common */
};

/* A group's members are `size` consecutive events, starting at the index `leader`. */
struct event_group {
	const char *name; /* "{anon_group}" unless the user named it */
	uint32_t leader, size;
};

struct event {
	struct perf_event_attr attr; /* in native byte order; fields the writer lacked are zero */
	unsigned index;		     /* in metadata.events */
	const char *name;	     /* never NULL; derived from the attr by default */
	ARRAY(uint64_t) ids;
	const uint8_t *stored_attr; /* as stored, including fields newer than ours */
	uint32_t stored_attr_size;
	bool is_named;		  /* the name came from the file */
	struct event_group group; /* its size is 0 for an ungrouped event */
	struct event_layout layout;
};
