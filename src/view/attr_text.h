/* An event's attr as text, in perf's words. */
#pragma once

#include "format/metadata.h"

/* The fields that are set: "type" `equals` "1 (PERF_TYPE_SOFTWARE), size" `equals` "128, ...". */
void put_attr_fields(struct buffer *b, const struct metadata *metadata, const struct event *event,
		     const char *equals);
/* "IP|TID|TIME" */
void put_sample_type(struct buffer *b, uint64_t sample_type);
