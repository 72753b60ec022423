/* The queue between the ordered pass, which fills batches, and the stream's caller, which pulls
 * them in the same order once the workers have resolved them. With no workers, both ends are on one
 * thread, and a batch is resolved as it is sent off. */
#pragma once

#include "analysis/leaf_sums.h"

struct batches {
	const struct symbolizer_context *context;
	bool copies_records; /* else one batch may pin a block of each CPU's records */
	bool resolves_on_pull, sums_leaves;
	struct pipeline *pipeline;	    /* NULL with no workers */
	ARRAY(struct resolver *) resolvers; /* by worker */
	ARRAY(struct batch *) ring;

	struct batch *filling;
	size_t sent;
	size_t pulled_count; /* with no workers */
	struct leaf_sums sums;
};

/* Free the batches even after a failure. */
bool batches_start(struct batches *batches, const struct symbolizer_context *context,
		   unsigned workers, struct reel_error *err);
/* The ordered pass must have ended. */
void batches_free(struct batches *batches);

/* These are for the ordered pass. */

/* An entry_stage. */
bool batches_take(void *batches, const struct entry *entry, struct reel_error *err);
/* Sends off the batch being filled, unless it is empty. */
bool batches_flush(struct batches *batches, struct reel_error *err);
/* Flushes, and returns when no worker is busy. With workers, every batch has been pulled, too. */
bool batches_drain(struct batches *batches, struct reel_error *err);
/* No more will come. The error, unless NULL, is the result of pulling past the last batch. */
void batches_end(struct batches *batches, const struct reel_error *err);

/* Where the next entry will go. One that is made there need not be copied. */
static inline struct entry *batches_next(struct batches *batches)
{
	return &batches->filling->entries[batches->filling->count];
}

/* Whether the pass should return to the caller, who has something to pull. */
static inline bool batches_await_pull(const struct batches *batches)
{
	return !batches->pipeline && batches->sent;
}

/* These are for the caller. */

/* Sets *batch to the next one, which is valid until the next call. It is NULL at the end, and with
 * no workers whenever the pass has to go on first. */
bool batches_pull(struct batches *batches, const struct batch **batch, struct reel_error *err);
/* Makes the ordered pass fail at its next flush. */
void batches_cancel(struct batches *batches);
