/* An input's records, in an order that a single file can keep. */
#pragma once

#include "rewrite/rewrite.h"
#include "stream/read/reader.h"
#include "stream/write/copier.h"

struct feed {
	struct reader *reader;
	const struct rewrite_options *options;
	bool drops_stack_copies; /* as in copier_options */
	bool was_merged;	 /* from a directory's files, by time */
	uint64_t since_tick;	 /* bytes */
	struct record round;
	uint8_t round_bytes[RECORD_HEADER_SIZE];
};

#define SCOPED_FEED SCOPED(feed_close) struct feed

/* Of `reading`, only what says how the input joins others counts. */
bool feed_open(struct feed *feed, const char *path, struct reader_options reading,
	       const struct rewrite_options *options, struct reel_error *err);
void feed_close(struct feed *feed);
/* Opens the options' output, for records that the metadata describes. */
struct copier *feed_open_output(const struct feed *feed, const struct metadata *metadata,
				struct reel_error *err);
/* Ends inject's output. Unless the input `was_valid`, the error already says why not. */
bool finish_injection(struct copier *copier, bool was_valid, struct reel_error *err);

/* A FINISHED_ROUND in the input's byte order. */
const struct record *feed_round(struct feed *feed);
/* Reports progress, and gives a FINISHED_ROUND if one is due. */
const struct record *feed_tick(struct feed *feed);

static inline const struct record *feed_next(struct feed *feed)
{
	const struct record *record = unlikely(feed->since_tick > MIB) ? feed_tick(feed) : NULL;

	if (likely(!record) && (record = reader_next(feed->reader)))
		feed->since_tick += record->size + record->payload_size;
	return record;
}
