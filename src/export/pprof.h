/* pprof's gzipped protocol buffer, which Pyroscope and Parca also take. */
#pragma once

#include "analysis/analysis.h"
#include "base/output_file.h"

/* Call this before analysis_open. */
void pprof_prepare(struct analysis_options *options);
bool pprof_export(struct analysis *analysis, enum time_kind time_kind, struct output_file *out,
		  struct reel_error *err);
