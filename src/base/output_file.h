/* An output file that appears atomically. It is unlinked (O_TMPFILE) until committed, so a failure
 * or a kill leaves nothing behind, and an input of the same name stays readable. */
#pragma once

#include "base/buffer.h"

struct output_file {
	int fd;
	bool is_stream; /* see is_stream_path; written directly */
	char *path;
	char *staging_path; /* used if the filesystem lacks O_TMPFILE */
};

#define OUTPUT_FILE_NONE ((struct output_file){ .fd = -1 })

/* "-" is stdout. A symbolic link is replaced, never followed to a regular file. */
bool output_file_open(struct output_file *out, const char *path, mode_t mode,
		      struct reel_error *err);
bool output_file_write(struct output_file *out, const void *bytes, size_t size,
		       struct reel_error *err);
/* Writes the buffer, unless it has failed, and empties it. */
bool output_file_flush(struct output_file *out, struct buffer *text, struct reel_error *err);
bool output_file_commit(struct output_file *out, struct reel_error *err);
/* Discards uncommitted output. */
void output_file_close(struct output_file *out);

/* Fails if the path refers to an fd that is not open. */
bool check_fd_path(const char *path, struct reel_error *err);
bool is_stdout_path(const char *path);
/* Returns whether the path is a FIFO, a device, or an fd such as "-" or /dev/fd/3. */
bool is_stream_path(const char *path);
/* Opens the path if is_stream_path accepts it. Otherwise it succeeds with *fd set to -1. */
bool open_if_stream(const char *path, int *fd, struct reel_error *err);

static inline bool is_disk_full(const struct reel_error *err)
{
	return err->errnum == ENOSPC || err->errnum == EDQUOT;
}

/* Turns the errno of a failed write into an error with a remedy. */
bool fail_write(struct reel_error *err, const char *path);
