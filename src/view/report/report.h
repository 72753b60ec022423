/* Where the samples fell, as a table with call graphs, in the layout of `perf report --stdio`. */
#pragma once

#include "analysis/profile_builder.h"
#include "base/output_file.h"
#include "view/report/options.h"

/* Call this before analysis_open. Returns what the profile must have. */
struct profile_needs report_prepare(const struct report_options *options,
				    struct analysis_options *analysis);

/* `filters` are those that the profile went through: a key that they allow only one value is shown
 * once, at the top. */
bool report_write(const struct profile *profile, const struct report_options *options,
		  const struct filter_options *filters, unsigned workers, struct output_file *out,
		  struct reel_error *err);
