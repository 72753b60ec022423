/* The records of some recordings, merged in time order. A file is opened only when the merge
 * reaches its start, so a long series has only a file or two open. */
#pragma once

#include "analysis/analysis.h"

/* An input to read. Two sources can share a file at a time `split`, to read a series in parallel.
 */
struct source_part {
	struct input *input;
	enum {
		PART_WHOLE,
		PART_HEAD, /* only the records up to `split` */
		PART_TAIL, /* the records up to `split` are repeats, as another source gives them */
	} kind;
	uint64_t split;
};

typedef ARRAY(struct source_part) part_list;

/* A part that is being read. */
struct source_file {
	const struct source_part *part;
	struct reader *reader;
	uint64_t now;		      /* the latest time of its records so far */
	const struct record *pending; /* read, but not yet its turn */
	bool has_ended, is_retiring;
	struct input_state *state; /* the caller's */
};

/* Zeroed, with the first group set, means at the start. */
struct record_source {
	struct analysis *analysis;
	const part_list *parts; /* by rank */
	bool no_threads;

	struct source_file *file; /* the one whose turn it is */
	/* The last record is one that another file of the run has given, as a flight recorder's
	 * dumps overlap. It still describes its own file's threads and maps. */
	bool is_repeat;

	uint64_t limit;			     /* that file keeps its turn before this time */
	ARRAY(struct source_file *) waiting; /* the other open files, the earliest last */
	size_t unopened;		     /* the next part to be opened by time */
	uint64_t tie_time;
	struct map ties; /* the records of that time that were given, by hash */
	bool has_failed;
};

enum source_event {
	SOURCE_FAILED,
	SOURCE_OPENED,	/* source->file is new, and has given no record yet */
	SOURCE_RECORDS, /* it is source->file's turn */
	/* source->file has no more. Drop all references to its records before the next step. */
	SOURCE_ENDED,
	SOURCE_VANISHED, /* the part before source->unopened has been pruned */
	SOURCE_DONE,
};

/* Call this first, and whenever record_source_next has returned NULL. */
enum source_event record_source_step(struct record_source *source, struct reel_error *err);
void record_source_free(struct record_source *source);

const struct record *record_source_contend(struct record_source *source,
					   const struct record *record);

/* After SOURCE_RECORDS: the file's next record, or NULL when its turn is over. The record is valid
 * until the next call, and its bytes while its block is referenced. */
static inline const struct record *record_source_next(struct record_source *source)
{
	struct source_file *file = source->file;
	const struct record *record =
		unlikely(file->pending) ? MOVE(file->pending) : reader_next(file->reader);

	if (unlikely(!record)) {
		file->has_ended = true;
		return NULL;
	}
	if (likely(!time_is_sentinel(record->time)))
		file->now = MAX(file->now, record->time);
	return likely(file->now < source->limit) ? record : record_source_contend(source, record);
}
