/* Tracepoints as markers. A marker's data names a schema, which says how to show its fields. */
#pragma once

#include "analysis/analysis.h"

/* Call these two in a sink's `add`. */
void put_marker_schema(struct buffer *b, const struct stream_event *event);
/* The sample's fields as members of an object, each after a comma. */
void put_marker_fields(struct buffer *b, const struct resolved_sample *sample);

/* The value of "type", which ties a marker to its schema. */
void put_marker_type(struct buffer *b, const struct stream_event *event);
