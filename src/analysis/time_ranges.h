/* The spans of time that --time selects. Zeroed means all of time. */
#pragma once

#include "base/array.h"
#include "base/error.h"

struct time_range {
	uint64_t first, last; /* both inclusive */
};

struct time_ranges {
	ARRAY(struct time_range) list; /* sorted and disjoint */
};

/* Whether the text has percentages of the recording, whose span must then be known. */
static inline bool time_ranges_need_span(const char *text)
{
	return strchr(text, '%');
}

/* Space-separated "START,STOP" in seconds, where either may be left out. Or comma-separated
 * percentages of the span: "10%/2" is the second tenth, "10%" the first, and "20%-30%" a range. */
bool time_ranges_parse(struct time_ranges *ranges, const char *text, struct time_range span,
		       struct reel_error *err);

static inline bool time_ranges_contain(const struct time_ranges *ranges, uint64_t time)
{
	array_for (range, &ranges->list)
		if (time >= range->first && time <= range->last)
			return true;
	return !ranges->list.count;
}

/* Whether any time of the span lies within the ranges. */
bool time_ranges_meet(const struct time_ranges *ranges, struct time_range span);
/* How much of the time from start to end lies within the ranges. */
uint64_t time_ranges_overlap(const struct time_ranges *ranges, uint64_t start, uint64_t end);
