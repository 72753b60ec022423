/* What moves from the rings, through the workers, to the writer. */
#pragma once

#include "base/buffer.h"
#include "base/pool.h"

struct tally {
	uint64_t samples, lost, throttles, truncated_stacks;
	uint64_t original_bytes, packed_bytes, aux_bytes;
	uint64_t first_time, last_time; /* 0 before any sample */
};

static inline void tally_add(struct tally *sum, const struct tally *more)
{
	sum->samples += more->samples;
	sum->lost += more->lost;
	sum->throttles += more->throttles;
	sum->truncated_stacks += more->truncated_stacks;
	sum->original_bytes += more->original_bytes;
	sum->packed_bytes += more->packed_bytes;
	sum->aux_bytes += more->aux_bytes;
	/* Less one, 0 is the largest of all. */
	sum->first_time = MIN(sum->first_time - 1, more->first_time - 1) + 1;
	sum->last_time = MAX(sum->last_time, more->last_time);
}

/* Whether a round ends, and why. Those after ROUND_IS_DUE are due too. */
enum round_end {
	ROUND_GOES_ON,
	ROUND_IS_FULL,
	ROUND_IS_DUE, /* it must reach the disk now */
	ROUND_ENDS_FILE,
	ROUND_IS_LAST, /* the sink is about to be finished, which ends its file */
};

struct parcel {
	/* It holds one of these two. Sideband always precedes the samples that need it. */
	struct block *records;
	struct buffer sideband;

	enum round_end end;
	uint64_t clock_time; /* at a round's end, if we can read the events' clock */

	/* A worker fills in the rest. */
	struct buffer packed;	/* empty if the records go to the file as they are */
	struct buffer sleepers; /* the records that tell which threads are blocked at its end */
	struct tally tally;
};

/* Then `packed` is one AUXTRACE record with its payload, and no worker has anything to do. */
static inline bool parcel_is_aux(const struct parcel *parcel)
{
	return parcel->tally.aux_bytes;
}

/* The bytes for the file. */
static inline struct cursor parcel_bytes(const struct parcel *parcel)
{
	if (parcel->records && !parcel->packed.size)
		return cursor_over(parcel->records->data, parcel->records->size, false);
	return cursor_over(parcel->packed.data, parcel->packed.size, false);
}

static inline void parcel_free(struct parcel *parcel)
{
	block_put(parcel->records);
	buffer_free(&parcel->sideband);
	buffer_free(&parcel->packed);
	buffer_free(&parcel->sleepers);
	free(parcel);
}
