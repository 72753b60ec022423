/* One perf.data that is being written, to a file or a stream. */
#pragma once

#include "base/output_file.h"
#include "capture/sink/preamble.h"
#include "capture/stage/record_chunk.h"

struct data_file_options {
	const struct file_preamble *preamble;
	int level;
	bool lists_build_ids;
	bool sync;
	bool retries_chunks; /* a chunk that does not fit will go to another file, whole */
	struct notices notices;
};

struct data_file {
	const struct data_file_options *options;
	struct output_file output;
	int fd; /* a dup of output.fd, which output_file_commit() closes */
	struct container *container;
	struct chunk_stats stats;
	uint64_t opening_size; /* of the preamble and the initial state */
	bool has_failed;
};

/* Opens the output and writes the preamble. A file is not linked at `path` until
 * data_file_publish(), so nothing is replaced before then. */
struct data_file *data_file_open(const struct data_file_options *options, const char *path,
				 struct reel_error *err);
bool data_file_publish(struct data_file *file, struct reel_error *err);
/* Returns false once another process has moved or removed the file. */
bool data_file_is_at(const struct data_file *file, const char *path);
/* Accepts NULL. */
void data_file_free(struct data_file *file);
DEFINE_SCOPED(free_data_file, struct data_file, data_file_free)

bool data_file_write(struct data_file *file, const struct record_chunk *chunk,
		     struct reel_error *err);
/* Writes the state that starts a rotated file: sideband, then `records` in the written layout. */
bool data_file_write_state(struct data_file *file, const struct buffer *sideband,
			   const struct buffer *records, struct reel_error *err);
/* Seals as much as possible, even after a failed write. `lost` has each listed event's total, or is
 * NULL if only this file's own sum is known. */
bool data_file_finish(struct data_file *file, const uint64_t *lost, struct reel_error *err);
