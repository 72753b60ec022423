/* Filters and stack limits for a profile whose samples are summed already. */
#pragma once

#include "query/filter.h"

struct narrow_options {
	const struct filter *filter;
	unsigned max_stack; /* 0: no limit */
	bool no_inline;
};

/* Drops the rows of unselected events and those that the filter hides, and shortens the stacks of
 * the rest. The profile has no timeline. False when memory runs out. */
bool profile_narrow(struct profile *profile, const struct narrow_options *options);
