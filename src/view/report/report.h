/* Where the samples fell, as a table with call graphs, in the layout of `perf report --stdio`. */
#pragma once

#include "analysis/analysis.h"
#include "base/output_file.h"
#include "view/report/options.h"

struct report;

/* Reads the profile, which needs source_lines if report_needs_source_lines says so. The profile
 * and the options must outlive the report. */
struct report *report_read(struct analysis *analysis, const struct report_options *options,
			   struct reel_error *err);
/* Accepts NULL. */
void report_free(struct report *report);
DEFINE_SCOPED(report_cleanup, struct report, report_free)

/* `filters` are the profile's: a key that they allow only one value is shown once, at the top. */
bool report_write(const struct report *report, const struct filter_options *filters,
		  struct output_file *out, struct reel_error *err);
