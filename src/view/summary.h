/* What one pass over a recording can count; zeroed means empty. */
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
	uint64_t first_time, last_time; /* of the samples; last_time is 0 if none has a time */
	ARRAY(struct event_summary) events;
	struct loss loss;
	struct map other_records;	/* counts by type */
	struct build_id_set mapped_ids; /* from MMAP2 */

	/* Made by summary_finish. */
	uint64_t records;
	ARRAY(struct type_count) types; /* in order of type */
	struct build_id_set build_ids;	/* from everywhere */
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
	/* 0, which means none, wraps round to the latest time of all. */
	if (unlikely(record->time - 1 < summary->first_time - 1))
		summary->first_time = record->time;
	summary->last_time = MAX(summary->last_time, record->time);
	return true;
}

/* After this there is an entry for every event. */
bool summary_finish(struct summary *summary, const struct metadata *metadata,
		    struct reel_error *err);
void summary_free(struct summary *summary);

/* The counts, as `perf report --stats` lays them out. */
void put_stats(struct buffer *b, const struct summary *summary, const struct metadata *metadata);
