/* pprof's gzipped protocol buffer, which Pyroscope and Parca also take. */
#pragma once

#include "analysis/profile.h"
#include "base/output_file.h"

/* Call this before profile_open. */
void pprof_prepare(struct profile_options *options);
bool pprof_export(struct profile *profile, enum time_kind time_kind, struct output_file *out,
		  struct reel_error *err);
