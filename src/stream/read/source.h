/* Reads the bytes of one file or pipe, removing any gzip, xz or zstd wrapper. It never uses mmap,
 * so a file that shrinks during reading only looks truncated. */
#pragma once

#include <time.h>

#include "base/cursor.h"
#include "stream/read/read_errors.h"

#define UNKNOWN_SIZE UINT64_MAX
#define MAX_HEAD_SIZE ((size_t)1 << 16)

struct byte_source {
	int fd;
	uint64_t size;		    /* at open time; UNKNOWN_SIZE if the input is not seekable */
	const char *wrapper_format; /* "gzip", "xz", "zstd" or NULL */
	uint64_t stored_done, stored_size; /* before decompression; the size is 0 if unknown */
	time_t modified;		   /* the mtime; 0 unless it is a regular file */
	uint8_t *head; /* a copy of the first bytes: at least 16, unless the input is shorter */
	size_t head_size;
	struct read_errors errors; /* a failed read is reported here, and ends the input */

	uint64_t base; /* the fd's offset when the source was opened */
	bool has_ended;
	struct decompressor *wrapper;
	uint8_t *wrapped; /* compressed input; `wrapped_rest` is the part not yet decoded */
	struct cursor wrapped_rest;
};

/* Takes ownership of the fd, even on failure. The name must outlive the source. */
struct byte_source *source_open(int fd, const char *name, struct reel_error *err);
/* Accepts NULL. */
void source_close(struct byte_source *source);

/* Reads up to `size` bytes, and returns 0 at the end. If the source's size is unknown, each read
 * must start where the last one ended. */
size_t source_read(struct byte_source *source, void *into, size_t size, uint64_t offset);
/* Returns false after a short read. */
bool source_read_all(struct byte_source *source, void *into, size_t size, uint64_t offset);
/* Makes the source seekable and its size known, if necessary by copying it to a temporary file. */
bool source_make_seekable(struct byte_source *source, struct reel_error *err);
/* Returns the first `size` bytes, or fewer at the end of the input or past MAX_HEAD_SIZE. They stay
 * in `head`, so a pipe can still be read from its start. Call it before any read. */
struct cursor source_peek(struct byte_source *source, size_t size);
