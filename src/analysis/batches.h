/* The workers of a sample stream, and the queue of their batches.
 *
 * Workers take turns at the ordered pass. Each fills a batch, lets the next worker have the pass,
 * and resolves that batch itself, so that its entries and text stay in one core's cache. The
 * stream's caller pulls the batches in order, and is one of the workers whenever the next is not
 * ready. */
#pragma once

#include "analysis/entry_cache.h"
#include "base/spin_cond.h"

struct batches_options {
	const struct symbolizer_context *context;
	unsigned workers; /* with the caller; 0 is the caller alone */
	bool may_block;	  /* the pass reads a pipe, so the caller leaves it to the others */
	/* Runs the pass until batches_end_turn, or else sets *is_done. */
	bool (*advance)(void *pass, bool *is_done, struct reel_error *err);
	/* The one that the pass is taking records from, or NULL. */
	struct reader *(*reader)(void *pass);
	void *pass;
};

struct batch_worker {
	struct batches *batches;
	struct resolver *resolver;
	pthread_t thread;
};

struct batches {
	struct batches_options options;
	bool copies_records; /* else one batch may pin a block of each CPU's records */
	bool sums_leaves;
	size_t max_bulk;
	ARRAY(struct batch_worker) workers; /* the caller is the first */
	size_t started;			    /* of them */
	/* Only the worker that has this waits for the pass, so the others are not woken for
	 * nothing. */
	pthread_mutex_t next_in_line;

	/* These belong to the worker whose turn it is. */
	struct batch_worker *holder;
	struct batch *filling;
	struct batch *first_sent, *last_sent; /* in this turn, and not yet in the queue */
	size_t sent;
	bool ends_turn;
	struct entry_cache entries;

	pthread_mutex_t lock; /* for the rest */
	struct spin_cond changed;
	pthread_cond_t
		room_made; /* in a queue that was full; the caller is slow, so nobody spins */
	struct batch *oldest, *newest; /* the queue; a pulled batch stays until the next pull */
	size_t queued, unresolved;
	ARRAY(struct batch *) spares;
	bool is_pass_taken, is_pass_over, has_pulled;
	struct reel_error pass_failure; /* what pulling past the last batch gives */
	struct reel_error failure;	/* of a batch; it stops all work */
};

/* These are for the caller. */

/* No thread starts before the first pull. Free the batches even after a failure. */
bool batches_init(struct batches *batches, const struct batches_options *options,
		  struct reel_error *err);
/* Sets *batch to the next one, which is valid until the next call, or to NULL at the end. */
bool batches_pull(struct batches *batches, struct batch **batch, struct reel_error *err);
/* Ends the other workers. The pass fails at its next drain. */
void batches_stop(struct batches *batches);
void batches_free(struct batches *batches);

/* These are for the ordered pass. */

/* An entry_stage. */
bool batches_take(void *batches, const struct entry *entry, struct reel_error *err);
/* Sends off the batch being filled, unless it is empty, and ends the turn. */
bool batches_flush(struct batches *batches, struct reel_error *err);
/* Flushes, and returns when no other thread is using a batch. All have then been pulled too, unless
 * batches_end_turn says otherwise. */
bool batches_drain(struct batches *batches, struct reel_error *err);

static inline bool batches_flush_if_full(struct batches *batches, struct reel_error *err)
{
	const struct batch *batch = batches->filling;

	return likely(batch->count < BATCH_ITEMS && batch->entry_count < BATCH_ENTRIES &&
		      batch->bulk < batches->max_bulk) ||
	       batches_flush(batches, err);
}

/* Adds a sample to the batch of an earlier one, whose entry it shares. */
static inline bool batches_take_like(struct batches *batches, const struct batch_item *first,
				     const struct record *sample, struct reel_error *err)
{
	return batch_add_like(batches->filling, first, sample, batches->copies_records)
		       ? batches_flush_if_full(batches, err)
		       : fail_no_memory(err);
}

/* Where the next entry will go. One that is made there need not be copied. */
static inline struct entry *batches_next(struct batches *batches)
{
	return &batches->filling->entries[batches->filling->entry_count];
}

/* Whether the pass should return, because its worker has a batch to resolve or to pull. */
static inline bool batches_end_turn(const struct batches *batches)
{
	return batches->ends_turn;
}
