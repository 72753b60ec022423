/* The page's amounts: each row's, summed in equal slices of time, as page/profile.js reads them.
 *
 * Each row has its number of sums, and then those. A sum is a slice and a number of samples,
 * flagged if a weight follows; else each sample weighs as one of the sum before. A wait that
 * crosses from one slice to another is kept apart, as a row, a start and a length, so that a range
 * gets its part. */
#pragma once

#include "export/html/tables.h"

/* Zeroed means empty. */
struct time_slices {
	uint64_t origin, width; /* in nanoseconds; the width is 0 if there is no timeline */
	uint64_t length;	/* of the timeline, in slices */
	struct buffer sums, waits;
	size_t sum_count, wait_count;
};

/* Without a timeline or intervals there is one slice. False when memory runs out. */
bool time_slices_build(struct time_slices *slices, const struct page_tables *tables);
void time_slices_free(struct time_slices *slices);
