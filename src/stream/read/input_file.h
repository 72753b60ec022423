/* An open input whose format is not known yet. A caller looks at its first bytes, and then reads it
 * either as a recording (reader_open_file) or as plain bytes. The path is opened once, so this also
 * works for stdin and FIFOs. A gzip, xz or zstd wrapper is always removed. */
#pragma once

#include <time.h>

#include "base/buffer.h"

#define MAX_PEEK_SIZE (64 * KIB)

struct input_file;

/* "-" is stdin. For a directory, this opens the `data` file in it. */
struct input_file *input_file_open(const char *path, struct reel_error *err);
/* Accepts NULL. */
void input_file_close(struct input_file *file);

/* The path, or "standard input". The string is freed with the file. */
const char *input_file_name(const struct input_file *file);
/* Returns 0 unless the input is a regular file. */
time_t input_file_mtime(const struct input_file *file);
/* Whether the input is a directory or starts with a perf.data magic. Never blocks. */
bool input_file_is_recording(const struct input_file *file);

/* Returns the first `size` bytes, at most MAX_PEEK_SIZE, without consuming them. On a pipe it waits
 * for them. There are fewer only if the input ends or fails first; reading it reports the failure.
 */
struct cursor input_file_peek(struct input_file *file, size_t size);
/* Appends the whole input to the buffer. Fails if the input is larger than max_size, or if its
 * wrapper is corrupt or truncated. Afterwards the file cannot be read or peeked at again. */
bool input_file_read_all(struct input_file *file, size_t max_size, struct buffer *into,
			 struct reel_error *err);
/* Sets the "not a recording" error, which says what the input looks like. Always returns false. */
bool input_file_fail_unknown(struct input_file *file, struct reel_error *err);

/* These are for the reader. The file owns both results. */
struct byte_source *input_file_source(struct input_file *file);
struct input_location *input_file_location(struct input_file *file);
