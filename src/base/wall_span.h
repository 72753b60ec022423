/* A span of wall-clock time, as --since and --until give it. Zeroed means all of time. */
#pragma once

#include "base/common.h"

/* In nanoseconds since 1970. `since` is inside the span and `until` is not; 0 leaves an end open.
 */
struct wall_span {
	uint64_t since, until;
};

static inline bool wall_span_is_set(struct wall_span span)
{
	return span.since || span.until;
}

/* Whether any time from `first` to `last`, both inclusive, lies within the span. */
static inline bool wall_span_meets(struct wall_span span, uint64_t first, uint64_t last)
{
	return last >= span.since && (!span.until || first < span.until);
}

/* The result ends before it starts if the two have no time in common. */
static inline struct wall_span wall_span_intersect(struct wall_span a, struct wall_span b)
{
	return (struct wall_span){ MAX(a.since, b.since), MIN(a.until - 1, b.until - 1) + 1 };
}
