/* Reads pprof profiles and folded stacks into a profile. docs/importing.md gives the rules. */
#pragma once

#include "profile/profile.h"
#include "stream/read/input_file.h"

enum import_format { IMPORT_NONE, IMPORT_PPROF, IMPORT_FOLDED };

/* Decides by content, and only peeks. A file that is recognisable but corrupt still gets its
 * format, so that importing it can say what is wrong. */
enum import_format import_detect(struct input_file *file);
/* "a pprof profile" or "folded stacks". */
const char *import_format_name(enum import_format format);
/* Says that `needed_by` needs single samples, which the input lacks, being `what`. Always returns
 * false. */
bool import_fail_totals_only(const char *name, const char *what, const char *needed_by,
			     struct reel_error *err);

struct import_options {
	/* If set, a profile is added whole if it meets the span, and else not at all. */
	struct wall_span span;
	/* If not 0, samples get LABEL_TOD: the profile's start, rounded down to a multiple of this.
	 */
	uint64_t time_quantum;
	bool skips_truncated; /* a file that may still be arriving gets only a warning */
	struct notices notices;
};

/* Adds the whole file to `into`, which may already hold other imported files. After a failure the
 * profile can only be freed. Threads may import into different profiles at once. */
bool import_profile(struct input_file *file, enum import_format format, struct profile *into,
		    const struct import_options *options, struct reel_error *err);
