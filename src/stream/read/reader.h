/* Reads perf.data in file, pipe or directory format, plain or compressed, in either byte order. */
#pragma once

#include <time.h>

#include "base/pool.h"
#include "format/metadata.h"
#include "stream/read/input_file.h"

struct reader;

struct reader_options {
	bool by_time; /* otherwise records come in file order */
	/* The memory that sorting may use before it spills to a temporary file; 0 is the
	 * default. */
	uint64_t order_bytes;
	struct notices notices;
	bool drops_aux;	      /* the reader may skip AUXTRACE records, which can be of any size */
	bool no_threads;      /* decompress on the caller's thread */
	bool with_compressed; /* also return each compressed record, before its contents */

	/* `perf record -z --switch-output` continues one zstd stream across its files. Open each
	 * file but the last with is_followed and read it to its end. Then pass it as `follows` when
	 * opening the next, and close it. Drop all references to its blocks first. */
	bool is_followed;
	struct reader *follows;
};

enum reader_format { FORMAT_FILE, FORMAT_PIPE, FORMAT_DIRECTORY };

/* A time in 1970 comes from a clock that was never set, or from an archive that drops dates. */
static inline bool date_is_known(time_t seconds)
{
	return seconds >= (time_t)365 * 24 * 60 * 60;
}

/* What the reader has learned about its input so far. */
struct reader_info {
	const char *name; /* for messages: the path, or "standard input" */
	enum reader_format format;
	const char *wrapper_format;	 /* "gzip", "xz" or "zstd" around the whole file, or NULL */
	time_t modified;		 /* the mtime; 0 unless it is a regular file */
	uint64_t data_offset, data_size; /* file format only */
	uint64_t compressed_size, uncompressed_size; /* totals of the compressed records */

	/* These are final only after the last record. */
	bool is_complete;	     /* the writer finished it, and all of it was readable */
	uint64_t damaged_places;     /* damaged regions that were skipped */
	uint64_t unknown_id_samples; /* samples whose id belongs to no event */
};

/* "-" is stdin. On return, the metadata has everything that precedes the first data record. */
struct reader *reader_open(const char *path, const struct reader_options *options,
			   struct reel_error *err);
/* Like reader_open. Takes ownership of the file, even on failure. */
struct reader *reader_open_file(struct input_file *file, const struct reader_options *options,
				struct reel_error *err);
/* Accepts NULL. Drop all references to the reader's blocks first. */
void reader_close(struct reader *reader);

/* Returns the next record, or NULL at the end. The record is valid until the next call; a reference
 * to its block keeps its bytes longer. Compressed records are decompressed. Damage is skipped where
 * possible, so a sample that has an event always decodes. */
const struct record *reader_next(struct reader *reader);
/* A reader by time would read a whole round at once. These two read the next one a little at a
 * time, into the memory that this one has given back. If the first returns true, its thread must
 * call the second, and another thread may use or close the reader meanwhile. */
bool reader_claim_read_ahead(struct reader *reader);
void reader_read_ahead(struct reader *reader);
/* As options.no_threads, for a reader that was opened before its use was known. */
void reader_forgo_threads(struct reader *reader);
/* Ends reading early, and emits the warnings collected so far. */
void reader_stop(struct reader *reader);
/* Call after the end. Returns false if the input was damaged or unreadable. An unfinished or
 * truncated recording only causes a warning. */
bool reader_outcome(const struct reader *reader, struct reel_error *err);

/* In pipe format, reader_next adds to the metadata. Events and feature bytes never move. */
const struct metadata *reader_metadata(const struct reader *reader);
const struct reader_info *reader_info(const struct reader *reader);
/* Gets the progress in input bytes. *total is 0 if it is unknown. */
void reader_progress(const struct reader *reader, uint64_t *done, uint64_t *total);
