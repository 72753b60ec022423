/* The one read loop: file, pipe and directory format, plain or compressed, in either byte order. */
#pragma once

#include <time.h>

#include "base/pool.h"
#include "format/metadata.h"
#include "stream/read/input_file.h"

struct reader;

struct reader_options {
	bool by_time; /* else in file order */
	/* The most memory that ordering may hold before it spills to a temporary file. 0: default.
	 */
	uint64_t order_bytes;
	struct notices notices;
	bool drops_aux; /* may leave out AUXTRACE records, whose payloads can be of any size */
	bool with_compressed; /* also give each compressed record, before what it holds */

	/* `perf record -z --switch-output` runs one zstd stream through all of its files. Read each
	 * but the last with is_followed, and to its end; then pass it as `follows` to the next, and
	 * close it. Blocks that were held from it must be released first. */
	bool is_followed;
	struct reader *follows;
};

enum reader_format { FORMAT_FILE, FORMAT_PIPE, FORMAT_DIRECTORY };

/* What reading has shown so far. */
struct reader_info {
	const char *name; /* for messages: the path, or "standard input" */
	enum reader_format format;
	const char *wrapper_format;	 /* "gzip", "xz" or "zstd" around the whole file, or NULL */
	time_t modified;		 /* 0 unless it is a file */
	uint64_t data_offset, data_size; /* in file format */
	uint64_t compressed_size,
		uncompressed_size; /* of the compressed records, and of what they held */

	/* These are final only at the end. */
	bool is_complete;	 /* its writer finished it, and all of it could be read */
	uint64_t damaged_places; /* stepped over */
	uint64_t stray_samples;	 /* whose id no event has */
};

/* "-" is stdin. On return, the metadata holds all that precedes the first data record. */
struct reader *reader_open(const char *path, const struct reader_options *options,
			   struct reel_error *err);
/* Like reader_open. Takes ownership of the file, even on failure. */
struct reader *reader_open_file(struct input_file *file, const struct reader_options *options,
				struct reel_error *err);
/* Accepts NULL. Release held blocks first. */
void reader_close(struct reader *reader);

/* The next record, or NULL at the end. It is valid until the next call; its bytes last as long as
 * its block is held. Compressed records come unpacked. Damage is stepped over where possible,
 * so a sample that has an event always decodes. */
const struct record *reader_next(struct reader *reader);
/* Makes this the end, and warns of what is known by now. */
void reader_stop(struct reader *reader);
/* After the end: false if the input was damaged or could not be read. An unfinished or cut
 * recording is no failure, and has given a warning. */
bool reader_outcome(const struct reader *reader, struct reel_error *err);

/* In pipe format it grows during reader_next. Events and feature bytes never move. */
const struct metadata *reader_metadata(const struct reader *reader);
const struct reader_info *reader_info(const struct reader *reader);
/* Input bytes; *total is 0 when unknown. */
void reader_progress(const struct reader *reader, uint64_t *done, uint64_t *total);
