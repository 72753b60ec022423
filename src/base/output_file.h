/* An output that takes its name only once it is whole. Until then it has none, so a failure or a
 * kill leaves nothing behind, and an input of the same name stays readable. */
#pragma once

#include "base/error.h"

struct output_file {
	int fd;
	bool is_stream; /* see is_stream_path; written directly */
	char *path;
	char *staging_path; /* where the filesystem has no nameless files */
};

#define OUTPUT_FILE_NONE ((struct output_file){ .fd = -1 })

/* "-" is stdout. A symbolic link is replaced, never followed to a regular file. */
bool output_file_open(struct output_file *out, const char *path, mode_t mode,
		      struct reel_error *err);
bool output_file_write(struct output_file *out, const void *bytes, size_t size,
		       struct reel_error *err);
bool output_file_commit(struct output_file *out, struct reel_error *err);
/* Discards what was not committed. */
void output_file_close(struct output_file *out);

/* Fails if the path names a descriptor that is not open. */
bool check_named_descriptor(const char *path, struct reel_error *err);
bool is_stdout_path(const char *path);
/* A descriptor, such as "-" or /dev/fd/3; a FIFO; or a device. */
bool is_stream_path(const char *path);
/* Opens such a path, setting *fd; for any other, *fd is -1. */
bool open_if_stream(const char *path, int *fd, struct reel_error *err);
/* Turns errno, after a failed write, into an error with its remedy. */
bool fail_write(struct reel_error *err, const char *path);
