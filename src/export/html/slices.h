/* The page's numbers: samples summed in slices of time, as page/profile.js reads them.
 *
 * All are ULEB128. A slice is its start, its length and its number of sums. A sum is a thread, a
 * stack, a number of samples and their weight. */
#pragma once

#include "query/groups.h"
#include "query/sums.h"

/* Zeroed means empty. */
struct time_slices {
	struct buffer bytes;
	size_t count, sum_count;
	size_t thread_count;   /* of the profiles so far; each numbers its own after theirs */
	uint64_t usual_weight; /* of a sample in the last sum */
};

/* `stacks` has the page's id for each of the profile's. Without a timeline there is one slice, and
 * one for the waits, which have no sampling noise. False when memory runs out. */
bool time_slices_add(struct time_slices *slices, const struct profile *profile,
		     const uint32_t *stacks, const struct label_groups *threads);
