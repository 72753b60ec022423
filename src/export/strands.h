/* A strand is the samples of one event in one thread. Strands are numbered 0, 1, 2... in the order
 * of their first samples. Zeroed means none. */
#pragma once

#include "analysis/analysis.h"
#include "base/intern.h"

struct strand {
	const struct thread *thread;
	const struct stream_event *event;
};

struct strands {
	ARRAY(struct strand) all;
	struct map after_by_key; /* a number plus one */
};

/* For a sink's `add`. INTERN_NONE when memory runs out. */
static inline uint32_t strand_of(struct strands *strands, const struct resolved_sample *sample)
{
	uint64_t key = (uint64_t)sample->event->index << 32 | sample->thread_id;
	union map_value *after =
		map_find(&strands->after_by_key, key) ?: map_insert(&strands->after_by_key, key);

	if (after && !after->number &&
	    array_push(&strands->all, (struct strand){ sample->thread, sample->event }))
		after->number = strands->all.count;
	return after ? after->number - 1 : INTERN_NONE;
}

static inline void strands_free(struct strands *strands)
{
	array_free(&strands->all);
	map_free(&strands->after_by_key);
}
