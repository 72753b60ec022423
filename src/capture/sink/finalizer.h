/* A thread that finalizes rotated files and dumps: it seals, syncs, renames and prunes them. */
#pragma once

#include "capture/sink/data_file.h"
#include "capture/sink/file_names.h"
#include "capture/sink/flight_buffer.h"

struct file_finalizer;

struct finalizer_options {
	const struct record_options *record;
	const struct data_file_options *file_options;
	int wake_fd; /* an eventfd, written when a file is finished or has failed */
};

/* A file to finalize: either one that has been written, or a dump that is still in memory. */
struct finalizer_job {
	struct data_file *data_file;
	char *path; /* the file's current path, or NULL if another process has moved it */

	struct buffer state_sideband, state_records;
	flight_chunk_list chunks;

	uint64_t wall_ns; /* the time at which the file ended */
	/* What the file after this one should take, and the most that it may. Pruning leaves room.
	 */
	uint64_t next_file_size, headroom;
	bool was_requested, is_last;
	bool resumes; /* there is no file: see finalizer_resume */
};

struct finished_file {
	char *path; /* the caller frees it; NULL if the file was moved, or could not be written */
	bool was_requested;
};

struct series_totals {
	struct chunk_stats stats;
	uint64_t bytes;
	uint64_t failed_files; /* cut short or not written, while recording went on */
};

struct file_finalizer *finalizer_start(const struct finalizer_options *options,
				       struct reel_error *err);
/* Takes over the files of earlier runs, before any job. They are sealed and pruned in the
 * background. Sets *timestamps to follow their names. */
bool finalizer_resume(struct file_finalizer *finalizer, uint64_t headroom,
		      struct name_timestamps *timestamps, struct reel_error *err);
/* Takes ownership of the job, even on failure. */
bool finalizer_submit(struct file_finalizer *finalizer, struct finalizer_job *job,
		      struct reel_error *err);
/* Accepts NULL. */
void finalizer_job_free(struct finalizer_job *job);
/* Dequeues the next file that has its final name. Returns false if there is none. */
bool finalizer_take_finished(struct file_finalizer *finalizer, struct finished_file *file);
bool finalizer_check(struct file_finalizer *finalizer, struct reel_error *err);
/* Waits for every job, and returns the totals of the finished files. */
bool finalizer_drain(struct file_finalizer *finalizer, struct series_totals *totals,
		     struct reel_error *err);
/* Accepts NULL. */
void finalizer_free(struct file_finalizer *finalizer);
