/* The names of a recording's files. None of these ever replaces a file, except OUT.old. */
#pragma once

#include "base/error.h"

/* Stamps that rise even when the clock, or daylight saving, goes back. Zeroed means none yet. */
struct name_timestamps {
	uint64_t last; /* hundredths of a second, in local time */
};

/* These two rename `from`, and give the new name for the caller to free. */

/* To OUT.YYYYMMDDhhmmssCC, as in perf. */
char *rename_finished(const char *from, const char *output, uint64_t wall_ns,
		      struct name_timestamps *timestamps, struct reel_error *err);
/* To OUT-unfinished.YYYYMMDDhhmmssCC, which a watcher of OUT.* does not see. */
char *rename_unfinished(const char *from, const char *output, struct reel_error *err);
/* A name of that second kind which is not taken. */
char *name_unfinished(const char *output, struct reel_error *err);

/* Fails if a rotating recorder holds its lock on the file. */
bool check_output_is_free(const char *output, struct reel_error *err);
/* Moves an earlier recording to OUT.old. With `rotates`, an unfinished one gets a name that the
 * next start will not replace. *removed is a descriptor of the previous OUT.old, or -1: its space
 * is freed, which can take seconds, only when that is closed. */
bool back_up_output(const char *output, bool rotates, const struct notices *notices, int *removed,
		    struct reel_error *err);
