/* The Firefox Profiler's processed format, version 49, which the site upgrades as it loads. */
#pragma once

#include "analysis/analysis.h"
#include "base/output_file.h"

struct firefox_options {
	enum time_kind time_kind;
	bool gzip;
};

bool firefox_export(struct analysis *analysis, const struct firefox_options *options,
		    struct output_file *out, struct reel_error *err);
