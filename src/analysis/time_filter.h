/* What --time, --since and --until together select of one recording's clock. */
#pragma once

#include "analysis/time_ranges.h"
#include "base/wall_span.h"
#include "format/wall_clock.h"

struct time_filter {
	const struct time_ranges *ranges;
	struct wall_span span;
	const struct wall_clock *clock;
};

/* How much of the time from start to end it takes. */
uint64_t time_filter_overlap(const struct time_filter *filter, uint64_t start, uint64_t end);
