/* Finishes rotated files and dumps on a thread of its own: seals, syncs, names and prunes them. */
#pragma once

#include "capture/sink/backlog.h"
#include "capture/sink/tape.h"

struct archive;

struct archive_options {
	const struct record_options *record;
	const struct tape_options *tape;
	uint64_t headroom; /* to leave under the size cap, for the file in progress */
	int wake_fd;	   /* an eventfd, written when a file is finished or has failed */
};

/* A file to finish: either one that has been written, or a dump that is still in memory. */
struct archive_job {
	struct tape *tape;
	char *path; /* where the tape is now; NULL if someone has taken it away */

	struct buffer state_sideband, state_records;
	held_list parcels;

	uint64_t wall_ns; /* of its end */
	bool was_requested, is_last;
};

struct finished_file {
	char *path; /* the taker frees it; NULL if the file was taken away unfinished */
	bool was_requested;
};

struct archive *archive_start(const struct archive_options *options, struct reel_error *err);
/* Takes the job, even on failure. */
bool archive_submit(struct archive *archive, struct archive_job *job, struct reel_error *err);
void archive_job_free(struct archive_job *job);
/* The next file that has its final name; false if there is none. */
bool archive_take_finished(struct archive *archive, struct finished_file *file);
bool archive_check(struct archive *archive, struct reel_error *err);
/* Waits for every job. Adds up what the finished files hold. */
bool archive_drain(struct archive *archive, struct tally *tally, uint64_t *bytes,
		   struct reel_error *err);
/* Accepts NULL. */
void archive_free(struct archive *archive);
