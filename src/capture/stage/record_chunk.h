/* A chunk of records: the job that passes from the rings, through the workers, to the sink. */
#pragma once

#include "base/buffer.h"
#include "base/pool.h"

struct chunk_stats {
	uint64_t samples, lost, throttles, truncated_stacks;
	uint64_t original_bytes, packed_bytes, aux_bytes;
	uint64_t first_time, last_time; /* 0 before any sample */
};

static inline void chunk_stats_add(struct chunk_stats *sum, const struct chunk_stats *more)
{
	sum->samples += more->samples;
	sum->lost += more->lost;
	sum->throttles += more->throttles;
	sum->truncated_stacks += more->truncated_stacks;
	sum->original_bytes += more->original_bytes;
	sum->packed_bytes += more->packed_bytes;
	sum->aux_bytes += more->aux_bytes;
	/* Subtracting 1 wraps 0 (no sample) to UINT64_MAX, so that MIN ignores it. */
	sum->first_time = MIN(sum->first_time - 1, more->first_time - 1) + 1;
	sum->last_time = MAX(sum->last_time, more->last_time);
}

/* Whether a round ends, and why. The values after ROUND_IS_DUE also imply an immediate write. */
enum round_end {
	ROUND_CONTINUES,
	ROUND_IS_FULL,
	ROUND_IS_DUE, /* it must reach the disk now */
	ROUND_ENDS_FILE,
	ROUND_IS_LAST, /* the sink is about to be finished, which ends its file */
};

_Static_assert(!ROUND_CONTINUES && ROUND_IS_FULL < ROUND_IS_DUE && ROUND_IS_DUE < ROUND_ENDS_FILE &&
		       ROUND_ENDS_FILE < ROUND_IS_LAST,
	       "round_end values are compared by urgency");

struct record_chunk {
	/* A chunk has either `records` or `sideband`. Sideband precedes the samples that need
	 * it. */
	struct block *records;
	struct buffer sideband;

	enum round_end end;
	uint64_t clock_time; /* at a round's end, if we can read the events' clock */

	/* A worker fills in the rest. */
	struct buffer packed;	      /* empty if the records go to the file as they are */
	struct buffer offcpu_records; /* the offcpu_tracker's state at the chunk's end */
	struct chunk_stats stats;
};

/* In an AUX chunk, `packed` is one AUXTRACE record with its payload, and workers leave it alone. */
static inline bool record_chunk_is_aux(const struct record_chunk *chunk)
{
	return chunk->stats.aux_bytes;
}

/* Returns the bytes to write to the file. */
static inline struct cursor record_chunk_bytes(const struct record_chunk *chunk)
{
	if (chunk->records && !chunk->packed.size)
		return cursor_over(chunk->records->data, chunk->records->size, false);
	return cursor_over(chunk->packed.data, chunk->packed.size, false);
}

static inline void record_chunk_free(struct record_chunk *chunk)
{
	block_put(chunk->records);
	buffer_free(&chunk->sideband);
	buffer_free(&chunk->packed);
	buffer_free(&chunk->offcpu_records);
	free(chunk);
}
