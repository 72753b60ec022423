/* pprof's gzipped protocol buffer, which Pyroscope and Parca also take. */
#pragma once

#include "base/output_file.h"
#include "profile/profile.h"

struct pprof_options {
	unsigned workers;    /* that compress */
	uint64_t summary_id; /* or 0 */
};

/* Each row becomes a sample, with all its labels. */
bool pprof_export(const struct profile *profile, const struct pprof_options *options,
		  struct output_file *out, struct reel_error *err);
