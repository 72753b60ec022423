/* Summaries have no single samples, but each has its span of time. So many of them give a timeline,
 * in intervals that are as short as the size of the result allows. */
#pragma once

#include "analysis/inputs.h"

struct summary_sizes {
	struct wall_extent wall; /* of them all */
	uint64_t longest;	 /* in nanoseconds */
	uint64_t rows;		 /* of them all; an estimate will do */
};

uint64_t choose_interval(const struct summary_sizes *sizes);

/* For the files among the inputs. Sets *interval to 0 if there are none, and returns false if the
 * time of any is unknown. */
bool interval_of_files(const struct inputs *inputs, uint64_t *interval);
