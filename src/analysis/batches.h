/* The parallel part of a profile: entries are gathered into batches, which workers resolve and
 * format, and which reach the sink in order. */
#pragma once

#include "analysis/filter.h"
#include "analysis/resolver.h"

struct batches;

struct batches_options {
	unsigned workers;    /* threads; may be 0 */
	bool copies_records; /* else one batch may hold a block of each CPU's records */
	const struct profile_sink *sink;
	const struct filter *filter;
	struct symbolizer *naming;
	struct analysis_totals *totals; /* added to on delivery, so read it only when drained */
};

struct batches *batches_start(const struct batches_options *options, struct reel_error *err);
/* Accepts NULL. Frees the stacks and threads that the sink was given. */
void batches_free(struct batches *batches);

/* An entry_outlet. It holds whatever the entry points to. */
bool batches_take(void *batches, const struct entry *entry, struct reel_error *err);
/* Where the next entry will go. One that is made there need not be copied. */
struct entry *batches_next(struct batches *batches);
/* Sends off the batch being gathered, if there is one. */
bool batches_flush(struct batches *batches, struct reel_error *err);
/* Returns when the sink has had everything, and nothing is held. */
bool batches_drain(struct batches *batches, struct reel_error *err);
/* After a failure: the same, but drops what has not reached the sink. */
void batches_stop(struct batches *batches);
