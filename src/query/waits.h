/* What a profile's waits add to a query. */
#pragma once

#include "query/query.h"

/* Gives each blocked wait's self time to the place that waited, and not to the scheduler: the
 * innermost function outside the kernel and the C library. The profile has the label `state`. */
void profile_place_waits(struct profile *profile);

struct wait_lengths {
	uint64_t count, median, p99, longest;
};

/* Zeroed means empty. */
struct wait_summary {
	struct map by_row;
	ARRAY(struct wait_lengths) list;
};

/* Sums up the waits that are each row's self time, from the profile's timeline. A wait's runnable
 * part counts with its blocked part if they are in one row. False when memory runs out. */
bool wait_summary_build(struct wait_summary *summary, const struct query *query);
struct wait_lengths wait_summary_of(const struct wait_summary *summary,
				    const struct query_row *row);
void wait_summary_free(struct wait_summary *summary);
