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

/* The earliest and the latest of some wall times. Zeroed means that there are none. */
struct wall_extent {
	uint64_t first, last;
};

static inline void wall_extent_add(struct wall_extent *extent, struct wall_extent more)
{
	/* Subtracting 1 wraps 0 to the latest time, so that MIN ignores it. */
	extent->first = MIN(extent->first - 1, more.first - 1) + 1;
	extent->last = MAX(extent->last, more.last);
}

static inline bool wall_span_has(struct wall_span span, uint64_t time)
{
	return time >= span.since && time <= span.until - 1;
}

/* Whether any time of the extent lies within the span. */
static inline bool wall_span_meets(struct wall_span span, struct wall_extent extent)
{
	return MAX(extent.first, span.since) <= MIN(extent.last, span.until - 1);
}

/* The result ends before it starts if the two have no time in common. */
static inline struct wall_span wall_span_intersect(struct wall_span a, struct wall_span b)
{
	return (struct wall_span){ MAX(a.since, b.since), MIN(a.until - 1, b.until - 1) + 1 };
}
