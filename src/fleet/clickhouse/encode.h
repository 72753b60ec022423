/* Turns summaries into rows of the tables in schema.c. No I/O. */
#pragma once

#include "fleet/clickhouse/row_binary.h"
#include "profile/profile.h"

/* Rows for `locations` or `stacks`. A row is added only if its hash is new to `known`. */
struct named_rows {
	struct buffer rows;
	struct map known;
};

/* For summaries of one day. Zeroed means empty. */
struct encoded_summaries {
	struct named_rows locations, stacks;
	struct buffer summaries;
};

void encoded_summaries_free(struct encoded_summaries *encoded);

/* The partition of a summary, and of the stacks and locations that it refers to. */
unsigned summary_day_number(const struct profile *summary);
/* False when memory runs out. */
bool encode_summary(struct encoded_summaries *into, const struct profile *summary);
