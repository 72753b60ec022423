/* The input of a rewrite: its records, in an order that is valid for a single file. */
#pragma once

#include "rewrite/rewrite.h"
#include "stream/read/reader.h"
#include "stream/write/copier.h"

struct feed {
	struct reader *reader;
	const struct rewrite_options *options;
	bool drops_stack_copies; /* as in copier_options */
	bool was_merged;	 /* the files of a directory are being merged by time */
	uint64_t since_tick;	 /* bytes read since the last feed_tick */
	struct record round;
	uint8_t round_bytes[RECORD_HEADER_SIZE];
};

#define SCOPED_FEED SCOPED(feed_close) struct feed

/* Only `is_followed` and `follows` should be set in `reading`. */
bool feed_open(struct feed *feed, const char *path, struct reader_options reading,
	       const struct rewrite_options *options, struct reel_error *err);
void feed_close(struct feed *feed);
/* Opens the output named in the options, for records that the metadata describes. */
struct copier *feed_open_output(const struct feed *feed, const struct metadata *metadata,
				struct reel_error *err);
/* Finishes inject's output. If `was_valid` is false, the error must already be set. */
bool finish_injection(struct copier *copier, bool was_valid, struct reel_error *err);

/* Returns a FINISHED_ROUND in the input's byte order. */
const struct record *feed_round(struct feed *feed);
/* Reports progress, and returns a FINISHED_ROUND if one is due. */
const struct record *feed_tick(struct feed *feed);

static inline const struct record *feed_next(struct feed *feed)
{
	const struct record *record = unlikely(feed->since_tick > MIB) ? feed_tick(feed) : NULL;

	if (likely(!record) && (record = reader_next(feed->reader)))
		feed->since_tick += record->size + record->payload_size;
	return record;
}
