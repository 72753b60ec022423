/* Deferred callchains. The kernel writes a thread's user frames once, as it returns to user mode,
 * for all of its samples since it left. Those samples wait here, so they may pass the samples of
 * other threads, as in perf; each thread's own stay in order. */
#pragma once

#include "analysis/entry.h"

/* In a callchain, this marker and a cookie stand for the user frames. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* Zeroed, with `next` set, means empty. */
struct deferred {
	struct entry_stage next;
	struct map queues; /* by thread_key() */
};

/* Passes a sample on, now or later. */
bool deferred_take_sample(struct deferred *deferred, const struct entry *entry,
			  struct reel_error *err);
/* Passes on the thread's waiting samples. `chain` is its CALLCHAIN_DEFERRED, or NULL if none will
 * come. */
bool deferred_release(struct deferred *deferred, const struct thread *thread,
		      const struct entry *chain, struct reel_error *err);
bool deferred_release_all(struct deferred *deferred, struct reel_error *err);
void deferred_free(struct deferred *deferred);

/* The frames of a CALLCHAIN_DEFERRED; none if it is truncated. */
struct u64_array deferred_chain(const struct record *record);
