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
/* Says that `needed_by` needs single samples, which the input lacks. Always returns false. */
bool import_fail_totals_only(const char *name, enum import_format format, const char *needed_by,
			     struct reel_error *err);
/* Adds the whole file to `into`, which may already hold other imported files. After a failure the
 * profile can only be freed. Threads may import into different profiles at once. */
bool import_profile(struct input_file *file, enum import_format format, struct profile *into,
		    const struct notices *notices, struct reel_error *err);
