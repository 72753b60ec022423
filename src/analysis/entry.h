/* A record on its way to a worker, tied to the thread and the maps of its time. */
#pragma once

#include "analysis/scope.h"
#include "base/pool.h"

/* Its pointers are borrowed: whoever keeps an entry takes references to them. */
struct entry {
	struct record record;
	struct process_scope *scope;
	struct thread *thread;
	struct address_space *maps, *kernel;
	const struct stream_event *event;
	const struct record *deferred; /* the CALLCHAIN_DEFERRED that has its user frames */
	uint64_t time;
	uint64_t weight;  /* 0: the record's period */
	uint16_t counter; /* of a group's member: its index among the values read, plus 1 */
	uint32_t repeats; /* later samples that were summed into it */
	bool is_sample;	  /* so is a wait, whatever its record */
	bool is_kept;	  /* it is a copy made by entry_keep */
	enum thread_state state;
	const struct wait_cause *cause;
	struct waker *waker; /* whose stack is to be joined to this wait's; or NULL */
};

/* The sample that a thread made as it woke another. It is reference counted. */
struct waker {
	atomic_uint refcount;
	struct entry entry;
};

struct waker *waker_new(const struct entry *waking, struct reel_error *err);

/* Both accept NULL. */
static inline struct waker *waker_get(struct waker *waker)
{
	if (waker)
		atomic_fetch_add_explicit(&waker->refcount, 1, memory_order_relaxed);
	return waker;
}

void waker_put(struct waker *waker);

/* The next stage of the ordered pass. */
struct entry_stage {
	bool (*take)(void *context, const struct entry *entry, struct reel_error *err);
	void *context;
};

static inline bool pass_on(const struct entry_stage *stage, const struct entry *entry,
			   struct reel_error *err)
{
	return stage->take(stage->context, entry, err);
}

/* Makes a copy that may outlive its input. The record's bytes and event are in a block of its own.
 */
bool entry_keep(struct entry *kept, const struct entry *entry, struct reel_error *err);
/* Accepts a zeroed entry, and leaves one. */
void entry_drop(struct entry *kept);
