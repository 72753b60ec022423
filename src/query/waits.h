/* The lengths of the waits in a query's rows. */
#pragma once

#include "query/query.h"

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
