/* The one read loop: file, pipe and directory format, plain or compressed, in either byte order. */
#pragma once

#include "base/pool.h"
#include "format/metadata.h"

struct reader;

struct reader_options {
	bool by_time; /* else in file order */
	/* The most memory that ordering may hold before it spills to a temporary file. 0: default.
	 */
	uint64_t order_bytes;
	struct notices notices;
};

/* "-" is stdin. On return, the metadata holds all that precedes the first data record. */
struct reader *reader_open(const char *path, const struct reader_options *options,
			   struct reel_error *err);
/* Accepts NULL. Release held blocks first. */
void reader_close(struct reader *reader);

/* The next record, or NULL at the end. It is valid until the next call; its bytes last as long as
 * its block is held. Compressed records come unpacked. Damage is stepped over where possible. */
const struct record *reader_next(struct reader *reader);
/* After the end: false if the input was damaged or could not be read. An unfinished or cut
 * recording is no failure, and has given a warning. */
bool reader_outcome(const struct reader *reader, struct reel_error *err);

/* In pipe format it grows during reader_next. Events and feature bytes never move. */
const struct metadata *reader_metadata(const struct reader *reader);
/* Input bytes; *total is 0 when unknown. */
void reader_progress(const struct reader *reader, uint64_t *done, uint64_t *total);
