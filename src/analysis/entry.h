/* A record on its way to a worker, tied to the thread and the maps of its time. */
#pragma once

#include "analysis/analysis.h"
#include "base/pool.h"

/* Its pointers are borrowed: whoever keeps an entry holds them. */
struct entry {
	struct record record;
	struct thread *thread;
	struct address_space *maps, *kernel;
	struct stream_event *event;
	const struct record *deferred; /* the CALLCHAIN_DEFERRED that has its user frames */
	uint64_t time;
	uint64_t weight;  /* 0: the record's period */
	uint16_t counter; /* of a group's member: its place among the values read, plus 1 */
	bool is_sample;	  /* so is a wait, whatever its record */
	enum thread_state state;
};

/* The next stage of the ordered pass. */
struct entry_outlet {
	bool (*take)(void *context, const struct entry *entry, struct reel_error *err);
	void *context;
};

static inline bool pass_on(const struct entry_outlet *outlet, const struct entry *entry,
			   struct reel_error *err)
{
	return outlet->take(outlet->context, entry, err);
}

/* Makes a copy that may be kept for long: it holds a block of its own, and not the reader's. */
bool entry_keep(struct entry *kept, const struct entry *entry, struct reel_error *err);
/* Accepts a zeroed entry, and leaves one. */
void entry_drop(struct entry *kept);
