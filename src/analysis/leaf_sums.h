/* Where only leaves are needed, a thread's samples at one ip are added to the first one's entry, so
 * that the others are never tied to their maps or resolved. */
#pragma once

#include "analysis/batch.h"

struct leaf_sum {
	uint64_t generation, ip, ids;
	const struct event *event;
	uint16_t misc;
	struct entry *entry; /* in the batch that is being filled; NULL until there is one */
};

/* Zeroed means empty. */
struct leaf_sums {
	uint64_t generation;
	struct leaf_sum slots[1024];
};

/* Call this when the batch, a thread or a mapping may have changed. */
static inline void leaf_sums_forget(struct leaf_sums *sums)
{
	sums->generation++;
}

/* It is the last of the fixed fields. */
static inline uint64_t period_of_record(const struct record *sample)
{
	const struct event *event = sample->event;

	return event->attr.sample_type & PERF_SAMPLE_PERIOD
		       ? load_u64(sample->bytes + event->layout.fixed_size - 8, sample->swap)
		       : event->attr.sample_period;
}

/* Returns the sample's slot, which it takes over if need be; or NULL if it cannot be summed. */
static inline struct leaf_sum *leaf_sum_of(struct leaf_sums *sums, const struct record *sample)
{
	const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	uint64_t type = sample->event->attr.sample_type;

	if ((type & (needed | PERF_SAMPLE_READ)) != needed || time_is_sentinel(sample->time) ||
	    !period_of_record(sample))
		return NULL;
	const uint8_t *at =
		sample->bytes + RECORD_HEADER_SIZE + (type & PERF_SAMPLE_IDENTIFIER ? 8 : 0);
	uint64_t ip = load_u64(at, sample->swap), ids = load_u64(at + 8, false);
	struct leaf_sum *sum = &sums->slots[hash_pair(ip, ids) % ARRAY_SIZE(sums->slots)];

	if (unlikely(sum->generation != sums->generation || sum->ip != ip || sum->ids != ids ||
		     sum->event != sample->event || sum->misc != sample->misc))
		*sum = (struct leaf_sum){ sums->generation, ip, ids, sample->event, sample->misc };
	return sum;
}

/* Returns false if the slot has no entry yet. */
static inline bool leaf_sum_add(struct leaf_sum *sum, const struct record *sample)
{
	if (unlikely(!sum->entry))
		return false;
	sum->entry->weight += period_of_record(sample);
	sum->entry->repeats++;
	sum->entry->time = sample->time;
	return true;
}

/* What is at an address of JIT code depends on the time, so that is never summed. */
static inline void leaf_sum_start(struct leaf_sum *sum, struct entry *entry)
{
	const struct mapping *mapping =
		entry->maps ? address_space_find(entry->maps, sum->ip) : NULL;

	if (mapping ? !mapping->file->dso || mapping->file->dso->holds_jit_code
		    : (sum->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL)
		return;
	entry->weight = period_of_record(&entry->record);
	sum->entry = entry;
}
