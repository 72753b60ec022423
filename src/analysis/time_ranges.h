/* The spans of time that --time selects. Zeroed means all of time. */
#pragma once

#include "base/array.h"
#include "base/error.h"

struct time_range {
	uint64_t first, last; /* both are inside it */
};

struct time_ranges {
	ARRAY(struct time_range) list; /* in order, and apart */
};

/* Whether the text counts in shares of the recording, whose span must then be known. */
static inline bool time_ranges_need_span(const char *text)
{
	return strchr(text, '%');
}

/* Seconds as "START,STOP", where either may be left out, and several are parted by spaces. Or
 * shares of the span, parted by commas: "10%/2" is the second tenth, "10%" the first, "20%-30%". */
bool time_ranges_parse(struct time_ranges *ranges, const char *text, struct time_range span,
		       struct reel_error *err);

static inline bool time_ranges_hold(const struct time_ranges *ranges, uint64_t time)
{
	array_for (range, &ranges->list)
		if (time >= range->first && time <= range->last)
			return true;
	return !ranges->list.count;
}

/* How much of the time from start to end lies within the ranges. */
uint64_t time_ranges_overlap(const struct time_ranges *ranges, uint64_t start, uint64_t end);
