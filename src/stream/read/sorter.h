/* Sorts kernel records by time. The input is a few sorted runs, one per ring per round, so this is
 * a k-way merge in place that copies no records. Above its memory limit, it merges its runs into a
 * temporary file, which becomes one more run. */
#pragma once

#include "format/metadata.h"

struct sorter;

struct sorter *sorter_new(const struct metadata *metadata, uint64_t memory_limit,
			  struct reel_error *err);
/* Accepts NULL. Drop all references to its blocks first. */
void sorter_free(struct sorter *sorter);

/* Returns whether a record without a time must still be queued, because its event has no timestamps
 * at all. Other untimed records bypass the sorter. */
bool sorter_wants_untimed(const struct sorter *sorter, const struct record *record);
bool sorter_add(struct sorter *sorter, const struct record *record, struct reel_error *err);
/* Adds the records that follow the last one up to `end`. They must all have times, in order, of
 * which this is the last. */
void sorter_extend(struct sorter *sorter, const uint8_t *end, uint64_t time);
/* Reports a FINISHED_ROUND that is being ignored, so that it does not split the run around it. */
void sorter_skip_round(struct sorter *sorter, const struct record *record);
/* Ends a round. No later record can be older than the newest record of the previous round. */
void sorter_end_round(struct sorter *sorter);
void sorter_end_input(struct sorter *sorter);

/* Gets the next record that is due, which is valid until the next call, or NULL. After
 * sorter_end_round or sorter_end_input, call it until it gives NULL before adding more records. */
bool sorter_next(struct sorter *sorter, const struct record **record, struct reel_error *err);
/* The fast path of sorter_next. If it gives NULL, call that. */
const struct record *sorter_next_sample(struct sorter *sorter);
/* Returns the number of records that arrived too late to be sorted. */
uint64_t sorter_late_count(const struct sorter *sorter);
/* Returns the bytes that it holds, which only sorter_add increases. */
uint64_t sorter_memory(const struct sorter *sorter);
