/* A thread may be woken from any task or interrupt, so wakeups are traced on every CPU. This keeps
 * only those of the target's threads, and adds the names of wakers that are not in the target. */
#pragma once

#include "base/pool.h"
#include "capture/stage/record_layout.h"
#include "process/table.h"

struct wakeup_filter;

/* Leaves *filter NULL if there are no wakeups, or if all are wanted. */
bool wakeup_filter_open(struct wakeup_filter **filter, const struct event_plan *plan,
			const struct event_target *target, const struct event_sources *sources,
			struct reel_error *err);

/* The rest accept a NULL filter, and are thread-safe. */

void wakeup_filter_free(struct wakeup_filter *filter);
/* Call this for each sideband record, before the samples that follow it are filtered. */
void wakeup_filter_note(struct wakeup_filter *filter, const struct record *record);
/* Forgets the threads that exited before this time, since their ids may be reused. */
void wakeup_filter_reap(struct wakeup_filter *filter, const struct process_table *table,
			uint64_t before);
/* Removes records from the block, and appends COMM records in the written layout to `names`. */
void wakeup_filter_apply(struct wakeup_filter *filter, const struct record_layout *layout,
			 struct block *block, struct buffer *names);
