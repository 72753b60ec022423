#include "analysis/time_filter.h"

/* Takes from the front of `rest` its next part that lies within the span. There can be several,
 * since a wall clock that is set back passes a time twice. */
static bool take_part_in_span(const struct time_filter *filter, struct time_range *rest,
			      struct time_range *part)
{
	while (rest->first <= rest->last) {
		struct wall_segment segment = wall_clock_segment(filter->clock, rest->first);
		uint64_t end;

		segment.first = rest->first;
		part->last = segment.last = MIN(segment.last, rest->last);
		*rest = segment.last < rest->last
				? (struct time_range){ segment.last + 1, rest->last }
				: (struct time_range){ UINT64_MAX, 0 };
		if (!wall_segment_find(&segment, filter->span.since, &part->first))
			continue;
		if (!filter->span.until || !wall_segment_find(&segment, filter->span.until, &end))
			return true;
		part->last = end - 1;
		if (end > part->first)
			return true;
	}
	return false;
}

uint64_t time_filter_overlap(const struct time_filter *filter, uint64_t start, uint64_t end)
{
	struct time_range rest = { start, end - 1 };
	uint64_t total = 0;

	if (!wall_span_is_set(filter->span) || end <= start)
		return time_ranges_overlap(filter->ranges, start, end);
	for (struct time_range part; take_part_in_span(filter, &rest, &part);)
		total += time_ranges_overlap(filter->ranges, part.first, part.last + 1);
	return total;
}
