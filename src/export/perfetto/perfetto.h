/* A Perfetto trace, streamed: the process tree, each CPU's schedule, samples, waits, tracepoints,
 * counters and lost events. */
#pragma once

#include "analysis/analysis.h"
#include "base/output_file.h"

/* Call this before the analysis is opened. */
bool perfetto_prepare(struct analysis_options *options, struct reel_error *err);
bool perfetto_export(struct analysis *analysis, struct output_file *out, struct reel_error *err);
