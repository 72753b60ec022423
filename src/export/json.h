/* Samples as JSON, in the schema of `perf data convert --to-json`. */
#pragma once

#include "analysis/analysis.h"
#include "base/output_file.h"

/* Call this before analysis_open. */
void json_prepare(struct analysis_options *options);
bool json_export(struct analysis *analysis, struct output_file *out, struct reel_error *err);
