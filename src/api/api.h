/* What the files of the public API share. */
#pragma once

#include "stream/read/reader.h"

/* The caller's warning handler, from any options struct. */
struct listener {
	reel_warning_handler *warn;
	void *context;
};

/* Copies the caller's options over ours, which are zeroed. The caller's struct may be older and
 * shorter, or newer and longer as long as the fields that we do not know are zero. */
bool take_options(void *ours, size_t our_size, const void *theirs, struct reel_error *err);
/* Accepts a zstd level, or 0 for no compression. */
bool check_level(uint64_t level, struct reel_error *err);
/* The listener must outlive whatever gets the notices. */
struct notices warnings_for(struct listener *listener);

/* Lets the caller's err be NULL. */
#define DEFAULT_ERROR(err)          \
	struct reel_error unwanted; \
	(err) = (err) ?: &unwanted

struct reel_reader {
	struct reader *reader;
	struct listener listener;
	const struct record *current; /* NULL before the first record and after the last */
	struct reel_record record;
	struct reel_sample sample;
	ARRAY(struct reel_event *) events;
	ARRAY(uint64_t) words; /* the sample's arrays, aligned and in our byte order */
};
