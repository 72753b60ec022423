/* One output of a recording: a file, or a stream. */
#pragma once

#include "base/output_file.h"
#include "capture/sink/preamble.h"
#include "capture/stage/parcel.h"

struct tape_options {
	const struct preamble *preamble;
	int level;
	bool lists_build_ids;
	bool sync;
	struct notices notices;
};

struct tape {
	const struct tape_options *options;
	struct output_file file;
	int fd; /* outlives the file's own, which naming closes */
	struct container *container;
	struct tally tally;
	bool has_failed;
};

/* Writes the preamble. A file has no name until tape_publish, so nothing is replaced before then.
 */
struct tape *tape_open(const struct tape_options *options, const char *path,
		       struct reel_error *err);
bool tape_publish(struct tape *tape, struct reel_error *err);
/* False once someone has moved or removed the file. */
bool tape_is_at(const struct tape *tape, const char *path);
/* Accepts NULL. */
void tape_free(struct tape *tape);
DEFINE_SCOPED(free_tape, struct tape, tape_free)

bool tape_write(struct tape *tape, const struct parcel *parcel, struct reel_error *err);
/* The state with which a later file starts: sideband, and then records in their written layout. */
bool tape_write_state(struct tape *tape, const struct buffer *sideband,
		      const struct buffer *records, struct reel_error *err);
/* `lost` has each listed event's total, or is NULL if only the tape's own sum is known. This seals
 * what it can even after a failed write. */
bool tape_finish(struct tape *tape, const uint64_t *lost, struct reel_error *err);
