/* Record, sample and loss counts from one pass over a recording. A zeroed summary is empty. */
#pragma once

#include "format/loss.h"
#include "stream/read/reader.h"

struct event_summary {
	uint64_t samples;
	struct loss loss;
};

struct type_count {
	uint32_t type;
	uint64_t count;
};

struct summary {
	uint64_t samples;
	uint64_t first_time, last_time; /* sample times; last_time is 0 if there are none */
	ARRAY(struct event_summary) events;
	struct loss loss;
	struct map other_records;	/* counts by type */
	struct build_id_set mapped_ids; /* from MMAP2 */

	/* The rest is filled in by summary_finish. */
	uint64_t records;
	ARRAY(struct type_count) types; /* sorted by type */
	struct build_id_set build_ids;	/* from the header and from MMAP2 */
};

#define SCOPED_SUMMARY SCOPED(summary_free) struct summary

bool summary_add_other(struct summary *summary, const struct record *record,
		       struct reel_error *err);

static inline bool summary_add(struct summary *summary, const struct record *record,
			       struct reel_error *err)
{
	if (unlikely(record->type != RECORD_SAMPLE))
		return summary_add_other(summary, record, err);
	summary->samples++;
	if (unlikely(!record->event))
		return true;
	if (!array_extend(&summary->events, (size_t)record->event->index + 1))
		return fail_no_memory(err);
	summary->events.items[record->event->index].samples++;
	if (unlikely(time_is_sentinel(record->time)))
		return true;
	/* A time of 0 means "none". Subtracting 1 wraps it, so that it compares as the latest. */
	if (unlikely(record->time - 1 < summary->first_time - 1))
		summary->first_time = record->time;
	summary->last_time = MAX(summary->last_time, record->time);
	return true;
}

/* Computes the totals. Afterwards `events` has an entry for every event. */
bool summary_finish(struct summary *summary, const struct metadata *metadata,
		    struct reel_error *err);
void summary_free(struct summary *summary);

/* Appends the counts in the layout of `perf report --stats`. */
void put_summary_stats(struct buffer *b, const struct summary *summary,
		       const struct metadata *metadata);
