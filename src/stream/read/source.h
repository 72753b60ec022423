/* The bytes of one file or pipe, with any gzip, xz or zstd around them taken off. They are read,
 * never mapped, so a file that shrinks meanwhile is merely cut. */
#pragma once

#include <time.h>

#include "base/cursor.h"
#include "stream/read/faults.h"

#define UNKNOWN_SIZE UINT64_MAX
#define MAX_HEAD_SIZE (64 * KIB)

struct byte_source {
	int fd;
	uint64_t size; /* as it was when opened; UNKNOWN_SIZE if it must be read in order */
	const char *wrapper_format;	   /* "gzip", "xz", "zstd" or NULL */
	uint64_t stored_done, stored_size; /* for progress; the size is 0 when unknown */
	time_t modified;		   /* 0 unless it is a file */
	uint8_t *head; /* a copy of the first bytes: at least 16, unless the input is shorter */
	size_t head_size;
	struct faults faults; /* a source that fails says so here, and ends */

	uint64_t base; /* where the descriptor stood when we got it */
	bool has_ended;
	struct decompressor *wrapper;
	uint8_t *wrapped; /* read, and not yet decoded as far as `wrapped_rest` */
	struct cursor wrapped_rest;
};

/* Takes the descriptor, even on failure. The name must outlast the source. */
struct byte_source *source_open(int fd, const char *name, struct reel_error *err);
/* Accepts NULL. */
void source_close(struct byte_source *source);

/* Up to size bytes, as many as are ready; 0 at the end. With no known size, each read must start
 * where the last one ended. */
size_t source_read(struct byte_source *source, void *into, size_t size, uint64_t offset);
/* False if fewer bytes are there. */
bool source_read_all(struct byte_source *source, void *into, size_t size, uint64_t offset);
/* Gives the source a size, if need be by copying it to a temporary file. */
bool source_make_seekable(struct byte_source *source, struct reel_error *err);
/* Returns the first `size` bytes, or fewer at the end of the input or past MAX_HEAD_SIZE. They stay
 * in `head`, so a pipe can still be read from its start. Call it before any read. */
struct cursor source_peek(struct byte_source *source, size_t size);
