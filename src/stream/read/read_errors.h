/* The errors found in an input so far; reading continues where it can. A zeroed struct has none. */
#pragma once

#include "base/error.h"

struct read_errors {
	const char *name; /* of the file being read */
	bool is_truncated;
	bool is_fatal;		 /* reading cannot continue */
	uint64_t damaged_places; /* `first` describes the first, unless there is a fatal error */
	uint64_t trailing_text;	 /* bytes of text after the last record */
	struct reel_error first;
};

PRINTF(3, 4)
void report_damage(struct read_errors *errors, uint64_t offset, const char *format, ...);
/* Records an error that ends reading. Always returns false. */
bool report_fatal(struct read_errors *errors, const struct reel_error *err);
void read_errors_merge(struct read_errors *errors, const struct read_errors *others);
