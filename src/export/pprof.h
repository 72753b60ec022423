/* pprof's gzipped protocol buffer, which Pyroscope and Parca also take. */
#pragma once

#include "base/output_file.h"
#include "profile/profile.h"

/* Each row becomes a sample, with all its labels. The workers compress. */
bool pprof_export(const struct profile *profile, unsigned workers, struct output_file *out,
		  struct reel_error *err);
