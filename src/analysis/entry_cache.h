/* Between two sideband records, a thread's samples of one event are all tied to the same things. So
 * the later ones in a batch share the first one's entry. Where only leaves are needed, those at one
 * ip are instead summed into it, and are never resolved. */
#pragma once

#include "analysis/batch.h"

struct cached_entry {
	uint64_t generation, ip, ids;
	const struct event *event;
	uint16_t misc;
	struct batch_item *first; /* in the batch that is being filled; NULL until there is one */
};

/* Zeroed means empty. */
struct entry_cache {
	uint64_t generation;
	struct cached_entry slots[1024];
};

/* Call this when the batch, a thread or a mapping may have changed. */
static inline void entry_cache_forget(struct entry_cache *cache)
{
	cache->generation++;
}

/* It is the last of the fixed fields. */
static inline uint64_t period_of_record(const struct record *sample)
{
	const struct event *event = sample->event;

	return event->attr.sample_type & PERF_SAMPLE_PERIOD
		       ? load_u64(sample->bytes + event->layout.fixed_size - 8, sample->swap)
		       : event->attr.sample_period;
}

/* Returns the sample's slot, which it takes over if need be; or NULL if it needs its own entry. */
static ALWAYS_INLINE struct cached_entry *entry_cache_slot(struct entry_cache *cache,
							   const struct record *sample, bool sums)
{
	const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	const struct event *event = sample->event;
	uint64_t type = event->attr.sample_type;

	if ((type & (needed | PERF_SAMPLE_READ)) != needed || time_is_sentinel(sample->time) ||
	    (sums && !period_of_record(sample)))
		return NULL;
	const uint8_t *at =
		sample->bytes + RECORD_HEADER_SIZE + (type & PERF_SAMPLE_IDENTIFIER ? 8 : 0);
	uint64_t ip = sums ? load_u64(at, sample->swap) : 0, ids = load_u64(at + 8, false);
	/* Neighbouring slots, so that the events and modes of one thread do not collide. */
	size_t index = hash_pair(ip, ids) + 4 * event->index + sample->misc;
	struct cached_entry *slot = &cache->slots[index % ARRAY_SIZE(cache->slots)];

	if (unlikely(slot->generation != cache->generation || slot->ip != ip || slot->ids != ids ||
		     slot->event != event || slot->misc != sample->misc))
		*slot = (struct cached_entry){ cache->generation, ip, ids, event, sample->misc };
	return slot;
}

/* What is at an address of JIT code depends on the time, so that is never summed. */
static inline bool can_sum_at(const struct entry *entry, uint64_t ip)
{
	const struct mapping *mapping = entry->maps ? address_space_find(entry->maps, ip) : NULL;

	return mapping ? mapping->file->dso && !mapping->file->dso->holds_jit_code
		       : (entry->record.misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
				 PERF_RECORD_MISC_KERNEL;
}

static inline void entry_add_sample(struct entry *sum, const struct record *sample)
{
	sum->weight += period_of_record(sample);
	sum->repeats++;
	sum->time = sample->time;
}
