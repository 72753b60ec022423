/* Naming and renaming of output files. No function here replaces a file, except OUT.old. */
#pragma once

#include "base/error.h"

/* Keeps timestamps increasing when the clock or daylight saving time goes back. Zero-initialise
 * it. */
struct name_timestamps {
	uint64_t last; /* hundredths of a second, in local time */
};

/* Returns the local time, in those units. */
uint64_t name_stamp(uint64_t wall_ns);

struct series_name {
	uint64_t stamp;
	bool is_unfinished;
};

/* Returns false unless the path is one that the functions below could give for this output. */
bool series_name_parse(const char *path, const char *output, struct series_name *name);

/* These two rename `from` and return the new name, which the caller frees. */

/* Renames to OUT.YYYYMMDDhhmmssCC, as perf does. */
char *rename_finished(const char *from, const char *output, uint64_t wall_ns,
		      struct name_timestamps *timestamps, struct reel_error *err);
/* Renames to OUT-unfinished.YYYYMMDDhhmmssCC, which the glob OUT.* does not match. */
char *rename_unfinished(const char *from, const char *output, uint64_t wall_ns,
			struct name_timestamps *timestamps, struct reel_error *err);
/* Returns an unused OUT-unfinished name, which the caller frees. */
char *name_unfinished(const char *output, struct name_timestamps timestamps,
		      struct reel_error *err);

bool is_sealed(const char *path);
/* Returns whether a rotating recorder holds its flock() on the file. */
bool is_being_written(const char *path);
bool check_output_is_free(const char *output, struct reel_error *err);
/* Renames an earlier recording to OUT.old. With `rotates`, an unfinished one gets a timestamped
 * name, which the next start will not replace. *removed is set to an fd of the previous OUT.old, if
 * there is one. That file's blocks are freed, which can take seconds, only when the fd is
 * closed. */
bool back_up_output(const char *output, bool rotates, const struct notices *notices, int *removed,
		    struct reel_error *err);
