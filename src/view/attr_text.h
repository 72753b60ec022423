/* Formats a perf_event_attr with perf's field names. */
#pragma once

#include "format/metadata.h"

/* Appends the nonzero fields, comma-separated. `equals` goes between each name and its value. */
void put_attr_fields(struct buffer *b, const struct metadata *metadata, const struct event *event,
		     const char *equals);
/* Appends, for example, "IP|TID|TIME". */
void put_sample_type(struct buffer *b, uint64_t sample_type);
