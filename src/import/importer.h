/* What the importers of all formats share. They parse bytes in memory and open nothing. */
#pragma once

#include "profile/profile.h"

#define MAX_IMPORT_SIZE (1024 * MIB) /* of one file, uncompressed */
#define MAX_IMPORT_TOTAL ((uint64_t)INT64_MAX)

enum { MAX_IMPORT_DEPTH = 65536 }; /* frames in one stack, inlined ones included */

struct import_job {
	const char *name; /* of the input, for messages */
	struct cursor bytes;
	struct profile *into;
	struct wall_span span; /* see import_options */
	uint64_t time_quantum;
	const struct notices *notices;
	struct reel_error *err;
};

/* Fails if the job needs the profile's wall time, and `start` is 0. */
bool import_check_time(const struct import_job *job, uint64_t start);

/* Each *_detect is given the file's first bytes. `is_whole` means that there are no more. */
bool pprof_detect(struct cursor head);
bool pprof_import(const struct import_job *job);
bool folded_detect(struct cursor head, bool is_whole);
bool folded_import(const struct import_job *job);

/* Whether the totals of the profile stay within MAX_IMPORT_TOTAL if this is added. */
static inline bool import_total_fits(struct amount total, struct amount more)
{
	return more.weight <= MAX_IMPORT_TOTAL && total.weight <= MAX_IMPORT_TOTAL - more.weight &&
	       more.samples <= MAX_IMPORT_TOTAL && total.samples <= MAX_IMPORT_TOTAL - more.samples;
}
