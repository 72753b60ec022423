/* Naming and renaming of output files. No function here replaces a file, except OUT.old. */
#pragma once

#include "base/error.h"

/* Keeps timestamps increasing when the clock or daylight saving time goes back. Zero-initialise
 * it. */
struct name_timestamps {
	uint64_t last; /* hundredths of a second, in local time */
};

/* These two rename `from` and return the new name, which the caller frees. */

/* Renames to OUT.YYYYMMDDhhmmssCC, as perf does. */
char *rename_finished(const char *from, const char *output, uint64_t wall_ns,
		      struct name_timestamps *timestamps, struct reel_error *err);
/* Renames to OUT-unfinished.YYYYMMDDhhmmssCC, which the glob OUT.* does not match. */
char *rename_unfinished(const char *from, const char *output, struct reel_error *err);
/* Returns an unused OUT-unfinished name, which the caller frees. */
char *name_unfinished(const char *output, struct reel_error *err);

/* Fails if a rotating recorder holds its flock() on the file. */
bool check_output_is_free(const char *output, struct reel_error *err);
/* Renames an earlier recording to OUT.old. With `rotates`, an unfinished one gets a timestamped
 * name, which the next start will not replace. *removed is set to an fd of the previous OUT.old, if
 * there is one. That file's blocks are freed, which can take seconds, only when the fd is
 * closed. */
bool back_up_output(const char *output, bool rotates, const struct notices *notices, int *removed,
		    struct reel_error *err);
