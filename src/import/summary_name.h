/* The path of a summary below its directory: "2026-12-25/140300Z-60s-HOST-ID.pb.gz". It tells what
 * the file covers, so a query or a pruning need not open it. */
#pragma once

#include "base/buffer.h"

struct summary_name {
	/* In nanoseconds since 1970, and inclusive. A parsed name has them widened to seconds. */
	uint64_t first, last;
	uint64_t id;
};

/* Only the letters, digits, dots and dashes of the host are kept. */
void put_summary_name(struct buffer *out, const struct summary_name *name, const char *host);
/* Looks at the last two components of the path. False if they are not a summary's. */
bool summary_name_parse(const char *path, struct summary_name *name);
/* For a directory's own name. Sets *start to its midnight in UTC, in nanoseconds since 1970. */
bool summary_day_parse(const char *name, uint64_t *start);
